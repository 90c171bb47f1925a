package solvers

import (
	"context"
	"fmt"
)

// A stepController chooses the step size α, and decides what follows a divergence.
type stepController interface {
	// initialise runs after the estimator's.
	initialise(ctx context.Context) error

	// stepSize returns α for step t.
	stepSize(ctx context.Context, t int) (float64, error)

	// finishRound is given the estimator's objective. If it rejects the round, it has rolled θ back.
	finishRound(objective float64) (accepted bool, err error)

	// handleDivergence rolls θ back. It returns nil if the run can continue.
	handleDivergence(divergence DivergenceError) error

	// checkBeforeUserAccess validates θ, and detectModification runs when the user may have changed it.
	checkBeforeUserAccess() error
	detectModification()

	// stateBuffers returns the memory that is saved with the solver, beyond stepSizeState.
	stateBuffers() [][]byte
}

// stepSizeState is the state of the automatic step size.
type stepSizeState struct {
	BaseStepSize   float64 // before any decay
	OutlierFactor  float64 // by how much the most curved batch makes BaseStepSize shorter than a typical one needs
	StepSizeStale  bool    // BaseStepSize is measured again before the next step
	BacktrackCount int     // the number of halvings since the last accepted round

	Objective      float64 // after the last accepted round
	ParamsModified bool    // the user has changed θ since then
	RoundDiverged  bool    // the remaining steps of this round are skipped
}

// A scheduledStep follows the user's Schedule, and fails on a divergence.
type scheduledStep struct {
	engine   *engine
	schedule Schedule
}

func (c *scheduledStep) stepSize(_ context.Context, t int) (float64, error) {
	alpha := c.schedule(t)
	if !isFiniteNonNegative(alpha) {
		return 0, fmt.Errorf("the Settings.StepSize gives %v for step %d, but must be finite and not negative", alpha, t)
	}
	return alpha, nil
}

func (c *scheduledStep) handleDivergence(divergence DivergenceError) error {
	return c.engine.failWithDivergence(divergence)
}

func (c *scheduledStep) checkBeforeUserAccess() error    { return c.engine.checkDivergence(false) }
func (*scheduledStep) initialise(context.Context) error  { return nil }
func (*scheduledStep) finishRound(float64) (bool, error) { return true, nil }
func (*scheduledStep) detectModification()               {}
func (*scheduledStep) stateBuffers() [][]byte            { return nil }
