package mcmc

import (
	"fmt"
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

const (
	divergentEnergyError = 100  // a step diverges if its energy error exceeds this plus the row's number of elements
	nonFiniteEnergyError = 1e30 // replaces an energy error that is infinite or NaN
	maxLogRatio          = 50   // decides any Metropolis test, and its exponential fits a float32
	divergenceBackoff    = 0.8  // multiplies δ of an uncorrected row at each divergence
)

// A proposal is the end of a checked step, before the acceptance test.
type proposal struct {
	position, momentum []*ir.Node
	terms              []evaluation // at position
	energyError        *ir.Node     // the change of H in each row, excluding that from friction and noise
}

// newProposal evaluates the potential at position. Its energyError has only the change of the potential.
func (h *hamiltonian) newProposal(position, momentum []*ir.Node) proposal {
	terms := h.evaluateTerms(h.layout, position)
	return proposal{position, momentum, terms, ir.Sub(h.temper(terms).value, h.temper(h.cache).value)}
}

// finishLeapfrog applies the last half kick of a step of length t. The earlier kicks took ρ from initial to kicked.
func (h *hamiltonian) finishLeapfrog(position, momentum, initial, kicked []*ir.Node, t *ir.Node) proposal {
	subtractSquares := func(a, b *ir.Node) *ir.Node { return ir.Mul(ir.Sub(a, b), ir.Add(a, b)) }
	p := h.newProposal(position, nil)
	p.momentum = h.kick(momentum, h.temper(p.terms).gradient, ir.Scale(t, 0.5))
	for i := range momentum {
		change := ir.Add(subtractSquares(kicked[i], initial[i]), subtractSquares(p.momentum[i], momentum[i]))
		p.energyError = ir.Add(p.energyError, ir.Scale(h.reduceRows(ir.Sum, change), 0.5))
	}
	return p
}

// assignAccepted moves the accepted rows to p, and gives the others −reversed as their momentum.
// If reversed is nil, the momentum is not assigned.
func (h *hamiltonian) assignAccepted(accepted *ir.Node, p proposal, reversed []*ir.Node) []exec.Assign {
	negated := mapIndexed(reversed, func(_ int, rho *ir.Node) *ir.Node { return ir.Neg(rho) })
	momentum := assignEach(h.momentum[:len(reversed)], selectRows(accepted, p.momentum, negated))
	return slices.Concat(assignRows(accepted, h.Position, p.position), momentum, h.assignCache(accepted, p.terms))
}

// buildMetropolisTest returns the rows where uniform is less than the acceptance ratio exp(−energy error), that ratio,
// and the assignments that update the statistics.
func (h *hamiltonian) buildMetropolisTest(p proposal, uniform *ir.Node) (accepted, ratio *ir.Node, body []exec.Assign) {
	e := replaceNonFinite(p.energyError)
	ratio = ir.Exp(ir.Neg(ir.Min(ir.Max(e, e.Const(-maxLogRatio)), e.Const(maxLogRatio))))
	accepted = ir.Mul(ir.Less(uniform, ratio), ir.Less(e, e.Const(maxLogRatio)))
	rejection := ir.Sub(e.Const(1), ir.Min(ratio, e.Const(1)))
	body = h.buildRecord(rejection, rejection, ir.Less(e.Const(float64(divergentEnergyError+h.rowSize)), e))
	isLarge := ir.Less(e.Const(largeEnergyError), e)
	return accepted, ratio, append(body, assign(h.largeErrorCount, ir.Add(h.largeErrorCount, isLarge)))
}

// acceptUnlessDivergent returns the body that ends a checked step without a Metropolis correction.
// A row that diverges keeps its position, redraws its momentum and reduces its step size.
func (h *hamiltonian) acceptUnlessDivergent(p proposal) []exec.Assign {
	e := replaceNonFinite(p.energyError)
	limit := e.Const(float64(divergentEnergyError + h.rowSize))
	for _, rho := range h.momentum { // a chain that is still descending from a distant start makes larger errors
		limit = ir.Add(limit, h.reduceRows(ir.Sum, ir.Square(rho)))
	}
	diverged := ir.Less(limit, e)

	// The bias of each element depends on its own part of the energy error, so the tolerance grows as the square root
	// of their number. It is capped, because the error of one stiff direction could otherwise go undetected.
	tolerance := min(math.Sqrt(float64(h.rowSize)), 30)
	body := h.buildRecord(ir.Min(ir.Scale(ir.Abs(e), 1/tolerance), e.Const(1)), diverged, diverged)
	body = append(body, h.reduceStepSize(diverged, divergenceBackoff))
	return append(body, h.assignAccepted(ir.Sub(e.Const(1), diverged), p, h.noise)...)
}

func replaceNonFinite(energyError *ir.Node) *ir.Node {
	return ir.Select(ir.IsFinite(energyError), energyError, energyError.Const(nonFiniteEnergyError))
}

// CheckResolution returns an error if the chain depends on energy errors, and V is too large for float32 to show them.
func (c *Chain) CheckResolution() error {
	const maxPotential = 1 << 22
	if c.dtype != ir.Float32 || !c.Adapts() && !c.settings.method.corrected {
		return nil
	}
	if err := c.Evaluate(); err != nil {
		return err
	}
	for _, v := range ir.Elements[float32](c.Potential()) {
		if max(v, -v) >= maxPotential {
			return fmt.Errorf("the potential V is %.3g, and from 2²² the float32 spacing (≥ 0.5) is too coarse for "+
				"the acceptance test: use float64 or a term for each row, or remove V's additive constants", v)
		}
	}
	return nil
}
