package modelcheck

import (
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// A meanPath describes the path from the objective to one of its summands.
type meanPath struct {
	weight float64  // of each element of the summand in the objective, or NaN if it is unknown
	mean   *ir.Node // the marker of a Mean on the path that no factor or broadcast above it compensates
}

// checkMean returns an error if the objective averages terms of the log-density, which tempers the distribution.
// An explicit division is a deliberate temperature, so only Mean counts.
func (g *graph) checkMean() error {
	coefficients := g.computeCoefficients()
	paths, terms := propagateToSummands(g, meanPath{weight: 1}, func(p meanPath) float64 { return p.weight },
		func(p meanPath, n *ir.Node, s summand) meanPath {
			source := g.sources[n.CustomCall]
			if source != nil && lower.IsMean(source) && p.mean == nil && p.weight < 1+roundingTolerance {
				p.mean = n
			}
			p.weight *= s.repeats * coefficients.magnitude(s)
			return p
		})
	terms = slices.DeleteFunc(terms, func(n *ir.Node) bool { return g.dependencies[n].variables&g.latent == 0 })
	hasSummedTerm := slices.ContainsFunc(terms, func(n *ir.Node) bool { return paths[n].mean == nil })
	for _, term := range terms {
		path, deps := paths[term], g.dependencies[term]
		minWeight := 0.5 // that of x² in a normal log-density
		switch {
		case path.mean == nil, deps.random: // A mean over random nodes estimates an expectation.
			continue
		case g.isDensity(term):
			minWeight = 1
		case !deps.nonlinear, deps.data == 0 && hasSummedTerm: // an external field or a mean-field interaction
			continue
		}
		if path.weight < minWeight*(1-roundingTolerance) {
			return fmt.Errorf("averages the terms of a log-density in %s, so each has weight %.3g and the distribution "+
				"is too wide: use Sum instead of Mean, and divide it by a temperature if that is intended",
				g.describe(path.mean), path.weight)
		}
	}
	return nil
}
