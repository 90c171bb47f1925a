package main

import "math"

// sin and cos return an argument that is too large for their range reduction unchanged. See fixLargeTrigArguments.
func (m builder) sin(x vec) vec {
	return m.selectIfInRange(x, m.xorSign(m.shiftedSine(m.abs(x), 0), x))
}

func (m builder) cos(x vec) vec { return m.selectIfInRange(x, m.shiftedSine(m.abs(x), 1)) }

func (m builder) selectIfInRange(x, y vec) vec {
	return m.selectLess(m.abs(x), math.Ldexp(1, m.typ.mantissa-8), y, x)
}

// xorSign negates a where the sign bit of b is set.
func (m builder) xorSign(a, b vec) vec {
	return m.Binary(opXor, a, m.Binary(opAnd, b, m.constBits(m.signBit())))
}

// shiftedSine is sin(x + quarters·π/2).
func (m builder) shiftedSine(x vec, quarters float64) vec {
	offset := m.roundingConstant() + quarters // leaves the quadrant in the last two bits of a sum
	quadrant := m.fma(x, m.constant(2/math.Pi), m.constant(offset))
	n, rest := m.sub(quadrant, m.constant(offset)), pi().div(newBig(2))
	for range 3 {
		part := rest.float()
		if m.typ == single {
			part = float64(float32(part))
		}
		x, rest = m.fma(n, m.constant(-part), x), rest.sub(newBig(part))
	}
	z := m.mul(x, x)
	sine := m.fma(m.mul(m.poly(z, sineTail), z), x, x)
	odd := m.Binary(opOr, m.Shift(opShiftLeft, quadrant, 8*m.typ.size-1), m.constant(1)) // −1 or 1
	y := m.selectLess(odd, 0, m.poly(z, cosineTail, 1), sine)
	return m.xorSign(y, m.Shift(opShiftLeft, quadrant, 8*m.typ.size-2))
}
