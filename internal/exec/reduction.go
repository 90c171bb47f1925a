package exec

import (
	"math"
	"math/bits"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// maxPartialSums returns the number of partial sums, a power of two, whose cost is small relative to the group's.
func (g *fusionGroup) maxPartialSums() int {
	const costPerElement = 4 // nanoseconds of the group's work for each element that is cleared and combined
	elements := 0
	for _, s := range g.statements {
		if s.isSplitReduction() {
			elements += s.dst().buf.size
		}
	}
	if elements == 0 {
		return math.MaxInt
	}
	return max(2, 1<<bits.Len(uint(g.estimateCost()/float64(elements*costPerElement))/2))
}

// allocatePartialSums redirects each split reduction to partial sums, and returns the statements that combine them.
func (g *fusionGroup) allocatePartialSums(m *memory) (combiners []*statement) {
	for _, s := range g.statements {
		if !s.isSplitReduction() {
			continue
		}
		result := s.dst().buf
		op, identity := kernel.Sum, 0.0
		if s.op == kernel.ReduceMax {
			op, identity = kernel.ReduceMax, math.Inf(-1)
		}
		partialStride := roundUp(result.size, ir.CacheLine/result.elementSize())
		perChunk := g.tileRows / g.segmentRows * partialStride
		partials := &buffer{typ: result.typ, size: g.chunkCount * perChunk, perChunk: perChunk}

		chunk, used := stridedView{buf: partials, strides: []int{1}}, ir.Shape{perChunk - partialStride + result.size}
		g.initialisers = append(g.initialisers, newStatement(kernel.Copy, used, chunk, m.internScalar(result.typ, identity)))
		combiner := newStatement(op, ir.Shape{g.partialSumCount, result.size},
			stridedView{buf: result, strides: []int{0, boolToInt(result.size > 1)}},
			stridedView{buf: partials, strides: []int{partialStride, 1}})
		if combiner.accumulate = s.accumulate; g.partialSumCount == 1 { // no dimension is left to reduce along
			combiner.op = kernel.Copy
			if s.accumulate {
				combiner.op, combiner.operands = kernel.Add, append(combiner.operands, *combiner.dst())
			}
		}
		combiners = append(combiners, combiner)
		s.dst().buf, s.accumulate = partials, true
	}
	for _, s := range slices.Concat(g.initialisers, combiners) {
		s.chooseNest()
	}
	return combiners
}
