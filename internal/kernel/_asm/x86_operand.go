package main

import (
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (x x86) pickMnemonic(evex, vex string) string {
	if x.evex() {
		return evex
	}
	return vex
}

func (x x86) sized(v *value, bytes int) reg.Register {
	spec := map[int]reg.Spec{16: reg.S128, 32: reg.S256, 64: reg.S512}[bytes]
	return reg.Vector.Lookup(reg.Index(v.register()), spec)
}

// The operands of a step are resolved when it is printed. Each is one of vec, mask, address, part and operand.Op.
type x86Operand any

// A part is the low bytes of a vector register.
type part struct {
	vec
	bytes int
}

func (x x86) constant(c vec, lanes int) operand.Mem {
	return constantAddress(x.pool.internLanes(c, x.typ, lanes))
}

// print emits an instruction, with AVX-512's embedded broadcast for a constant.
func (x x86) print(name string, operands ...x86Operand) {
	var resolved []operand.Op
	for _, o := range operands {
		if c, ok := o.(vec); ok && len(c.lanes) == 1 && x.evex() {
			name, o = name+"_BCST", x.constant(c, 1)
		}
		resolved = append(resolved, x.resolve(o))
	}
	floatSuffix, integerSuffix := "S", "D"
	if x.typ == double {
		floatSuffix, integerSuffix = "D", "Q"
	}
	x.emit(strings.ReplaceAll(strings.ReplaceAll(name, "?", floatSuffix), "#", integerSuffix), resolved...)
}

func (x x86) resolve(o x86Operand) operand.Op {
	switch o := o.(type) {
	case vec:
		if o.lanes != nil {
			return x.constant(o, x.builder().laneCount())
		}
		return x.sized(o.value, x.vectorBytes)
	case part:
		return x.sized(o.value, o.bytes)
	case mask:
		if x.evex() {
			return reg.Opmask.Lookup(reg.Index(o.register()+1), reg.S64) // K0 cannot mask
		}
		return x.sized(o.value, x.vectorBytes)
	case address:
		return x.memory(o)
	}
	return o.(operand.Op)
}

// step adds one instruction, whose last operand is out unless that is nil.
func (x x86) step(out *value, name string, operands ...x86Operand) {
	var in []*value
	for _, o := range operands {
		if o, ok := o.(interface{ reads() []*value }); ok {
			in = append(in, o.reads()...)
		}
	}
	in = slices.DeleteFunc(in, func(v *value) bool { return v == out })
	x.add(out, func() { x.print(name, operands...) }, in...)
}

func (x x86) newMask() mask {
	if x.evex() {
		return mask{&value{class: predicate}}
	}
	return mask{newVec().value}
}

// compute adds an instruction that writes a new vector.
func (x x86) compute(name string, operands ...x86Operand) vec {
	d := newVec()
	x.step(d.value, name, append(operands, d)...)
	return d
}

func (x x86) inRegister(a vec) vec {
	if a.lanes != nil {
		return x.Constant(a)
	}
	return a
}
