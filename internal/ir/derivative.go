package ir

import "github.com/sagd-go/sagd/internal/kernel"

// differentiateElementwise returns the adjoint g times the derivative of the elementwise op y with respect to argument
// i, or nil if that is zero. The product is always guarded at a pole, and elsewhere as s requires.
func (p *reversePass) differentiateElementwise(y, g *Node, i int, s guard) *Node {
	x, one := y.Args[i], y.Const(1)
	switch y.Op {
	case kernel.Add:
		return g
	case kernel.Convert:
		return Convert(g, x.Type)
	case kernel.Neg:
		return Neg(g)
	case kernel.Sub:
		if i == 0 {
			return g
		}
		return Neg(g)
	case kernel.Mul:
		return s.mul(g, y.Args[1-i])
	case kernel.MulNoNaN:
		return mulNoNaN(g, y.Args[1-i])
	case kernel.Div, kernel.DivNoNaN:
		if i == 0 {
			return divNoNaN(g, y.Args[1])
		}
		return Neg(mulNoNaN(divNoNaN(g, x), y))
	case kernel.Pow:
		return differentiatePow(y, g, i)
	case kernel.Max, kernel.Min:
		// At a tie the first argument gets the whole gradient, so that a clipped value keeps it at the bound.
		return maskGradient(Map(kernel.Equal, y, y.Args[0]), g, i == 0)
	case kernel.Select:
		switch {
		case i == 0 && isNormRoot(y):
			return p.differentiateNormRoot(y, g)
		case i == 0 || isNormRoot(y):
			return nil
		}
		return maskGradient(y.Args[0], g, i == 1)
	case kernel.Abs:
		return p.differentiateAbs(y, g, s)
	case kernel.Sqrt:
		return p.differentiateSqrt(y, g)
	case kernel.Exp:
		return s.mul(g, y)
	case kernel.Expm1:
		return s.mul(g, Exp(x))
	case kernel.Log:
		return divNoNaN(g, x)
	case kernel.Log1p:
		return divNoNaN(g, Add(x, one))
	case kernel.Sigmoid:
		return s.mulSigmoidDerivative(g, Map(kernel.SigmoidTail, x))
	case kernel.SigmoidTail:
		// The derivative at 0 is one-sided, which makes every derivative of σ′ correct there.
		term := s.mulSigmoidDerivative(g, y)
		return Select(Less(x, y.Const(0)), term, Neg(term))
	case kernel.SigmoidGrad:
		if i == 0 {
			return s.mulSigmoidDerivative(g, y.Args[1])
		}
		return s.mul(s.mul(g, y.Args[0]), Shift(Scale(x, -2), 1))
	case kernel.Softplus:
		return s.mul(g, Sigmoid(x))
	case kernel.Tanh: // tanh′ x = 4·σ′(2x)
		return s.mulSigmoidDerivative(Scale(g, 4), Map(kernel.SigmoidTail, Scale(x, 2)))
	case kernel.Sin:
		return s.mul(g, Map(kernel.Cos, x))
	case kernel.Cos:
		return Neg(s.mul(g, Map(kernel.Sin, x)))
	case kernel.Lgamma:
		return mulNoNaN(g, Map(kernel.Digamma, x))
	case kernel.Digamma:
		return mulNoNaN(g, Map(kernel.Trigamma, x))
	case kernel.Trigamma:
		return mulNoNaN(g, Map(kernel.Polygamma, x, y.Const(2)))
	case kernel.Polygamma:
		if i == 1 {
			return nil
		}
		return mulNoNaN(g, Map(kernel.Polygamma, x, Add(y.Args[1], one)))
	case kernel.Sign, kernel.Floor, kernel.Ceil, kernel.Less, kernel.LessEq, kernel.Equal, kernel.NotEqual:
		return nil
	}
	Fail("%v has no derivative", y.Op)
	return nil
}

// mulSigmoidDerivative is g·σ′(x), given tail = σ(−|x|). Unlike 1 − σ(x), the tail keeps its relative accuracy for
// large x.
func (s guard) mulSigmoidDerivative(g, tail *Node) *Node {
	if !s.forBounded().isNeeded() {
		return Map(kernel.SigmoidGrad, g, tail)
	}
	return mulNoNaN(g, Map(kernel.SigmoidGrad, tail.Const(1), tail))
}

// maskGradient is g where condition != 0 equals passIfTrue, and 0 elsewhere.
func maskGradient(condition, g *Node, passIfTrue bool) *Node {
	if passIfTrue {
		return Select(condition, g, g.Const(0))
	}
	return Select(condition, g.Const(0), g)
}

// differentiatePow uses the limits at a base or an exponent of 0, where the direct formulas give 0·∞.
func differentiatePow(y, g *Node, i int) *Node {
	base, power, one := y.Args[0], y.Args[1], y.Const(1)
	if i == 0 {
		if power.Kind != KindConst {
			base = Select(Add(Abs(base), Abs(power)), base, one)
		}
		return mulNoNaN(g, Mul(power, Map(kernel.Pow, base, Sub(power, one))))
	}
	return mulNoNaN(g, mulNoNaN(y, Log(Select(base, base, one))))
}
