package main

import "math"

// horner evaluates the polynomial with the coefficients c, lowest first.
func (m builder) horner(x vec, c ...float64) vec {
	p := m.constant(c[len(c)-1])
	for i := len(c) - 2; i >= 0; i-- {
		p = m.fma(p, x, m.constant(c[i]))
	}
	return p
}

// poly evaluates lead[0] + lead[1]·x + … followed by the terms of a.
func (m builder) poly(x vec, a *approximation, lead ...float64) vec {
	return m.horner(x, append(lead, a.coefficients(m.typ)...)...)
}

// roundingConstant is a number whose ulp is 1, so that adding it rounds to an integer.
func (m builder) roundingConstant() float64 { return math.Ldexp(1.5, m.typ.mantissa) }

// overflow is slightly above where exp overflows, and underflow slightly below where it becomes denormal.
func (m builder) overflow() float64  { return (float64(m.typ.bias) + 1.25) * math.Ln2 }
func (m builder) underflow() float64 { return -(float64(m.typ.bias) - 0.75) * math.Ln2 }

// saturation is an x above which 1 + exp(−x) rounds to 1.
func (m builder) saturation() float64 { return float64(m.typ.mantissa) }

func (m builder) clamp(x vec, low, high float64) vec { return m.clampAbove(m.clampBelow(x, low), high) }

// reduceExpArgument is Cody–Waite range reduction: x = sign·n·log 2 + r, with integer n and |r| ≤ ½·log 2. It returns r
// and 2ⁿ⁺ˢʰⁱᶠᵗ, which is 0 just below the exponents of normal numbers, and infinite just above.
func (m builder) reduceExpArgument(x vec, sign float64, shift int) (r, power vec) {
	high, low := float64(math.Ln2), math.Ln2-0x1.62e42fefa39efp-1
	if m.typ == single {
		high, low = 0x1.62e43p-1, math.Ln2-0x1.62e43p-1
	}
	offset := m.roundingConstant() + float64(m.typ.bias+shift) // leaves an exponent field in the low bits of a sum
	biased := m.fma(x, m.constant(sign*math.Log2E), m.constant(offset))
	n := m.sub(biased, m.constant(offset))
	r = m.fma(n, m.constant(-sign*low), m.fma(n, m.constant(-sign*high), x))
	return r, m.Shift(opShiftLeft, biased, m.typ.mantissa)
}

// boundedExp needs x between underflow and overflow. Doubling the polynomial keeps the power of two finite.
func (m builder) boundedExp(x vec) vec {
	r, half := m.reduceExpArgument(x, 1, -1)
	c := append([]float64{1, 1}, expTail.coefficients(m.typ)...)
	for i := range c {
		c[i] *= 2
	}
	return m.mul(m.horner(r, c...), half)
}

func (m builder) exp(x vec) vec { return m.boundedExp(m.clamp(x, m.underflow(), m.overflow())) }

// boundedExpm1 is 2ⁿ·(exp r − 1) + (2ⁿ − 1), for x between −saturation and overflow.
func (m builder) boundedExpm1(x vec) vec {
	r, half := m.reduceExpArgument(x, 1, -1)
	small := m.fma(m.mul(m.poly(r, expTail), r), r, r)
	y := m.fma(half, small, m.sub(half, m.constant(0.5)))
	return m.add(y, y)
}

func (m builder) expm1(x vec) vec {
	return m.orSign(m.boundedExpm1(m.clamp(x, -m.saturation(), m.overflow())), x)
}

func (m builder) tanh(x vec) vec {
	e := m.boundedExpm1(m.clampAbove(m.abs(m.add(x, x)), m.saturation()))
	return m.orSign(m.div(e, m.add(e, m.constant(2))), x)
}

func (m builder) sigmoid(x vec) vec {
	return m.boundedSigmoid(m.clamp(x, -m.overflow(), m.saturation()))
}

func (m builder) sigmoidTail(x vec) vec {
	return m.boundedSigmoid(m.clampBelow(m.negAbs(x), -m.overflow()))
}

func (m builder) sigmoidFromTail(tail, x vec) vec {
	return m.selectLess(x, 0, tail, m.sub(m.constant(1), tail))
}

func (m builder) sigmoidGrad(g, y vec) vec { return m.mul(g, m.mul(y, m.sub(m.constant(1), y))) }

// boundedSigmoid needs x between −overflow and saturation. It has a division anyway, so it takes exp r from Padé's
// approximant (even + r·odd)/(even − r·odd).
func (m builder) boundedSigmoid(x vec) vec {
	r, power := m.reduceExpArgument(x, -1, 0)
	z := m.mul(r, r)
	var even, odd vec
	if m.typ == single {
		even, odd = m.horner(z, 120./1024, 12./1024), m.horner(z, 60./1024, 1./1024)
	} else {
		const scale = 0x1p-20 // so that neither side exceeds 1
		even = m.horner(z, 665280*scale, 75600*scale, 840*scale, scale)
		odd = m.horner(z, 332640*scale, 10080*scale, 42*scale)
	}
	numerator, denominator := m.fma(r, odd, even), m.Fused(opNegMulAdd, r, odd, even)
	return m.div(numerator, m.fma(power, denominator, numerator))
}

func (m builder) softplus(x vec) vec {
	decay := m.boundedExp(m.clampBelow(m.negAbs(x), m.underflow()))
	tail := m.smallLog1p(decay, wideAtanhTail)
	return m.add(m.Binary(opMax, x, m.constant(0)), tail)
}

// smallLog1p is log(1 + f) = 2·atanh s with s = f/(2 + f). Since 2s = f − s·f, the leading term is exact.
func (m builder) smallLog1p(f vec, tail *approximation) vec {
	s := m.div(f, m.add(f, m.constant(2)))
	z := m.mul(s, s)
	return m.fma(s, m.Fused(opMulSub, m.poly(z, tail), z, f), f)
}

func (m builder) log(x vec) vec { return m.logOfParts(m.Frexp(x)) }

func (m builder) logOfParts(f, n vec) vec {
	return m.fma(n, m.constant(math.Ln2), m.smallLog1p(m.sub(f, m.constant(1)), atanhTail))
}

// log1p corrects log(1 + x) for the rounding of the sum. The correction is NaN where the logarithm is infinite.
func (m builder) log1p(x vec) vec {
	u := m.add(x, m.constant(1))
	roundoff := m.div(m.sub(x, m.sub(u, m.constant(1))), u)
	return m.orSign(m.add(m.log(u), m.selectLess(roundoff, 1, roundoff, m.constant(0))), x)
}
