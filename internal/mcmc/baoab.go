package mcmc

import (
	"context"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

var baoabSpec = methodSpec{
	name:                "BAOAB",
	newTransition:       func(h *hamiltonian) transition { return baoab{baseTransition{h}} },
	targetRejectionRate: 0.02,
}

// baoab is the splitting of Leimkuhler and Matthews: half a kick (B), half a drift (A), friction and noise (O),
// half a drift and half a kick. It has no Metropolis correction.
type baoab struct{ baseTransition }

// applyAOA is the middle of a step, given the momentum after the first kick. It merges the two half drifts.
func (b baoab) applyAOA(kicked []*ir.Node) (position, momentum []*ir.Node) {
	momentum = b.refreshMomentum(kicked, b.stepSize)
	sum := mapIndexed(kicked, func(i int, rho *ir.Node) *ir.Node { return ir.Add(rho, momentum[i]) })
	return b.metric.drift(b.Position, sum, ir.Scale(b.stepSize, 0.5)), momentum
}

func (b baoab) buildCheckedStep(observers []exec.Assign) stepFunc {
	kicked := b.kick(b.momentum, b.Gradient(), ir.Scale(b.stepSize, 0.5))
	position, momentum := b.applyAOA(kicked)
	p := b.finishLeapfrog(position, momentum, b.momentum, kicked, b.stepSize)
	return b.newCheckedStep(nil, b.acceptUnlessDivergent(p), observers)
}

// buildStep defers the last half kick of an unchecked step, and merges it with the first half kick of the next.
func (b baoab) buildStep(observers []exec.Assign) stepFunc {
	if b.settings.CheckEachStep {
		return b.buildCheckedStep(observers)
	}
	gradient := b.evaluateTerms(b.layout, b.Position)[0].gradient
	position, momentum := b.applyAOA(b.kick(b.momentum, gradient, ir.Mul(b.stepSize, b.kickFraction)))
	step := b.newUncheckedStep(position, momentum, observers)
	if b.startsMidStep() {
		return b.prependHalfDrift(step)
	}
	return step
}

func (b baoab) buildAdaptationStep(step stepFunc) stepFunc {
	if b.settings.CheckEachStep {
		return step
	}
	return b.buildCheckedStep(nil)
}

func (b baoab) buildDeferredKick(gradient []*ir.Node) []exec.Assign {
	if b.settings.CheckEachStep {
		return nil
	}
	return assignEach(b.momentum, b.kick(b.momentum, gradient, ir.Mul(b.stepSize, ir.Shift(b.kickFraction, -0.5))))
}

// startsMidStep holds for a persistent chain, which keeps only its position between runs, and redraws its momentum.
// Between two steps the momentum is not standard normal, so redrawing it there inflates the variance of ξ by a few
// percent. In the middle of a step it is, so the chain stays exact on a Gaussian however short its runs are.
func (b baoab) startsMidStep() bool { return b.settings.Persistent && !b.settings.CheckEachStep }

// prependHalfDrift completes the step in which the chain started. It is part of the next, so a replay repeats it.
func (b baoab) prependHalfDrift(step stepFunc) stepFunc {
	drift := b.program.add(assignEach(b.Position, b.metric.drift(b.Position, b.momentum, ir.Scale(b.stepSize, 0.5)))...)
	return func(ctx context.Context, observe bool) error {
		if b.midStep {
			b.midStep = false
			b.kickFraction.Set(0, 1)
			if err := drift(); err != nil {
				return err
			}
		}
		return step(ctx, observe)
	}
}

// PersistentPosition returns the Start of the next run of a chain with Config.Persistent.
func (c *Chain) PersistentPosition() []*ir.Node {
	if !c.transition.startsMidStep() {
		return c.Position
	}
	return c.metric.drift(c.Position, c.momentum, ir.Scale(c.stepSize, -0.5))
}
