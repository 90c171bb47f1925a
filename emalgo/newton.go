package emalgo

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/validate"
)

// A newtonOptimiser maximises the marginal log-likelihood by a trust-region Newton method.
type newtonOptimiser struct {
	*fit
	radius            float64
	attemptCount      int
	rejectionCount    int             // of consecutive steps
	initialBatchCount int             // at a new iterate
	previous          *quadraticModel // at the previous iterate
	lastTested        *iterate        // the last one that was tested for a maximum at infinity
	isAsymmetric      []bool          // the coordinates that failed the test of sign symmetry
}

// maximise runs Newton's method from state, and restarts after each escape from a plateau.
func (f *fit) maximise(state *iterate) (*quadraticModel, Status, error) {
	n := newtonOptimiser{fit: f, initialBatchCount: 1, isAsymmetric: make([]bool, len(state.u))}
	state, err := f.improveStart(state)
	for err == nil {
		var q *quadraticModel
		var status Status
		if q, status, err = n.runToConvergence(state); err != nil || status != Converged {
			return q, status, err
		}
		if state, err = f.escapePlateau(q); state == nil {
			return q, Converged, err
		}
		n.radius, n.previous = 0, nil
	}
	return nil, 0, err
}

// runToConvergence takes Newton steps until the iterate is stationary to within Settings.Tolerance, or a limit is
// reached. It draws more batches whenever the Monte Carlo error is too large to choose a step or to stop.
//
// It has converged when the Monte Carlo errors of the estimates and of the standard errors are at most Tolerance
// standard errors, Newton's step is at most 4·Tolerance standard errors, and the standard errors are stable.
func (n *newtonOptimiser) runToConvergence(state *iterate) (*quadraticModel, Status, error) {
	tolerance := n.settings.Tolerance
	q, err := n.estimateQuadraticModel(state, 1)
	for err == nil {
		if err = n.detectDivergence(q); err != nil {
			break
		}
		count := len(q.iterate.batches)
		switch {
		case q.iterate.divergence.includesAll():
			return q, NoMaximum, nil
		case q.iterate.divergence == nil && q.isImprovable(2*tolerance): // Take a step, with no more draws.
		case count < minBatchCount || q.computeRelativeMCError() > tolerance:
			targetCount := n.chooseBatchCount(q)
			if targetCount == count {
				return q, DrawLimit, nil
			}
			q, err = n.estimateQuadraticModel(q.iterate, targetCount)
			continue
		case q.isStepWithin(4*tolerance) && n.previous != nil && areStdErrsStable(n.previous, q):
			return q, Converged, nil
		}

		if n.attemptCount++; n.attemptCount > n.settings.MaxIterations {
			return q, IterationLimit, nil
		}
		if n.rejectionCount > 15 {
			return q, Stalled, nil
		}
		q, err = n.tryStep(q)
	}
	return nil, 0, err
}

// detectDivergence tests an iterate for a maximum at infinity, once it has minBatchCount batches.
func (n *newtonOptimiser) detectDivergence(q *quadraticModel) (err error) {
	state, tolerance := q.iterate, n.settings.Tolerance
	if state == n.lastTested || len(state.batches) < minBatchCount || n.previous == nil {
		return nil
	}
	isStable := areStdErrsStable(n.previous, q)
	if n.lastTested = state; !isStable && q.isStepWithin(4*tolerance) {
		if n.previous, err = n.estimateQuadraticModel(n.previous.iterate, minBatchCount); err != nil {
			return err
		}
		state.divergence, err = n.confirmDivergence(state, findVanishingCurvature(n.previous, q))
	}
	if err == nil && state.divergence == nil && (!isStable || q.computeRelativeMCError() > tolerance) {
		state.divergence, err = n.findRadialDivergence(state)
	}
	if err == nil && state.divergence == nil {
		state.divergence, err = n.findCoordinateDivergence(q)
	}
	return err
}

// chooseBatchCount returns the next number of batches for q's iterate: at most twice as many, and within MaxDraws.
func (f *fit) chooseBatchCount(q *quadraticModel) int {
	count := len(q.iterate.batches)
	target := 2 * count
	if count >= minBatchCount {
		excess := q.computeRelativeMCError() / f.settings.Tolerance
		target = int(math.Ceil(float64(count) * min(2, 1.1*excess*excess)))
	}
	return max(count, min(target, f.settings.MaxDraws/f.counts.batchSize))
}

// areStdErrsStable reports whether a step changed no standard error by more than 20%. On a ridge, or towards a maximum
// at infinity, steps are short in standard errors only because those keep growing. It ignores the coordinates that are
// known to diverge.
func areStdErrsStable(before, after *quadraticModel) bool {
	earlier := before.computeStdErrs()
	for j, se := range after.computeStdErrs() {
		if se > 0 && math.Abs(se-earlier[j]) > 0.2*se && !after.iterate.divergence.includesCoordinate(j) {
			return false
		}
	}
	return true
}

