package modelcheck

import (
	"fmt"
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// maxOperandDepth bounds each search through the operands of a term, so that the check is linear in the graph's size.
const maxOperandDepth = 12

// checkMultiplicity returns an error if a density of the given variables is counted more than once,
// by several additions or by evaluating it at repeated elements.
func (g *graph) checkMultiplicity(terms []*ir.Node, known coefficients, variables inputSet) error {
	multiplicities := g.computeMultiplicities(known)
	g.mergeIdenticalPriors(terms, multiplicities)
	handWritten := variables // those whose squares cannot be part of an expanded square or of a normaliser
	for _, term := range terms {
		if !g.isDensity(term) && !g.isPenalty(term) {
			handWritten &^= g.dependencies[term].variables
		}
	}
	for _, term := range terms {
		candidates, maxCount := variables, 1.0
		switch {
		case g.isPenalty(term) && term.Args[0].Shape.Size() > 1: // Two penalties may share one square.
			candidates, maxCount = handWritten, 2
		case !g.isDensity(term):
			continue
		}
		count := math.Abs(multiplicities[term]) * g.countRepeatedRows(term)
		if count > maxCount+roundingTolerance && g.dependencies[term.Args[0]].variables&candidates != 0 {
			name := g.describe(term)
			if !g.isDensity(term) {
				name = "a density of " + g.describe(term.Args[0])
			}
			return fmt.Errorf("counts %s %.6g times, because it is added repeatedly or evaluated at repeated elements: "+
				"add each variable's prior once, as in Add(Sum(prior), Sum(terms)), or multiply by the count if that is "+
				"intended", name, count)
		}
	}
	return nil
}

// isPenalty reports whether n is a square or an absolute value.
func (g *graph) isPenalty(n *ir.Node) bool {
	return n.Is(kernel.Abs) || n.IsProduct() && n.Args[0] == n.Args[1]
}

// computeMultiplicities returns the signed number of times that the objective counts an element of each summand, on
// average, summed over all paths. Factors apply as in repeatPath.count. A mask or a variable factor gives NaN.
func (g *graph) computeMultiplicities(known coefficients) map[*ir.Node]float64 {
	multiplicities := map[*ir.Node]float64{g.root: 1}
	for _, n := range slices.Backward(g.order) {
		if multiplicities[n] == 0 {
			continue
		}
		for i, s := range g.listSummands(n) {
			count := multiplicities[n] * s.repeats * min(known.magnitude(s), 1)
			switch {
			case n.Is(kernel.Select), s.factor != nil && g.varies(s.factor):
				count = math.NaN()
			case n.Kind == ir.KindView, n.Kind == ir.KindGather:
				count = multiplicities[n] * sizeRatio(n, s.node)
			case n.Is(kernel.Neg), n.Is(kernel.Sub) && i == 1, known[s.factor] < 0:
				count = -count
			}
			multiplicities[s.node] += count
		}
	}
	return multiplicities
}

// mergeIdenticalPriors finds the densities whose variates are slices of one variable, as a loop builds them. If they
// have one function and the same scalar arguments, it gives the first their total multiplicity over that variable.
// Otherwise identical ones may be tied measurements.
func (g *graph) mergeIdenticalPriors(terms []*ir.Node, multiplicities map[*ir.Node]float64) {
	first, totals := map[*ir.Node]*ir.Node{}, map[*ir.Node]float64{}
	for _, term := range terms {
		if !g.isDensity(term) || g.unwrap(term.Args[0]).Kind != ir.KindVar {
			continue
		}
		variable := g.unwrap(term.Args[0])
		if first[variable] == nil {
			first[variable] = term
		}
		other := first[variable]
		totals[variable] += multiplicities[term] * sizeRatio(term.Args[0], variable) / g.countRepeatedRows(term)
		isSameScalar := func(a, b *ir.Node) bool { return a == b && a.Shape.Size() == 1 }
		if lower.FunctionName(g.sources[term.CustomCall]) != lower.FunctionName(g.sources[other.CustomCall]) ||
			!slices.EqualFunc(term.Args[1:], other.Args[1:], isSameScalar) {
			totals[variable] = math.NaN()
		}
	}
	for variable, total := range totals {
		if math.Abs(total) > math.Abs(multiplicities[first[variable]]) {
			multiplicities[first[variable]] = total
		}
	}
}

// countRepeatedRows returns the average number of copies of each element of a term whose first argument is a gather or
// a broadcast of a variable. It returns 1 if any operand may differ between the copies.
func (g *graph) countRepeatedRows(term *ir.Node) float64 {
	expansion := g.findExpansion(term.Args[0], maxOperandDepth)
	if expansion == nil {
		return 1
	}
	rowCount := expansion.Shape.Size() / expansion.Args[0].Shape.Size()
	if expansion.Kind == ir.KindGather {
		rowCount = expansion.Shape[expansion.Axis]
	}
	var differsByRow func(n *ir.Node, depth int) bool
	differsByRow = func(n *ir.Node, depth int) bool {
		switch {
		case n == expansion, g.unwrap(n).Shape.Size() == 1:
			return false
		case n.Kind == ir.KindGather && expansion.Kind == ir.KindGather:
			return g.unwrap(n.Args[1]) != g.unwrap(expansion.Args[1]) || slices.Contains(n.Args[0].Shape, rowCount)
		case depth == 0, n != term && !g.isElementwise(n):
			return true
		}
		return slices.ContainsFunc(n.Args, func(argument *ir.Node) bool {
			isBroadcast := n.Kind != ir.KindView && slices.Contains(n.Shape, rowCount) &&
				!slices.Contains(argument.Shape, rowCount)
			return !isBroadcast && differsByRow(argument, depth-1)
		})
	}
	if differsByRow(term, maxOperandDepth) {
		return 1
	}
	return sizeRatio(expansion, expansion.Args[0])
}

// findExpansion returns a gather or a view that enlarges a variable, and of which n is an elementwise function, or nil.
func (g *graph) findExpansion(n *ir.Node, depth int) *ir.Node {
	switch {
	case depth == 0 || !g.varies(n):
	case (n.Kind == ir.KindView || n.Kind == ir.KindGather) && sizeRatio(n, n.Args[0]) > 1:
		return n
	case g.isElementwise(n):
		for _, argument := range n.Args {
			if expansion := g.findExpansion(argument, depth-1); expansion != nil {
				return expansion
			}
		}
	}
	return nil
}

// isElementwise reports whether n is a map, an identity marker, or a view that has the size of its argument.
func (g *graph) isElementwise(n *ir.Node) bool {
	return n.Kind == ir.KindMap || g.isIdentity(n) || n.Kind == ir.KindView && sizeRatio(n, n.Args[0]) == 1
}
