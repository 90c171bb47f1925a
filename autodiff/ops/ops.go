// Package ops builds Gorgonia nodes so that a model reads as a formula.
//
// Each function returns one node and no error. An error, such as a shape mismatch, is stored in the node and propagates
// to every node built on it. Compiling reports it, and so does Err.
//
// Arguments broadcast as in NumPy, and a negative axis counts from the last. Go numbers and int nodes are promoted to
// the type of the float arguments. The nodes can be combined with Gorgonia's own, and also run on its TapeMachine.
package ops

import (
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// Node is Gorgonia's node.
type Node = gorgonia.Node

// Operand is a node or a plain Go number.
type Operand interface {
	*Node | float64 | float32 | int
}

// Err returns the error that is stored in n, or nil.
func Err(n *Node) error { return lower.Err(n) }

// unaryOp creates the node for f of x, which may have any type.
func unaryOp(name string, x *Node, f func(x *ir.Node) *ir.Node) *Node {
	return lower.Apply(name, func(args []*ir.Node) *ir.Node { return f(args[0]) }, x)
}

// unaryFloatOp creates the node for f of x, which is promoted to a float type.
func unaryFloatOp(name string, x *Node, f func(x *ir.Node) *ir.Node) *Node {
	return lower.ApplyPromoted(name, func(args []*ir.Node) *ir.Node { return f(args[0]) }, x)
}

// binaryFloatOp creates the node for f of a and b, which are promoted to one float type.
func binaryFloatOp[A, B Operand](name string, a A, b B, f func(a, b *ir.Node) *ir.Node) *Node {
	build := func(args []*ir.Node) *ir.Node { return f(args[0], args[1]) }
	return lower.ApplyPromoted(name, build, lower.AsNode(a), lower.AsNode(b))
}
