package solvers

import (
	"cmp"
	"context"
	"math/bits"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/mcmc"
)

// An estimator supplies the gradient of each step. It is all that differs among SGD, SVRG, SAGA and SAGD.
//
// Steps come in rounds, after each of which convergence is tested and the step size may change.
// Only SVRG and SAGA can evaluate the objective; the others return 0 for it.
type estimator interface {
	// describe returns the estimator's part of a step, as IR.
	describe() *estimate

	// initialise runs before step t, which is the first, or the first after a failure.
	initialise(t int) (objective float64, err error)

	// prepareStep runs once the batch and the noise of step t are loaded.
	prepareStep(ctx context.Context, t int) error

	// nextRoundEnd returns the first step after t that ends a round.
	nextRoundEnd(t int) int

	// finishRound runs after step t has ended a round.
	finishRound(t int) (objective float64, err error)
}

// An estimate is an estimator's IR, for the current batch.
type estimate struct {
	name     string
	gradient []*ir.Node // for each parameter
	watch    []*ir.Node // Settings.Watch
	cost     *ir.Node   // for divergence checks and the Lipschitz constant
	state    []*ir.Node // the variables that persist from step to step

	// The rest may be nil.
	extraAssignments []exec.Assign                       // run with each step
	postUpdate       func(next []*ir.Node) []exec.Assign // the same, given the updated θ
	chain            *mcmc.Chain                         // compiled with the step, which shares its invariants
	chainObservers   []exec.Assign
	latent           []*ir.Node // ξ, with which state begins
}

func (e *estimate) describe() *estimate { return e }

// minRoundLength is the fewest steps that a round has by default.
const minRoundLength = 32

// A noisyEstimator is the common part of SGD and SAGD, whose gradients stay noisy at the optimum.
// Noise hides the progress of a few steps, so each round is as long as all the earlier ones together.
type noisyEstimator struct {
	estimate
	firstRoundLength int
}

func newNoisyEstimator(m *model, e estimate) noisyEstimator {
	return noisyEstimator{e, max(m.data.stepsPerEpoch(), minRoundLength)}
}

func (*noisyEstimator) initialise(int) (float64, error)        { return 0, nil }
func (*noisyEstimator) prepareStep(context.Context, int) error { return nil }
func (*noisyEstimator) finishRound(int) (float64, error)       { return 0, nil }

func (e *noisyEstimator) nextRoundEnd(t int) int {
	return e.firstRoundLength << bits.Len(uint(t/e.firstRoundLength))
}

// newNoisyEngine completes SGD or SAGD. Their automatic step decays, and their answer is then an average.
// The step is measured on curvatureBatchCount batches.
func newNoisyEngine(m *model, settings Settings, e estimator, curvatureBatchCount int) *engine {
	defaultMaxSteps := max(100*m.data.stepsPerEpoch(), minDefaultMaxSteps)
	if settings.hasAutomaticStep() && settings.AverageFrom == 0 {
		settings.AverageFrom = cmp.Or(settings.MaxSteps, defaultMaxSteps)/2 + 1
	}
	s := newEngine(m, settings, e, defaultMaxSteps)
	if settings.hasAutomaticStep() {
		s.controller = &decayingStep{s, newLipschitzEstimator(s, curvatureBatchCount)}
	}
	if s.hasDefaultMaxSteps && s.Tolerance == 0 {
		s.drift = new(driftMonitor)
	}
	return s
}
