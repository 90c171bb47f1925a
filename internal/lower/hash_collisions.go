package lower

import (
	"bytes"
	"encoding/binary"
	"hash"
	"hash/fnv"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// Gorgonia identifies a node's children only by a 32-bit hash, so one op on different operands can be merged by a
// collision. The discarded request usually leaves operands that have no parent. A collision is detected by substituting
// those for the children of a merged node and recomputing its hash.

// maxSubstitutionCount bounds the work for one node, and the probability of a false match to about 10⁻⁶.
const maxSubstitutionCount = 1 << 12

// checkHashCollision Fails if the op of n, which is merged, has the same hash on other operands of the graph.
func (l *Lowering) checkHashCollision(n *gorgonia.Node) {
	args := children(n)
	candidates, substitutionCount := make([]gorgonia.Nodes, len(args)), 1
	for i, child := range args {
		candidates[i] = gorgonia.Nodes{child}
		for _, other := range l.listCollisionCandidates(n.Graph()) {
			if other != child && other.Type().Eq(child.Type()) && slices.Equal(*shapeField(other), *shapeField(child)) {
				candidates[i] = append(candidates[i], other)
			}
		}
		if substitutionCount *= len(candidates[i]); substitutionCount > maxSubstitutionCount {
			return
		}
	}
	if substitutionCount == 1 {
		return
	}
	recorder := &hashRecorder{Hash32: fnv.New32a()}
	n.WriteHash(recorder)
	message, expected := recorder.message.Bytes(), recorder.Sum32()
	childHashes := message[len(message)-4*len(args):]
	for index := 1; index < substitutionCount; index++ { // index 0 selects the children themselves
		var substituted *gorgonia.Node
		for i, rest := 0, index; i < len(args); i, rest = i+1, rest/len(candidates[i]) {
			operand := candidates[i][rest%len(candidates[i])]
			if binary.LittleEndian.PutUint32(childHashes[4*i:], operand.Hashcode()); operand != args[i] {
				substituted = operand
			}
		}
		h := fnv.New32a()
		if h.Write(message); h.Sum32() == expected {
			ir.Fail("its 32-bit hash collides with that of the same op on %s, and Gorgonia has merged the two: "+
				"rename an input, or use the function of package ops", Name(substituted))
		}
	}
}

// listCollisionCandidates lists the nodes of g that have a value and no parent, or whose hash is also another node's.
func (l *Lowering) listCollisionCandidates(g *gorgonia.ExprGraph) gorgonia.Nodes {
	nodes, isCached := l.collisionCandidates[g]
	if !isCached {
		for _, n := range g.AllNodes() {
			// Gorgonia sets the entry of a shared hash to nil.
			if n.Type() != nil && (len((*parentsOf(g))[n]) == 0 || (*nodesByHash(g))[n.Hashcode()] == nil) {
				nodes = append(nodes, n)
			}
		}
		l.collisionCandidates[g] = nodes
	}
	return nodes
}

// A hashRecorder keeps a copy of the bytes that it hashes.
type hashRecorder struct {
	hash.Hash32
	message bytes.Buffer
}

func (r *hashRecorder) Write(data []byte) (int, error) {
	r.message.Write(data)
	return r.Hash32.Write(data)
}
