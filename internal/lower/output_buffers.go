package lower

import (
	"fmt"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// An op has one result, so a SymDiff with several gradients often returns buffers that are filled as a side effect:
// a gorgonia.Iop or a new input that a custom op overwrites, or a tensor that the forward op keeps. This file turns
// those writes into data flow.

// bindOutputBuffers lowers the nodes that SymDiff has added to scratch as far as its buffers require. It follows the
// order of creation, and redefines a buffer after each custom op that takes it as an argument.
func (s *Scope) bindOutputBuffers(scratch *gorgonia.ExprGraph) {
	isBuffer := map[*gorgonia.Node]bool{}
	for _, n := range scratch.AllNodes() {
		switch {
		case s.lowered[n] != nil:
		case n.IsVar() || isConstant(n) && !n.IsScalar():
			s.lowered[n], s.affected[n], isBuffer[n] = s.loadAfterForward(n), true, true
		case gorgoniaOpType(n.Op()) == "Iop":
			isBuffer[n] = true
		case isCustomOp(n.Op()) && slices.ContainsFunc(children(n), func(c *gorgonia.Node) bool { return isBuffer[c] }):
			s.Node(n)
			args := make([]*ir.Node, len(children(n)))
			for i, child := range children(n) {
				args[i] = s.Node(child)
			}
			for i, child := range children(n) {
				if isBuffer[child] {
					s.lowered[child], s.affected[child] = s.loadArgumentAfterDo(n, args, i), true
				}
			}
		}
	}
}

func isCustomOp(op gorgonia.Op) bool {
	switch op.(type) {
	case nil, *Op, logOfSoftmaxOp:
		return false
	}
	return gorgoniaOpType(op) == ""
}

// loadAfterForward returns the value that the leaf n has once the forward op has run.
func (s *Scope) loadAfterForward(n *gorgonia.Node) *ir.Node {
	prototype := newPlaceholder(s.l.Graph, n)
	f := ir.CustomCall{
		Do: func(dst unsafe.Pointer, _ []unsafe.Pointer) error {
			if err := Load(viewAt(dst, prototype), n.Value()); err != nil {
				return fmt.Errorf("%s, which SymDiff created, %w", Name(n), err)
			}
			return nil
		},
		Pullback: func(args []*ir.Node, _, _ *ir.Node) []*ir.Node { return make([]*ir.Node, len(args)) },
	}
	return s.forward.applyAfter(f, prototype)
}

// loadArgumentAfterDo returns the content of argument index after the op of n has run on args.
func (s *Scope) loadArgumentAfterDo(n *gorgonia.Node, args []*ir.Node, index int) *ir.Node {
	u, prototype := newCustomOp(s, n, args), args[index]
	f := ir.CustomCall{
		Do: func(dst unsafe.Pointer, data []unsafe.Pointer) error {
			return u.callDo(data, func(_ gorgonia.Value, values []gorgonia.Value) error {
				return Load(viewAt(dst, prototype), values[index])
			})
		},
		Pullback: func([]*ir.Node, *ir.Node, *ir.Node) []*ir.Node {
			ir.Fail("%s has no gradient for the value that it writes to argument %d", u.name, index)
			return nil
		},
	}
	return s.forward.applyAfter(f, prototype, args...)
}
