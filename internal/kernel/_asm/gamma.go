package main

import "math"

// nonNegative turns negative numbers into NaN, and −0 into 0.
func (m builder) nonNegative(x vec) vec { return m.selectLess(x, 0, m.constant(math.NaN()), m.abs(x)) }

// digamma is ψ(x+4) − Σ 1/(x+i) over i < 4. With t = x(x+3), the sum is (2x+3)(2t+2)/(t(t+2)).
// Its logarithm is written out, so that all three divisions start early.
func (m builder) digamma(x vec) vec {
	x = m.nonNegative(x)
	y := m.add(x, m.constant(asymptoticThreshold))
	x = m.clampAbove(x, math.Ldexp(1, m.typ.mantissa+4)) // the sum is negligible by here, and must not overflow
	t := m.mul(x, m.add(x, m.constant(3)))
	sum := m.div(m.mul(m.horner(x, 6, 4), m.add(t, m.constant(1))), m.mul(t, m.add(t, m.constant(2))))
	f, n := m.FrexpNormal(y)
	n = m.Binary(opMax, n, m.sub(y, m.constant(m.typ.maxValue()))) // infinite if y is
	s := m.div(m.sub(f, m.constant(1)), m.add(f, m.constant(1)))
	w := m.div(m.constant(1), m.mul(y, y))
	total := m.Fused(opMulSub, n, m.constant(math.Ln2), sum)
	total = m.fma(m.poly(m.mul(s, s), atanhTail, 2), s, total)
	return m.fma(m.poly(w, digammaTail), w, total)
}

// trigamma is ψ′(x+4) + Σ 1/(x+i)² over i < 4. The terms for i = 1 and 2 share a division.
func (m builder) trigamma(x vec) vec {
	x = m.nonNegative(x)
	inverse := func(a vec) vec { return m.div(m.constant(1), a) }
	r := inverse(m.add(x, m.constant(asymptoticThreshold)))
	sum := m.mul(r, m.poly(m.mul(r, r), trigammaTail, 1))
	r = inverse(m.add(x, m.constant(3)))
	sum = m.fma(r, r, sum)
	r = inverse(m.fma(x, m.add(x, m.constant(3)), m.constant(2)))
	sum = m.fma(r, m.add(r, m.constant(2)), sum)
	r = inverse(x)
	return m.fma(r, r, sum)
}

// lgamma shifts a small x to within ½ of 2 by recurrence, and otherwise uses Stirling's series. Both share one log.
func (m builder) lgamma(x vec) vec {
	x = m.nonNegative(x)
	n := m.sub(m.add(x, m.constant(m.roundingConstant())), m.constant(m.roundingConstant()))
	factor := m.selectLess(n, 4, m.sub(x, m.constant(1)), x)
	factor = m.selectLess(n, 3, m.constant(1), factor)
	factor = m.selectLess(n, 2, x, factor)
	l := m.log(m.selectLess(n, 1, m.Binary(opMax, m.fma(x, x, x), x), factor)) // a denormal product would be flushed

	t := m.sub(x, n)
	small := m.fma(m.poly(t, lgammaNearTwo), t, m.selectLess(n, 2, m.neg(l), l))

	r := m.div(m.constant(1), x)
	rest := m.fma(m.poly(m.mul(r, r), stirlingTail), r, m.constant(halfLogTwoPi().sub(newBig(0.5)).float()))
	return m.selectLess(n, 4, small, m.fma(m.sub(x, m.constant(0.5)), m.sub(l, m.constant(1)), rest))
}
