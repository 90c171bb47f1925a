package mcmc

import (
	"context"
	"math/bits"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

var metropolisSpec = methodSpec{
	name: "Metropolis",
	newTransition: func(h *hamiltonian) transition {
		return metropolis{baseTransition{h}, h.newVariable("persistent uniform", h.rowShape)}
	},
	corrected:           true,
	targetRejectionRate: 0.02, // at a higher rate the chain gets stuck in stiff tails, as of a banana density
}

// metropolis is generalised HMC (Horowitz 1991): a partial momentum refresh, one leapfrog step and a Metropolis test.
//
// A rejection must reverse the momentum, which undoes its persistence. So the test does not draw a new uniform number.
// It uses |persistentUniform|, which drifts round [−1, 1] and is rescaled on acceptance, as in Neal (2020),
// "Non-reversibly updating a uniform [0,1] value for Metropolis accept/reject decisions". Rejections then cluster.
type metropolis struct {
	baseTransition
	persistentUniform *ir.Node
}

func (m metropolis) buildStep(observers []exec.Assign) stepFunc {
	const uniformDrift = 0.03
	jitter := m.newParameter("jitter")
	stepSize := ir.Mul(m.stepSize, jitter)
	refreshed := m.refreshMomentum(m.momentum, stepSize)
	position, kicked := m.beginLeapfrog(refreshed, stepSize)
	p := m.finishLeapfrog(position, kicked, refreshed, kicked, stepSize)

	u := ir.Shift(m.persistentUniform, uniformDrift)
	u = ir.Sub(u, ir.Scale(ir.Less(u.Const(1), u), 2))
	accepted, ratio, body := m.buildMetropolisTest(p, ir.Abs(u))
	body = append(body, assign(m.persistentUniform, ir.Select(ir.Less(ir.Abs(u), ratio), ir.Div(u, ratio), u)))

	// Entering a stiff tail takes many consecutive short steps, so a long run holds each jitter for up to 128 steps.
	setJitter := func(context.Context) error {
		step := m.Steps + 1
		jitter.Set(0, computeJitter(step>>min(bits.Len(uint(step-m.lastAdaptationStep)/64), 7)))
		return nil
	}
	return m.newCheckedStep(setJitter, append(body, m.assignAccepted(accepted, p, refreshed)...), observers)
}

func (m metropolis) buildInitialisation() []exec.Assign {
	return []exec.Assign{assign(m.persistentUniform, ir.Shift(ir.Scale(m.drawUniform(), 2), -1))}
}

func (m metropolis) listStoredVariables() []storedVariable {
	return withRange(-1, 1, m.persistentUniform)
}
