package kernel

import "math"

// Eval applies an elementwise op to scalars. It ignores the arguments beyond the op's Arity.
func Eval(op Op, a, b, c float64) float64 {
	if op.Arity() == 1 {
		return descriptors[op].unary(a)
	}
	return descriptors[op].nary(a, b, c)
}

func identity(a float64) float64    { return a }
func negate(a float64) float64      { return -a }
func sign(a float64) float64        { return ifElse(a > 0, 1, ifElse(a < 0, -1, a)) }
func sigmoidTail(a float64) float64 { return sigmoid(-math.Abs(a)) }
func softplus(a float64) float64    { return max(a, 0) + math.Log1p(math.Exp(-math.Abs(a))) }
func digamma(a float64) float64     { return polygamma(0, a) }
func trigamma(a float64) float64    { return polygamma(1, a) }

func polygammaAt(a, b, _ float64) float64     { return polygamma(b, a) }
func add(a, b, _ float64) float64             { return a + b }
func sub(a, b, _ float64) float64             { return a - b }
func mul(a, b, _ float64) float64             { return a * b }
func div(a, b, _ float64) float64             { return a / b }
func maximum(a, b, _ float64) float64         { return max(a, b) }
func minimum(a, b, _ float64) float64         { return min(a, b) }
func mulNoNaN(a, b, _ float64) float64        { return ifElse(a == 0 || b == 0, 0, a*b) }
func divNoNaN(a, b, _ float64) float64        { return ifElse(a == 0 || math.IsInf(b, 0), 0, a/b) }
func sigmoidGrad(a, b, _ float64) float64     { return a * (b * (1 - b)) }
func sigmoidFromTail(a, b, _ float64) float64 { return ifElse(b < 0, a, 1-a) }
func pow(a, b, _ float64) float64             { return math.Pow(a, b) }
func less(a, b, _ float64) float64            { return ifElse(a < b, 1., 0) }
func lessEq(a, b, _ float64) float64          { return ifElse(a <= b, 1., 0) }
func equal(a, b, _ float64) float64           { return ifElse(a == b, 1., 0) }
func notEqual(a, b, _ float64) float64        { return ifElse(a != b, 1., 0) }
func mulAdd(a, b, c float64) float64          { return a*b + c }
func mulSub(a, b, c float64) float64          { return a*b - c }
func negMulAdd(a, b, c float64) float64       { return c - a*b }
func selectNonzero(a, b, c float64) float64   { return ifElse(a != 0, b, c) }

func ifElse[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}

// exp is math.Exp, which on amd64 overflows a little too early.
func exp(a float64) float64 {
	if a > 709 {
		return math.Exp(a-1) * math.E
	}
	return math.Exp(a)
}

// log is math.Log, which on amd64 is wrong for denormals.
func log(a float64) float64 {
	if a < 0x1p-1022 {
		return math.Log(a*0x1p54) - 54*math.Ln2
	}
	return math.Log(a)
}

func sigmoid(a float64) float64 {
	e := math.Exp(-math.Abs(a))
	return ifElse(a < 0, e, 1) / (1 + e)
}

func lgamma(a float64) float64 {
	if a < 0x1p-70 {
		return -log(a)
	}
	if a < 2 { // math.Lgamma loses four bits near 0.2 and 1.2
		return math.Log(math.Gamma(a))
	}
	y, _ := math.Lgamma(a)
	return y
}

// bernoulli holds B₂, B₄, … B₁₆.
var bernoulli = [...]float64{1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6, -3617. / 510}

// polygamma is the nth derivative of ψ: the recurrence ψ(x) = ψ(x+1) − 1/x, followed by the asymptotic series.
func polygamma(n, x float64) float64 {
	const maxFactorial = 170
	if !(x >= 0 && n >= 0 && n <= maxFactorial) {
		return math.NaN()
	}
	x = math.Abs(x) // −0 is +0
	steps := max(0, math.Ceil(12+n-x))
	y := x + steps
	sum, term := 0.5/y, (n+1)/(2*y*y)
	for i, b := range bernoulli {
		k := float64(2*i + 2)
		sum += b * term
		term *= (n + k) * (n + k + 1) / ((k + 1) * (k + 2) * y * y)
	}
	if n == 0 {
		sum -= math.Log(y)
	} else {
		sum = (sum + 1/n) * math.Pow(y, -n)
	}
	for k := steps - 1; k >= 0; k-- {
		sum += math.Pow(x+k, -n-1)
	}
	return ifElse(int(n)%2 == 0, -1., 1) * math.Gamma(n+1) * sum
}
