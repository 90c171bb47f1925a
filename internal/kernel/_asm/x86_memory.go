package main

import (
	"bytes"

	"github.com/mmcloughlin/avo/operand"
)

func (x x86) Splat(n integer) vec {
	d := newVec()
	x.add(d.value, func() {
		x.print("VMOVQ", x.general(n), part{d, 16})
		x.print("VPBROADCASTD", part{d, 16}, d)
	}, n.value)
	return d
}

func (x x86) PrefixMask(n integer, part int) mask {
	d, scratch := x.newMask(), x.builder().newRegister(imm(-1))
	if x.evex() {
		x.add(d.value, func() {
			x.emit("BZHIQ", x.general(n), x.general(scratch), x.general(scratch))
			x.print("KMOVW", x.general(scratch).As32(), d)
			if part == 1 {
				x.print("KSHIFTRW", operand.U8(x.builder().laneCount()), d, d)
			}
		}, n.value, scratch.value)
		return d
	}
	// The mask is a window on two vectors of ones followed by two of zeros.
	ones := 2 * x.vectorBytes
	table, back := integer{&value{class: general}}, scratch
	x.Update(back, times, n)
	x.add(table.value, func() {
		window := x.pool.intern(append(bytes.Repeat([]byte{0xff}, ones), make([]byte, ones)...))
		x.emit("LEAQ", constantAddress(window), x.general(table))
	})
	x.step(d.value, "VMOVUPS", address{table, back, x.typ.size, ones + part*x.vectorBytes}, d)
	return d
}

func (x x86) Load(from address, laneMask mask) vec {
	if laneMask.value == nil {
		return x.compute("VMOVUP?", from)
	}
	return x.compute(x.pickMnemonic("VMOVUP?_Z", "VMASKMOVP?"), from, laneMask)
}

func (x x86) Store(to address, a vec, laneMask mask) {
	if laneMask.value == nil {
		x.step(nil, "VMOVUP?", a, to)
	} else {
		x.step(nil, x.pickMnemonic("VMOVUP?", "VMASKMOVP?"), a, laneMask, to)
	}
}

func (x x86) Broadcast(from address) vec   { return x.compute("VBROADCASTS?", from) }
func (x x86) StoreFirst(to address, a vec) { x.step(nil, "VMOVS?", part{a, 16}, to) }
