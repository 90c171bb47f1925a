package mcmc

import "github.com/sagd-go/sagd/internal/ir"

// A hamiltonian is the system that a transition integrates: H(ξ, ρ) = V(ξ) + ½‖ρ‖², in the coordinates of a metric.
// Its flows take and return a node for each latent, and a time t for each row.
type hamiltonian struct {
	*state
	potential
	metric   metric
	settings *settings
	program  program
}

// newHamiltonian allocates the state and differentiates the terms of the potential. The caller sets the metric.
func newHamiltonian(s *settings, stepSizeShape ir.Shape, terms ...*ir.Node) *hamiltonian {
	h := &hamiltonian{state: newState(s, stepSizeShape), settings: s}
	h.potential = newPotential(h.state, terms)
	h.program.markVarying(h.key)
	h.program.markVarying(h.kickFraction)
	return h
}

// Adapts reports whether the step size is adapted rather than given.
func (h *hamiltonian) Adapts() bool { return h.settings.adaptsStepSize() }

// newParameter returns a scalar variable that Go code sets between routines.
func (h *hamiltonian) newParameter(name string) *ir.Node {
	return h.program.markVarying(h.newVariable(name, nil))
}

// Invalidate tells the chain that V's other inputs, or Position, may have changed.
func (h *hamiltonian) Invalidate() { h.program.prepared, h.evaluated = false, false }

// kick is the flow B: ρ − t∇V. The flow A is metric.drift.
func (h *hamiltonian) kick(momentum, gradient []*ir.Node, t *ir.Node) []*ir.Node {
	impulse := h.metric.scaleGradient(gradient, t)
	return mapIndexed(momentum, func(i int, rho *ir.Node) *ir.Node { return ir.Sub(rho, impulse[i]) })
}

// refreshMomentum is the flow O, an exact Ornstein-Uhlenbeck step: aρ + √(1 − a²)η with a = exp(−γt).
func (h *hamiltonian) refreshMomentum(momentum []*ir.Node, t *ir.Node) []*ir.Node {
	a := ir.Exp(ir.Neg(ir.Mul(h.friction, t)))
	b := ir.Sqrt(ir.Sub(a.Const(1), ir.Square(a)))
	return mapIndexed(momentum, func(i int, rho *ir.Node) *ir.Node {
		return ir.Add(ir.Mul(broadcastRows(a, rho), rho), ir.Mul(broadcastRows(b, rho), h.noise[i]))
	})
}

// beginLeapfrog is the first half kick and the drift of a leapfrog step from Position.
func (h *hamiltonian) beginLeapfrog(momentum []*ir.Node, t *ir.Node) (position, kicked []*ir.Node) {
	kicked = h.kick(momentum, h.temper(h.cache).gradient, ir.Scale(t, 0.5))
	return h.metric.drift(h.Position, kicked, t), kicked
}

// buildEvaluation returns a routine that caches V and ∇V at Position, and applies any kick that t has deferred.
func (h *hamiltonian) buildEvaluation(t transition) routine {
	terms := h.evaluateTerms(h.layout, h.Position)
	body := h.assignCache(h.stepSize.Const(1), terms)
	run := h.program.add(append(body, t.buildDeferredKick(terms[0].gradient)...)...)
	return func() error {
		defer h.kickFraction.Set(0, 0.5)
		return run()
	}
}
