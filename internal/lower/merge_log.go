package lower

import (
	"bytes"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Gorgonia returns an existing node for a request with the same hash, and appends it again to the parent list of each
// child. Those duplicates are the only evidence of a merge, and gorgonia.Grad and NewTapeMachine remove them. So they
// are logged while the graph is built, whenever an elementwise op or an Op is applied.

// logMerge enters n twice in the graph's list of the nodes that share its hash. Gorgonia enters a node there at most
// once and only searches the list, so the entry has no effect, and it is cloned and collected with the graph.
func logMerge(n *gorgonia.Node) {
	if collisions := *collisionsOf(n.Graph()); !isMergeLogged(n) {
		collisions[n.Hashcode()] = append(collisions[n.Hashcode()], n, n)
	}
}

func isMergeLogged(n *gorgonia.Node) bool {
	return n.Graph() != nil && countOccurrences((*collisionsOf(n.Graph()))[n.Hashcode()], n) > 1
}

// isMerged reports whether Gorgonia has returned n for more than one request. Inputs have checkDistinct instead.
func isMerged(n *gorgonia.Node) bool { return isMergeLogged(n) || isDuplicateParent(n) }

// isDuplicateParent reports whether a child of n lists n as a parent more often than n lists the child.
func isDuplicateParent(n *gorgonia.Node) bool {
	args := children(n)
	if len(args) == 0 {
		return false
	}
	parents := *parentsOf(n.Graph())
	child := slices.MinFunc(args, func(a, b *gorgonia.Node) int { return cap(parents[a]) - cap(parents[b]) })
	// Deduplication moves the duplicates past the length of the list, where they stay until an append overwrites them.
	list := parents[child]
	return countOccurrences(list[:cap(list)], n) > countOccurrences(args, child)
}

func countOccurrences(list gorgonia.Nodes, n *gorgonia.Node) (count int) {
	for _, member := range list {
		if member == n {
			count++
		}
	}
	return count
}

// recordMerges logs the merged nodes below the operands of a request, and below each node that has been added to g
// since the previous call.
func recordMerges(g *gorgonia.ExprGraph, operands ...*gorgonia.Node) {
	all := g.AllNodes()
	firstNew := len(all)
	for firstNew > 0 && !*observedFlag(all[firstNew-1]) {
		firstNew--
	}
	for _, n := range all[firstNew:] {
		observeNode(n)
	}
	for _, n := range operands {
		if observeNode(n); n.Graph() != g && isConstant(n) {
			recordConstantMerge(g, n)
		}
	}
}

// observeNode descends from a node at most twice: when it is new, and when it is first found to be merged.
func observeNode(n *gorgonia.Node) {
	switch {
	case len(children(n)) == 0 || isMergeLogged(n):
		return
	case isDuplicateParent(n):
		logMerge(n)
	case *observedFlag(n):
		return
	}
	*observedFlag(n) = true
	for _, child := range children(n) {
		observeNode(child)
	}
}

// recordConstantMerge logs the constant of g that Gorgonia will substitute for the constant n, if their values differ.
// It matches constants by name, and then by a hash of their printed form, which omits the middle of a long tensor.
func recordConstantMerge(g *gorgonia.ExprGraph, n *gorgonia.Node) {
	constants := *constantsOf(g)
	var existing *gorgonia.Node
	if i := slices.IndexFunc(constants, func(c *gorgonia.Node) bool { return *nameOf(c) == *nameOf(n) }); i >= 0 {
		existing = constants[i]
	} else if !n.IsScalar() { // Hashcode writes to the node, and Gorgonia shares its own scalars between graphs
		existing = (*nodesByHash(g))[n.Hashcode()]
	}
	if existing != nil && isConstant(existing) && !haveEqualValues(existing, n) {
		logMerge(existing)
	}
}

// haveEqualValues compares two constants. Scalars are equal if they print alike, as 2 and float32(2) do.
func haveEqualValues(a, b *gorgonia.Node) bool {
	x, xIsDense := a.Value().(*tensor.Dense)
	y, yIsDense := b.Value().(*tensor.Dense)
	if !xIsDense || !yIsDense {
		return xIsDense == yIsDense && formatScalar(a) == formatScalar(b)
	}
	getBytes := func(t *tensor.Dense) []byte { return t.Materialize().(*tensor.Dense).Raw }
	return x == y || x.Dtype() == y.Dtype() && x.Shape().Eq(y.Shape()) && bytes.Equal(getBytes(x), getBytes(y))
}

func formatScalar(constant *gorgonia.Node) string { return fmt.Sprint(constant.Value().Data()) }
