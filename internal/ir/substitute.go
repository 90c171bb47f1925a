package ir

import (
	"maps"

	"github.com/sagd-go/sagd/internal/kernel"
)

// Substitute rebuilds the roots with each key of replacements replaced by its value, which has the same type and shape.
func Substitute(replacements map[*Node]*Node, roots ...*Node) []*Node {
	for old, n := range replacements {
		if old.Type != n.Type || !old.Shape.Equal(n.Shape) {
			Fail("%v of shape %v cannot replace %v of shape %v", n.Type, n.Shape, old.Type, old.Shape)
		}
	}
	return rewriteDependents(replacements, roots, func(n *Node) *Node { return n }, rebuildNode)
}

// rewriteDependents applies replacements to the roots. Each node that depends on a replaced one becomes the result of
// rebuild on its rewritten arguments, and any other node becomes the result of adapt.
func rewriteDependents(replacements map[*Node]*Node, roots []*Node,
	adapt func(*Node) *Node, rebuild func(n *Node, args []*Node) *Node) []*Node {
	rewritten := maps.Clone(replacements)
	lookUp := func(nodes []*Node) (out []*Node, changed bool) {
		out = make([]*Node, len(nodes))
		for i, n := range nodes {
			if out[i] = rewritten[n]; out[i] != nil {
				changed = true
			} else {
				out[i] = adapt(n)
			}
		}
		return out, changed
	}
	for _, n := range TopologicalSort(roots...) {
		if args, changed := lookUp(n.Args); changed && rewritten[n] == nil {
			rewritten[n] = rebuild(n, args)
		}
	}
	out, _ := lookUp(roots)
	return out
}

// rebuildNode applies the builder of n to args. The shape and attributes of n must already match them.
func rebuildNode(n *Node, args []*Node) *Node {
	switch n.Kind {
	case KindMap:
		if n.Op == kernel.Convert {
			return Convert(args[0], n.Type)
		}
		return Map(n.Op, args...)
	case KindReduce:
		switch n.Op {
		case kernel.Sum:
			return sumTo(args[0], n.Shape)
		case kernel.Dot:
			return dotTo(args[0], args[1], n.Shape)
		}
		return maxTo(args[0], n.Shape)
	case KindView:
		return View(args[0], n.Layouts[0])
	case KindEmbed:
		return Embed(n.Shape, args, n.Layouts)
	case KindGather:
		return Gather(args[0], args[1], n.Axis, n.Name)
	case KindScatter:
		return Scatter(args[0], args[1], n.Axis, n.Shape, n.Name)
	case KindNoise:
		return newNoise(n.Op, n.Type, n.Shape, args[0], n.Axis)
	case KindStopGradient:
		return StopGradient(args[0])
	default:
		return n.CustomCall.Apply(n.Type, n.Shape, args...)
	}
}
