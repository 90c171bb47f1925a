package modelcheck

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// roundingTolerance is the relative error allowed in a product of coefficients, which may be float32.
const roundingTolerance = 1e-5

// A summand is an argument whose elements enter the sum of a node's elements linearly.
type summand struct {
	node    *ir.Node
	repeats float64  // how often each element is counted, on average
	factor  *ir.Node // the scalar that multiplies or divides it, or nil
	divides bool
}

// listSummands decomposes the sum of n's elements. It returns nil if n is a term that has no such decomposition.
func (g *graph) listSummands(n *ir.Node) (summands []summand) {
	switch {
	case n.Kind == ir.KindView:
		repeats := n.Shape.Size() / n.Layouts[0].UnbroadcastShape().Size()
		return []summand{{node: n.Args[0], repeats: float64(repeats)}}
	case n.Kind == ir.KindGather:
		return []summand{{node: n.Args[0], repeats: max(sizeRatio(n, n.Args[0]), 1)}}
	case n.Kind == ir.KindScatter:
		return []summand{{node: n.Args[0], repeats: 1}}
	case n.Is(kernel.Select) && !g.varies(n.Args[0]) && n.Args[2].Equals(0): // a mask for missing data
		return []summand{{node: n.Args[1], repeats: 1}}
	case g.isAdditive(n):
		for _, argument := range n.Args {
			summands = append(summands, summand{node: argument, repeats: 1})
			if n.Kind == ir.KindMap {
				summands[len(summands)-1].repeats = sizeRatio(n, argument)
			}
		}
	case n.Is(kernel.Div), n.Is(kernel.Mul) && !g.isQuadratic(n):
		for i, argument := range n.Args {
			factor := n.Args[1-i]
			if factor.Shape.Size() == 1 && (i == 0 || n.Is(kernel.Mul)) && (g.varies(argument) || !g.varies(factor)) {
				summands = append(summands, summand{node: argument, repeats: 1, factor: factor, divides: n.Is(kernel.Div)})
			}
		}
	}
	return summands
}

func sizeRatio(a, b *ir.Node) float64 { return float64(a.Shape.Size()) / float64(b.Shape.Size()) }

// isQuadratic reports whether n is a square, or a product of two linear functions of the same variables.
func (g *graph) isQuadratic(n *ir.Node) bool {
	if !n.IsProduct() {
		return false
	}
	a, b := g.dependencies[n.Args[0]], g.dependencies[n.Args[1]]
	return g.unwrap(n.Args[0]) == g.unwrap(n.Args[1]) ||
		a.variables != 0 && a.variables == b.variables && !a.nonlinear && !b.nonlinear
}

// propagateToSummands passes a state from the root to every node that listSummands reaches. Where several paths reach a
// node, it keeps the state of the greatest priority. It returns the state of each such node, and those that are terms.
func propagateToSummands[S any](g *graph, initial S, priority func(S) float64,
	step func(state S, n *ir.Node, s summand) S) (states map[*ir.Node]S, terms []*ir.Node) {
	states = map[*ir.Node]S{g.root: initial}
	for _, n := range slices.Backward(g.order) {
		state, reached := states[n]
		if !reached {
			continue
		}
		summands := g.listSummands(n)
		if summands == nil {
			terms = append(terms, n)
		}
		for _, s := range summands {
			next := step(state, n, s)
			if previous, reached := states[s.node]; !reached || priority(next) > priority(previous) {
				states[s.node] = next
			}
		}
	}
	return states, terms
}

// coefficients holds the constant factor of each scalar: its value if it depends on no variable, and otherwise
// the product of the constants that scale it. It is NaN if the value is unknown.
type coefficients map[*ir.Node]float64

func (g *graph) computeCoefficients() coefficients {
	values := coefficients{}
	for _, n := range g.order {
		if n.Shape.Size() == 1 {
			values[n] = g.computeCoefficient(n, values)
		}
	}
	return values
}

func (g *graph) computeCoefficient(n *ir.Node, known coefficients) float64 {
	var arguments [3]float64
	for i, argument := range n.Args[:min(len(n.Args), len(arguments))] {
		if value, isScalar := known[argument]; isScalar {
			arguments[i] = value
		} else if arguments[i] = math.NaN(); g.varies(n) {
			return 1
		}
	}
	switch {
	case n.Kind == ir.KindConst:
		return n.Value
	case n.Kind == ir.KindView, g.isIdentity(n):
		return arguments[0]
	case n.Kind == ir.KindMap && (!g.varies(n) || n.Op == kernel.Mul || n.Op == kernel.Div || n.Op == kernel.Neg):
		return kernel.Eval(n.Op, arguments[0], arguments[1], arguments[2])
	case g.varies(n):
		return 1
	case n.Kind == ir.KindVar && g.inputs[n] != nil:
		if value := n.ZerosLike(n.Name); lower.Load(value, g.inputs[n].Value()) == nil {
			return value.At(0)
		}
	}
	return math.NaN()
}

// magnitude is the absolute constant factor of a summand, or NaN if it is unknown.
func (c coefficients) magnitude(s summand) float64 {
	switch {
	case s.factor == nil:
		return 1
	case s.divides:
		return 1 / math.Abs(c[s.factor])
	}
	return math.Abs(c[s.factor])
}
