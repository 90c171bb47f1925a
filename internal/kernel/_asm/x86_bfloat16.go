package main

import "github.com/mmcloughlin/avo/operand"

// bfloat16Kernels need AVX-512 BF16, whose two instructions Go's assembler does not know.
func bfloat16Kernels(s targetInfo) []kernel {
	pair := binary("PackBFloat16", "vv", func(m builder, a, b vec) vec { return m.machine.(x86).packBFloat16(a, b) })
	dot := func(m builder, a, b, c vec) vec { return m.machine.(x86).dotBFloat16(a, b, c) }
	return append(pair.listKernels(single, single, single), gemmKernels("GemmBFloat16", dot, single, s)...)
}

// An evexOp is an instruction of the opcode map 0F38, with the number of its prefix.
type evexOp struct{ prefix, opcode int }

var (
	vcvtne2ps2bf16 = evexOp{3, 0x72}
	vdpbf16ps      = evexOp{2, 0x52}
)

// encode prints the bytes of an instruction on three full-width registers, in Intel's order.
func (x x86) encode(op evexOp, dst, first, second vec) {
	d, v, r := dst.register(), first.register(), second.register()
	not := func(n, bit int) int { return ^n >> bit & 1 }
	x.emitUnchecked("LONG", operand.U32(0x62|
		(not(d, 3)<<7|not(r, 4)<<6|not(r, 3)<<5|not(d, 4)<<4|2)<<8|
		(^v&15<<3|4|op.prefix)<<16|
		(2<<5|not(v, 4)<<3)<<24))
	x.emitUnchecked("WORD", operand.U16(op.opcode|(0xc0|d&7<<3|r&7)<<8))
}

// packBFloat16 rounds a and b into the two halves of a vector, and then interleaves them.
func (x x86) packBFloat16(a, b vec) vec {
	both := newVec()
	x.add(both.value, func() { x.encode(vcvtne2ps2bf16, both, b, a) }, a.value, b.value)
	m := x.builder()
	order := m.constLanes(func(i int) uint64 { return uint64(i | (i+m.laneCount())<<16) })
	return x.compute("VPERMW", both, x.inRegister(order))
}

// dotBFloat16 adds to c, which must be the variable that the result is set to.
func (x x86) dotBFloat16(a, b, c vec) vec {
	d := newVec()
	x.add(d.value, func() { x.encode(vdpbf16ps, d, a, b) }, a.value, b.value, c.value)
	return d
}
