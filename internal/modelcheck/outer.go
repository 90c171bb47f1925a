package modelcheck

import (
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// eventRanks gives, for the densities that are not elementwise, how many last axes of each argument make one event.
var eventRanks = map[string][]int{
	"logpdf.Categorical":        {0, 1},
	"logpdf.CategoricalLogit":   {0, 1},
	"logpdf.MultivariateNormal": {1, 1, 2},
}

func (g *graph) hasEventAxes(n *ir.Node) bool {
	return g.isDensity(n) && eventRanks[lower.FunctionName(g.sources[n.CustomCall])] != nil
}

// An operand is an argument of an elementwise op or a density, with the shape that takes part in broadcasting.
type operand struct {
	node  *ir.Node
	shape ir.Shape
}

// listOperands returns the arguments of n that have more than one element, apart from their event axes.
func (g *graph) listOperands(n *ir.Node) (operands []operand) {
	for i, argument := range n.Args {
		shape := argument.Shape
		if g.hasEventAxes(n) {
			shape = shape[:max(len(shape)-eventRanks[lower.FunctionName(g.sources[n.CustomCall])][i], 0)]
		}
		if shape.Size() > 1 {
			operands = append(operands, operand{argument, shape})
		}
	}
	return operands
}

// An outerProduct describes a matrix that is computed element by element from vectors of one length, two of which
// broadcast against each other, as shapes (n, 1) and (n) do.
type outerProduct struct {
	left, right operand
	shape       ir.Shape

	hasResponse, hasPredictor bool // among the vectors, one is data and one depends on a variable
	sharesRows                bool // a predictor is computed from data, so its elements are the observations too
}

// checkOuterBroadcast returns an error if a response and a predictor form an outerProduct whose elements are only
// summed. A deliberate one is combined with an unrelated matrix, such as item responses or a mask, or is an operand of
// a matrix product or of a reduction along one axis, such as that over mixture components.
func (g *graph) checkOuterBroadcast() error {
	products := map[*ir.Node]*outerProduct{}
	hasInteraction := false
	for _, n := range g.order {
		if product := g.inferOuterProduct(n, products); product != nil {
			products[n] = product
		}
		hasInteraction = hasInteraction || g.isSelfInteraction(n)
	}
	if len(products) == 0 || hasInteraction {
		return nil
	}
	deliberate := g.findDeliberateProducts(products)
	for _, n := range g.order {
		deliberate[n] = deliberate[n] || products[n] != nil &&
			slices.ContainsFunc(n.Args, func(argument *ir.Node) bool { return deliberate[argument] })
		if p := products[n]; p != nil && p.hasResponse && p.hasPredictor && !deliberate[n] {
			return fmt.Errorf("combines %s of shape %v with %s of shape %v, which broadcast to %v and pair every "+
				"element with every other: Reshape one to the shape of the other, or Expand both if all pairs are intended",
				g.describe(p.left.node), p.left.node.Shape, g.describe(p.right.node), p.right.node.Shape, p.shape)
		}
	}
	return nil
}

// findCrossedPair returns two operands of the same lengths that lie along different axes.
func (g *graph) findCrossedPair(n *ir.Node) (left, right operand, found bool) {
	if n.Kind != ir.KindMap && !g.isDensity(n) {
		return left, right, false
	}
	lengths := func(o operand) ir.Shape {
		return slices.DeleteFunc(slices.Clone(o.shape), func(length int) bool { return length == 1 })
	}
	operands := g.listOperands(n)
	for i, left := range operands {
		for _, right := range operands[i+1:] {
			rank := max(len(left.shape), len(right.shape))
			if lengths(left).Equal(lengths(right)) && !left.shape.PadRank(rank).Equal(right.shape.PadRank(rank)) {
				return left, right, true
			}
		}
	}
	return left, right, false
}

// isSelfInteraction reports whether n pairs the elements of a variable with each other. An objective that does so,
// such as an energy distance, may also sum over all pairs of that variable and the data.
func (g *graph) isSelfInteraction(n *ir.Node) bool {
	left, right, found := g.findCrossedPair(n)
	return found && g.varies(left.node) && g.unwrap(left.node) == g.unwrap(right.node)
}

// inferOuterProduct returns the outerProduct that n is, given those of its arguments, or nil.
func (g *graph) inferOuterProduct(n *ir.Node, products map[*ir.Node]*outerProduct) *outerProduct {
	if g.isIdentity(n) || n.Kind == ir.KindView && n.Layouts[0].Contiguous(n.Args[0].Shape.Size()) {
		return products[n.Args[0]]
	}
	if n.Kind != ir.KindMap && !g.isDensity(n) {
		return nil
	}
	operands := g.listOperands(n)
	var product outerProduct
	if i := slices.IndexFunc(operands, func(o operand) bool { return products[o.node] != nil }); i >= 0 {
		product = *products[operands[i].node]
	} else if left, right, found := g.findCrossedPair(n); found && g.mayShareRows(left.node, right.node) {
		product = outerProduct{left: left, right: right, shape: n.Shape}
	} else {
		return nil
	}
	if n.Shape.Size() != product.shape.Size() {
		return nil
	}
	for _, o := range operands {
		switch other, deps := products[o.node], g.dependencies[o.node]; {
		case other != nil:
			product.hasResponse = product.hasResponse || other.hasResponse
			product.hasPredictor = product.hasPredictor || other.hasPredictor
			product.sharesRows = product.sharesRows || other.sharesRows
		case o.shape.Size() != product.left.shape.Size():
			return nil
		case deps.variables != 0:
			product.hasPredictor, product.sharesRows = true, product.sharesRows || deps.data != 0
		case deps.data != 0:
			product.hasResponse = true
		}
	}
	return &product
}

// mayShareRows reports whether two vectors may each hold one element for each observation.
func (g *graph) mayShareRows(left, right *ir.Node) bool {
	a, b := g.dependencies[left], g.dependencies[right]
	if a.variables != 0 {
		a, b = b, a
	}
	switch {
	case a.variables != 0: // two parts of a predictor, and no two scores of one model
		return a.variables&b.variables == 0 && a.data|b.data != 0
	case b.variables == 0: // two columns of the data, and no distances within one
		return a.data != 0 && b.data != 0 && a.data&b.data == 0
	case a.data == 0, b.data == 0 && b.random: // The latter are Monte Carlo draws.
		return false
	}
	// Only a feed or a latent variable can follow the rows of a batch.
	return a.data&g.feeds == 0 || b.data&g.feeds != 0 || b.variables&g.latent != 0
}

// findDeliberateProducts returns the products that have a consumer that distinguishes the two axes.
func (g *graph) findDeliberateProducts(products map[*ir.Node]*outerProduct) map[*ir.Node]bool {
	summands, _ := propagateToSummands(g, true, func(bool) float64 { return 0 },
		func(bool, *ir.Node, summand) bool { return true })
	deliberate := map[*ir.Node]bool{}
	for _, n := range slices.Backward(g.order) {
		for _, argument := range n.Args {
			switch product := products[argument]; {
			case product == nil:
			case products[n] != nil:
				deliberate[argument] = deliberate[argument] || deliberate[n]
			case n.Kind != ir.KindReduce, slices.ContainsFunc(n.Args, func(a *ir.Node) bool { return products[a] == nil }):
				deliberate[argument] = true
			case n.Shape.Size() > 1: // A sum along one axis may leave a term for each independent chain.
				isTerm := summands[n] && (g.isAdditive(n) || g.isQuadratic(n))
				deliberate[argument] = deliberate[argument] || !isTerm || !product.sharesRows
			}
		}
	}
	return deliberate
}
