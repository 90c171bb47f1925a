package ir

import (
	"math"

	"github.com/sagd-go/sagd/internal/kernel"
)

// simplify returns a cheaper or more accurate equivalent of an elementwise op, or nil. The args have had their
// broadcasts stripped. Every rule propagates NaN, so 0·x and x − x are not simplified.
func simplify(op kernel.Op, args []*Node) *Node {
	if n := foldConstants(op, args); n != nil {
		return n
	}
	x := args[0]
	switch op {
	case kernel.Neg:
		return simplifyNeg(x)
	case kernel.Add:
		return simplifyAdd(x, args[1])
	case kernel.Sub:
		return simplifySub(x, args[1])
	case kernel.Mul:
		return simplifyMul(x, args[1])
	case kernel.Div:
		return simplifyDiv(x, args[1])
	case kernel.MulNoNaN, kernel.DivNoNaN:
		return simplifyGuarded(op, x, args[1])
	case kernel.SigmoidGrad:
		if canHoistNegation(x, args[1]) {
			return Neg(Map(op, x.Args[0], args[1]))
		}
	case kernel.Pow:
		return simplifyPow(x, args[1])
	case kernel.Log:
		return simplifyLog(x)
	case kernel.Log1p:
		return simplifyLog1p(x)
	case kernel.Select:
		if x.Equals(0) {
			return args[2]
		} else if x.Kind == KindConst {
			return args[1]
		}
	}
	return nil
}

func foldConstants(op kernel.Op, args []*Node) *Node {
	var v [3]float64
	var integers [3]int
	for i, a := range args {
		if a.Kind != KindConst {
			return nil
		}
		v[i], integers[i] = a.Value, a.Integer
	}
	if args[0].Type == Int {
		result, err := kernel.EvalInt(op, integers[0], integers[1], integers[2])
		FailOnError(err)
		return args[0].Graph.IntConst(result)
	}
	return args[0].Const(kernel.Eval(op, v[0], v[1], v[2]))
}

// needsCanonicalSwap reports whether the operands of a commutative op are out of canonical order: a constant last, and
// otherwise by increasing ID.
func needsCanonicalSwap(a, b *Node) bool {
	return a.Kind == KindConst || b.Kind != KindConst && a.ID > b.ID
}

// matchConstOperand matches n against op(x, c) for a constant c.
func matchConstOperand(n *Node, op kernel.Op) (x *Node, c float64, ok bool) {
	if n.Is(op) && n.Args[1].Kind == KindConst {
		return n.Args[0], n.Args[1].Value, true
	}
	return nil, 0, false
}

func simplifyNeg(x *Node) *Node {
	if x.Is(kernel.Neg) {
		return x.Args[0]
	}
	if y, c, ok := matchConstOperand(x, kernel.Mul); ok && x.Type != Int {
		return Scale(y, -c)
	}
	return nil
}

func simplifyAdd(a, b *Node) *Node {
	switch {
	case needsCanonicalSwap(a, b):
		return Add(b, a)
	case b.Equals(0):
		return a
	case b.Is(kernel.Neg):
		return Sub(a, b.Args[0])
	case a.Is(kernel.Neg):
		return Sub(b, a.Args[0])
	case a.Is(kernel.Exp) && b.Equals(-1):
		return Map(kernel.Expm1, a.Args[0])
	}
	return nil
}

func simplifySub(a, b *Node) *Node {
	switch {
	case a.Type == Int:
		return nil
	case b.Kind == KindConst:
		return Shift(a, -b.Value)
	case a.Equals(0):
		return Neg(b)
	case b.Is(kernel.Neg):
		return Add(a, b.Args[0])
	case a.Is(kernel.Neg):
		return Neg(Add(a.Args[0], b))
	case a.Equals(1) && b.Is(kernel.Exp):
		return Neg(Map(kernel.Expm1, b.Args[0]))
	}
	return nil
}

