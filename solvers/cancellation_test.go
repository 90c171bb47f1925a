package solvers

import (
	"context"
	"errors"
	"testing"
)

// A countdownContext is a context that is cancelled after a given number of calls of Err.
type countdownContext struct {
	context.Context //nolint:containedctx // it is one
	remainingCalls  int
}

func (f *countdownContext) Err() error {
	if f.remainingCalls--; f.remainingCalls < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellationInterruptsAChain(t *testing.T) {
	for name, change := range map[string]func(*Langevin){
		"update":  func(l *Langevin) { l.Length = 1 << 40 },
		"warm-up": func(l *Langevin) { l.Dynamics.Warmup = 1 << 40 },
	} {
		p, l, _ := hierarchicalProblem(20, 0)
		change(&l)
		result, err := require(NewSAGD(p, l, nil)).Solve(&countdownContext{t.Context(), 1000})
		if !errors.Is(err, context.Canceled) || result.Status != Cancelled || result.Steps != 0 {
			t.Errorf("in a long %s: %+v, %v", name, result, err)
		}
	}
}

func TestCancelledRunsResumeWithTheSameBits(t *testing.T) {
	const steps = 300
	for name, build := range solverBuilders() {
		whole, expected := build(Settings{})
		passes := require(whole.Run(t.Context(), steps)).Passes

		broken, p := build(Settings{})
		for done, callCount := 0, 1; done < steps; callCount++ {
			result, err := broken.Run(&countdownContext{t.Context(), callCount}, steps-done)
			if err != nil && result.Status != Cancelled {
				t.Fatalf("%s: %v", name, err)
			}
			if result.Steps > done {
				done, callCount = result.Steps, callCount%7
			}
		}
		assertClose(t, name, paramValues(p.Params), paramValues(expected.Params), 0)
		if actual := require(broken.Run(t.Context(), 0)).Passes; actual != passes {
			t.Errorf("%s counts %v passes, expected %v", name, actual, passes)
		}
	}
}
