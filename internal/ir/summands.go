package ir

import (
	"slices"

	"github.com/sagd-go/sagd/internal/kernel"
)

// Summands decomposes the outermost sums of y into tensors whose elements, all together, have the same sum as y's.
// It decomposes only nodes that depend on the sources, and distributes scalar factors that do not.
func Summands(y *Node, sources ...*Node) (summands []*Node) {
	order := TopologicalSort(y)
	varies := Dependents(order, sources...)
	containsSum := findSums(order, varies)
	var split func(n, factor *Node)
	split = func(n, factor *Node) {
		// An operand that is broadcast counts once for each repeat.
		splitOperand := func(a, factor *Node) { split(a, Scale(factor, float64(n.Shape.Size()/a.Shape.Size()))) }
		switch x, scale := n.matchScaledOperand(varies); {
		case !containsSum[n]:
			summands = append(summands, Mul(n, factor))
		case x != nil:
			split(x, Map(n.Op, factor, Reshape(scale, nil)))
		case n.Kind == KindReduce && n.Op == kernel.Sum:
			split(n.Args[0], factor)
		case n.Kind == KindReduce:
			summands = append(summands, Mul(Mul(n.Args[0], n.Args[1]), factor))
		case n.IsAdditive():
			for i, a := range n.Args {
				if n.Is(kernel.Neg) || n.Is(kernel.Sub) && i == 1 {
					factor = Neg(factor)
				}
				splitOperand(a, factor)
			}
		default:
			summands = append(summands, Mul(n, factor))
		}
	}
	split(y, y.Const(1))
	return summands
}

// findSums returns the set of the varying nodes that are sums, or are computed from one by arithmetic, by reshaping
// and by broadcasting a scalar.
func findSums(order []*Node, varies map[*Node]bool) map[*Node]bool {
	containsSum := map[*Node]bool{}
	for _, n := range order {
		switch {
		case n.Kind == KindReduce:
			containsSum[n] = varies[n] && n.Op != kernel.ReduceMax
		case n.Kind == KindMap && (n.IsAdditive() || n.Op == kernel.Mul || n.Op == kernel.Div),
			n.Kind == KindView && (n.Args[0].Shape.Size() == 1 || n.Layouts[0].Contiguous(n.Args[0].Shape.Size())):
			containsSum[n] = slices.ContainsFunc(n.Args, func(a *Node) bool { return containsSum[a] })
		}
	}
	return containsSum
}

// SplitSum returns y as dependent + independent, where dependent collects the terms that depend on the sources. It
// distributes over sums, differences and scalar factors.
func SplitSum(y *Node, sources ...*Node) (dependent, independent *Node) {
	varies, cache := Dependents(TopologicalSort(y), sources...), map[*Node][2]*Node{}
	var split func(*Node) [2]*Node
	split = func(n *Node) [2]*Node {
		if !varies[n] {
			return [2]*Node{n.Full(0), n}
		}
		if parts, ok := cache[n]; ok {
			return parts
		}
		var terms []*Node
		if x, _ := n.matchScaledOperand(varies); x != nil {
			terms = []*Node{x}
		} else if n.IsAdditive() {
			terms = n.Args
		}
		dependent, independent, mixed := map[*Node]*Node{}, map[*Node]*Node{}, false
		for _, term := range terms {
			parts := split(term)
			dependent[term], independent[term], mixed = parts[0], parts[1], mixed || parts[0] != term
		}
		cache[n] = [2]*Node{n, n.Full(0)}
		if mixed {
			cache[n] = [2]*Node{Substitute(dependent, n)[0], Substitute(independent, n)[0]}
		}
		return cache[n]
	}
	parts := split(y)
	return parts[0], parts[1]
}
