package ops

import (
	"cmp"
	"maps"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// Args maps nodes that y is computed from, usually inputs, to their replacements.
type Args map[*Node]*Node

// split lists the nodes and their replacements in an order that does not vary between runs of the program.
func (a Args) split() (nodes, replacements []*Node) {
	nodes = slices.SortedFunc(maps.Keys(a), func(x, y *Node) int {
		if x == nil || y == nil {
			return 0
		}
		return cmp.Or(cmp.Compare(x.ID(), y.ID()), cmp.Compare(lower.Name(x), lower.Name(y)))
	})
	for _, n := range nodes {
		replacements = append(replacements, a[n])
	}
	return nodes, replacements
}

// Call is y with some nodes replaced by others of the same type and shape. The result is in the graph of the
// replacements, and y's graph is not changed. Its other inputs are still read from their own nodes,
// and its random nodes give the same draws as they do in y.
func Call(y *Node, args Args) *Node {
	nodes, replacements := args.split()
	operands := append(slices.Clone(replacements), y)
	return lower.BuildOrPoison("Call", slices.Concat(operands, nodes), func() *Node {
		for i, n := range nodes {
			lower.CheckSameTypeAndShape(replacements[i], n)
		}
		graphOwner := y
		if i := slices.IndexFunc(replacements, func(n *Node) bool { return n.Graph() != nil }); i >= 0 {
			graphOwner = replacements[i]
		}
		return lower.Transform("Call", lower.CommonGraph(graphOwner), lower.TypeOf(y), lower.ShapeOf(y), operands,
			func(s *lower.Scope) *ir.Node {
				values := make([]*ir.Node, len(nodes))
				for i, r := range replacements {
					values[i] = s.Node(r)
				}
				return s.With(nodes, values).Node(y)
			})
	})
}

// Batch is Call for replacements that have a new first axis, of one length: slice i of the result is y for slice i of
// each replacement. The slices are computed together, and each gets its own draws from y's random nodes.
func Batch(y *Node, args Args) *Node {
	nodes, replacements := args.split()
	operands := append(slices.Clone(replacements), y)
	return lower.BuildOrPoison("Batch", slices.Concat(operands, nodes), func() *Node {
		if len(nodes) == 0 {
			ir.Fail("args is empty")
		}
		count := lower.ShapeOf(replacements[0]).PadRank(max(replacements[0].Dims(), 1))[0]
		for i, n := range nodes {
			r, expected := replacements[i], lower.ShapeOf(n).PrependAxis(count)
			if lower.TypeOf(r) != lower.TypeOf(n) || !lower.ShapeOf(r).Equal(expected) {
				ir.Fail("a batch of %s must be %v of shape %v, but %s is %v of shape %v",
					lower.Name(n), n.Dtype(), expected, lower.Name(r), r.Dtype(), lower.ShapeOf(r))
			}
		}
		return lower.Transform("Batch", lower.CommonGraph(replacements...), lower.TypeOf(y),
			lower.ShapeOf(y).PrependAxis(count),
			operands, func(s *lower.Scope) *ir.Node {
				unbatched, placeholders := s.LowerWithPlaceholders(y, nodes...)
				batched := map[*ir.Node]*ir.Node{s.Key(): ir.BatchedKey(s.Key(), count)}
				for i, v := range placeholders {
					batched[v] = s.Node(replacements[i])
				}
				return ir.Batch(count, batched, unbatched)[0]
			})
	})
}

// In is x, which may be in any graph, as a node of g. It lets a scratch graph build on a model without changing it.
func In(g *gorgonia.ExprGraph, x *Node) *Node {
	return lower.BuildOrPoisonIn("In", g, []*Node{x}, func() *Node {
		return lower.Transform("In", g, lower.TypeOf(x), lower.ShapeOf(x), []*Node{x},
			func(s *lower.Scope) *ir.Node { return s.Node(x) })
	})
}

// Grad is the gradient of the sum of y's elements with respect to wrt, which may be any float node of any graph.
// The result is in y's graph, and can be differentiated, called and batched in turn.
func Grad(y, wrt *Node) *Node {
	operands := []*Node{y, wrt}
	return lower.BuildOrPoison("Grad", operands, func() *Node {
		lower.CheckFloat(y)
		lower.CheckFloat(wrt)
		return lower.Transform("Grad", lower.CommonGraph(y), lower.TypeOf(wrt), lower.ShapeOf(wrt), operands,
			func(s *lower.Scope) *ir.Node { return s.Grad(y, wrt) })
	})
}

// JVP is the derivative of y as wrt moves in a direction of its own shape.
// The result has y's shape, and is in y's graph.
func JVP(y, wrt, direction *Node) *Node {
	operands := []*Node{y, wrt, direction}
	return lower.BuildOrPoison("JVP", operands, func() *Node {
		lower.CheckFloat(y)
		lower.CheckFloat(wrt)
		lower.CheckSameTypeAndShape(direction, wrt)
		return lower.Transform("JVP", lower.CommonGraph(y), lower.TypeOf(y), lower.ShapeOf(y), operands,
			func(s *lower.Scope) *ir.Node {
				return s.Differentiate(y, wrt, func(y, x *ir.Node) *ir.Node {
					return ir.Pushforward([]*ir.Node{y}, []*ir.Node{x}, []*ir.Node{s.Node(direction)})[0]
				})
			})
	})
}
