package ops

import (
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// elementwiseOp creates the node for op of args. Integers stay int if op supports them, and are otherwise promoted.
func elementwiseOp(name string, op kernel.Op, args ...*Node) *Node {
	build := func(args []*ir.Node) *ir.Node { return ir.Map(op, args...) }
	if op.SupportsInt() {
		return lower.ApplyPreservingInt(name, build, args...)
	}
	return lower.ApplyPromoted(name, build, args...)
}

func binaryOp[A, B Operand](name string, op kernel.Op, a A, b B) *Node {
	return elementwiseOp(name, op, lower.AsNode(a), lower.AsNode(b))
}

// Add is a + b.
func Add[A, B Operand](a A, b B) *Node { return binaryOp("Add", kernel.Add, a, b) }

// Sub is a − b.
func Sub[A, B Operand](a A, b B) *Node { return binaryOp("Sub", kernel.Sub, a, b) }

// Mul is a·b, element by element.
func Mul[A, B Operand](a A, b B) *Node { return binaryOp("Mul", kernel.Mul, a, b) }

// Div is a/b.
func Div[A, B Operand](a A, b B) *Node { return binaryOp("Div", kernel.Div, a, b) }

// Pow is a to the power b.
func Pow[A, B Operand](a A, b B) *Node { return binaryOp("Pow", kernel.Pow, a, b) }

// Maximum is the greater of a and b. At a tie, a takes the gradient.
func Maximum[A, B Operand](a A, b B) *Node { return binaryOp("Maximum", kernel.Max, a, b) }

// Minimum is the lesser of a and b. At a tie, a takes the gradient.
func Minimum[A, B Operand](a A, b B) *Node { return binaryOp("Minimum", kernel.Min, a, b) }

// LogAddExp is log(eᵃ + eᵇ). It does not overflow.
func LogAddExp[A, B Operand](a A, b B) *Node {
	return binaryFloatOp("LogAddExp", a, b, ir.LogAddExp)
}

// Where is yes where the condition is not 0, and no elsewhere. It is an int node if a branch is one and the other is
// an integer too. The branch that is not taken passes no gradient, even where its own is infinite or NaN.
func Where[A, B Operand](condition *Node, yes A, no B) *Node {
	return lower.Select("Where", condition, lower.AsNode(yes), lower.AsNode(no))
}

// Clip limits x to the interval [low, high]. The gradient passes to x at the bounds, and not beyond them.
func Clip[A, B Operand](x *Node, low A, high B) *Node {
	clip := func(args []*ir.Node) *ir.Node { return ir.Min(ir.Max(args[0], args[1]), args[2]) }
	return lower.ApplyPreservingInt("Clip", clip, x, lower.AsNode(low), lower.AsNode(high))
}

// StopGradient is x, treated as a constant by differentiation.
func StopGradient(x *Node) *Node { return unaryOp("StopGradient", x, ir.StopGradient) }

// Convert is x with elements of type float32, float64 or int. A conversion to int truncates towards zero.
func Convert(x *Node, to tensor.Dtype) *Node {
	return unaryOp("Convert", x, func(x *ir.Node) *ir.Node { return ir.Convert(x, elementType(to)) })
}
