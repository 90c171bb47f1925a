package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/operand"
)

// x86 is the machine for AVX-512 and AVX2.
type x86 struct {
	*x86File
	*body
	typ floatType
}

// In these names, ? stands for the float type's letter and # for that of an integer of its size.
var x86Names = map[vecOp]string{
	opSqrt: "VSQRTP?", opFromInt: "VCVTDQ2PS",
	opAdd: "VADDP?", opSub: "VSUBP?", opMul: "VMULP?", opDiv: "VDIVP?", opMax: "VMAXP?", opMin: "VMINP?",
	opAnd: "VPAND", opOr: "VPOR", opXor: "VPXOR", opAddInt: "VPADD#",
	opMulAdd: "VFMADD", opMulSub: "VFMSUB", opNegMulAdd: "VFNMADD",
	opShiftLeft: "VPSLL#", opShiftRight: "VPSRL#", opRotateLeft: "VPROL#",
}

var x86Predicates = [...]operand.U8{
	less: 0x11, greaterEqual: 0x1d, lessEqual: 0x12, greater: 0x1e, equal: 0, notEqual: 4, unordered: 3,
}

func (x x86) builder() builder { return builder{x, x.body, x.x86File, x.typ} }

// move prints d = a.
func (x x86) move(d, a vec) {
	switch {
	case len(a.lanes) != 1:
		x.print("VMOVUPS", a, d)
	case a.lanes[0] == 0:
		x.print("VXORPS", d, d, d)
	default:
		x.print("VBROADCASTS?", x.constant(a, 1), d)
	}
}

func (x x86) Constant(c vec) vec {
	d := newVec()
	x.add(d.value, func() { x.move(d, c) })
	return d
}

func (x x86) Unary(op vecOp, a vec) vec {
	if mode, ok := map[vecOp]operand.U8{opFloor: 9, opCeil: 10}[op]; ok {
		return x.compute(x.pickMnemonic("VRNDSCALEP?", "VROUNDP?"), mode, a)
	}
	return x.compute(x86Names[op], a)
}

func (x x86) Binary(op vecOp, a, b vec) vec {
	name := x86Names[op]
	if (op == opAnd || op == opOr || op == opXor) && x.evex() {
		name += "#"
	}
	return x.compute(name, b, x.inRegister(a))
}

// Fused picks whichever of the three destructive forms suits the registers.
func (x x86) Fused(op vecOp, a, b, c vec) vec {
	if a.lanes != nil {
		a, b = b, a
	}
	if a = x.inRegister(a); b.lanes != nil {
		c = x.inRegister(c)
	}
	d, name := newVec(), x86Names[op]
	holds := func(v vec) bool { return v.isRegister() && v.register() == d.register() }
	x.add(d.value, func() {
		if holds(b) {
			a, b = b, a
		}
		switch {
		case holds(a) && b.lanes != nil:
			x.print(name+"132P?", b, c, d)
		case holds(a):
			x.print(name+"213P?", c, b, d)
		case holds(c):
			x.print(name+"231P?", b, a, d)
		default:
			x.move(d, c)
			x.print(name+"231P?", b, a, d)
		}
	}, a.value, b.value, c.value)
	return d
}

func (x x86) Shift(op vecOp, a vec, n int) vec {
	if op == opRotateLeft && !x.evex() {
		if n%8 == 0 && x.typ == single {
			return x.compute("VPSHUFB", x.builder().constLanes(func(i int) uint64 {
				return uint64(bits.RotateLeft32(0x03020100+0x04040404*uint32(i%4), n))
			}), a)
		}
		return x.builder().rotateByShifts(a, n)
	}
	return x.compute(x86Names[op], operand.U8(n), a)
}

func (x x86) Compare(rel relation, a, b vec) mask {
	d := x.newMask()
	x.step(d.value, "VCMPP?", x86Predicates[rel], b, x.inRegister(a), d)
	return d
}

func (x x86) Select(cond mask, ifTrue, ifFalse vec) vec {
	if x.evex() {
		return x.compute("VBLENDMP?", ifTrue, x.inRegister(ifFalse), cond)
	}
	return x.compute("VBLENDVP?", cond, ifTrue, x.inRegister(ifFalse))
}

func (x x86) SelectOrZero(cond mask, ifTrue vec) vec {
	if x.evex() {
		return x.Select(cond, ifTrue, x.builder().constant(0))
	}
	return x.compute("VANDP?", ifTrue, cond)
}

func (x x86) FrexpNormal(a vec) (f, n vec) {
	if !x.evex() {
		return x.builder().frexpNormalByBits(a)
	}
	return x.frexpFromParts(a, a)
}

// Frexp passes no denormal to VGETMANT, since the emulator Bochs, which can test these kernels, gets those wrong.
func (x x86) Frexp(a vec) (f, n vec) {
	if !x.evex() {
		return x.builder().frexpByBits(a)
	}
	scaled, _ := x.builder().scaleDenormal(a)
	return x.frexpFromParts(a, scaled)
}

// frexpFromParts takes the exponent from a, and the mantissa from a number that has the same one.
func (x x86) frexpFromParts(a, mantissa vec) (f, n vec) {
	const aroundOneOrNaN = operand.U8(0b1111)
	f = x.compute("VGETMANTP?", aroundOneOrNaN, mantissa)
	return f, x.Binary(opSub, x.compute("VGETEXPP?", a), x.compute("VGETEXPP?", f))
}

func (x x86) Swap(a vec, bytes int) vec {
	const halves, neighbours = operand.U8(0b01_00_11_10), operand.U8(0b10_11_00_01) // of four parts
	order := map[int]operand.U8{4: neighbours, 8: halves, 16: neighbours, 32: halves}[bytes]
	switch {
	case bytes < 16:
		return x.compute("VPERMILPS", order, a)
	case x.evex():
		return x.compute("VSHUFF64X2", order, a, a)
	}
	return x.compute("VPERM2F128", operand.U8(1), a, a)
}

func (x x86) Zip(a, b vec, half int) vec {
	return x.compute([...]string{"VUNPCKLPS", "VUNPCKHPS"}[half], b, a)
}

func (x x86) lowHalf(a vec) part { return part{a, x.vectorBytes / 2} }

// computeHalf adds an instruction that writes the low half of a new vector.
func (x x86) computeHalf(name string, operands ...x86Operand) vec {
	d := newVec()
	x.step(d.value, name, append(operands, x.lowHalf(d))...)
	return d
}

func (x x86) Widen(a vec, half int) vec {
	if half == 1 {
		a = x.computeHalf(x.pickMnemonic("VEXTRACTF64X4", "VEXTRACTF128"), operand.U8(1), a)
	}
	return x.compute("VCVTPS2PD", x.lowHalf(a))
}

func (x x86) Narrow(low, high vec) vec {
	convert := x.pickMnemonic("VCVTPD2PS", "VCVTPD2PSY")
	low, high = x.computeHalf(convert, low), x.computeHalf(convert, high)
	return x.compute(x.pickMnemonic("VINSERTF64X4", "VINSERTF128"), operand.U8(1), x.lowHalf(high), low)
}
