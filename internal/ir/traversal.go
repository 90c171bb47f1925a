package ir

// TopologicalSort lists the roots and their transitive operands, each Node once and after its Args.
func TopologicalSort(roots ...*Node) []*Node {
	return ListPostOrder(roots, func(n *Node) []*Node { return n.Args })
}

// ListPostOrder lists the vertices that are reachable from roots, in the post-order of a depth-first search.
func ListPostOrder[T comparable](roots []T, successors func(T) []T) (order []T) {
	visited := map[T]bool{}
	var visit func([]T)
	visit = func(vertices []T) {
		for _, v := range vertices {
			if !visited[v] {
				visited[v] = true
				visit(successors(v))
				order = append(order, v)
			}
		}
	}
	visit(roots)
	return order
}

// Dependents returns the set of the sources and of the nodes in order that are computed from any of them.
func Dependents(order []*Node, sources ...*Node) map[*Node]bool {
	set := make(map[*Node]bool, len(sources))
	for _, s := range sources {
		set[s] = true
	}
	for _, n := range order {
		for _, a := range n.Args {
			if set[a] {
				set[n] = true
			}
		}
	}
	return set
}

// DependsOn reports whether n is, or is computed from, any of the sources.
func (n *Node) DependsOn(sources ...*Node) bool { return Dependents(TopologicalSort(n), sources...)[n] }
