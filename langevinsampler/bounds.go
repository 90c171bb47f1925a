package langevinsampler

import (
	"math"

	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// An Interval is the open interval between two bounds, which may be infinite.
type Interval struct{ Lower, Upper float64 }

// Positive is the interval from 0 to infinity.
func Positive() Interval { return Interval(bijector.Positive) }

var unbounded = Interval(bijector.Unbounded)

// constrain maps the unconstrained u to x in the interval. It also returns log |dx/du|.
func (b Interval) constrain(u *ir.Node) (x, logJacobian *ir.Node) {
	bounds, argument := bijector.Interval(b), u
	if bounds.HasUpper() { // between two bounds the log-Jacobian is even, and the sign only orders a gradient's sum
		argument = ir.Neg(u)
	}
	logJacobian = bounds.LogJacobianNode(argument)
	return bounds.ConstrainNode(b.reflect(u)), logJacobian
}

// unconstrain is the inverse of constrain.
func (b Interval) unconstrain(x *ir.Node) *ir.Node {
	return b.reflect(bijector.Interval(b).UnconstrainNode(x))
}

// reflect negates u if there is only an upper bound, so that x = Upper − exp(u). Saved states hold that u.
func (b Interval) reflect(u *ir.Node) *ir.Node {
	if bounds := bijector.Interval(b); bounds.HasUpper() && !bounds.HasLower() {
		return ir.Neg(u)
	}
	return u
}

// unconstrainStart is unconstrain for an initial value. One on a bound is moved to u = 0: the midpoint, or a distance
// of 1 from the only bound.
func (b Interval) unconstrainStart(x *ir.Node) *ir.Node {
	u := b.unconstrain(x)
	if b == unbounded {
		return u
	}
	isOnBound := ir.Mul(ir.IsFinite(x), ir.Map(kernel.Equal, ir.Abs(u), u.Const(math.Inf(1))))
	return ir.Select(isOnBound, u.Const(0), u)
}
