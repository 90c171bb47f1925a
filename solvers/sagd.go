package solvers

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// NewSAGD returns the stochastic approximate gradient descent of Qiu and Wang (2020), for a ξ whose density is known
// only up to a factor, as exp(−V). Each step runs a Langevin chain for the data and the θ of that moment, and takes the
// mean gradient of the cost along it. ξ is held fixed in that gradient, even if V depends on θ.
//
// Terms of the cost that are free of ξ are differentiated once a step, and random nodes keep their draws throughout a
// chain. A context can interrupt a chain, and that step is then undone.
func NewSAGD(p Problem, l Langevin, settings *Settings) (*Solver, error) {
	s := valueOrZero(settings)
	return newSolver(s.Workers, func() *engine { return newSAGD(p, l, s) })
}

func newSAGD(p Problem, l Langevin, settings Settings) *engine {
	m := newModel(p, &l, &settings)
	e := newLangevinEstimator(m, l, m.comm.DeriveSeed(settings.Seed))
	cost := m.substituteBatch(m.cost)[0]
	onLatent, offLatent := ir.SplitSum(cost, e.latent...)
	e.name, e.cost = "SAGD", e.chain.At(cost)[0]
	chainMeans := mapNodes(ir.Grad(onLatent, m.params...), e.meanOverChain)
	e.gradient = zipNodes(ir.Add, chainMeans, ir.Grad(offLatent, m.params...))
	e.watch = mapNodes(m.substituteBatch(m.watch...), func(x *ir.Node) *ir.Node {
		onLatent, offLatent := ir.SplitSum(x, e.latent...)
		return ir.Add(e.meanOverChain(onLatent), offLatent)
	})
	statistics := m.updateRunningStatistics()
	e.extraAssignments = append(e.storeLatents(),
		assignEach(destinations(statistics), e.chain.At(sources(statistics)...))...)
	e.state = slices.Concat(e.latent, e.initialStates, destinations(statistics))
	return newNoisyEngine(m, settings, e, trialBatchCount) // few batches, since each costs a whole chain
}
