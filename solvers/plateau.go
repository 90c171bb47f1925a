package solvers

import (
	"cmp"
	"math"
	"slices"
)

// Where the objective is nearly flat, as in the logarithm of a scale that is far too small, the gradient is lost in
// its noise: θ makes a random walk and shows no trend. The Hessian of the cost does not show it either, because it
// holds ξ fixed. So the elements that vary most are displaced by doubling distances, until the slope is significant.

const (
	plateauElementCount = 4
	plateauDoublings    = 6
	readaptationSteps   = 200
)

// findPlateau returns an element, and a value of it beyond the tolerance at which the objective still falls away
// from θ. The element is −1 if there is none. variation measures how much each element has moved.
func (s *engine) findPlateau(n *newtonSearch, variation []float64) (element int, value float64) {
	var elements []int
	for j := range variation {
		if n.curved[j] {
			elements = append(elements, j)
		}
	}
	slices.SortStableFunc(elements, func(a, b int) int {
		return cmp.Compare(math.Sqrt(variation[b])/n.scales[b], math.Sqrt(variation[a])/n.scales[a])
	})
	for _, j := range elements[:min(len(elements), plateauElementCount)] {
		for _, sign := range []float64{1, -1} {
			if s.estimate.chain != nil {
				s.estimate.chain.Rollback()
			}
			distance := sign * max(n.scales[j], n.relative*math.Abs(n.theta[j]))
			for doubling := range plateauDoublings {
				value = n.theta[j] + math.Ldexp(distance, doubling)
				score := sign * s.measureSlopeScore(n, j, value)
				if score < -minSlopeScore {
					return j, value
				} else if !(score < minSlopeScore) {
					break
				}
			}
		}
	}
	return -1, 0
}

// measureSlopeScore returns the derivative in one element, in standard errors, with that element set to value.
// It returns NaN if that point is not feasible, or the chain fails there.
func (s *engine) measureSlopeScore(n *newtonSearch, element int, value float64) float64 {
	point, direction := slices.Clone(n.theta), make([]float64, len(n.theta))
	point[element], direction[element] = value, 1
	unflatten(s.params, point)
	unprojected := flattenNew(s.params)
	if n.projectPoint(point); n.err != nil || !slices.Equal(point, unprojected) {
		return math.NaN()
	}
	n.runUnlessFailed(n.loop.Prepare)
	if chain := s.estimate.chain; chain != nil && chain.Adapts() {
		chain.Invalidate()
		n.runUnlessFailed(func() error { return chain.Adapt(n.ctx, readaptationSteps) })
	}
	_, slope, stdErr := n.evaluateValuesAndSlope(nil, direction, minSampleBatchCount)
	if s.comm.PropagateError(n.err) != nil {
		n.err = n.ctx.Err()
		return math.NaN()
	}
	return (slope + math.Copysign(n.l1[element], value) + n.l2[element]*value) / stdErr
}
