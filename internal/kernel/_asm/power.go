package main

import "math"

// pow is exp(y·log|x|), with the logarithm and the product in double-word arithmetic. Its special cases are those of
// math.Pow.
func (m builder) pow(x, y vec) vec {
	zero := m.constant(0)
	y = m.Select(m.Compare(equal, x, m.constant(1)), zero, m.clamp(y, -m.typ.maxValue(), m.typ.maxValue()))
	high, low := m.extendedLog(m.abs(x))
	product := m.mul(y, high)
	roundoff := m.zeroUnlessSmall(m.fma(y, low, m.Fused(opMulSub, y, high, product)), 0x1p-10)
	z := m.extendedExp(m.Select(m.Compare(equal, y, zero), zero, product), roundoff)

	half := m.mul(y, m.constant(0.5))
	odd := m.Compare(equal, m.sub(half, m.Unary(opFloor, half)), m.constant(0.5))
	sign := m.Select(m.Compare(equal, m.Unary(opFloor, y), y), x, zero)
	z = m.orSign(z, m.Select(odd, sign, zero))
	base := m.Select(m.Compare(equal, m.Unary(opFloor, y), y), zero, x) // where it must not be negative
	return m.selectLess(m.selectLess(m.abs(base), math.Inf(1), base, zero), 0, m.constant(math.NaN()), z)
}

// zeroUnlessSmall replaces a correction by 0 if it is NaN or its magnitude is at least bound.
func (m builder) zeroUnlessSmall(correction vec, bound float64) vec {
	return m.selectLess(m.abs(correction), bound, correction, m.constant(0))
}

// fastTwoSum returns a + b and its rounding error, for |a| ≥ |b| or a = 0.
func (m builder) fastTwoSum(a, b vec) (sum, roundoff vec) {
	sum = m.add(a, b)
	return sum, m.add(m.sub(a, sum), b)
}

// extendedLog returns log x as high + low, with about five more bits than one float.
func (m builder) extendedLog(x vec) (high, low vec) {
	f, n := m.Frexp(x)
	u := m.sub(f, m.constant(1))
	s := m.div(u, m.add(f, m.constant(1)))
	remainder := m.Fused(opNegMulAdd, s, u, m.fma(s, m.constant(-2), u)) // of the division
	z := m.mul(s, s)
	rest := m.fma(m.mul(m.poly(z, fineAtanhTail), z), s, m.Fused(opNegMulAdd, s, remainder, remainder))

	short := math.Ldexp(math.Round(math.Ldexp(math.Ln2, m.typ.mantissa-11)), 11-m.typ.mantissa) // n·short is exact
	rest = m.fma(n, m.constant(newBig(2).log().sub(newBig(short)).float()), rest)
	high, low = m.fastTwoSum(m.mul(n, m.constant(short)), m.add(s, s))
	return m.fastTwoSum(high, m.zeroUnlessSmall(m.add(low, rest), 1))
}

// extendedExp is exp(high + low), with little error before its last rounding.
func (m builder) extendedExp(high, low vec) vec {
	r, half := m.reduceExpArgument(m.clamp(high, m.underflow(), m.overflow()), 1, -1)
	linear, roundoff := m.fastTwoSum(m.constant(1), r)
	square := m.mul(m.mul(m.poly(r, fineExpTail), r), r)
	y := m.add(linear, m.add(square, m.fma(low, m.add(linear, square), roundoff)))
	return m.mul(m.add(y, y), half)
}
