package ops

import (
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// A comparison has the type of its operands. One of integers is an int, so it combines with either float type.

// swappedOp creates the node for the comparison op of b and a. The node lists its operands as a, b.
func swappedOp[A, B Operand](name string, op kernel.Op, a A, b B) *Node {
	build := func(args []*ir.Node) *ir.Node { return ir.Map(op, args[1], args[0]) }
	return lower.ApplyPreservingInt(name, build, lower.AsNode(a), lower.AsNode(b))
}

// Less is 1 where a < b, and 0 elsewhere.
func Less[A, B Operand](a A, b B) *Node { return binaryOp("Less", kernel.Less, a, b) }

// LessEq is 1 where a ≤ b, and 0 elsewhere.
func LessEq[A, B Operand](a A, b B) *Node { return binaryOp("LessEq", kernel.LessEq, a, b) }

// Greater is 1 where a > b, and 0 elsewhere.
func Greater[A, B Operand](a A, b B) *Node { return swappedOp("Greater", kernel.Less, a, b) }

// GreaterEq is 1 where a ≥ b, and 0 elsewhere.
func GreaterEq[A, B Operand](a A, b B) *Node { return swappedOp("GreaterEq", kernel.LessEq, a, b) }

// Equal is 1 where a = b, and 0 elsewhere.
func Equal[A, B Operand](a A, b B) *Node { return binaryOp("Equal", kernel.Equal, a, b) }

// NotEqual is 1 where a ≠ b, and 0 elsewhere.
func NotEqual[A, B Operand](a A, b B) *Node { return binaryOp("NotEqual", kernel.NotEqual, a, b) }
