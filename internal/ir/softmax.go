package ir

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/kernel"
)

// LogSumExp is log Σ exp x along the axes, which are kept with length 1. It does not overflow.
// Its gradient is 0 where all the elements are −Inf.
func LogSumExp(x *Node, axes ...int) *Node {
	maximum := StopGradient(ReduceMax(x, axes...))
	infinite := isInfinite(maximum)
	if x.Shape.Size() == 2*maximum.Shape.Size() { // two terms are a softplus, which is accurate in its tails
		axis := slices.IndexFunc(x.Shape.Axes(), func(axis int) bool { return x.Shape[axis] != maximum.Shape[axis] })
		return Select(infinite, maximum, LogAddExp(Slice(x, axis, 0, 1, 1), Slice(x, axis, 1, 1, 1)))
	}
	sum := Sum(Exp(Sub(x, Select(infinite, x.Const(0), maximum))), axes...)
	return Add(maximum, Log(Select(infinite, x.Const(1), sum)))
}

// LogAddExp is log(exp a + exp b).
func LogAddExp(a, b *Node) *Node {
	swap := Less(a, b)
	larger, smaller := Select(swap, b, a), Select(swap, a, b)
	return Add(larger, Softplus(Select(isInfinite(larger), smaller, Sub(smaller, larger))))
}

func isInfinite(x *Node) *Node { return Map(kernel.Equal, Abs(x), x.Const(math.Inf(1))) }

// LogSoftmax is x minus its log-sum-exp along an axis. A pivot near the maximum is subtracted first, so that a large
// offset loses no precision.
//
// An element whose softmax p is near 1 would lose 1 − p to cancellation, in the value and in every derivative. So a
// dominant element is itself the pivot, derivative included, and its term of exactly 1 is left to Log1p. Without one,
// the pivot is a constant. The margin of dominance balances the rounding errors of the two forms.
// LogSumExp omits this, which would double its cost: its gradient does not contain 1 − p.
func LogSoftmax(x *Node, axis int) *Node {
	zero, one := x.Const(0), x.Const(1)
	maximum := StopGradient(ReduceMax(x, axis))
	margin := 1 + math.Log(float64(x.Shape.Size()/maximum.Shape.Size()))/2
	isNearMaximum := Map(kernel.LessEq, Shift(maximum, -margin), StopGradient(x))
	hasDominant := Map(kernel.Equal, Sum(isNearMaximum, axis), one)
	dominant := Mul(isNearMaximum, hasDominant)

	pivot := Select(hasDominant, Sum(Select(dominant, x, zero), axis), maximum)
	difference := Sub(x, pivot)
	others := Sum(Select(dominant, zero, Exp(difference)), axis)
	excess := Map(kernel.Log1p, Select(hasDominant, others, Shift(others, -1)))
	return Sub(Select(dominant, zero, difference), Select(isInfinite(maximum), zero, excess))
}
