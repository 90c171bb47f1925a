package mcmc

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

var eulerSpec = methodSpec{
	name:                "Euler",
	newTransition:       func(h *hamiltonian) transition { return euler{baseTransition{h}} },
	fixedFriction:       2,
	targetRejectionRate: baoabSpec.targetRejectionRate,
	stabilityCondition:  " (Euler needs StepSize × curvature < Friction)",
}

// euler is the Euler-Maruyama scheme of Qiu and Wang (2020). It has no Metropolis correction.
type euler struct{ baseTransition }

// integrate returns ξ′ = ξ + δρ and ρ′ = (1 − γδ)ρ − δ∇V(ξ) + √(2γδ)η.
func (e euler) integrate(gradient []*ir.Node) (position, momentum []*ir.Node) {
	delta := e.buildStepSize()
	var damped, noise []*ir.Node
	for i, rho := range e.momentum {
		damping := broadcastRows(ir.Mul(e.friction, delta), rho)
		damped = append(damped, ir.Mul(ir.Sub(rho.Const(1), damping), rho))
		noise = append(noise, ir.Mul(ir.Sqrt(ir.Scale(damping, 2)), e.noise[i]))
	}
	momentum = mapIndexed(e.kick(damped, gradient, delta), func(i int, rho *ir.Node) *ir.Node {
		return ir.Add(rho, noise[i])
	})
	return e.metric.drift(e.Position, e.momentum, delta), momentum
}

func (e euler) buildStep(observers []exec.Assign) stepFunc {
	if !e.settings.CheckEachStep {
		position, momentum := e.integrate(e.evaluateTerms(e.layout, e.Position)[0].gradient)
		return e.newUncheckedStep(position, momentum, observers)
	}
	// The scheme conserves no energy, so the error is 0 if V and ∇V are finite, and NaN otherwise.
	p := e.newProposal(e.integrate(e.Gradient()))
	for _, g := range p.terms[0].gradient {
		p.energyError = ir.Scale(ir.Add(p.energyError, e.reduceRows(ir.Sum, g)), 0)
	}
	return e.newCheckedStep(nil, e.acceptUnlessDivergent(p), observers)
}

// buildAdaptationStep uses BAOAB, which has an energy error. The adapted step size h is therefore that of BAOAB.
func (e euler) buildAdaptationStep(stepFunc) stepFunc { return baoab(e).buildCheckedStep(nil) }

// getStepSizeRule returns the coefficients of the adapted Euler step size, δ = min(factor·h², limit). On curvature λ,
// h is about 0.45/√λ and the scheme inflates the variance by δλ/γ, which is then 2%. The limit keeps γδ ≤ 0.2.
func (e euler) getStepSizeRule() (factor, limit float64) {
	return 0.1 * e.settings.Friction, 0.2 / e.settings.Friction
}

func (e euler) buildStepSize() *ir.Node {
	if factor, limit := e.getStepSizeRule(); e.Adapts() {
		return ir.Min(ir.Scale(ir.Square(e.stepSize), factor), e.stepSize.Const(limit))
	}
	return e.stepSize
}

func (e euler) readStepSizes() []float64 {
	stepSizes := e.stepSize.Floats()
	if factor, limit := e.getStepSizeRule(); e.Adapts() {
		for i, h := range stepSizes {
			stepSizes[i] = min(factor*h*h, limit)
		}
	}
	return stepSizes
}
