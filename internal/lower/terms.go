package lower

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// A decomposition holds the summands of a node, as functions of placeholders for its leaves.
type decomposition struct {
	summands []*ir.Node
	values   map[*ir.Node]*ir.Node // of the placeholders
}

// Terms creates a node in y's graph for each of the ir.Summands of y. It may Fail.
func Terms(y *gorgonia.Node, wrt gorgonia.Nodes) gorgonia.Nodes {
	// With a placeholder for every leaf, y has the same IR in each scope, and so the same summands in the same order.
	leaves := slices.Concat(wrt, slices.DeleteFunc(findLeaves(nil, gorgonia.Nodes{y}), wrt.Contains))
	decompose := func(s *Scope) (summands, placeholders []*ir.Node) {
		out, placeholders := s.LowerWithPlaceholders(y, leaves...)
		return ir.Summands(out, placeholders[:len(wrt)]...), placeholders
	}
	prototypes, _ := decompose(New().root)
	key := prototypes[0] // identifies this call, whose terms share one decomposition in each scope
	g, operands := CommonGraph(y), append(gorgonia.Nodes{y}, wrt...)
	terms, children := make(gorgonia.Nodes, len(prototypes)), findLeaves(g, operands)
	for i, prototype := range prototypes {
		transform := func(s *Scope) *ir.Node {
			d := s.decompositions[key]
			if d == nil {
				summands, placeholders := decompose(s)
				d = &decomposition{summands, map[*ir.Node]*ir.Node{}}
				for j, placeholder := range placeholders {
					d.values[placeholder] = s.Node(leaves[j])
				}
				s.decompositions[key] = d
			}
			if len(d.summands) != len(prototypes) || !d.summands[i].Shape.Equal(prototype.Shape) {
				ir.Fail("the terms of %s change when a node that it depends on is replaced", Name(y))
			}
			return ir.Substitute(d.values, d.summands[i])[0]
		}
		op := &Op{name: "Terms", transform: transform, capturedOperands: operands}
		terms[i] = op.addToGraph(g, prototype.Type, prototype.Shape, slices.Clone(children))
	}
	return terms
}

// DependsOn reports whether y is, or is computed from, x. It may Fail.
func DependsOn(y, x *gorgonia.Node) bool {
	Check(x)
	out, placeholders := New().root.LowerWithPlaceholders(y, x)
	return out.DependsOn(placeholders...)
}
