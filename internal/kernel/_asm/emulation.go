package main

import "math"

// rotateByShifts is a rotation for machines without an instruction for it.
func (m builder) rotateByShifts(a vec, n int) vec {
	return m.Binary(opOr, m.Shift(opShiftLeft, a, n), m.Shift(opShiftRight, a, 8*m.typ.size-n))
}

// frexpNormalByBits is FrexpNormal for machines without instructions for it.
func (m builder) frexpNormalByBits(a vec) (f, n vec) {
	t := m.typ
	unit := math.Ldexp(1, t.mantissa) // its ulp is 1
	shifted := m.addInt(a, m.constBits(t.encode(1)-t.encode(0.75)))
	biased := m.Binary(opOr, m.Shift(opShiftRight, shifted, t.mantissa), m.constant(unit))
	n = m.sub(biased, m.constant(unit+float64(t.bias)))
	return m.addInt(m.Binary(opAnd, shifted, m.constBits(1<<t.mantissa-1)), m.constant(0.75)), n
}

// scaleDenormal multiplies a denormal by 2 to the power of the mantissa's length.
func (m builder) scaleDenormal(a vec) (scaled vec, denormal mask) {
	denormal = m.Compare(less, a, m.constant(math.Ldexp(1, 1-m.typ.bias)))
	return m.Select(denormal, m.mul(a, m.constant(math.Ldexp(1, m.typ.mantissa))), a), denormal
}

// frexpByBits is Frexp for machines without instructions for it.
func (m builder) frexpByBits(a vec) (f, n vec) {
	scaled, denormal := m.scaleDenormal(a)
	offset := m.Select(denormal, m.constant(float64(-m.typ.mantissa)), m.constant(0))
	offset = m.selectLess(a, math.Inf(1), offset, a)
	offset = m.Select(m.Compare(equal, a, m.constant(0)), m.constant(math.Inf(-1)), offset)
	offset = m.selectLess(a, 0, m.constant(math.NaN()), offset)
	f, n = m.frexpNormalByBits(scaled)
	return f, m.add(n, offset)
}
