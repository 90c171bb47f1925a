// Package logpdf gives log-densities and log-probabilities as Gorgonia nodes.
//
// Each is computed element by element, with all its constants; ops.Sum adds the terms. The arguments broadcast,
// and each may be a node or a plain Go number. The result is −Inf outside the support, equals the limit at its
// boundary, and is NaN for an invalid parameter, such as a scale that is not positive or a fractional number of trials.
// It stays accurate for large counts and shapes, in float32 too. As in package ops, an error is stored in the node.
//
// If the model computes a logit or a logarithm of a parameter, use the form that takes it, such as BernoulliLogit.
package logpdf

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// Operand is a node or a plain Go number.
type Operand interface {
	*gorgonia.Node | float64 | float32 | int
}

// The formulas separate the terms of the variate from those of the parameters, so that the former are loop-invariant
// for observed data. The support is an additive mask without a gradient, so a plan that needs no value never computes
// it.

type node = *ir.Node

func binaryDensity[X, A Operand](name string, x X, a A, f func(x, a node) node) *gorgonia.Node {
	build := func(v []node) node { return f(v[0], v[1]) }
	return lower.ApplyPromoted("logpdf."+name, build, lower.AsNode(x), lower.AsNode(a))
}

func ternaryDensity[X, A, B Operand](name string, x X, a A, b B, f func(x, a, b node) node) *gorgonia.Node {
	build := func(v []node) node { return f(v[0], v[1], v[2]) }
	return lower.ApplyPromoted("logpdf."+name, build, lower.AsNode(x), lower.AsNode(a), lower.AsNode(b))
}

// binaryDensity64 and ternaryDensity64 compute a density in float64, because its terms cancel.
func binaryDensity64[X, A Operand](name string, x X, a A, f func(x, a node) node) *gorgonia.Node {
	return binaryDensity(name, x, a, func(x, a node) node { return ir.Convert(f(widen(x), widen(a)), x.Type) })
}

func ternaryDensity64[X, A, B Operand](name string, x X, a A, b B, f func(x, a, b node) node) *gorgonia.Node {
	return ternaryDensity(name, x, a, b, func(x, a, b node) node {
		return ir.Convert(f(widen(x), widen(a), widen(b)), x.Type)
	})
}

// widen converts x to float64. It converts the argument of eˣ, σ(x) or 1 − x instead of the result, so that a
// logarithm of it keeps its stable form, and it does not round an integer to float32 on the way.
func widen(x node) node {
	switch {
	case x.Type == ir.Float64:
		return x
	case x.Kind == ir.KindView:
		if source := x.Args[0]; source.Kind == ir.KindMap && source.Shape.Size() <= x.Shape.Size() {
			return ir.View(widen(source), x.Layouts[0])
		}
	case x.Is(kernel.Exp), x.Is(kernel.Sigmoid):
		return ir.Map(x.Op, ir.Convert(x.Args[0], ir.Float64))
	case x.Is(kernel.Sub) && x.Args[0].Equals(1):
		return oneMinus(widen(x.Args[1]))
	case x.Is(kernel.Convert) && x.Args[0].Type == ir.Int:
		return ir.Convert(x.Args[0], ir.Float64)
	}
	return ir.Convert(x, ir.Float64)
}

func sum(first node, rest ...node) node {
	for _, term := range rest {
		first = ir.Add(first, term)
	}
	return first
}

// logicalOr is not 0 where any of the conditions holds.
var logicalOr = sum

func lgamma(x node) node   { return ir.Map(kernel.Lgamma, x) }
func log1p(x node) node    { return ir.Map(kernel.Log1p, x) }
func oneMinus(x node) node { return ir.Sub(x.Const(1), x) }

func isNegative(x node) node               { return ir.Less(x, x.Const(0)) }
func isGreater(x node, bound float64) node { return ir.Less(x.Const(bound), x) }
func isEqual(x node, value float64) node   { return ir.Map(kernel.Equal, x, x.Const(value)) }

// logOneMinus is log(1 − x). The simplifier chooses its stable form, but would round 1 − x for a constant.
func logOneMinus(x node) node {
	if x.Kind == ir.KindConst || x.Kind == ir.KindView && x.Args[0].Kind == ir.KindConst {
		return log1p(ir.Neg(x))
	}
	return ir.Log(oneMinus(x))
}

// supportMask is −Inf where outside is not 0, and 0 elsewhere.
func supportMask(outside node) node {
	return ir.Select(outside, outside.Const(math.Inf(-1)), outside.Const(0))
}

// nanWhere is NaN where invalid is not 0, and 0 elsewhere.
func nanWhere(invalid node) node {
	return ir.Select(invalid, invalid.Const(math.NaN()), invalid.Const(0))
}

// zeroWhere is x, with 0 where the condition holds.
func zeroWhere(condition, x node) node { return ir.Select(condition, x.Const(0), x) }

// mulSkippingZero is a·b, and builds nothing for a factor that is the constant 0.
func mulSkippingZero(a, b node) node {
	if a.Equals(0) || b.Equals(0) {
		return ir.Expand(a.Const(0), ir.BroadcastShape(a, b))
	}
	return ir.Mul(a, b)
}

// xLogY is count·logP, with 0·log 0 = 0.
func xLogY(count, logP node) node { return ir.Select(count, ir.Mul(count, logP), count.Const(0)) }

// zeroInfinity is x, with +Inf replaced by 0. It is for a term of a sum that another term takes to −Inf faster.
func zeroInfinity(x node) node { return zeroWhere(isEqual(x, math.Inf(1)), x) }

// splitLogPower splits power·logX, for a variate x, into power·interior + limit. interior is logX inside the support
// and 0 elsewhere, and limit is the value at x = 0.
func splitLogPower(x, logX, power, outside node) (interior, limit node) {
	boundary := zeroWhere(outside, isEqual(x, 0))
	return zeroWhere(logicalOr(outside, boundary), logX), ir.StopGradient(xLogY(power, supportMask(boundary)))
}
