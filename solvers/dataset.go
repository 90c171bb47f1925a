package solvers

import (
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/ir"
)

// dataset draws the minibatches of a Problem. A nil *dataset stands for a problem that has none.
type dataset struct {
	exampleCount, batchSize int // of this worker
	feeds                   []feed
	weights                 []float64 // which sum to 1; nil for equal weights
	stream                  *indexStream

	globalExampleCount, globalBatchSize int // summed over the workers
	visits                              int // the number of examples that they have used so far

	index           *ir.Node // the examples of the batch
	firstOccurrence *ir.Node // 1 where an example first appears in the batch and 0 at its repeats; nil if not needed
	seen            []bool
	columns         []column
}

// A column is a table with a row for each example, in the form that prefetching needs.
type column struct {
	start    unsafe.Pointer
	rowBytes int
}

func columnOf(table *ir.Node) column {
	return column{table.Data, len(table.Bytes()) / table.Shape[0]}
}

func (c column) row(i int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(c.start, i*c.rowBytes)), c.rowBytes)
}

func newDataset(feeds []feed, weights []float64, order Order, seed uint64) *dataset {
	if len(feeds) == 0 {
		if weights != nil {
			ir.Fail("Problem.Weights needs Problem.Data")
		}
		return nil
	}
	d := &dataset{exampleCount: feeds[0].table.Shape[0], batchSize: feeds[0].batchSize, feeds: feeds}
	for _, f := range feeds {
		if f.table.Shape[0] != d.exampleCount || f.batchSize != d.batchSize {
			ir.Fail("%s takes %d of %d examples at a time, but %s takes %d of %d",
				feeds[0].input.Name, d.batchSize, d.exampleCount, f.input.Name, f.batchSize, f.table.Shape[0])
		}
		d.columns = append(d.columns, columnOf(f.table))
	}
	d.weights = normaliseWeights(weights, d.exampleCount)
	d.stream = newIndexStream(d.exampleCount, order, seed, d.weights)
	d.index = feeds[0].input.Graph.Var("batch", ir.Int, ir.Shape{d.batchSize})
	return d
}

func normaliseWeights(weights []float64, n int) []float64 {
	if weights == nil {
		return nil
	}
	if len(weights) != n {
		ir.Fail("Problem.Weights has %d numbers for %d examples", len(weights), n)
	}
	for i, w := range weights {
		if !isFiniteNonNegative(w) {
			ir.Fail("Problem.Weights[%d] is %v, but must be finite and not negative", i, w)
		}
	}
	sum := floats.Sum(weights)
	if !isFiniteNonNegative(sum) || !isFiniteNonNegative(1/sum) {
		ir.Fail("Problem.Weights sum to %v", sum)
	}
	return floats.ScaleTo(make([]float64, n), 1/sum, weights)
}

func (d *dataset) weight(i int) float64 {
	if d.weights == nil {
		return 1 / float64(d.exampleCount)
	}
	return d.weights[i]
}

// stepsPerEpoch is the number of steps in which each example can be seen.
func (d *dataset) stepsPerEpoch() int {
	if d == nil {
		return 0
	}
	return (d.globalExampleCount + d.globalBatchSize - 1) / d.globalBatchSize
}

// batchCount is the number of this worker's batches that hold all its examples.
func (d *dataset) batchCount() int {
	if d == nil {
		return 0
	}
	return (d.exampleCount + d.batchSize - 1) / d.batchSize
}

func (d *dataset) passCount() float64 {
	if d == nil {
		return 0
	}
	return float64(d.visits) / float64(d.globalExampleCount)
}

// addColumn makes a table of zeros with a row for each example.
func (d *dataset) addColumn(name string, t ir.Type, row ir.Shape) *ir.Node {
	table := d.index.Graph.Var(name, t, row.PrependAxis(d.exampleCount))
	d.columns = append(d.columns, columnOf(table))
	return table
}

// batchRows is the current batch's rows of each feed.
func (d *dataset) batchRows() (rows []*ir.Node) {
	for _, f := range d.feeds {
		rows = append(rows, take(f.table, d.index))
	}
	return rows
}

// lacksRows reports whether x cannot be cut into a row for each example of the batch.
func (d *dataset) lacksRows(x *ir.Node) bool {
	return d.batchSize > 1 && (len(x.Shape) == 0 || x.Shape[0] != d.batchSize)
}

// maskDuplicates zeroes the rows of examples that came earlier in the batch, so that no row of a table changes twice.
func (d *dataset) maskDuplicates(rows []*ir.Node) []*ir.Node {
	if d.batchSize == 1 {
		return rows
	}
	d.firstOccurrence = d.index.Graph.Var("first", rows[0].Type, ir.Shape{d.batchSize})
	d.seen = make([]bool, d.exampleCount)
	return scaleRows(rows, d.firstOccurrence)
}

// selectBatch makes the numbered batch the current one.
func (d *dataset) selectBatch(batch int) {
	index := ir.Elements[int](d.index)
	for j := range index {
		index[j] = d.stream.at(batch*d.batchSize + j)
	}
	d.visits += d.globalBatchSize
	if d.firstOccurrence != nil {
		d.markFirstOccurrences(index)
	}
}

func (d *dataset) markFirstOccurrences(index []int) {
	for j, i := range index {
		if d.firstOccurrence.Set(j, 1); d.seen[i] {
			d.firstOccurrence.Set(j, 0)
		}
		d.seen[i] = true
	}
	for _, i := range index {
		d.seen[i] = false
	}
}
