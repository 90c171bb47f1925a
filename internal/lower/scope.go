package lower

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// A Scope lowers nodes under a set of replacements. Its methods may Fail.
type Scope struct {
	l        *Lowering
	outer    *Scope // lowers the nodes that depend on no replacement
	lowered  map[*gorgonia.Node]*ir.Node
	affected map[*gorgonia.Node]bool
	forward  *forwardCall // set while the result of a custom op's SymDiff is lowered

	decompositions map[*ir.Node]*decomposition // the cache of Terms
}

func newScope(l *Lowering, outer *Scope) *Scope {
	return &Scope{
		l: l, outer: outer, lowered: map[*gorgonia.Node]*ir.Node{}, affected: map[*gorgonia.Node]bool{},
		decompositions: map[*ir.Node]*decomposition{},
	}
}

// Key is the noise key.
func (s *Scope) Key() *ir.Node { return s.l.key }

// With returns a nested scope in which each of nodes is replaced by the corresponding value.
func (s *Scope) With(nodes []*gorgonia.Node, values []*ir.Node) *Scope {
	inner := newScope(s.l, s)
	for i, n := range nodes {
		inner.lowered[n], inner.affected[n] = values[i], true
	}
	return inner
}

// LowerWithPlaceholders lowers y as a function of the given nodes, each of which becomes a new variable without memory.
func (s *Scope) LowerWithPlaceholders(y *gorgonia.Node, nodes ...*gorgonia.Node) (*ir.Node, []*ir.Node) {
	placeholders := make([]*ir.Node, len(nodes))
	for i, n := range nodes {
		placeholders[i] = newPlaceholder(s.l.Graph, n)
	}
	return s.With(nodes, placeholders).Node(y), placeholders
}

// Differentiate calls buildDerivative on y as a function of a placeholder x for wrt, and then substitutes wrt for x.
// This allows wrt to be an intermediate node.
func (s *Scope) Differentiate(y, wrt *gorgonia.Node, buildDerivative func(y, x *ir.Node) *ir.Node) *ir.Node {
	out, x := s.LowerWithPlaceholders(y, wrt)
	return ir.Substitute(map[*ir.Node]*ir.Node{x[0]: s.Node(wrt)}, buildDerivative(out, x[0]))[0]
}

// Grad is the gradient of the sum of y with respect to any node.
func (s *Scope) Grad(y, wrt *gorgonia.Node) *ir.Node {
	if s.outer == nil && wrt.IsVar() {
		return ir.Grad(s.Node(y), s.Node(wrt))[0]
	}
	return s.Differentiate(y, wrt, func(y, x *ir.Node) *ir.Node { return ir.Grad(y, x)[0] })
}

// Node is the IR of n.
func (s *Scope) Node(n *gorgonia.Node) *ir.Node {
	if out := s.lowered[n]; out != nil {
		return out
	}
	Check(n)
	var out *ir.Node
	switch op, isIROp := n.Op().(*Op); {
	case s.outer != nil && !s.isAffected(n):
		out = s.outer.Node(n)
	case n.Op() == nil:
		out = s.l.newInput(n)
	case isIROp && op.transform != nil:
		if op.node != n {
			ir.Fail("%s cannot be cloned: build it again in the new graph", Name(n))
		}
		out = op.transform(s)
	default:
		if cost, wrt := s.l.findGradOrigin(n); cost != nil {
			out = castToNode(s.Grad(cost, wrt), n)
		} else {
			out = s.lowerOp(n)
		}
	}
	s.lowered[n] = out
	return out
}

// lowerOp lowers the children of n, and applies its op to them. It prefixes an error of the op with the name of n.
func (s *Scope) lowerOp(n *gorgonia.Node) (out *ir.Node) {
	args := make([]*ir.Node, len(children(n)))
	for i, child := range operands(n) {
		args[i] = s.Node(child)
	}
	err := ir.Try(func() {
		if op, isIROp := n.Op().(*Op); isIROp {
			out = op.lower(s, args)
		} else {
			context := opContext{s, n, privateOp(n)}
			checkFormula(n)
			if isMerged(n) || context.isTruncatedPartition() {
				context.checkOmittedFields()
				s.l.checkHashCollision(n)
			}
			out = castToNode(ruleFor(n.Op())(context, args), n)
		}
	})
	if err != nil {
		ir.Fail("%s: %w", Name(n), err)
	}
	return out
}

func (s *Scope) isAffected(n *gorgonia.Node) bool {
	affected, isCached := s.affected[n]
	if !isCached {
		affected = slices.ContainsFunc(operands(n), s.isAffected)
		s.affected[n] = affected
	}
	return affected
}

// operands lists the nodes that n is computed from, in whichever graph they are.
func operands(n *gorgonia.Node) []*gorgonia.Node {
	if op, isIROp := n.Op().(*Op); isIROp && op.transform != nil {
		return op.capturedOperands
	}
	for _, child := range children(n) {
		// A child is always older than its parent, unless it has been freed and its memory used for another node,
		// which happens only in a graph that was built before hooks.go was initialised.
		if child.ID() < 0 || child.ID() >= n.ID() || child.Graph() != n.Graph() && !isConstant(child) {
			ir.Fail("%s is built on a node that Gorgonia's rewrite of log(1 + x) has freed: use ops.Log", Name(n))
		}
	}
	return children(n)
}
