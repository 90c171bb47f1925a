package ir

import "github.com/sagd-go/sagd/internal/kernel"

// Map applies an elementwise op to args, which have one type and are broadcast against each other.
func Map(op kernel.Op, args ...*Node) *Node {
	t, shape := commonType(args), BroadcastShape(args...)
	if t == Int && !op.SupportsInt() {
		Fail("%v is not defined on integers", op)
	}
	stripped := make([]*Node, len(args))
	for i, a := range args {
		stripped[i] = stripBroadcast(a)
	}
	n := simplify(op, stripped)
	if n == nil {
		n = args[0].Graph.intern(Node{Kind: KindMap, Op: op, Type: t, Shape: BroadcastShape(stripped...), Args: stripped})
	}
	return Expand(n, shape)
}

func commonType(args []*Node) Type {
	for _, a := range args {
		if a.Type != args[0].Type {
			Fail("types %v and %v differ", args[0].Type, a.Type)
		}
	}
	return args[0].Type
}

// Convert converts the elements of x to type t.
func Convert(x *Node, t Type) *Node {
	c := stripBroadcast(x)
	switch {
	case x.Type == t:
		return x
	case c.Kind == KindConst && t != Int:
		c = x.Graph.Const(t, c.Value)
	default:
		c = x.Graph.intern(Node{Kind: KindMap, Op: kernel.Convert, Type: t, Shape: c.Shape, Args: []*Node{c}})
	}
	return Expand(c, x.Shape)
}

// Add is a + b.
func Add(a, b *Node) *Node { return Map(kernel.Add, a, b) }

// Sub is a − b.
func Sub(a, b *Node) *Node { return Map(kernel.Sub, a, b) }

// Mul is a·b, element by element.
func Mul(a, b *Node) *Node { return Map(kernel.Mul, a, b) }

// Div is a/b.
func Div(a, b *Node) *Node { return Map(kernel.Div, a, b) }

// Max is the greater of a and b.
func Max(a, b *Node) *Node { return Map(kernel.Max, a, b) }

// Min is the lesser of a and b.
func Min(a, b *Node) *Node { return Map(kernel.Min, a, b) }

// Less is 1 where a < b, and 0 elsewhere.
func Less(a, b *Node) *Node { return Map(kernel.Less, a, b) }

// Select is yes where condition is not 0, and no elsewhere.
func Select(condition, yes, no *Node) *Node { return Map(kernel.Select, condition, yes, no) }

// Neg is −x.
func Neg(x *Node) *Node { return Map(kernel.Neg, x) }

// Abs is |x|.
func Abs(x *Node) *Node { return Map(kernel.Abs, x) }

// Sqrt is √x.
func Sqrt(x *Node) *Node { return Map(kernel.Sqrt, x) }

// Exp is eˣ.
func Exp(x *Node) *Node { return Map(kernel.Exp, x) }

// Log is the natural logarithm of x.
func Log(x *Node) *Node { return Map(kernel.Log, x) }

// Sigmoid is 1/(1 + e⁻ˣ).
func Sigmoid(x *Node) *Node { return Map(kernel.Sigmoid, x) }

// Softplus is log(1 + eˣ).
func Softplus(x *Node) *Node { return Map(kernel.Softplus, x) }

// Square is x².
func Square(x *Node) *Node { return Mul(x, x) }

// Scale is c·x.
func Scale(x *Node, c float64) *Node { return Mul(x, x.Const(c)) }

// Shift is x + c.
func Shift(x *Node, c float64) *Node { return Add(x, x.Const(c)) }

// Lerp is the linear interpolation a + t·(b − a).
func Lerp(a, b, t *Node) *Node { return Add(a, Mul(Sub(b, a), t)) }

// IsFinite is 1 where x is neither infinite nor NaN, and 0 elsewhere.
func IsFinite(x *Node) *Node { return Map(kernel.Equal, Sub(x, x), x.Const(0)) }
