package mcmc

import (
	"context"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A transition builds the steps of one method. An implementation embeds baseTransition, and has a methodSpec.
type transition interface {
	// buildStep returns the step of Run, which is checked if settings.CheckEachStep is set.
	buildStep(observers []exec.Assign) stepFunc

	// buildAdaptationStep returns a checked step whose energy error measures δ, given the result of buildStep.
	buildAdaptationStep(step stepFunc) stepFunc

	// buildInitialisation sets the transition's own variables at a start. listStoredVariables returns them.
	buildInitialisation() []exec.Assign
	listStoredVariables() []storedVariable

	// buildDeferredKick completes the momentum after an unchecked step, given ∇V at Position.
	buildDeferredKick(gradient []*ir.Node) []exec.Assign

	// startsMidStep reports whether Start is half a drift before the end of a step.
	startsMidStep() bool

	// readStepSizes returns the step sizes with which Run integrates, before any jitter.
	readStepSizes() []float64
}

// A stepFunc takes one step, and executes the observers if observe is set.
type stepFunc func(ctx context.Context, observe bool) error

// baseTransition provides the defaults of a transition, and the bookkeeping of both kinds of step.
type baseTransition struct{ *hamiltonian }

func (baseTransition) buildAdaptationStep(step stepFunc) stepFunc { return step }
func (baseTransition) buildInitialisation() []exec.Assign         { return nil }
func (baseTransition) listStoredVariables() []storedVariable      { return nil }
func (baseTransition) buildDeferredKick([]*ir.Node) []exec.Assign { return nil }
func (baseTransition) startsMidStep() bool                        { return false }
func (t baseTransition) readStepSizes() []float64                 { return t.stepSize.Floats() }

// newCheckedStep returns a step that calls begin, if it is not nil, and then runs body and the observers.
func (t baseTransition) newCheckedStep(begin func(context.Context) error, body, observers []exec.Assign) stepFunc {
	run, runObservers := t.program.add(body...), t.program.add(observers...)
	return func(ctx context.Context, observe bool) error {
		t.key.Advance()
		if begin != nil {
			if err := begin(ctx); err != nil {
				return err
			}
		}
		t.Steps++
		t.checkedStepCount++
		if err := run(); err != nil || !observe {
			return err
		}
		return runObservers()
	}
}

// newUncheckedStep returns a step that assigns position and momentum, in one body with the observers.
func (t baseTransition) newUncheckedStep(position, momentum []*ir.Node, observers []exec.Assign) stepFunc {
	body := append(assignEach(t.Position, position), assignEach(t.momentum, momentum)...)
	runUnobserved := t.program.add(body...)
	runObserved := runUnobserved
	if len(observers) > 0 {
		runObserved = t.program.add(slices.Concat(body, observers)...)
	}
	return func(_ context.Context, observe bool) error {
		run := runUnobserved
		if observe {
			run = runObserved
		}
		t.Steps++
		t.key.Advance()
		err := run()
		t.kickFraction.Set(0, 1)
		t.evaluated = false
		return err
	}
}

// computeJitter returns term n of a low-discrepancy sequence of factors for δ, in (0.3, 1.3] with a mean near 1.
// Jitter breaks resonances, and lets a corrected chain enter regions that are too stiff for its usual step size.
func computeJitter(n int) float64 {
	const goldenRatioIncrement = 0x9e3779b97f4a7c15 // 2⁶⁴/φ
	u := float64(uint64(n)*goldenRatioIncrement>>11) / (1 << 53)
	return 1.3 - u*u
}
