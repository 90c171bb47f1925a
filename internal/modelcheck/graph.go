package modelcheck

import (
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// formulaDepth is how many levels of calls an error message shows.
const formulaDepth = 3

// A graph is the IR of an objective as the user wrote it. It is analysed and never run.
//
// Each Gorgonia node has a marker, which is an opaque IR node, so that no simplification crosses from one op to the
// next. The marker of a log-density has that density's arguments, and any other marker has the node's own IR.
type graph struct {
	root         *ir.Node
	order        []*ir.Node // topological
	sources      map[*ir.CustomCall]*gorgonia.Node
	inputs       map[*ir.Node]*gorgonia.Node
	dependencies map[*ir.Node]dependencies

	params, latent, feeds inputSet
}

// An inputSet has a bit for each of some inputs. Inputs share bits if there are many, so disjointness is exact and
// intersection is conservative.
type inputSet uint64

// dependencies describes what a node is computed from.
type dependencies struct {
	variables inputSet // parameters and latent variables
	data      inputSet // the other inputs and constants that have more than one element
	random    bool
	nonlinear bool // in the variables
}

func newGraph(m Model) *graph {
	g := &graph{
		sources: map[*ir.CustomCall]*gorgonia.Node{}, inputs: map[*ir.Node]*gorgonia.Node{},
		dependencies: map[*ir.Node]dependencies{},
	}
	l := lower.New()
	g.root = l.Annotate(m.Objective, func(source *gorgonia.Node, x *ir.Node) *ir.Node { return g.newMarker(l, source, x) })
	g.order = ir.TopologicalSort(g.root)

	const half = 32 // Each role has its own half of the bits.
	for i, n := range m.Params {
		g.dependencies[l.MustLower(n)], g.params = dependencies{variables: 1 << (i % half)}, 1<<half-1
	}
	for i, n := range m.Latent {
		g.dependencies[l.MustLower(n)], g.latent = dependencies{variables: 1 << (half + i%half)}, (1<<half-1)<<half
	}
	for i, feed := range m.Feeds {
		g.dependencies[l.MustLower(feed.Input)], g.feeds = dependencies{data: 1 << (half + i%half)}, (1<<half-1)<<half
	}
	dataCount := 0
	for _, n := range g.order {
		if _, hasRole := g.dependencies[n]; hasRole {
			continue
		}
		if g.dependencies[n] = g.mergeDependencies(n); n.Kind == ir.KindVar && n.Shape.Size() > 1 {
			g.dependencies[n] = dependencies{data: 1 << (dataCount % half)}
			dataCount++
		}
	}
	return g
}

// newMarker returns the marker of a Gorgonia node whose IR is x. Inputs and uniform constants need none.
func (g *graph) newMarker(l *lower.Lowering, source *gorgonia.Node, x *ir.Node) *ir.Node {
	if x.Kind == ir.KindVar && g.inputs[x] == nil {
		g.inputs[x] = source
	}
	if x.Kind == ir.KindVar || g.unwrap(x).Kind == ir.KindConst {
		return x
	}
	arguments := []*ir.Node{x}
	marker := &ir.CustomCall{Pullback: func(_ []*ir.Node, _, adjoint *ir.Node) []*ir.Node { return []*ir.Node{adjoint} }}
	if isDensity(source) {
		arguments = nil
		for _, argument := range lower.Arguments(source) {
			arguments = append(arguments, l.MustLower(argument))
		}
		marker.Pullback = func([]*ir.Node, *ir.Node, *ir.Node) []*ir.Node { return nil }
	}
	g.sources[marker] = source
	return marker.Apply(x.Type, x.Shape, arguments...)
}

func (g *graph) mergeDependencies(n *ir.Node) (merged dependencies) {
	varyingCount := 0
	for _, argument := range n.Args {
		d := g.dependencies[argument]
		merged.variables |= d.variables
		merged.data |= d.data
		merged.random = merged.random || d.random
		merged.nonlinear = merged.nonlinear || d.nonlinear
		if d.variables != 0 {
			varyingCount++
		}
	}
	merged.random = merged.random || n.Kind == ir.KindNoise
	scaled := n.IsProduct() && varyingCount == 1 || n.Is(kernel.Div) && !g.varies(n.Args[1])
	merged.nonlinear = merged.nonlinear || varyingCount > 0 && !scaled && !g.isAdditive(n)
	return merged
}

// varies reports whether n depends on a parameter or a latent variable.
func (g *graph) varies(n *ir.Node) bool { return g.dependencies[n].variables != 0 }

func isDensity(source *gorgonia.Node) bool {
	return source != nil && strings.HasPrefix(lower.FunctionName(source), "logpdf.")
}

// isDensity reports whether n is the marker of a function of package logpdf. Its first argument is the variate.
func (g *graph) isDensity(n *ir.Node) bool { return isDensity(g.sources[n.CustomCall]) }

// isIdentity reports whether n is a marker that has the value of its argument.
func (g *graph) isIdentity(n *ir.Node) bool { return g.sources[n.CustomCall] != nil && !g.isDensity(n) }

// isAdditive extends Node.IsAdditive to indexing, conversions and identity markers.
func (g *graph) isAdditive(n *ir.Node) bool {
	return n.IsAdditive() || n.Kind == ir.KindGather || n.Kind == ir.KindScatter || n.Is(kernel.Convert) || g.isIdentity(n)
}

// unwrap removes the views and identity markers around n.
func (g *graph) unwrap(n *ir.Node) *ir.Node {
	const maxDepth = 16 // keeps a long chain of views linear
	for depth := 0; depth < maxDepth && (n.Kind == ir.KindView || g.isIdentity(n)); depth++ {
		n = n.Args[0]
	}
	return n
}

// describe names n for an error message.
func (g *graph) describe(n *ir.Node) string {
	for n.Kind == ir.KindView || n.Is(kernel.Convert) {
		n = n.Args[0]
	}
	if source := g.sources[n.CustomCall]; source != nil {
		return lower.Formula(source, formulaDepth)
	}
	if source := g.inputs[n]; source != nil {
		return lower.Formula(source, formulaDepth)
	}
	return "an expression inside Call or Batch"
}
