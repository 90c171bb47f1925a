package main

import "fmt"

// The first six registers are preserved across kernels. The function execute, in native_arm64.s, sets them. The last
// two are temporaries within one step.
const (
	neonInstruction  = "R0"
	neonBases        = "R1"
	neonScratch      = 2
	neonConstants    = "R3"
	neonPrefetchNext = 4 // the next address of the PrefetchRange
	neonPrefetchEnd  = 5
	neonAddress      = "R16"
	neonWord         = "R17"
)

var neonGeneral = []int{6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26}

func (x neon) general(n integer) string {
	return fmt.Sprint("R", append(neonGeneral, neonPrefetchNext, neonPrefetchEnd, neonScratch)[n.register()])
}

// source returns n as the source operand of a move, after printing any address arithmetic that it needs.
func (x neon) source(n integer) string {
	switch {
	case n.immediate != nil:
		return fmt.Sprint("$", *n.immediate)
	case n.field != "":
		return fmt.Sprintf("(%s)(%s)", n.field, neonInstruction)
	case n.word != nil:
		return x.memory(*n.word)
	}
	return x.general(n)
}

// scalar is n as a register, or as an immediate if that is allowed.
func (x neon) scalar(n integer, allowImmediate bool) string {
	if n.isRegister() || n.immediate != nil && allowImmediate {
		return x.source(n)
	}
	x.emit("MOVD %s, %s", x.source(n), neonWord)
	return neonWord
}

// emitIndexedBase returns a register that holds the base plus the scaled index of a, without its offset.
func (x neon) emitIndexedBase(a address) string {
	base := neonBases
	if a.base.value != nil {
		base = x.general(a.base)
	}
	if a.index.value == nil {
		return base
	}
	x.emit("ADD %s<<%d, %s, %s", x.general(a.index), map[int]int{1: 0, 2: 1, 4: 2, 8: 3}[a.scale], base, neonAddress)
	return neonAddress
}

func (x neon) memory(a address) string { return fmt.Sprintf("%d(%s)", a.offset, x.emitIndexedBase(a)) }

// materialiseAddress returns a register that holds the complete address.
func (x neon) materialiseAddress(a address) string {
	if a.offset == 0 {
		return x.emitIndexedBase(a)
	}
	x.emit("ADD $%d, %s, %s", a.offset, x.emitIndexedBase(a), neonAddress)
	return neonAddress
}

func (x neon) Update(dst integer, op intOp, src integer) {
	x.add(dst.value, func() {
		if op == assign {
			x.emit("MOVD %s, %s", x.source(src), x.general(dst))
			return
		}
		name := [...]string{plus: "ADD", minus: "SUB", times: "MUL", and: "AND"}[op]
		x.emit("%s %s, %s", name, x.scalar(src, op != times), x.general(dst))
	}, append(src.reads(), dst.value)...)
}

func (x neon) Branch(a integer, rel relation, b integer, to *label) {
	jumps := [...]string{less: "BLT", greaterEqual: "BGE", lessEqual: "BLE", greater: "BGT", equal: "BEQ", notEqual: "BNE"}
	x.steps = append(x.steps, step{in: []*value{a.value, b.value}, jump: to, print: func() {
		x.emit("CMP %s, %s", x.scalar(b, true), x.scalar(a, false)) // at most one is in memory
		x.emit("%s %s", jumps[rel], to.name)
	}})
}

func (x neon) BindLabel(l *label) {
	x.steps = append(x.steps, step{label: l, print: func() { fmt.Fprintf(&x.text, "%s:\n", l.name) }})
}

func (x neon) Prefetch(at address, cacheLevel int) {
	x.add(nil, func() { x.emit("PRFM (%s), PLDL%dKEEP", x.materialiseAddress(at), cacheLevel) }, at.reads()...)
}

func (x neon) PrefetchBounds() (next, end integer) {
	return reservedRegister(len(neonGeneral)), reservedRegister(len(neonGeneral) + 1)
}

func (x neon) Stop() { x.add(nil, func() { x.emit("RET") }) }

func (x neon) Scratch() integer {
	return x.builder().newRegister(reservedRegister(len(neonGeneral) + 2))
}

func (x neon) Next() {
	x.add(nil, func() {
		x.emit("ADD $instruction__size, %s", neonInstruction)
		x.emit("JMP (%s)", x.scalar(field("kernel"), false))
	})
}
