package emalgo

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/validate"
)

// The searches in this file are derivative-free, and use only iterate.logLik. They serve far from the maximum, where
// Louis' identity suffers from cancellation, and on a plateau.

// significantGain is an increase in iterate.logLik that is accepted without a test of the derivatives.
const significantGain = 5

// minGain is the smallest change in iterate.logLik that is distinguished from zero.
const minGain = 0.05

// shiftCoordinate evaluates the iterate with distance added to coordinate j.
func (f *fit) shiftCoordinate(state *iterate, j int, distance float64) (*iterate, error) {
	u := slices.Clone(state.u)
	u[j] += distance
	return f.evaluateIterate(u, state)
}

// improveStart multiplies each positive parameter by e, in turn, for as long as that is a significant gain. Newton's
// method is slow to recover from a variance that starts far too small, as 1 is for data in the hundreds.
//
// If the residuals are huge, it first solves for the location parameters, and then also raises the unbounded
// coordinates, which may be the logarithms of scales.
func (f *fit) improveStart(state *iterate) (*iterate, error) {
	const maxRounds, largeLossPerTerm = 40, 1e3
	termCount, err := f.comm.AllReduceScalar(float64(len(f.joint.termRows)))
	hasLargeResiduals := state.logLik < -largeLossPerTerm*termCount
	isLocation := make([]bool, len(state.u))
	if hasLargeResiduals && err == nil {
		state, err = f.solveLocations(state, isLocation)
	}
	if err != nil {
		return nil, err
	}
	for round, last := 0, (*iterate)(nil); round < maxRounds && state != last; round++ {
		last = state
		for j, r := range f.coordinates.bounds {
			if r != bijector.Positive && (r != bijector.Unbounded || !hasLargeResiduals || isLocation[j]) {
				continue
			}
			candidate, err := f.shiftCoordinate(state, j, 1)
			if err != nil {
				return nil, err
			}
			if validate.IsFinite(candidate.logLik) && candidate.logLik > state.logLik+significantGain {
				state = candidate
			}
		}
	}
	return state, nil
}

// solveLocations runs coordinate ascent on the coordinates in which the log-likelihood is quadratic, and marks them.
func (f *fit) solveLocations(state *iterate, isLocation []bool) (*iterate, error) {
	const maxSweeps = 30
	for sweep := range maxSweeps {
		before := state.logLik
		for j, r := range f.coordinates.bounds {
			if r != bijector.Unbounded || sweep > 0 && !isLocation[j] {
				continue
			}
			vertex, err := f.maximiseParabola(state, j)
			if err != nil {
				return nil, err
			}
			if vertex != nil {
				state, isLocation[j] = vertex, true
			}
		}
		if state.logLik-before < max(significantGain, 0.1*math.Abs(state.logLik)) {
			break
		}
	}
	return state, nil
}

// maximiseParabola maximises along coordinate j by parabolic interpolation. It returns nil if a fourth point does not
// lie on the parabola.
func (f *fit) maximiseParabola(state *iterate, j int) (*iterate, error) {
	// Over this distance, the change in a quadratic log-likelihood is far above its rounding error.
	distance := 0.01 * math.Sqrt(math.Abs(state.logLik)/float64(f.counts.latentCount)) * f.coordinates.units[j]
	distance = max(distance, 3*f.coordinates.units[j])
	var gains [3]float64
	for k, multiple := range []float64{-1, 1, 2} {
		probe, err := f.shiftCoordinate(state, j, multiple*distance)
		if err != nil {
			return nil, err
		}
		gains[k] = probe.logLik - state.logLik
	}
	slope, curvature := (gains[1]-gains[0])/2, -gains[0]-gains[1]
	if !(math.Abs(gains[2]-2*slope+2*curvature) < 0.01*curvature) {
		return nil, nil
	}
	vertex, err := f.shiftCoordinate(state, j, distance*slope/curvature)
	if err != nil || !validate.IsFinite(vertex.logLik) || vertex.logLik < state.logLik {
		return nil, err
	}
	return vertex, nil
}

// escapePlateau searches along each coordinate in which the likelihood is flat to working precision, as it is when the
// logarithm of a scale is far too small. It returns a higher point, or nil if it finds none.
func (f *fit) escapePlateau(q *quadraticModel) (*iterate, error) {
	for j := range q.iterate.u {
		if !q.isFlatIn(j) {
			continue
		}
		// Further out on a logarithmic scale, any gain is rounding error.
		sign := 1.0
		if q.iterate.u[j] > 3 {
			sign = -1
		}
		if higher, err := f.searchPlateauEnd(q.iterate, j, sign); higher != nil || err != nil {
			return higher, err
		}
	}
	return nil, nil
}

// searchPlateauEnd brackets and bisects the distance at which the likelihood decreases, since any maximum lies just
// before it. It returns the first iterate with a higher likelihood, or nil.
func (f *fit) searchPlateauEnd(state *iterate, j int, sign float64) (*iterate, error) {
	const maxProbes = 24
	flat, decreased := 0.0, math.Inf(1)
	for range maxProbes {
		distance := min(2*flat+1, (flat+decreased)/2)
		probe, err := f.shiftCoordinate(state, j, sign*distance)
		switch {
		case err != nil:
			return nil, err
		case !validate.IsFinite(probe.logLik) || probe.logLik < state.logLik-minGain:
			decreased = distance
		case probe.logLik > state.logLik+minGain:
			return probe, nil
		default:
			flat = distance
		}
	}
	return nil, nil
}
