package solvers

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// A block is long enough to share among threads, but all that is computed for it must fit in blockBytes.
const (
	blockBytes     = 8 << 20
	maxBlockLength = 1024
)

// A block is a range of consecutive examples, of which a full pass loads one after another.
// The last block overlaps the one before. In the overlap, and for examples of weight 0, weight and validMask are 0.
type block struct {
	data                     *dataset
	start                    *ir.Node
	index, weight, validMask *ir.Node   // of each example
	rows                     []*ir.Node // of each feed

	// substitute is the example that is read in place of those of weight 0, whose rows may hold anything.
	// It is −1 if there are none.
	substitute int
}

// newBlock returns a block whose length suits the computation of perExample, which are nodes of e.
func newBlock(m *model, e *exampleLoss, perExample ...*ir.Node) *block {
	bytes := 0
	for n := range ir.Dependents(ir.TopologicalSort(perExample...), e.rows...) {
		if n.Kind != ir.KindView {
			bytes += n.Shape.Size() * n.Type.Size()
		}
	}
	d := m.data
	length := min(max(blockBytes/max(bytes, 1), 1), maxBlockLength, d.exampleCount)
	b := &block{data: d, start: m.graph.Var("start", ir.Int, nil), substitute: -1}
	b.index = m.graph.Var("block", ir.Int, ir.Shape{length})
	b.weight = m.graph.Var("weights", m.cost.Type, ir.Shape{length})
	b.validMask = b.weight.ZerosLike("valid")
	if slices.Contains(d.weights, 0) {
		b.substitute = slices.IndexFunc(d.weights, func(w float64) bool { return w > 0 })
	}
	for _, f := range d.feeds {
		if b.substitute < 0 {
			b.rows = append(b.rows, sliceRows(f.table, b.start, length))
		} else {
			b.rows = append(b.rows, take(f.table, b.index))
		}
	}
	return b
}

// sliceRows returns length rows of a table, from start on. It indexes a view of all such slices, which copies nothing.
func sliceRows(table, start *ir.Node, length int) *ir.Node {
	n, strides := table.Shape[0], table.Shape.Strides()
	all := ir.Layout{Shape: table.Shape.WithDim(0, length).PrependAxis(n - length + 1),
		Strides: append(strides[:1:1], strides...)}
	return ir.Take(ir.View(table, all), start, 0, table.Name)
}

func (b *block) length() int { return b.index.Shape[0] }

// count is the number of blocks in a full pass.
func (b *block) count() int { return (b.data.exampleCount + b.length() - 1) / b.length() }

// load makes the numbered block the current one.
func (b *block) load(number int) {
	index, first := ir.Elements[int](b.index), number*b.length()
	start := min(first, b.data.exampleCount-b.length())
	b.start.Set(0, float64(start))
	for j := range index {
		index[j] = start + j
		weight, valid := b.data.weight(index[j]), 1.0
		if weight == 0 {
			index[j] = b.substitute
		}
		if weight == 0 || start+j < first {
			valid = 0
		}
		b.validMask.Set(j, valid)
		b.weight.Set(j, valid*weight)
	}
}
