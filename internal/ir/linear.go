package ir

import (
	"slices"

	"github.com/sagd-go/sagd/internal/kernel"
)

// IsAdditive reports whether n only rearranges, adds and subtracts the elements of its operands.
func (n *Node) IsAdditive() bool {
	return n.Kind == KindView || n.Kind == KindEmbed || n.Kind == KindReduce && n.Op == kernel.Sum ||
		n.Is(kernel.Add) || n.Is(kernel.Sub) || n.Is(kernel.Neg)
}

// IsProduct reports whether n is an elementwise product, or a sum of such products.
func (n *Node) IsProduct() bool {
	return n.Is(kernel.Mul) || n.Kind == KindReduce && n.Op == kernel.Dot
}

// matchScaledOperand returns x and c if n is x·c, c·x or x/c, for a scalar c that does not vary, and otherwise nil.
func (n *Node) matchScaledOperand(varies map[*Node]bool) (x, c *Node) {
	isFactor := func(a *Node) bool { return !varies[a] && a.Shape.Size() == 1 }
	switch {
	case (n.Is(kernel.Mul) || n.Is(kernel.Div)) && isFactor(n.Args[1]):
		return n.Args[0], n.Args[1]
	case n.Is(kernel.Mul) && isFactor(n.Args[0]):
		return n.Args[1], n.Args[0]
	}
	return nil, nil
}

// FindLinearPredictors lists the nodes that are affine in params and depend on data, and that y or a nonlinear op
// takes as operands. In a generalised linear model the only one is x·θ.
func FindLinearPredictors(y *Node, params, data []*Node) []*Node {
	order := TopologicalSort(y)
	onParams, onData := Dependents(order, params...), Dependents(order, data...)
	nonlinear, feedsNonlinear := map[*Node]bool{}, map[*Node]bool{y: true}
	for _, n := range order {
		if !onParams[n] || n.Kind == KindVar {
			continue
		}
		linear := n.IsAdditive() || n.IsProduct() && onParams[n.Args[0]] != onParams[n.Args[1]] ||
			(n.Is(kernel.Div) || n.Kind == KindGather) && !onParams[n.Args[1]]
		nonlinear[n] = !linear || slices.ContainsFunc(n.Args, func(a *Node) bool { return nonlinear[a] })
		for _, a := range n.Args {
			feedsNonlinear[a] = feedsNonlinear[a] || nonlinear[n]
		}
	}
	return slices.DeleteFunc(order, func(n *Node) bool {
		return !feedsNonlinear[n] || nonlinear[n] || !onParams[n] || !onData[n]
	})
}
