package modelcheck

import (
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A repeatPath describes the path from the objective to one of its summands.
type repeatPath struct {
	// count is the number of repeats, times each factor below 1: a density that is divided by the number of terms is
	// shared among them. A factor above 1 may be a precision, and is ignored. It is NaN if a factor is unknown.
	count float64

	operand, result *ir.Node // of the last broadcast
	gathered        bool     // that broadcast is by integer indices
	summed          bool     // the path has a sum below that broadcast
	variableFactor  bool     // the path has a factor that depends on a variable below that broadcast
}

// repeatAnalysis distinguishes a repeated density from a normalising constant, which belongs in every term.
type repeatAnalysis struct {
	*graph
	paths map[*ir.Node]repeatPath

	// The terms of a hand-written density include those of an expanded square, such as x·μ − μ²/2 − x²/2.
	crossTermVariables inputSet
	hasDataSquare      bool

	// A term that depends on all the elements of a variable may have a normaliser that sums over them, such as Σ log σ.
	pooledVariables inputSet
}

// checkRepeatedDensity returns an error if the objective repeats a density that depends on the given variables.
func (g *graph) checkRepeatedDensity(variables inputSet) error {
	coefficients := g.computeCoefficients()
	paths, terms := propagateToSummands(g, repeatPath{count: 1}, func(p repeatPath) float64 { return p.count },
		func(p repeatPath, n *ir.Node, s summand) repeatPath {
			if s.repeats > 1 {
				p = repeatPath{count: p.count * s.repeats, operand: s.node, result: n, gathered: n.Kind == ir.KindGather}
			}
			p.count *= min(coefficients.magnitude(s), 1)
			p.summed = p.summed || n.Kind == ir.KindReduce
			p.variableFactor = p.variableFactor || s.factor != nil && g.varies(s.factor)
			return p
		})
	analysis := repeatAnalysis{graph: g, paths: paths}
	analysis.findExpandedSquares(terms)
	analysis.findPooledVariables()
	for _, term := range terms {
		if p := paths[term]; p.count > 1+roundingTolerance && g.dependencies[term].variables&variables != 0 &&
			analysis.isCompleteDensity(term) {
			return g.newRepeatError(p)
		}
	}
	return g.checkMultiplicity(terms, coefficients, variables)
}

func (g *graph) newRepeatError(p repeatPath) error {
	kind := fmt.Sprintf("shape %v", p.operand.Shape)
	if len(p.operand.Shape) == 0 {
		kind = "a scalar"
	}
	return fmt.Errorf("counts %s (%s) %.6g times, because it is broadcast into terms of shape %v: "+
		"sum each part before adding, as in Add(Sum(prior), Sum(terms)), or multiply by the count if that is intended",
		g.describe(p.operand), kind, max(sizeRatio(p.result, p.operand), p.count), p.result.Shape)
}

func (a *repeatAnalysis) findExpandedSquares(terms []*ir.Node) {
	for _, term := range terms {
		switch {
		case a.isQuadratic(term):
			a.hasDataSquare = a.hasDataSquare || !a.varies(term) && a.dependencies[term].data != 0
		case term.IsProduct() || term.Is(kernel.Div):
			for _, factor := range term.Args {
				if term.Shape.Size() > 1 && (term.Kind == ir.KindReduce || sizeRatio(term, a.unwrap(factor)) > 1) {
					a.crossTermVariables |= a.dependencies[factor].variables
				}
			}
		}
	}
}

func (a *repeatAnalysis) findPooledVariables() {
	for _, n := range a.order {
		isSlice := n.Kind == ir.KindView && sizeRatio(n, n.Args[0]) < 1
		isPartialReduction := n.Kind == ir.KindReduce && n.Shape.Size() > 1
		isOpaque := n.Kind == ir.KindCustomCall && (a.sources[n.CustomCall] == nil || a.hasEventAxes(n))
		if isSlice || isPartialReduction || isOpaque || n.Kind == ir.KindScatter {
			a.pooledVariables |= a.dependencies[n].variables
		}
	}
}

// isCompleteDensity reports whether a repeated term is a density of its own, and no normaliser of the other terms.
func (a *repeatAnalysis) isCompleteDensity(term *ir.Node) bool {
	path, deps := a.paths[term], a.dependencies[term]
	switch {
	case a.isDensity(term) && path.gathered: // A table of probabilities has no variable as its variate.
		return a.varies(term.Args[0])
	case a.isDensity(term): // A constant variate gives a factor such as log p.
		return a.unwrap(term.Args[0]).Kind != ir.KindConst
	case path.gathered, term.Is(kernel.Exp), term.Is(kernel.Softplus): // The last two are log-partition functions.
		return false
	case path.summed && deps.variables&a.latent&^a.pooledVariables != 0 && term.Shape.Size() > 1:
		return true
	case !a.isQuadratic(term) && !term.Is(kernel.Abs), a.hasDataSquare, deps.variables&a.crossTermVariables != 0:
		return false
	}
	// A nonlinear function of scalars, such as σ²/τ² in an exponentially modified normal, may be a normaliser.
	isNonlinear := slices.ContainsFunc(term.Args, func(n *ir.Node) bool { return a.dependencies[n].nonlinear })
	return term.Args[0].Shape.Size() > 1 || !isNonlinear && !path.variableFactor
}
