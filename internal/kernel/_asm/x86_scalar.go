package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These registers are preserved across kernels. The function execute, in native_amd64.s, sets them.
var (
	x86Instruction  = reg.RAX
	x86Bases        = reg.RBX
	x86Scratch      = reg.R14
	x86PrefetchNext = reg.R15 // the next address of the PrefetchRange, whose end is the word before the scratch memory
)

var x86General = []reg.GPPhysical{
	reg.RCX, reg.RDX, reg.RSI, reg.RDI, reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13,
}

func (x x86) general(n integer) reg.GPPhysical {
	return append(x86General, x86PrefetchNext, x86Scratch)[n.register()]
}

func (x x86) scalar(n integer) operand.Op {
	switch {
	case n.immediate != nil:
		return operand.I32(*n.immediate)
	case n.field != "":
		return operand.Mem{Symbol: operand.Symbol{Name: n.field}, Base: x86Instruction}
	case n.word != nil:
		return x.memory(*n.word)
	}
	return x.general(n)
}

func (x x86) memory(a address) operand.Mem {
	m := operand.Mem{Base: x86Bases, Disp: a.offset}
	if a.base.value != nil {
		m.Base = x.general(a.base)
	}
	if a.index.value != nil {
		m.Index, m.Scale = x.general(a.index), uint8(a.scale)
	}
	return m
}

func (x x86) Update(dst integer, op intOp, src integer) {
	x.add(dst.value, func() {
		if op == times && src.immediate != nil {
			x.emit("IMUL3Q", x.scalar(src), x.general(dst), x.general(dst))
			return
		}
		names := [...]string{assign: "MOVQ", plus: "ADDQ", minus: "SUBQ", times: "IMULQ", and: "ANDQ"}
		x.emit(names[op], x.scalar(src), x.scalar(dst))
	}, append(src.reads(), dst.value)...)
}

func (x x86) Branch(a integer, rel relation, b integer, to *label) {
	jumps := [...]string{less: "JLT", greaterEqual: "JGE", lessEqual: "JLE", greater: "JGT", equal: "JEQ", notEqual: "JNE"}
	x.steps = append(x.steps, step{in: append(a.reads(), b.reads()...), jump: to, print: func() {
		x.emit("CMPQ", x.scalar(a), x.scalar(b))
		x.emit(jumps[rel], operand.LabelRef(to.name))
	}})
}

func (x x86) BindLabel(l *label) {
	x.steps = append(x.steps, step{label: l, print: func() { x.avo.Label(l.name) }})
}

func (x x86) Prefetch(at address, cacheLevel int) {
	name := [...]string{1: "PREFETCHT0", 2: "PREFETCHT1"}[cacheLevel]
	x.add(nil, func() { x.emit(name, x.memory(at)) }, at.reads()...)
}

func (x x86) PrefetchBounds() (next, end integer) {
	scratch := reservedRegister(len(x86General) + 1)
	return reservedRegister(len(x86General)), integer{&value{word: &address{base: scratch, offset: -8}}}
}

func (x x86) Stop() { x.add(nil, func() { x.emit("RET") }) }

func (x x86) Scratch() integer { return x.builder().newRegister(reservedRegister(len(x86General) + 1)) }

func (x x86) Next() {
	x.add(nil, func() {
		x.emitUnchecked("ADDQ", symbol("$instruction__size"), x86Instruction)
		x.emit("MOVQ", x.scalar(field("kernel")), reg.RCX)
		x.emitUnchecked("JMP", reg.RCX)
	})
}
