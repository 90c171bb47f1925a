package ops

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// reductionBuilder returns a function that applies the reduction f, which keeps its axes, and then removes those axes.
func reductionBuilder(axes []int, f func(x *ir.Node, axes ...int) *ir.Node) func(*ir.Node) *ir.Node {
	axes = slices.Clone(axes)
	return func(x *ir.Node) *ir.Node {
		along := resolveAxes(x, axes)
		return squeezeAxes(f(x, along...), along...)
	}
}

// resolveAxes converts negative axes of x to their indices. It returns all the axes if none is given.
func resolveAxes(x *ir.Node, axes []int) (resolved []int) {
	if len(axes) == 0 {
		return x.Shape.Axes()
	}
	for _, axis := range axes {
		resolved = append(resolved, x.Shape.ResolveAxis(axis))
	}
	return resolved
}

// squeezeAxes removes axes of length 1.
func squeezeAxes(x *ir.Node, axes ...int) *ir.Node {
	var shape ir.Shape
	for _, axis := range x.Shape.Axes(axes...) {
		shape = append(shape, x.Shape[axis])
	}
	return ir.Reshape(x, shape)
}

// Sum sums x along the axes, which are removed. Like every reduction here, it reduces all the axes if none is given.
func Sum(x *Node, axes ...int) *Node { return unaryOp("Sum", x, reductionBuilder(axes, ir.Sum)) }

// Mean averages x along the axes.
func Mean(x *Node, axes ...int) *Node {
	return unaryFloatOp("Mean", x, reductionBuilder(axes, ir.Mean))
}

// Max is the greatest element along the axes. Tied elements share the gradient.
func Max(x *Node, axes ...int) *Node { return unaryOp("Max", x, reductionBuilder(axes, ir.ReduceMax)) }

// Min is the least element along the axes. Tied elements share the gradient.
func Min(x *Node, axes ...int) *Node {
	return unaryOp("Min", x, reductionBuilder(axes, func(x *ir.Node, axes ...int) *ir.Node {
		if x.Type == ir.Int { // −1 − x reverses the order, and unlike −x it cannot overflow
			return ir.Sub(x.Const(-1), ir.ReduceMax(ir.Sub(x.Const(-1), x), axes...))
		}
		return ir.Neg(ir.ReduceMax(ir.Neg(x), axes...))
	}))
}

// LogSumExp is log Σ exp x along the axes. It does not overflow.
func LogSumExp(x *Node, axes ...int) *Node {
	return unaryFloatOp("LogSumExp", x, reductionBuilder(axes, ir.LogSumExp))
}

// Norm is (Σ|x|ᵖ)^(1/p) along the axes, for p from 1 to +Inf. Its gradient at zero is 0.
// It is accurate even where the powers themselves would overflow or underflow.
func Norm(x *Node, p float64, axes ...int) *Node {
	return unaryFloatOp("Norm", x, reductionBuilder(axes, func(x *ir.Node, axes ...int) *ir.Node {
		if !(p >= 1) {
			ir.Fail("p is %v, but must be at least 1", p)
		}
		return ir.Norm(x, p, axes...)
	}))
}

// Softmax is exp x, scaled to sum to 1 along an axis. The Log of it is computed as LogSoftmax.
func Softmax(x *Node, axis int) *Node {
	return unaryFloatOp("Softmax", x, func(x *ir.Node) *ir.Node { return ir.Exp(ir.LogSoftmax(x, axis)) })
}

// LogSoftmax is the logarithm of Softmax.
func LogSoftmax(x *Node, axis int) *Node {
	return unaryFloatOp("LogSoftmax", x, func(x *ir.Node) *ir.Node { return ir.LogSoftmax(x, axis) })
}

// Cumsum is the cumulative sum along an axis, by a Hillis-Steele scan: log₂ n passes over an axis of length n.
func Cumsum(x *Node, axis int) *Node {
	return unaryOp("Cumsum", x, func(x *ir.Node) *ir.Node {
		axis := x.Shape.ResolveAxis(axis)
		for distance, n := 1, x.Shape[axis]; distance < n; distance *= 2 {
			zeros := ir.Expand(x.Const(0), x.Shape.WithDim(axis, distance))
			x = ir.Add(x, ir.Concat(axis, zeros, ir.Slice(x, axis, 0, n-distance, 1)))
		}
		return x
	})
}
