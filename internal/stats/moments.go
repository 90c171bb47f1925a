package stats

import (
	"math"
	"slices"
)

// SplitMoments accumulates the moments of each element of a vector over several chains, separately for each half of
// each chain. Its memory does not depend on the number of draws.
type SplitMoments struct {
	counts   [2]int       // the draws of each chain in each half
	sums     [2][]float64 // of the deviations from the origin, by half, then chain, then element
	elements []elementMoments
}

type elementMoments struct {
	origin   float64 // the first value; subtracting it avoids cancellation
	squares  float64 // the sum of the squared deviations from the origin
	min, max float64
}

// Marginal describes one element over all the chains.
type Marginal struct{ Mean, StdDev, Min, Max float64 }

// NewSplitMoments returns empty moments of a vector with the given number of elements.
func NewSplitMoments(chainCount, elementCount int) *SplitMoments {
	size := chainCount * elementCount
	return &SplitMoments{
		sums: [2][]float64{make([]float64, size), make([]float64, size)}, elements: make([]elementMoments, elementCount),
	}
}

// Len returns the number of elements.
func (m *SplitMoments) Len() int { return len(m.elements) }

// Reset discards all draws.
func (m *SplitMoments) Reset() {
	m.counts = [2]int{}
	clear(m.sums[0])
	clear(m.sums[1])
}

// AddDraw adds one draw of every chain, by chain and then by element, to half 0 or 1.
func AddDraw[T float32 | float64](m *SplitMoments, half int, draw []T) {
	if m.counts == [2]int{} {
		for j := range m.elements {
			x := float64(draw[j])
			m.elements[j] = elementMoments{origin: x, min: x, max: x}
		}
	}
	m.counts[half]++
	sums := m.sums[half]
	for chain := range slices.Chunk(draw, len(m.elements)) {
		for j, value := range chain {
			e, x := &m.elements[j], float64(value)
			deviation := x - e.origin
			sums[j] += deviation
			e.squares += deviation * deviation
			if x < e.min {
				e.min = x
			}
			if x > e.max {
				e.max = x
			}
		}
		sums = sums[len(chain):]
	}
}

// ComputeMarginal describes element j.
func (m *SplitMoments) ComputeMarginal(j int) Marginal {
	e, sum, count := m.elements[j], 0.0, 0.0
	for k := j; k < len(m.sums[0]); k += len(m.elements) {
		sum, count = sum+m.sums[0][k]+m.sums[1][k], count+float64(m.counts[0]+m.counts[1])
	}
	mean := sum / count
	return Marginal{e.origin + mean, math.Sqrt(max(e.squares/count-mean*mean, 0)), e.min, e.max}
}

// ComputeVarianceRatio returns Diagnostics.VarianceRatio of element j. Each half needs two draws.
func (m *SplitMoments) ComputeVarianceRatio(j int) float64 {
	var halfCount, degreesOfFreedom, sum, squares, explained float64
	for half, sums := range m.sums {
		length := float64(m.counts[half])
		for k := j; k < len(sums); k += len(m.elements) {
			mean := sums[k] / length
			halfCount, degreesOfFreedom = halfCount+1, degreesOfFreedom+length-1
			sum, squares, explained = sum+mean, squares+mean*mean, explained+length*mean*mean
		}
	}
	between := (squares - sum*sum/halfCount) / (halfCount - 1)
	return between / (max(m.elements[j].squares-explained, 0) / degreesOfFreedom)
}
