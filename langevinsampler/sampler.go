package langevinsampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/mcmc"
	"github.com/sagd-go/sagd/internal/validate"
)

// A Sampler runs Markov chains on exp(−V). Each call continues from the state that the last one left, and re-reads V's
// other inputs, so parameters and data may change between calls. Only Step writes to the user's nodes.
//
// A Sampler is not safe for concurrent use.
type Sampler struct {
	settings Settings
	model    *model
	chain    *mcmc.Chain

	state         []*ir.Node      // the constrained value of each latent, with a first axis for the chains
	stateViews    []*tensor.Dense // share the memory of state
	constrainPlan *exec.Plan      // updates the state of the bounded latents from the chain's position

	sums     []*ir.Node // of Settings.Averages
	sumCount *ir.Node   // the number of draws in sums
	stepper  *stepper   // nil before the first Step

	monitor        *monitor // of the last diagnosed call of Average or Visit
	nextModeSearch int      // the step from which they search for a missed mode again, or 0 before their first search
}

// New compiles a sampler of the latents, which are inputs of v. The chains start at the latents' values.
// Random nodes in v are drawn once, from Settings.Seed, and then stay fixed. nil settings select the defaults.
func New(v *gorgonia.Node, latent gorgonia.Nodes, settings *Settings) (_ *Sampler, err error) {
	defer func() { err = prefixError(err) }()
	defer ir.Catch(&err)
	config := *cmp.Or(settings, &Settings{})
	if err := config.setDefaults(); err != nil {
		return nil, err
	}
	m := newModel(v, latent, config.Bounds)
	m.checkPotential(v)
	chain, err := mcmc.New(mcmc.Config{
		Dynamics:  mcmc.Dynamics(config.Dynamics),
		Potential: m.potential, Latent: m.unconstrained,
		Start: m.buildStart(config.Start), Scale: m.lowerOptionalNodes("Scale", config.Scale),
		Chains: config.Chains, CheckEachStep: true, ZeroMomentum: config.Method == Euler,
		SkipRowCheck: config.SkipRowCheck, RecheckRows: !config.SkipRowCheck,
		ModelKey: m.lowering.Key(), Seed: config.Seed,
	})
	if err != nil {
		return nil, err
	}
	s := &Sampler{settings: config, model: m, chain: chain}
	accumulators := s.buildAccumulators()
	m.lowering.Key().Seed(^config.Seed)
	if err := chain.Compile(accumulators); err != nil {
		return nil, err
	}
	if err := s.compileConstrainPlan(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Sampler) compileConstrainPlan() (err error) {
	var assignments []exec.Assign
	for i, x := range s.chain.At(s.model.constrained...) {
		state := s.chain.Position[i]
		if x != state {
			state = state.ZerosLike(state.Name)
			assignments = append(assignments, exec.Assign{Dst: state, Src: x})
		}
		s.state, s.stateViews = append(s.state, state), append(s.stateViews, lower.Value(state).(*tensor.Dense))
	}
	s.constrainPlan, err = exec.Compile(assignments...)
	return err
}

// Warmup takes steps that adapt the step size and the scale, which later calls keep.
// The other methods begin with Settings.Warmup such steps if there has been no warm-up.
// A later call refines the adaptation: after a small change of V, 10 to 20 steps are enough.
func (s *Sampler) Warmup(ctx context.Context, steps int) error {
	if err := validate.NonNegative("steps", steps); err != nil {
		return prefixError(err)
	}
	if err := s.prepareChains(ctx, false); err != nil {
		return prefixError(err)
	}
	return prefixError(s.syncState(s.chain.Adapt(ctx, steps)))
}

// Run takes steps and stores no draws. Like Step, it skips the warm-up if Settings.StepSize is set.
func (s *Sampler) Run(ctx context.Context, steps int) error {
	if err := validate.NonNegative("steps", steps); err != nil {
		return prefixError(err)
	}
	if err := s.prepareSteps(ctx); err != nil {
		return prefixError(err)
	}
	return prefixError(s.runSteps(ctx, steps, 0))
}

// runSteps advances the chains. If thin is positive, every thin-th state is added to the sums.
func (s *Sampler) runSteps(ctx context.Context, steps, thin int) error {
	return s.syncState(s.chain.Run(ctx, steps, thin))
}

// syncState updates s.state after an operation that moved the chains, even if that operation returned chainErr.
// It returns the first error.
func (s *Sampler) syncState(chainErr error) error {
	err := s.constrainPlan.Run()
	return cmp.Or(s.model.explainDivergence(chainErr), err)
}

// prepareChains re-reads V's inputs, initialises the chains if necessary, and resets Stats.
// If needsWarmup is true, it runs the warm-up unless there has been one.
func (s *Sampler) prepareChains(ctx context.Context, needsWarmup bool) error {
	if !s.isInitialised() {
		return errUninitialised
	}
	if ctx == nil {
		return errNilContext
	}
	if err := s.model.lowering.Bind(); err != nil {
		return err
	}
	if s.chain.Invalidate(); !s.chain.Started {
		if err := s.initialiseChains(); err != nil {
			s.chain.Started = false // the next call reads the corrected initial values
			return s.model.explainDivergence(err)
		}
	}
	if needsWarmup && !s.chain.WarmupDone {
		if err := s.chain.Adapt(ctx, s.settings.Warmup); err != nil {
			return s.syncState(err)
		}
	}
	s.chain.ResetStats()
	return nil
}

func (s *Sampler) initialiseChains() error {
	if err := s.model.checkStart(s.settings.Start); err != nil {
		return err
	}
	if err := s.chain.Restart(); err != nil {
		return err
	}
	return s.chain.Evaluate()
}

// prepareSteps is prepareChains for Run and Step, which need a warm-up only to adapt the step size.
func (s *Sampler) prepareSteps(ctx context.Context) error {
	isAdaptive := s.isInitialised() && s.chain.Adapts()
	if err := s.prepareChains(ctx, isAdaptive); err != nil || !isAdaptive {
		return err
	}
	return s.chain.CheckResolution()
}

// prepareDraws is prepareChains for Sample, Average and Visit.
func (s *Sampler) prepareDraws(ctx context.Context, draws, thin int) error {
	if err := errors.Join(validate.Positive("draws", draws), validate.Positive("thin", thin)); err != nil {
		return err
	}
	if err := s.prepareChains(ctx, true); err != nil {
		return err
	}
	return s.chain.CheckResolution()
}

// checkStepCount returns an error if draws·thin overflows.
func checkStepCount(draws, thin int) error {
	if thin > 0 && draws > math.MaxInt/thin {
		return fmt.Errorf("draws = %d with thin = %d is %.3g steps, and the limit is %d",
			draws, thin, float64(draws)*float64(thin), math.MaxInt)
	}
	return nil
}
