package solvers

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/mcmc"
	"github.com/sagd-go/sagd/internal/modelcheck"
)

// checkObjectives fails if the cost, or the potential of SAGD, has a modelling error.
// It stores their descriptions for the error path. langevin is nil for the other solvers.
func (m *model) checkObjectives(p Problem, langevin *Langevin) {
	cost := modelcheck.Model{
		Name: "Problem.Cost", Objective: p.Cost, Params: m.nodes, Weights: slices.Clone(p.Weights),
	}
	for _, feed := range p.Data {
		cost.Feeds = append(cost.Feeds, modelcheck.Feed(feed))
	}
	if langevin != nil {
		cost.Latent = slices.Clone(langevin.Latent)
		potential := cost
		potential.Name, potential.Objective = "Langevin.Potential", langevin.Potential
		ir.FailOnError(modelcheck.CheckPotential(potential))
		m.objectives = append(m.objectives, potential)
	}
	ir.FailOnError(modelcheck.CheckCost(cost))
	m.objectives = append(m.objectives, cost)
}

// explainChainFailure names the element of the data that made a chain diverge, if one did.
func (m *model) explainChainFailure(err error) error {
	if err == nil || !errors.As(err, new(*mcmc.DivergenceError)) {
		return err
	}
	return modelcheck.ExplainNonFinite(err, m.objectives...)
}

// explainNonFinite replaces err on every rank if the data of any rank caused it. All ranks call it together.
func (m *model) explainNonFinite(err error) error {
	var dataError error
	if err != nil {
		if explained := modelcheck.ExplainNonFinite(err, m.objectives...); !errors.Is(err, explained) {
			dataError = explained
		}
	}
	return cmp.Or(m.comm.PropagateError(dataError), err)
}
