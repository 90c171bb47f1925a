package modelcheck

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/validate"
)

// An element is one number of a node, by its row-major index.
type element struct {
	node  *ir.Node
	index int
}

// selectBroadcast returns the element of n that broadcasting puts at the given coordinates.
func selectBroadcast(n *ir.Node, coordinates []int) element {
	index := 0
	for axis, length := range n.Shape {
		index = index*length + min(coordinates[len(coordinates)-len(n.Shape)+axis], length-1)
	}
	return element{n, index}
}

// listArguments returns the elements that x is computed from. That of a Select is the branch that is taken.
func (e *evaluation) listArguments(x element) (arguments []element) {
	n, coordinates := x.node, x.node.Shape.Unravel(x.index)
	switch n.Kind {
	case ir.KindView:
		return []element{{n.Args[0], n.Layouts[0].SourceIndex(x.index)}}
	case ir.KindMap, ir.KindStopGradient:
		for _, argument := range n.Args {
			arguments = append(arguments, selectBroadcast(argument, coordinates))
		}
		if n.Is(kernel.Select) && e.getValue(arguments[0]) != 0 {
			return arguments[1:2]
		} else if n.Is(kernel.Select) {
			return arguments[2:]
		}
		return arguments
	case ir.KindGather:
		coordinates[n.Axis] = int(e.getValue(selectBroadcast(n.Args[1], coordinates)))
		return []element{selectBroadcast(n.Args[0], coordinates)}
	case ir.KindReduce:
		return e.listReduced(n, coordinates)
	}
	lists := e.indexContributions(n)
	return lists[min(x.index, len(lists)-1)]
}

// listReduced returns the elements that a reduction combines at the given coordinates.
// It omits a product with a factor of 0, which may be masked, if another product is not finite.
func (e *evaluation) listReduced(n *ir.Node, coordinates []int) []element {
	full := ir.BroadcastShape(n.Args...).PadRank(len(n.Shape))
	reduced := slices.Clone(full)
	for axis := range reduced {
		reduced[axis] /= n.Shape[axis]
	}
	var unmasked, masked []element
	isExplained := false
	for i := range reduced.Size() {
		position := reduced.Unravel(i)
		for axis := range position {
			position[axis] += coordinates[axis]
		}
		factors := []element{selectBroadcast(n.Args[0], position)}
		if len(n.Args) == 2 {
			factors = append(factors, selectBroadcast(n.Args[1], position))
			a, b := e.getValue(factors[0]), e.getValue(factors[1])
			if a == 0 || b == 0 {
				masked = append(masked, factors...)
				continue
			}
			isExplained = isExplained || !validate.IsFinite(a*b)
		}
		unmasked = append(unmasked, factors...)
	}
	if isExplained || n.Op == kernel.DotNoNaN {
		return unmasked
	}
	return append(unmasked, masked...)
}

// indexContributions lists the elements that an Embed or a Scatter adds to each element of its result.
// For an opaque op it returns one list, of all the elements of the arguments.
func (e *evaluation) indexContributions(n *ir.Node) [][]element {
	if cached := e.contributions[n]; cached != nil {
		return cached
	}
	lists := make([][]element, 1)
	if n.Kind == ir.KindEmbed || n.Kind == ir.KindScatter {
		lists = make([][]element, n.Shape.Size())
	}
	for k, argument := range n.Args {
		for i := range argument.Shape.Size() {
			destination := 0
			switch {
			case n.Kind == ir.KindEmbed:
				destination = n.Layouts[k].SourceIndex(i)
			case n.Kind == ir.KindScatter && k == 1:
				continue
			case n.Kind == ir.KindScatter:
				coordinates := argument.Shape.Unravel(i)
				coordinates[n.Axis] = int(e.getValue(selectBroadcast(n.Args[1], coordinates)))
				destination = selectBroadcast(n, coordinates).index
			}
			lists[destination] = append(lists[destination], element{argument, i})
		}
	}
	e.contributions[n] = lists
	return lists
}
