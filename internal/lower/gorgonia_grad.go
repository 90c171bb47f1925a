package lower

import (
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// Some of Gorgonia's derivative rules are wrong, so a node that gorgonia.Grad has returned is not lowered from its
// children. It is lowered as the IR's gradient of the same cost.

// FindGradCosts lists, for each input of g that has a gradient node from gorgonia.Grad, the costs of which that node
// may be the gradient. Gorgonia does not record the cost, so there are several if Grad was called on costs that share
// the input.
func FindGradCosts(g *gorgonia.ExprGraph) map[*gorgonia.Node]gorgonia.Nodes {
	costs := map[*gorgonia.Node]gorgonia.Nodes{}
	for _, cost := range listDifferentiatedCosts(g) {
		for _, x := range findLeaves(g, gorgonia.Nodes{cost}) {
			if d := x.Deriv(); x.IsVar() && d != nil && len(children(d)) > 0 && d.ID() > cost.ID() {
				costs[x] = append(costs[x], cost)
			}
		}
	}
	return costs
}

// listDifferentiatedCosts lists the costs on which gorgonia.Grad has been called. Grad seeds each with the constant 1
// as its gradient, and a sum propagates that same constant to its terms, which are therefore excluded.
func listDifferentiatedCosts(g *gorgonia.ExprGraph) (costs gorgonia.Nodes) {
	for _, seed := range g.AllNodes() {
		if len(seed.DerivOf()) == 0 || floatConstantValue(seed) != 1 {
			continue
		}
		terms := map[*gorgonia.Node]bool{}
		for _, n := range seed.DerivOf() {
			if !terms[n] {
				costs = append(costs, n)
			}
			for _, child := range children(n) {
				terms[child] = true
			}
		}
	}
	return costs
}

// findGradOrigin returns the cost and the input for which gorgonia.Grad returned n, or nil if it did not.
func (l *Lowering) findGradOrigin(n *gorgonia.Node) (cost, wrt *gorgonia.Node) {
	for _, x := range n.DerivOf() {
		if !x.IsVar() || x.Deriv() != n {
			continue
		}
		if l.gradCosts[x.Graph()] == nil {
			l.gradCosts[x.Graph()] = FindGradCosts(x.Graph())
		}
		switch costs := l.gradCosts[x.Graph()][x]; {
		case len(costs) == 1:
			return costs[0], x
		case len(costs) > 1:
			ir.Fail("gorgonia.Grad was called on %d costs that depend on %s, and does not record whose gradient %s is: "+
				"use ops.Grad", len(costs), Name(x), Name(n))
		}
	}
	return nil, nil
}
