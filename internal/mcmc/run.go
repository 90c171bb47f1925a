package mcmc

import (
	"context"
	"fmt"
	"math"

	"github.com/sagd-go/sagd/internal/ir"
)

// contextPollInterval is the number of steps, or of leapfrog steps within one, between two calls of ctx.Err.
const contextPollInterval = 8

// SetStepSize changes δ in a chain whose step size is not adapted. Call it before Begin.
func (c *Chain) SetStepSize(stepSize float64) error {
	if c.Adapts() || !(stepSize > 0) || math.IsInf(stepSize, 0) {
		return fmt.Errorf("the step size cannot be set to %v: it must be positive, and must not be adapted", stepSize)
	}
	c.stepSize.Fill(stepSize)
	c.program.prepared = false
	return nil
}

// Begin prepares the chain for the current values of V's other inputs. It moves to Start at the first call, and
// whenever restart is set. The first call also warms up, and later calls re-adapt when the schedule says so.
func (c *Chain) Begin(ctx context.Context, restart bool) error {
	c.Invalidate()
	if restart || !c.Started {
		if err := c.Restart(); err != nil {
			return err
		}
	}
	stepCount := c.settings.Warmup
	if c.WarmupDone {
		stepCount = readaptationLength
	}
	if isDue := c.Adapts() && c.Steps >= c.nextAdaptationStep || !c.WarmupDone && !restart; !isDue {
		return nil
	}
	if err := c.Adapt(ctx, stepCount); err != nil || !restart {
		return err
	}
	return c.Restart()
}

// Restart moves the chain to Start. It keeps the adapted parameters.
func (c *Chain) Restart() error { return c.start() }

// Adapt takes unobserved steps that adapt the step size and the metric. The first call is a full warm-up, and later
// calls refine its result. A chain with a given step size only takes the steps.
func (c *Chain) Adapt(ctx context.Context, stepCount int) (err error) {
	if !c.Adapts() {
		err = c.Run(ctx, stepCount, 0)
	} else if err = c.Evaluate(); err == nil {
		err = c.warmup.run(ctx, stepCount)
	}
	if err == nil {
		c.WarmupDone, c.nextAdaptationStep = true, scheduleReadaptation(c.Steps, c.settings.Warmup)
	}
	return err
}

// RunAdaptationWindows runs the windows of a warm-up, for an adapted chain whose Position was set far from equilibrium.
func (c *Chain) RunAdaptationWindows(ctx context.Context, stepCount int) error {
	c.Invalidate()
	if err := c.Evaluate(); err != nil {
		return err
	}
	return c.warmup.runAdaptationWindows(ctx, stepCount)
}

// Evaluate updates Potential and Gradient. A row that new inputs have left outside the domain of V returns to Start,
// and counts as a divergence. If V or ∇V is not finite there either, the error is a *DivergenceError.
func (c *Chain) Evaluate() error {
	if c.evaluated {
		return nil
	}
	if err := c.evaluate(); err != nil {
		return err
	}
	if c.checkFinite() != nil {
		before := (&ir.Snapshot{Vars: append([]*ir.Node{c.divergenceCount}, c.Position...)}).Save()
		if err := runInOrder(c.reinitialise, c.evaluate, c.checkFinite); err != nil {
			before.Restore()
			return err
		}
	}
	c.evaluated = true
	return nil
}

// SetGradient makes the next checked step of the first chain start from the given variables instead of ∇V.
func (c *Chain) SetGradient(gradient []*ir.Node) error {
	if err := c.Evaluate(); err != nil {
		return err
	}
	for i, g := range gradient {
		copy(c.Gradient()[i].Bytes(), g.Bytes())
	}
	return c.checkFinite()
}

// Run takes stepCount steps, and executes the observers at steps thin, 2·thin, … of this run, or never if thin is 0.
// They read the position at the start of an unchecked step, or at the end of a checked step.
//
// After a *DivergenceError the chain is in an earlier, valid state, and the observers' variables are undefined.
func (c *Chain) Run(ctx context.Context, stepCount, thin int) (err error) {
	if c.settings.CheckEachStep {
		err = c.Evaluate()
	}
	for from := 0; from < stepCount && err == nil; from += stabilityCheckInterval {
		s := segment{from, min(from+stabilityCheckInterval, stepCount), thin}
		if c.recovery != nil {
			err = c.recovery.runSegment(ctx, s)
		} else {
			err = s.run(ctx, c.step)
		}
		if err == nil {
			err = c.rowCheck.repeatIfDue()
		}
	}
	if err != nil || stepCount < 2 && c.Steps < 2 {
		return err
	}
	return c.rowCheck.runOnce()
}

// A segment is the steps of a run with numbers in (from, to]. Those at multiples of thin are observed.
type segment struct{ from, to, thin int }

// run takes the steps, without a stability check.
func (s segment) run(ctx context.Context, step stepFunc) error {
	nextObserved := -1
	if s.thin > 0 {
		nextObserved = s.from + s.thin - s.from%s.thin
	}
	for k := s.from + 1; k <= s.to; k++ {
		if (k-1)%contextPollInterval == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := step(ctx, k == nextObserved); err != nil {
			return err
		}
		if k == nextObserved {
			nextObserved += s.thin
		}
	}
	return nil
}
