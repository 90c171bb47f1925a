package exec

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// none is the index of an absent dimension.
const none = -1

// bytesPerCall estimates the peak memory of one kernel.Call and its linked instruction, in slices that grow.
const bytesPerCall = 1024

// A loopNest selects the dimensions of a statement that each kernel call covers. There is one call for each index of
// the others. It is chosen before tiling, so that the tile size does not affect which kernel runs.
type loopNest struct {
	row, col, depth int
	isGemm          bool
}

// chooseNest merges dimensions where possible, and selects the cheapest loop nest.
func (s *statement) chooseNest() {
	s.mergeDims()
	if s.op == kernel.Dot && s.nestAsProduct() {
		return
	}
	minCost := math.Inf(1)
	for row := none; row < len(s.dims); row++ {
		for col := none; col < len(s.dims); col++ {
			if n := (loopNest{row: row, col: col, depth: none}); s.canNest(n) && s.estimateNestCost(n) <= minCost {
				s.nest, minCost = n, s.estimateNestCost(n)
			}
		}
	}
}

// mergeDims coalesces adjacent dimensions that are contiguous in every operand. The partitioned one stays outermost.
func (s *statement) mergeDims() {
	for d := len(s.dims) - 1; d > 0; d-- {
		isGapped := func(a stridedView) bool { return a.strides[d-1] != a.strides[d]*s.dims[d] }
		if s.partition.rows > 0 && s.partition.dim == d || slices.ContainsFunc(s.operands, isGapped) {
			continue
		}
		if s.partition.dim == d-1 {
			s.partition.rowSize *= s.dims[d]
		} else if s.partition.dim > d {
			s.partition.dim--
		}
		s.dims[d] *= s.dims[d-1]
		s.keepDims(func(e int) bool { return e != d-1 })
	}
}

// nestAsProduct runs a Dot as a matrix product, if along the result's rows one argument is contiguous and one
// broadcast.
func (s *statement) nestAsProduct() bool {
	col, args := slices.Index(s.dst().strides, 1), s.args()
	if col == none || args[0].strides[col]+args[1].strides[col] != 1 {
		return false
	}
	if args[0].strides[col] == 1 {
		args[0], args[1] = args[1], args[0]
	}
	row := s.findLongestDim(func(d int) bool { return !s.reduces(d) && args[1].strides[d] == 0 })
	s.nest = loopNest{row: row, col: col, depth: s.findLongestDim(s.reduces), isGemm: true}
	return true
}

func (s *statement) findLongestDim(isCandidate func(d int) bool) int {
	best := none
	for d, n := range s.dims {
		if isCandidate(d) && n > s.length(best) {
			best = d
		}
	}
	return best
}

func (s *statement) length(d int) int {
	if d == none {
		return 1
	}
	return s.dims[d]
}

func (a *stridedView) stride(d int) int {
	if d == none {
		return 0
	}
	return a.strides[d]
}

func (s *statement) canNest(n loopNest) bool {
	switch {
	case n.row == n.col:
		return n.col == none
	case s.isReduction():
		return n.col != none && s.reduces(n.col) && (n.row == none || !s.reduces(n.row))
	case s.overlaps:
		shape, dst := ir.Shape{s.length(n.row), s.length(n.col)}, s.dst()
		return ir.Layout{Shape: shape, Strides: []int{dst.stride(n.row), dst.stride(n.col)}}.Injective()
	}
	return true
}

// estimateNestCost returns the approximate time for each element, in nanoseconds.
func (s *statement) estimateNestCost(n loopNest) float64 {
	const perCall, perRow, vectorised, transposed, scalar = 6.0, 1.5, 0.1, 0.4, 2.0
	all := func(operands []stridedView, d, minStride int) bool {
		return !slices.ContainsFunc(operands, func(a stridedView) bool { return a.stride(d) < minStride || a.stride(d) > 1 })
	}
	inner, perElement := n.col, scalar
	switch {
	case s.isReduction() && all(s.args(), n.col, 1),
		!s.isReduction() && s.dst().stride(n.col) == 1 && all(s.args(), n.col, 0):
		perElement = vectorised
	case s.isReduction() && all(s.operands, n.row, 1):
		inner, perElement = n.row, vectorised
	case s.op == kernel.Copy && s.dst().stride(n.col) == 1 && all(s.args(), n.row, 1):
		perElement = transposed
	}
	return perElement + perRow/float64(s.length(inner)) + perCall/float64(s.length(n.row)*s.length(n.col))
}

// appendCalls appends the statement's kernel calls, for operands with the given dimensions and addresses.
func (s *statement) appendCalls(calls []kernel.Call, dims ir.Shape, addresses []operandAddress) []kernel.Call {
	n := s.nest
	length := (&statement{dims: dims}).length
	call := kernel.Call{
		Op: s.op, Type: s.dst().buf.typ, From: s.args()[0].buf.typ, Rows: length(n.row), Cols: length(n.col),
	}
	operandDims := [4][2]int{{n.row, n.col}, {n.row, n.col}, {n.row, n.col}, {n.row, n.col}}
	switch {
	case n.isGemm:
		call.Op, call.Depth = [...]kernel.Op{kernel.Gemm, kernel.GemmBFloat16}[boolToInt(s.isBFloat16)], length(n.depth)
		operandDims[1], operandDims[2] = [2]int{n.row, n.depth}, [2]int{n.depth, n.col}
	case s.op.IsNoise():
		call.Depth = s.node.Axis
	case s.op.IsIndexing():
		table := boolToInt(s.op == kernel.Gather)
		call.Depth, call.Step, call.Label = addresses[table].length, addresses[table].step, s.node.Name
	}

	outer := slices.Clone(dims)
	for _, d := range []int{n.row, n.col, n.depth} {
		if d != none {
			outer[d] = 1
		}
	}
	if err := ir.CheckMemory(float64(outer.Size()) * bytesPerCall); err != nil {
		ir.Fail("the code for %v over shape %v %w", s.op, dims, err)
	}
	units := outer.Strides()
	operands := [...]*kernel.Operand{&call.Dst, &call.A, &call.B, &call.C}
	for i := range outer.Size() {
		call.Accumulate = s.accumulate && s.isReduction()
		for j, address := range addresses {
			row, col := address.stride(operandDims[j][0]), address.stride(operandDims[j][1])
			*operands[j] = kernel.Operand{Slot: address.slot, Offset: address.offset, Row: row, Col: col}
		}
		for d, unit := range units {
			if unit == 0 {
				continue
			}
			index := i / unit % outer[d]
			call.Accumulate = call.Accumulate || index > 0 && s.isReduction() && s.reduces(d)
			for j, address := range addresses {
				operands[j].Offset += index * address.strides[d]
			}
		}
		calls = append(calls, call)
	}
	return calls
}
