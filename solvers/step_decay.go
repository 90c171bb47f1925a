package solvers

import (
	"context"
	"math"
)

// A decayingStep is the automatic step size of SGD and SAGD: α = 1/L · min(1, OutlierFactor/(2√(1 + epochs))),
// where an epoch counts as at least minDecaySteps steps. A divergence halves it, unless the data are at fault.
type decayingStep struct {
	*engine
	lipschitz *lipschitzEstimator
}

const minDecaySteps = 100

func (c *decayingStep) initialise(ctx context.Context) error {
	if err := c.load(ctx, c.Steps+1); err != nil {
		return err
	}
	return c.lipschitz.measureStepSize(ctx)
}

func (c *decayingStep) stepSize(ctx context.Context, t int) (_ float64, err error) {
	if c.StepSizeStale {
		err = c.withRollback(ctx, func() error { return c.lipschitz.measureStepSize(ctx) })
	}
	epochs := float64(t) / float64(max(c.data.stepsPerEpoch(), minDecaySteps))
	return c.BaseStepSize * min(1, max(c.OutlierFactor, 1)/(2*math.Sqrt(1+epochs))), err
}

// finishRound has L measured again after 1, 8, 64, … times the first round, since the curvature changes with θ.
func (c *decayingStep) finishRound(float64) (bool, error) {
	c.BacktrackCount, c.StepSizeStale = 0, c.Steps/c.estimator.nextRoundEnd(0)%7 == 1
	return true, nil
}

func (c *decayingStep) handleDivergence(divergence DivergenceError) error {
	if c.BacktrackCount++; !c.Initialised || c.BacktrackCount > maxHalvings {
		return c.failWithDivergence(divergence)
	}
	if err := c.rollBack(c.divergence.lastValid); err != nil {
		return err
	}
	// A shorter step can help only if the cost and its gradient are finite at the restored θ, on the same batches.
	first := min(c.lastValidStep()+1, c.Steps)
	excess, err := c.lipschitz.measureArmijoExcess(context.Background(), 0, first, c.Steps+1-first)
	if err == nil {
		excess, err = c.globalMean(excess)
	}
	if err == nil && math.IsNaN(excess) {
		return c.failWithDivergence(divergence)
	}
	c.BaseStepSize /= 2
	return err
}

func (c *decayingStep) checkBeforeUserAccess() error { return c.checkDivergence(c.Initialised) }
func (*decayingStep) detectModification()            {}
func (*decayingStep) stateBuffers() [][]byte         { return nil }
