package langevinsampler

import (
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/modelcheck"
)

// checkPotential fails if v has a modelling error, and stores its description for explainDivergence.
func (m *model) checkPotential(v *gorgonia.Node) {
	m.objective = modelcheck.Model{Name: "V", Objective: v, Latent: m.nodes}
	if err := modelcheck.CheckPotential(m.objective); err != nil {
		ir.Fail("%w", err)
	}
}

// explainDivergence names the element of the data that caused a divergence, if one did. It returns other errors as is.
func (m *model) explainDivergence(err error) error {
	if err == nil || !errors.As(err, new(*DivergenceError)) {
		return err
	}
	return modelcheck.ExplainNonFinite(err, m.objective)
}
