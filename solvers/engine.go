package solvers

import (
	"cmp"
	"context"
	"errors"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// minDefaultMaxSteps is the least default of Settings.MaxSteps.
const minDefaultMaxSteps = 2000

// counters are the numbers that persist from step to step.
type counters struct {
	Steps        int
	RuleSteps    int     // since the rule's state was cleared
	AverageCount int     // the number of terms in the average
	LastStepSize float64 // α of the last step
	InitialNorm  float64 // ‖θ‖ at the first divergence check
	Initialised  bool
	Convergence  convergenceState
	stepSizeState
}

// An engine is the loop that all the solvers share. The estimator gives each step its gradient, the controller its
// size, and the program applies both to θ.
type engine struct {
	*model
	Settings
	counters
	hasDefaultMaxSteps bool // so Solve may end with ErrNotConverged
	anyWorkerCallsBack bool

	estimator  estimator
	estimate   *estimate
	finiteSum  *finiteSumEstimator // nil for SGD and SAGD
	controller stepController
	program    *stepProgram

	divergence  divergenceMonitor
	convergence *convergenceMonitor // nil without a Tolerance
	drift       *driftMonitor       // nil unless it decides on ErrNotConverged
}

// newEngine returns an engine with the step size of the settings. The caller replaces an automatic one.
func newEngine(m *model, settings Settings, e estimator, defaultMaxSteps int) *engine {
	s := &engine{model: m, Settings: settings, estimator: e, estimate: e.describe()}
	s.hasDefaultMaxSteps, s.MaxSteps = s.MaxSteps == 0, cmp.Or(s.MaxSteps, defaultMaxSteps)
	s.Every = cmp.Or(s.Every, m.data.stepsPerEpoch(), 100)
	s.anyWorkerCallsBack = mustValue(m.comm.AllReduceOr(s.Callback != nil))
	s.controller = &scheduledStep{s, settings.schedule()}
	s.program = newStepProgram(m, &s.Settings, s.estimate)
	if s.Tolerance > 0 {
		s.convergence = newConvergenceMonitor(m, s.program.average)
	}
	s.divergence = newDivergenceMonitor(s)
	ir.FailOnError(m.data.bindBatchInputs(0))
	return s
}

// run takes up to stepCount steps with the given loop, and publishes θ. It is Solve if untilConverged is set.
func (s *engine) run(ctx context.Context, loop *exec.Loop, stepCount int, untilConverged bool) (Result, error) {
	if ctx == nil {
		return Result{}, errors.New("the context is nil")
	}
	if err := s.checkStepCountsEqual(stepCount); err != nil {
		return Result{}, err
	}
	s.program.watch.reset()
	if err := s.resume(loop); err != nil {
		return Result{Progress: s.progress()}, err
	}
	status, err := s.iterate(ctx, loop, stepCount, untilConverged)
	err = s.comm.PropagateError(err)
	if invalid := s.controller.checkBeforeUserAccess(); invalid != nil {
		status, err = Failed, invalid
	}
	s.writeBackOutputs()
	s.data.copyBatch(s.Steps)
	if errors.Is(err, Halt) {
		status, err = Halted, nil
	} else if s.comm == nil && err != nil && errors.Is(err, ctx.Err()) { // workers keep the error that they share
		status, err = Cancelled, ctx.Err()
	}
	return Result{s.progress(), status}, err
}

func (s *engine) iterate(ctx context.Context, loop *exec.Loop, stepCount int, untilConverged bool) (Status, error) {
	roundEnd := s.estimator.nextRoundEnd(s.Steps)
	for range stepCount {
		if err := s.program.allReduce.checkCancelled(ctx); err != nil {
			return Cancelled, err
		}
		err := s.step(ctx, loop)
		if err == nil && isCheckDue(s.Steps) {
			err = s.checkAndSnapshot(true)
		}
		if err == nil && s.Steps >= roundEnd {
			roundEnd, err = s.estimator.nextRoundEnd(s.Steps), s.finishRound()
		}
		if err == nil && s.anyWorkerCallsBack && s.Steps%s.Every == 0 {
			err = s.callBack(loop)
		}
		converged := false
		if err == nil && untilConverged {
			converged, err = s.testConvergence(ctx)
		}
		if err != nil {
			return Failed, err
		} else if converged {
			return Converged, nil
		}
	}
	if untilConverged && s.hasDefaultMaxSteps {
		return s.testAtStepLimit(ctx)
	}
	return StepLimit, nil
}

// step takes the next step.
func (s *engine) step(ctx context.Context, loop *exec.Loop) error {
	t := s.Steps + 1
	if !s.Initialised {
		if err := s.withRollback(ctx, func() error { return s.initialise(ctx, t) }); err != nil {
			return err
		}
	}
	if s.RoundDiverged {
		s.Steps = t
		return nil
	}
	alpha, err := s.controller.stepSize(ctx, t)
	if err != nil {
		return err
	}
	if s.estimate.chain == nil {
		err = s.load(ctx, t)
	} else {
		err = s.withRollback(ctx, func() error { return s.load(ctx, t) })
	}
	if err := s.program.reduceGradient(ctx, loop, err); err != nil {
		return err
	}
	s.Steps, s.LastStepSize = t, alpha
	s.RuleSteps++
	s.Convergence.StepSizeSum += alpha
	averageWeight := 0.0
	if s.AverageFrom > 0 && t >= s.AverageFrom {
		s.AverageCount++
		averageWeight = 1 / float64(s.AverageCount)
	}
	s.data.prefetchBatch(t+1, &loop.Prefetch) // the batch after next, since batches count from 0
	return s.program.update(loop, alpha, s.RuleSteps, averageWeight)
}

// initialise runs before the first step, or the first after a failure.
func (s *engine) initialise(ctx context.Context, t int) error {
	objective, err := s.estimator.initialise(t)
	if err != nil {
		return err
	}
	s.Objective, s.ParamsModified, s.RoundDiverged = objective, false, false
	if err := s.controller.initialise(ctx); err != nil {
		return err
	}
	s.Initialised = true
	return s.updateConvergence()
}

// load selects the batch and the noise of step t, and runs its chain.
func (s *engine) load(ctx context.Context, t int) error {
	s.loadBatch(t)
	return s.explainChainFailure(s.estimator.prepareStep(s.localContext(ctx), t))
}

func (s *engine) finishRound() (err error) {
	if err := s.checkDivergence(false); err != nil {
		return err
	}
	var objective float64
	if !s.RoundDiverged {
		if objective, err = s.estimator.finishRound(s.Steps); err != nil {
			return err
		}
	}
	if accepted, err := s.controller.finishRound(objective); !accepted {
		return err
	}
	return s.updateConvergence()
}

// resume reads the graph's inputs, to which the user may have written since the last step.
func (s *engine) resume(loop *exec.Loop) error {
	if err := s.lowering.Bind(); err != nil {
		return err
	}
	if s.comm != nil {
		s.program.allReduce.cancellationPending = true
		if err := s.broadcastParams(); err != nil {
			return err
		}
	}
	s.controller.detectModification()
	s.saveRollbackPoint(s.divergence.lastValid)
	return loop.Prepare()
}

func (s *engine) callBack(loop *exec.Loop) error {
	if err := s.controller.checkBeforeUserAccess(); err != nil {
		return err
	}
	s.writeBackOutputs()
	var callbackErr error
	if s.Callback != nil {
		if err := s.Callback(s.progress()); err != nil {
			callbackErr = callbackError{err}
		}
	}
	callbackErr = s.reduceCallbackErrors(callbackErr)
	if err := s.resume(loop); err != nil || callbackErr != nil {
		return cmp.Or(err, callbackErr)
	}
	s.program.watch.reset()
	return nil
}

func (s *engine) progress() Progress {
	return Progress{Steps: s.Steps, Passes: s.data.passCount(), StepSize: s.LastStepSize, Means: s.program.watch.read()}
}