// simplifyMul hoists negations, so that a sum or a constant can absorb them, and folds constant factors together.
func simplifyMul(a, b *Node) *Node {
	switch {
	case needsCanonicalSwap(a, b):
		return Mul(b, a)
	case b.Equals(1):
		return a
	case a.Type == Int:
		return nil
	case b.Equals(-1):
		return Neg(a)
	case canHoistNegation(a, b):
		return Neg(Mul(a.Args[0], b))
	case canHoistNegation(b, a):
		return Neg(Mul(a, b.Args[0]))
	}
	if x, c, ok := matchConstOperand(a, kernel.Mul); ok && b.Kind == KindConst && isSafeMagnitude(c*b.Value) {
		return Scale(x, c*b.Value)
	}
	return nil
}

// canHoistNegation reports whether x is a negation with as many elements as its product with other, so that negating
// the product instead costs no more.
func canHoistNegation(x, other *Node) bool {
	return x.Is(kernel.Neg) && x.Shape.Size() == BroadcastShape(x, other).Size()
}

// isSafeMagnitude reports whether c is far from overflow and underflow in either float type.
func isSafeMagnitude(c float64) bool { return math.Abs(c) > 1e-30 && math.Abs(c) < 1e30 }

func simplifyDiv(a, b *Node) *Node {
	if b.Kind == KindConst {
		if fraction, _ := math.Frexp(b.Value); math.Abs(fraction) == 0.5 && isSafeMagnitude(b.Value) {
			return Scale(a, 1/b.Value)
		}
		if x, c, ok := matchConstOperand(a, kernel.Mul); ok && c == b.Value && isSafeMagnitude(c) {
			return x
		}
	}
	if canHoistNegation(a, b) {
		return Neg(Div(a.Args[0], b))
	}
	if e, c, ok := matchConstOperand(b, kernel.Add); ok && c == 1 && e.Is(kernel.Exp) {
		if a == e {
			return Sigmoid(e.Args[0])
		}
		return Mul(a, Sigmoid(Neg(e.Args[0])))
	}
	return nil
}

// simplifyGuarded removes the guard of a MulNoNaN or DivNoNaN that has a finite non-zero constant operand, and hoists
// negations.
func simplifyGuarded(op kernel.Op, a, b *Node) *Node {
	switch {
	case a.Equals(0):
		return a
	case !isFiniteNonZero(a) && !isFiniteNonZero(b):
		if canHoistNegation(a, b) {
			return Neg(Map(op, a.Args[0], b))
		}
		return nil
	case op == kernel.MulNoNaN:
		return Mul(a, b)
	}
	return Div(a, b)
}

func simplifyPow(x, power *Node) *Node {
	const maxUnrolledPower = 8
	p := power.Value
	switch {
	case power.Kind != KindConst:
		return nil
	case p == 0:
		return x.Full(1)
	case p == 1:
		return x
	case p == 0.5:
		return Sqrt(x)
	case p == -0.5:
		return Div(x.Const(1), Sqrt(x))
	case p != math.Trunc(p) || math.Abs(p) > maxUnrolledPower:
		return nil
	case p < 0:
		return Div(x.Const(1), simplifyPow(x, x.Const(-p)))
	}
	half := math.Floor(p / 2)
	return Mul(simplifyPow(x, x.Const(half)), simplifyPow(x, x.Const(p-half)))
}

// simplifyLog rewrites log(1 ± x), log σ(x) and log eˣ to their numerically stable forms.
func simplifyLog(x *Node) *Node {
	if y, c, ok := matchConstOperand(x, kernel.Add); ok && c == 1 {
		return Map(kernel.Log1p, y)
	}
	switch {
	case x.Is(kernel.Sub) && x.Args[0].Equals(1):
		return Map(kernel.Log1p, Neg(x.Args[1]))
	case x.Is(kernel.Sigmoid):
		return Neg(Softplus(Neg(x.Args[0])))
	case x.Is(kernel.Exp):
		return x.Args[0]
	}
	return nil
}

func simplifyLog1p(x *Node) *Node {
	switch {
	case x.Is(kernel.Exp):
		return Softplus(x.Args[0])
	case x.Is(kernel.Neg) && x.Args[0].Is(kernel.Sigmoid):
		return Neg(Softplus(x.Args[0].Args[0]))
	}
	return nil
}
