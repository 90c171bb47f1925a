package ir

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/kernel"
)

// Sum sums x along the axes, which are kept with length 1.
func Sum(x *Node, axes ...int) *Node { return sumTo(x, x.Shape.reducedShape(axes)) }

// SumAll is the sum of all the elements, as a scalar.
func SumAll(x *Node) *Node { return SumTo(x, nil) }

// SumTo reduces x to the given shape by summation. It is the adjoint of broadcasting from that shape.
func SumTo(x *Node, shape Shape) *Node {
	return Reshape(sumTo(x, shape.PadRank(len(x.Shape))), shape)
}

// Mean averages x along the axes, which are kept with length 1.
func Mean(x *Node, axes ...int) *Node {
	sum := Sum(x, axes...)
	return Div(sum, x.Const(float64(x.Shape.Size()/sum.Shape.Size())))
}

// ReduceMax is the maximum of x along the axes, which are kept with length 1.
func ReduceMax(x *Node, axes ...int) *Node { return maxTo(x, x.Shape.reducedShape(axes)) }

// Norm is (Σ|x|ᵖ)^(1/p) along the axes, which are kept with length 1, for p from 1 to +Inf. Its gradient at zero is 0.
// It scales x by the largest magnitude, so that no power overflows or underflows unless it is negligible.
func Norm(x *Node, p float64, axes ...int) *Node {
	if p == 1 {
		return Sum(Abs(x), axes...)
	}
	largest := ReduceMax(Abs(x), axes...)
	if math.IsInf(p, 1) {
		return largest
	}
	largest = StopGradient(largest)
	scale := Select(Select(IsFinite(largest), largest, x.Const(0)), largest, x.Const(1))
	x = Div(x, scale)
	if p == 2 {
		return Mul(normRoot(Sum(Square(x), axes...)), scale)
	}
	sum := Sum(Map(kernel.Pow, Abs(x), x.Const(p)), axes...)
	return Mul(Select(sum, Map(kernel.Pow, sum, x.Const(1/p)), x.Const(0)), scale)
}

// MatMul is the matrix product over the last two axes. Any earlier axes broadcast.
func MatMul(a, b *Node) *Node {
	i, j := len(a.Shape), len(b.Shape)
	if i < 2 || j < 2 || a.Shape[i-1] != b.Shape[j-2] {
		Fail("matrices of shapes %v and %v cannot be multiplied", a.Shape, b.Shape)
	}
	a, b = ExpandDims(a, -1), ExpandDims(b, -3)
	product := dotTo(a, b, BroadcastShape(a, b).reducedShape([]int{-2}))
	k := len(product.Shape) - 2
	return Reshape(product, slices.Concat(product.Shape[:k], product.Shape[k+1:]))
}

// reducedShape is s with the given axes set to length 1.
func (s Shape) reducedShape(axes []int) Shape {
	for _, a := range axes {
		s = s.WithDim(s.ResolveAxis(a), 1)
	}
	return s
}

// clampShape is the elementwise minimum of s and to. The rank of to is at least that of s.
func (s Shape) clampShape(to Shape) Shape {
	s = s.PadRank(len(to))
	for i := range s {
		s[i] = min(s[i], to[i])
	}
	return s
}

// scaleByRepeats converts the sum of an operand of shape stripped to the sum of its broadcast to shape full. It
// multiplies by the number of repeats along the summed axes, and broadcasts the result to shape to.
func scaleByRepeats(sum *Node, full, stripped, to Shape) *Node {
	repeats := (full.Size() / to.Size()) / (stripped.Size() / sum.Shape.Size())
	return Expand(Scale(sum, float64(repeats)), to)
}

func newReduction(op kernel.Op, to Shape, args ...*Node) *Node {
	return args[0].Graph.intern(Node{Kind: KindReduce, Op: op, Type: commonType(args), Shape: to, Args: args})
}

// sumTo sums x to the shape to, which has the rank of x.
func sumTo(x *Node, to Shape) *Node {
	c := stripBroadcast(x)
	var sum *Node
	switch kept := c.Shape.clampShape(to); {
	case kept.Size() == c.Shape.Size():
		sum = c
	case c.Is(kernel.Neg):
		sum = Neg(sumTo(c.Args[0], kept))
	case c.Is(kernel.Mul):
		sum = dotTo(c.Args[0], c.Args[1], kept)
	case c.Is(kernel.MulNoNaN):
		product := mulNoNaN(sumUnsharedAxes(stripToRank(c.Args[0], len(to)), stripToRank(c.Args[1], len(to)), kept))
		if sum = newReduction(kernel.Sum, kept, c); product.Shape.Size() < c.Shape.Size() {
			sum = sumTo(product, kept)
		}
	default:
		sum = newReduction(kernel.Sum, kept, c)
	}
	return scaleByRepeats(sum, x.Shape, c.Shape, to)
}

func maxTo(x *Node, to Shape) *Node {
	c := stripBroadcast(x)
	if kept := c.Shape.clampShape(to); kept.Size() < c.Shape.Size() {
		c = newReduction(kernel.ReduceMax, kept, c)
	}
	return Expand(c, to)
}

// sumUnsharedAxes prepares the reduction of a·b to the shape kept. A factor that is constant along a summed axis comes
// out of that sum, so the other is summed along it first.
func sumUnsharedAxes(a, b *Node, kept Shape) (_, _ *Node) {
	needed := func(other *Node) Shape { return BroadcastShape(other, &Node{Shape: kept}) }
	return sumTo(a, a.Shape.clampShape(needed(b))), sumTo(b, b.Shape.clampShape(needed(a)))
}

// dotTo sums a·b to the shape to, which has the product's rank, without materialising the product.
func dotTo(a, b *Node, to Shape) *Node {
	full := BroadcastShape(a, b)
	a, b = stripToRank(a, len(to)), stripToRank(b, len(to))
	stripped := BroadcastShape(a, b)
	kept := stripped.clampShape(to)
	a, b = sumUnsharedAxes(a, b, kept)

	var sum *Node
	switch {
	case BroadcastShape(a, b).Equal(kept):
		sum = Mul(a, b)
	case a.Is(kernel.Neg):
		sum = Neg(dotTo(a.Args[0], b, kept))
	case b.Is(kernel.Neg):
		sum = Neg(dotTo(a, b.Args[0], kept))
	case a.ID > b.ID:
		sum = newReduction(kernel.Dot, kept, b, a)
	default:
		sum = newReduction(kernel.Dot, kept, a, b)
	}
	return scaleByRepeats(sum, full, stripped, to)
}
