package bijector

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// ConstrainNode returns x for each element of u.
func (b Interval) ConstrainNode(u *ir.Node) *ir.Node {
	switch {
	case b.HasLower() && b.HasUpper():
		return ir.Shift(ir.Scale(ir.Sigmoid(u), b.Upper-b.Lower), b.Lower)
	case b.HasLower():
		return ir.Shift(ir.Exp(u), b.Lower)
	case b.HasUpper():
		return ir.Sub(u.Const(b.Upper), ir.Exp(ir.Neg(u)))
	}
	return u
}

// UnconstrainNode is the inverse of ConstrainNode. Unlike Unconstrain, it is infinite on a bound.
func (b Interval) UnconstrainNode(x *ir.Node) *ir.Node {
	switch {
	case b.HasLower() && b.HasUpper():
		return ir.Log(ir.Div(ir.Shift(x, -b.Lower), ir.Sub(x.Const(b.Upper), x)))
	case b.HasLower():
		return ir.Log(ir.Shift(x, -b.Lower))
	case b.HasUpper():
		return ir.Neg(ir.Log(ir.Sub(x.Const(b.Upper), x)))
	}
	return x
}

// LogJacobianNode returns log(dx/du) for each element of u.
func (b Interval) LogJacobianNode(u *ir.Node) *ir.Node {
	switch {
	case b.HasLower() && b.HasUpper():
		return ir.Sub(u.Const(math.Log(b.Upper-b.Lower)), ir.Add(ir.Softplus(ir.Neg(u)), ir.Softplus(u)))
	case b.HasLower():
		return u
	case b.HasUpper():
		return ir.Neg(u)
	}
	return u.Full(0)
}

// ConstrainOp is ConstrainNode in a Gorgonia graph.
func (b Interval) ConstrainOp(u *gorgonia.Node) *gorgonia.Node {
	return b.applyOp("Constrain", b.ConstrainNode, u)
}

// LogJacobianOp is LogJacobianNode in a Gorgonia graph.
func (b Interval) LogJacobianOp(u *gorgonia.Node) *gorgonia.Node {
	return b.applyOp("LogJacobian", b.LogJacobianNode, u)
}

func (b Interval) applyOp(name string, build func(*ir.Node) *ir.Node, u *gorgonia.Node) *gorgonia.Node {
	return lower.ApplyPromoted(name, func(args []*ir.Node) *ir.Node { return build(args[0]) }, u)
}
