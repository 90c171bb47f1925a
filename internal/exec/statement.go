package exec

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A buffer is the memory of one dense tensor.
type buffer struct {
	typ  ir.Type
	size int // in elements

	slot, offset int  // it starts offset bytes after bases[slot]
	persistent   bool // it outlives a run: a variable, a constant or a hoisted invariant
	isCounter    bool // it has no memory: its offsets are the counters of the noise generator

	destination *buffer // the variable that it is coalesced with, which receives its value
	perChunk    int     // for the partial sums of a split reduction, the stride between chunks in elements
	contracted  tileBuffer
}

// A tileBuffer is the size of a contracted buffer: it holds so many rows of rowExtent elements, instead of all the rows
// of its fusion group. It is zero if the buffer is not contracted.
type tileBuffer struct{ rows, rowExtent int }

// elementSize returns the distance between consecutive elements, in the units of a kernel.Operand.
func (b *buffer) elementSize() int {
	if b.isCounter {
		return 1
	}
	return b.typ.Size()
}

// A stridedView addresses a buffer, with a stride in elements for each dimension of a statement or axis of a Node.
type stridedView struct {
	buf     *buffer
	offset  int
	strides []int

	slice        *dynamicSlice // offsets the view by an index that is known before the run
	step, length int           // the stride and length of the axis that a Gather or Scatter indexes

	hoistedBy *translator // the preheader's translator, if the values are loop-invariant
}

// A dynamicSlice is a base pointer offset by index·step bytes into a persistent buffer, resolved before each run. It
// replaces a single-index Gather with a view.
type dynamicSlice struct {
	slot, tableSlot int // bases[slot] is bases[tableSlot] plus the offset
	index           kernel.Operand
	step, length    int // the stride of the indexed axis in bytes, and its length
	label           string
}

func (a stridedView) padRank(rank int) stridedView {
	a.strides = append(make([]int, rank-len(a.strides), rank), a.strides...)
	return a
}

// isContiguous reports whether the view is a row-major tensor of the given shape.
func (a stridedView) isContiguous(shape ir.Shape) bool {
	return slices.Equal(a.strides, shape.Strides())
}

// sameLayout reports whether the views address the same offsets, in the same order, in buffers of one type.
func (a stridedView) sameLayout(b stridedView) bool {
	return a.buf.typ == b.buf.typ && a.slice == b.slice && a.offset == b.offset && slices.Equal(a.strides, b.strides)
}

// A statement is one assignment in a loop nest: dst = op(args...), or dst += op(args...) if it accumulates. It reduces
// along the dimensions where dst has stride 0.
type statement struct {
	op         kernel.Op
	dims       ir.Shape      // each longer than 1
	operands   []stridedView // dst, then the args
	accumulate bool
	isBFloat16 bool     // a Dot whose arguments are pairs of bfloat16s
	overlaps   bool     // an elementwise op that writes some element of dst more than once
	node       *ir.Node // supplies the noise stream, the label of an index, or the custom call

	producers []*statement // the statements that write what it reads

	partition partition
	region    int
	nest      loopNest
}

// newStatement drops the dimensions of length 1.
func newStatement(op kernel.Op, dims ir.Shape, operands ...stridedView) *statement {
	s := &statement{op: op, operands: operands, dims: dims}
	for i, a := range operands {
		operands[i] = a.padRank(len(dims))
	}
	s.keepDims(func(d int) bool { return dims[d] > 1 })
	return s
}

func (s *statement) keepDims(keep func(d int) bool) {
	filter := func(values []int) []int {
		kept := make([]int, 0, len(values))
		for d, v := range values {
			if keep(d) {
				kept = append(kept, v)
			}
		}
		return kept
	}
	for i := range s.operands {
		s.operands[i].strides = filter(s.operands[i].strides)
	}
	s.dims = filter(s.dims)
}

func (s *statement) dst() *stridedView   { return &s.operands[0] }
func (s *statement) args() []stridedView { return s.operands[1:] }

func (s *statement) isCustomCall() bool  { return s.node != nil && s.node.Kind == ir.KindCustomCall }
func (s *statement) isElementwise() bool { return s.op.IsElementwise() }
func (s *statement) isReduction() bool   { return s.op.IsReduction() }

// reduces reports whether the statement sums or maximises over dimension d.
func (s *statement) reduces(d int) bool {
	return s.dst().strides[d] == 0 && (s.isReduction() || s.op == kernel.Scatter)
}

// footprint returns the number of elements that an operand accesses, not counting broadcast dimensions.
func (s *statement) footprint(a *stridedView) int {
	steps := 1
	for d, n := range s.dims {
		if a.strides[d] != 0 {
			steps *= n
		}
	}
	return steps
}

// canOverwrite reports whether the statement gives the same result if dst aliases b.
func (s *statement) canOverwrite(b *buffer) bool {
	return !slices.ContainsFunc(s.args(), func(a stridedView) bool {
		return a.buf == b && (!s.isElementwise() || !a.sameLayout(*s.dst()))
	})
}

// estimateCost returns the approximate running time in nanoseconds.
func (s *statement) estimateCost() float64 {
	perByte := s.op.CostPerByte()
	if s.nest.isGemm && s.nest.row != none {
		perByte = 0.005
	}
	return perByte * float64(s.dims.Size()*s.dst().buf.elementSize())
}