// tryStep proposes a step, accepts or rejects it by the ratio of actual to predicted gain, and updates the radius. It
// returns the quadratic model at the resulting iterate.
func (n *newtonOptimiser) tryStep(current *quadraticModel) (*quadraticModel, error) {
	step, length, predictedGain := n.proposeStep(current)
	candidate, err := n.evaluateIterate(addStep(current.iterate.u, step), current.iterate)
	if err != nil {
		return nil, err
	}

	// The difference in logLik measures the gain of a long step, and the integral of the score that of a short one.
	var next *quadraticModel
	gain := candidate.logLik - current.iterate.logLik
	ratio := gain / predictedGain
	if gain > -20 && validate.IsFinite(gain) {
		if next, err = n.estimateQuadraticModel(candidate, n.initialBatchCount); err != nil {
			return nil, err
		}
		if integratedGain, ok := integrateScore(current, next, step); ok && !(ratio > 0.7) {
			ratio = integratedGain / predictedGain
		}
		if predictedGain < 0.05 && gain > -0.2 && !(ratio > 0.5) { // The gain is too small to measure.
			if ratio = 0.5; !areStdErrsStable(current, next) {
				ratio = 0.1
			}
		}
	}
	if predictedGain < 1 && !(ratio > 0.5) { // Monte Carlo error may explain the low ratio.
		n.initialBatchCount = max(n.initialBatchCount, min(2*n.initialBatchCount, minBatchesForVariance))
	}
	if next == nil || !(ratio > 0) {
		n.radius = updateRadius(n.radius, length, 0)
		n.rejectionCount++
		return n.estimateQuadraticModel(current.iterate, min(n.rejectionCount, minBatchesForVariance))
	}
	n.radius, n.rejectionCount, n.previous = updateRadius(n.radius, length, ratio), 0, current
	if math.Abs(gain) < boundaryGain && !areStdErrsStable(current, next) {
		// Let detectDivergence run before the gain falls to the level of rounding error.
		n.initialBatchCount = max(n.initialBatchCount, minBatchCount)
	}
	if next, err = n.normaliseSigns(next); err != nil {
		return nil, err
	}
	return next, n.recordIterate(next.iterate, nil)
}

// proposeStep solves the trust-region subproblem, and shrinks the radius until no log or logit coordinate changes by
// more than 2.
func (n *newtonOptimiser) proposeStep(q *quadraticModel) (step *mat.VecDense, length, gain float64) {
	if n.radius == 0 {
		for _, a := range q.eigenpairs {
			n.radius = math.Hypot(n.radius, a.slope)
		}
		n.radius = max(n.radius, math.Sqrt(float64(n.counts.groupCount))/2)
	}
	for radius := n.radius; ; radius = 0.8 * length {
		step, length, gain = q.computeTrustRegionStep(radius)
		maxChange := 0.0
		for j, r := range n.coordinates.bounds {
			if r != bijector.Unbounded {
				maxChange = max(maxChange, math.Abs(step.AtVec(j)))
			}
		}
		if !(maxChange > 2) {
			return step, length, gain
		}
	}
}

// normaliseSigns reflects each negative sign-symmetric scale that started non-negative, once Newton's step is within 2
// standard errors.
func (n *newtonOptimiser) normaliseSigns(q *quadraticModel) (*quadraticModel, error) {
	if !q.isStepWithin(2) {
		return q, nil
	}
	state := q.iterate
	for j, start := range n.coordinates.start {
		if start < 0 || state.u[j] >= 0 || n.isAsymmetric[j] {
			continue
		}
		symmetry, err := n.findSignSymmetry(state, j)
		if err != nil {
			return nil, err
		}
		if n.isAsymmetric[j] = !symmetry.isScale; n.isAsymmetric[j] {
			continue
		}
		u, from := slices.Clone(state.u), *state
		u[j], from.mode = -u[j], n.joint.toRowLayout(negateMarked(n.joint.fromRowLayout(state.mode), symmetry.reflected))
		if state, err = n.evaluateIterate(u, &from); err != nil {
			return nil, err
		}
		n.previous = nil // Its information has the other sign in this coordinate.
	}
	return n.estimateQuadraticModel(state, n.initialBatchCount)
}

// integrateScore integrates the score along a step by Hermite's rule, provided that the curvature changes little.
func integrateScore(from, to *quadraticModel, step *mat.VecDense) (gain float64, ok bool) {
	before, after := mat.Inner(step, from.information, step), mat.Inner(step, to.information, step)
	gain = (mat.Dot(step, from.score)+mat.Dot(step, to.score))/2 + (after-before)/12
	return gain, math.Abs(after-before) < math.Abs(before)/2
}

func addStep(u []float64, step *mat.VecDense) []float64 {
	sum := mat.NewVecDense(len(u), nil)
	sum.AddVec(mat.NewVecDense(len(u), u), step)
	return sum.RawVector().Data
}
