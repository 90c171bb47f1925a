package mcmc

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

const (
	initialStepSize = 0.5 // near the adapted δ if the metric matches the target
	minStepSize     = 1e-15

	maxWhitenedStepSize = 2   // the stability limit on a Gaussian that the metric matches
	maxStepSize         = 1e6 // for a metric that is not adapted
)

// stepSizeAdaptation is Robbins-Monro stochastic approximation on log δ. It finds the step size at which the mean of
// a rejection statistic in [0, 1] equals a target. With a Metropolis correction, that is the rejection rate.
type stepSizeAdaptation struct {
	stepSize           *ir.Node // δ; rows that share an element contribute the mean of their statistics
	rejectionStatistic *ir.Node
	gain               *ir.Node // the caller's learning rate
	target, upperBound float64
}

// buildUpdate returns one iteration: log δ ← log δ − min(gain·(statistic/target − 1), 1), clamped to the bounds.
func (a stepSizeAdaptation) buildUpdate() exec.Assign {
	excess := ir.Shift(ir.Scale(averageTo(a.rejectionStatistic, a.stepSize.Shape), 1/a.target), -1)
	next := ir.Mul(a.stepSize, ir.Exp(ir.Max(ir.Neg(ir.Mul(a.gain, excess)), excess.Const(-1))))
	return assign(a.stepSize, ir.Max(ir.Min(next, next.Const(a.upperBound)), next.Const(minStepSize)))
}
