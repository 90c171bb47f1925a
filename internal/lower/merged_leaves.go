package lower

import (
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// leafCounts counts the entries of each node in a graph's list of leaves. Gorgonia appends an entry for each request,
// so a count above 1 shows that it has returned one node for several requests.
type leafCounts struct {
	scannedCount  int
	requestCounts map[*gorgonia.Node]int
	byHash        map[uint32][]*gorgonia.Node
}

// checkDistinct Fails if Gorgonia has merged the leaf n with another, or if another input has the same hash.
func (l *Lowering) checkDistinct(n *gorgonia.Node, remedy string) {
	c := l.leafCounts[n.Graph()]
	if c == nil {
		c = &leafCounts{requestCounts: map[*gorgonia.Node]int{}, byHash: map[uint32][]*gorgonia.Node{}}
		l.leafCounts[n.Graph()] = c
	}
	for leaves := *leavesOf(n.Graph()); c.scannedCount < len(leaves); c.scannedCount++ {
		leaf := leaves[c.scannedCount]
		if c.requestCounts[leaf]++; c.requestCounts[leaf] == 1 && leaf.Op() == nil {
			c.byHash[leaf.Hashcode()] = append(c.byHash[leaf.Hashcode()], leaf)
		}
	}
	if c.requestCounts[n] > 1 {
		ir.Fail("%s was created %d times, and Gorgonia has merged them into one: %s", Name(n), c.requestCounts[n], remedy)
	}
	if same := c.byHash[n.Hashcode()]; len(same) > 1 {
		ir.Fail("%s and %s have the same hash, so Gorgonia merges the nodes built on them: %s",
			Name(same[0]), Name(same[1]), remedy)
	}
}
