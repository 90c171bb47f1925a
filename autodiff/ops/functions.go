package ops

import (
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// Neg is −x.
func Neg(x *Node) *Node { return elementwiseOp("Neg", kernel.Neg, x) }

// Abs is |x|.
func Abs(x *Node) *Node { return elementwiseOp("Abs", kernel.Abs, x) }

// Sign is −1, 0 or 1.
func Sign(x *Node) *Node { return elementwiseOp("Sign", kernel.Sign, x) }

// Floor is ⌊x⌋.
func Floor(x *Node) *Node { return elementwiseOp("Floor", kernel.Floor, x) }

// Ceil is ⌈x⌉.
func Ceil(x *Node) *Node { return elementwiseOp("Ceil", kernel.Ceil, x) }

// Sqrt is √x.
func Sqrt(x *Node) *Node { return elementwiseOp("Sqrt", kernel.Sqrt, x) }

// Exp is eˣ.
func Exp(x *Node) *Node { return elementwiseOp("Exp", kernel.Exp, x) }

// Expm1 is eˣ − 1.
func Expm1(x *Node) *Node { return elementwiseOp("Expm1", kernel.Expm1, x) }

// Log is the natural logarithm of x.
func Log(x *Node) *Node { return elementwiseOp("Log", kernel.Log, x) }

// Log1p is log(1 + x).
func Log1p(x *Node) *Node { return elementwiseOp("Log1p", kernel.Log1p, x) }

// Sigmoid is 1/(1 + e⁻ˣ).
func Sigmoid(x *Node) *Node { return elementwiseOp("Sigmoid", kernel.Sigmoid, x) }

// Softplus is log(1 + eˣ).
func Softplus(x *Node) *Node { return elementwiseOp("Softplus", kernel.Softplus, x) }

// Tanh is the hyperbolic tangent of x.
func Tanh(x *Node) *Node { return elementwiseOp("Tanh", kernel.Tanh, x) }

// Sin is the sine of x.
func Sin(x *Node) *Node { return elementwiseOp("Sin", kernel.Sin, x) }

// Cos is the cosine of x.
func Cos(x *Node) *Node { return elementwiseOp("Cos", kernel.Cos, x) }

// Lgamma is log Γ(x), and NaN for x < 0.
func Lgamma(x *Node) *Node { return elementwiseOp("Lgamma", kernel.Lgamma, x) }

// Digamma is ψ(x), the derivative of Lgamma.
func Digamma(x *Node) *Node { return elementwiseOp("Digamma", kernel.Digamma, x) }

// Square is x².
func Square(x *Node) *Node { return unaryOp("Square", x, ir.Square) }

// Relu is max(x, 0).
func Relu(x *Node) *Node {
	return unaryOp("Relu", x, func(x *ir.Node) *ir.Node { return ir.Max(x, x.Const(0)) })
}

// LogSigmoid is log Sigmoid(x).
func LogSigmoid(x *Node) *Node {
	return unaryFloatOp("LogSigmoid", x, func(x *ir.Node) *ir.Node { return ir.Log(ir.Sigmoid(x)) })
}

// IsFinite is 1 where x is neither infinite nor NaN, and 0 elsewhere.
func IsFinite(x *Node) *Node { return unaryFloatOp("IsFinite", x, ir.IsFinite) }
