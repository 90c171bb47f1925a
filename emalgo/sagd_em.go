package emalgo

import (
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/solvers"
)

// runSAGDEM runs the EM algorithm of Qiu and Wang (2020) from state.
func (f *fit) runSAGDEM(state *iterate) (*quadraticModel, Status, error) {
	for range f.settings.SAGD.MSteps {
		u, updates, err := f.runMStep(state.u)
		if err != nil {
			return nil, 0, err
		}
		if state, err = f.evaluateIterate(u, state); err != nil {
			return nil, 0, err
		}
		if err := f.recordIterate(state, updates); err != nil {
			return nil, 0, err
		}
	}
	return f.checkOptimality(state)
}

// runMStep maximises Q(θ; θₖ) by SAGD. It returns the average of the updates, and the parameters after each.
func (f *fit) runMStep(from []float64) (average []float64, updates [][]float64, err error) {
	j, s := f.joint, f.settings.SAGD
	theta, xi := f.newVariable("theta", len(from)), f.newVariable("latent", j.rowCount, j.width)
	copy(theta.data, from)
	copy(xi.data, j.toRowLayout(f.latents.start))
	logJoint := func(u *ops.Node) *ops.Node { return ops.Call(j.atW, ops.Args{j.u.node: u, j.w.node: xi.node}) }

	euler := langevinsampler.Dynamics{Method: langevinsampler.Euler, StepSize: s.ChainStep, Friction: s.Friction}
	groupCount := float64(f.counts.groupCount) / float64(f.comm.Size()) // The solver averages over the workers.
	solver, err := solvers.NewSAGD(
		solvers.Problem{Cost: ops.Div(ops.Sum(logJoint(theta.node)), -groupCount), Params: []*ops.Node{theta.node}},
		solvers.Langevin{
			Latent:    []*ops.Node{xi.node},
			Potential: ops.Neg(logJoint(ops.Const(f.g, from))),
			Dynamics:  euler,
			Chains:    solvers.Restart,
			Length:    s.ChainGain,
			Exponent:  0.5,
		},
		&solvers.Settings{
			StepSize: solvers.InverseSqrt(s.StepSize), AverageFrom: 1, Seed: f.random.Uint64(), Every: 1,
			Workers: f.settings.Workers,
			Callback: func(p solvers.Progress) error {
				updates = append(updates, f.coordinates.computeParams(theta.data))
				f.drawCount += p.Steps * s.ChainGain
				return nil
			},
		})
	if err != nil {
		return nil, nil, err
	}
	if _, err := solver.Run(f.ctx, s.Updates); err != nil {
		return nil, nil, err
	}
	average, err = solver.Average(theta.node)
	return average, updates, err
}

// checkOptimality estimates the quadratic model at state, without taking a step, and reports whether it is a maximum.
func (f *fit) checkOptimality(state *iterate) (*quadraticModel, Status, error) {
	tolerance := f.settings.Tolerance
	q, err := f.estimateQuadraticModel(state, minBatchCount)
	for err == nil {
		switch targetCount := f.chooseBatchCount(q); {
		case q.isImprovable(4 * tolerance):
			return q, IterationLimit, nil
		case q.computeRelativeMCError() <= tolerance:
			return q, Converged, nil
		case targetCount == len(state.batches):
			return q, DrawLimit, nil
		default:
			q, err = f.estimateQuadraticModel(state, targetCount)
		}
	}
	return nil, 0, err
}
