package emalgo

import (
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
)

// A Model is a latent-variable model. Its graph holds float64 values, and is never edited.
type Model struct {
	// LogJoint is L(θ; x, u) = log p(x, u; θ), the density of the latent variables included. A tensor stands for the
	// sum of its elements. Fit finds for itself which latent variables are independent, however the sum is written.
	LogJoint *gorgonia.Node

	// Params are θ: inputs of any shape that hold the starting values. One with no value starts at zero.
	Params gorgonia.Nodes

	// Latent are u: inputs of any shape. Their values, or zeros, are where the search for their mode starts.
	Latent gorgonia.Nodes

	// Constraints hold parameters fixed, and keep parameters and latent variables within their ranges.
	Constraints []Constraint

	// SampleSize is the n of BIC. The default is the number of independent groups,
	// or the number of latent variables if they are all in one group.
	SampleSize int
}

func (m Model) validate() error {
	switch {
	case m.LogJoint == nil:
		return errors.New("the model has no LogJoint")
	case len(m.Params) == 0:
		return errors.New("the model has no Params")
	case len(m.Latent) == 0:
		return errors.New("the model has no Latent variables")
	}
	if err := validate.Optional("Model.SampleSize", m.SampleSize); err != nil {
		return err
	}
	isListed := map[*gorgonia.Node]bool{}
	for _, n := range slices.Concat(m.Params, m.Latent) {
		switch err := ops.Err(n); {
		case n == nil:
			return errors.New("a node of Params or Latent is nil")
		case err != nil:
			return err
		case !n.IsVar():
			return fmt.Errorf("%q is computed from other nodes, but Params and Latent must be inputs", n.Name())
		case n.Dtype() != gorgonia.Float64:
			return fmt.Errorf("%q is %v, but standard errors need a model in float64", n.Name(), n.Dtype())
		case isListed[n]:
			return fmt.Errorf("%q is named twice in Params and Latent", n.Name())
		}
		isListed[n] = true
	}
	if err := ops.Err(m.LogJoint); err != nil {
		return err
	}
	for _, c := range m.Constraints {
		if err := c.validate(m); err != nil {
			return err
		}
	}
	return nil
}

// getSize returns the number of elements of a node.
func getSize(n *gorgonia.Node) int { return ir.Shape(n.Shape()).Size() }

// countElements returns the total size of the nodes.
func countElements(nodes gorgonia.Nodes) (count int) {
	for _, n := range nodes {
		count += getSize(n)
	}
	return count
}

// formatElementName names element i of a node, as in "beta[2]" or "Sigma[1,0]".
func formatElementName(n *gorgonia.Node, i int) string {
	if getSize(n) == 1 {
		return n.Name()
	}
	return ir.ElementName(n.Name(), ir.Shape(n.Shape()).Unravel(i))
}

// formatFlatElementName names element i of the concatenation of nodes.
func formatFlatElementName(nodes gorgonia.Nodes, i int) string {
	for ; i >= getSize(nodes[0]); nodes = nodes[1:] {
		i -= getSize(nodes[0])
	}
	return formatElementName(nodes[0], i)
}
