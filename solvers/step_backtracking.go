package solvers

import (
	"context"
	"fmt"
	"math"

	"github.com/sagd-go/sagd/internal/validate"
)

// A backtrackingStep is the automatic step size of SVRG and SAGA, by the bold driver method. It starts at 1/L, and
// grows by stepGrowth after each round that lowers the objective. A round that raises it is undone, and α halved.
type backtrackingStep struct {
	*engine
	lipschitz *lipschitzEstimator
	accepted  *rollbackPoint // θ after the last accepted round
}

const stepGrowth = 1.25

func (c *backtrackingStep) initialise(ctx context.Context) error {
	c.saveRollbackPoint(c.accepted)
	return c.lipschitz.measureStepSize(ctx)
}

func (c *backtrackingStep) stepSize(context.Context, int) (float64, error) {
	return c.BaseStepSize, nil
}

// finishRound does not attribute a change of the objective to the step size if the user has modified θ.
func (c *backtrackingStep) finishRound(objective float64) (accepted bool, err error) {
	rounding := roundingTolerance * c.epsilon() * math.Abs(c.Objective)
	if c.RoundDiverged || !validate.IsFinite(objective) || objective > c.Objective+rounding && !c.ParamsModified {
		return false, c.rejectRound()
	}
	if objective < c.Objective-rounding && !c.ParamsModified {
		c.BaseStepSize *= stepGrowth
	}
	c.Objective, c.ParamsModified, c.BacktrackCount = objective, false, 0
	c.saveRollbackPoint(c.accepted)
	return true, nil
}

// rejectRound undoes a round, and halves the step size.
func (c *backtrackingStep) rejectRound() (err error) {
	if err := c.rollBack(c.accepted); err != nil {
		return err
	}
	c.BaseStepSize, c.ParamsModified, c.RoundDiverged = c.BaseStepSize/2, false, false
	if c.Objective, err = c.finiteSum.reset(); err != nil {
		return c.failWith(err)
	}
	c.saveRollbackPoint(c.accepted)
	if c.BacktrackCount++; c.BacktrackCount > maxHalvings {
		return c.failWith(fmt.Errorf("%s has %w: after step %d no step size lowers the cost; centre and scale the data, "+
			"use float64, or use NewSGD if the cost is not smooth", c.estimate.name, ErrNotConverged, c.Steps))
	}
	return nil
}

func (c *backtrackingStep) handleDivergence(divergence DivergenceError) error {
	if !c.Initialised {
		return c.failWithDivergence(divergence)
	}
	c.RoundDiverged = true
	return c.rollBack(c.accepted)
}

// checkBeforeUserAccess leaves a copy of θ in lastValid, for detectModification.
func (c *backtrackingStep) checkBeforeUserAccess() error { return c.checkAndSnapshot(false) }

func (c *backtrackingStep) detectModification() {
	c.ParamsModified = c.ParamsModified || c.divergence.lastValid.isModified()
}

func (c *backtrackingStep) stateBuffers() [][]byte { return c.accepted.savedBuffers() }
