package mcmc

import (
	"context"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

var hmcSpec = methodSpec{
	name:                "HMC",
	newTransition:       func(h *hamiltonian) transition { return hmc{baseTransition{h}} },
	corrected:           true,
	hasTrajectory:       true,
	targetRejectionRate: 0.25,
}

// hmc is Hamiltonian Monte Carlo: a new momentum, a trajectory of leapfrog steps and a Metropolis test.
type hmc struct{ baseTransition }

// buildStep integrates in temporary variables, so cancellation within a trajectory leaves Position unchanged.
// The state's momentum holds that of the start of the trajectory.
func (h hmc) buildStep(observers []exec.Assign) stepFunc {
	jitter := h.newParameter("jitter")
	stepSize := ir.Mul(h.stepSize, jitter)
	position, momentum := newVariablesLike(h.Position, "trajectory ξ"), newVariablesLike(h.Position, "trajectory ρ")
	assignTrajectory := func(xi, rho []*ir.Node) []exec.Assign {
		return append(assignEach(position, xi), assignEach(momentum, rho)...)
	}
	begin := assignTrajectory(h.beginLeapfrog(h.noise, stepSize))
	initTrajectory := h.program.add(append(begin, assignEach(h.momentum, h.noise)...)...)

	kicked := h.kick(momentum, h.temper(h.evaluateTerms(h.layout, position)).gradient, stepSize)
	leapfrogStep := h.program.add(assignTrajectory(h.metric.drift(position, kicked, stepSize), kicked)...)

	runTrajectory := func(ctx context.Context) error {
		jitter.Set(0, computeJitter(h.Steps+1))
		err := initTrajectory()
		for k := 1; k < h.settings.Leapfrogs && err == nil; k++ {
			if k%contextPollInterval == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			err = leapfrogStep()
		}
		return err
	}
	p := h.finishLeapfrog(position, momentum, h.momentum, momentum, stepSize)
	accepted, _, body := h.buildMetropolisTest(p, h.drawUniform())
	return h.newCheckedStep(runTrajectory, append(body, h.assignAccepted(accepted, p, nil)...), observers)
}
