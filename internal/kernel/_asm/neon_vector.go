package main

import (
	"fmt"
	"strings"
)

// neon is the machine for arm64.
type neon struct {
	*neonFile
	*body
	typ floatType
}

// neonSpare is the last vector register, a temporary within one step.
const neonSpare = 31

// neonEncodings has the instructions that Go's assembler lacks, for lanes of 32 bits. Bit 22 makes them 64.
var neonEncodings = map[string]uint32{
	"FADD": 0x4e20d400, "FSUB": 0x4ea0d400, "FMUL": 0x6e20dc00, "FDIV": 0x6e20fc00, "FMAX": 0x4e20f400,
	"FMIN": 0x4ea0f400, "FCMEQ": 0x4e20e400, "FCMGE": 0x6e20e400, "FCMGT": 0x6ea0e400, "CMGT": 0x4ea03400,
	"FSQRT": 0x6ea1f800, "FNEG": 0x6ea0f800, "FRINTM": 0x4e219800, "FRINTP": 0x4ea18800, "SCVTF": 0x4e21d800,
	"FCVTL": 0x0e617800, "FCVTL2": 0x4e617800, "FCVTN": 0x0e616800, "FCVTN2": 0x4e616800,
}

// Names that start with V are the assembler's own.
var neonNames = map[vecOp]string{
	opFloor: "FRINTM", opCeil: "FRINTP", opSqrt: "FSQRT", opFromInt: "SCVTF",
	opAdd: "FADD", opSub: "FSUB", opMul: "FMUL", opDiv: "FDIV", opMax: "FMAX", opMin: "FMIN",
	opAnd: "VAND", opOr: "VORR", opXor: "VEOR", opAddInt: "VADD",
	opMulAdd: "VFMLA", opNegMulAdd: "VFMLS", opShiftLeft: "VSHL", opShiftRight: "VUSHR",
}

func (x neon) builder() builder { return builder{x, x.body, x.neonFile, x.typ} }

func (x neon) letter() string { return map[floatType]string{single: "S", double: "D"}[x.typ] }
func (x neon) lanes() string  { return fmt.Sprint(x.letter(), x.builder().laneCount()) }

// printEncoded takes the destination first, as Arm's manual does.
func (x neon) printEncoded(name string, registers ...int) {
	word, comment := neonEncodings[name], name+"."+x.lanes()
	if x.typ == double {
		word |= 1 << 22
	}
	for i, r := range registers {
		word |= uint32(r) << [...]int{0, 5, 16}[i]
		comment += fmt.Sprint(" V", r)
	}
	x.emit("WORD $%#08x // %s", word, comment)
}

// printNamed also takes the destination first, and prints it last.
func (x neon) printNamed(prefix, arrangement string, registers ...int) {
	operands := make([]string, len(registers))
	for i, r := range registers {
		operands[len(registers)-1-i] = fmt.Sprintf("V%d.%s", r, arrangement)
	}
	x.emit("%s %s", prefix, strings.Join(operands, ", "))
}

func (x neon) move(d, a int) {
	if d != a {
		x.printNamed("VMOV", "B16", d, a)
	}
}

// compute adds a step that writes a new vector. It hands emit the registers of that and of the arguments.
func (x neon) compute(emit func(r ...int), arguments ...vec) vec {
	d, in := newVec(), make([]*value, len(arguments))
	for i, a := range arguments {
		if in[i] = a.value; a.lanes != nil {
			in[i] = x.Constant(a).value
		}
	}
	x.add(d.value, func() {
		registers := []int{d.register()}
		for _, v := range in {
			registers = append(registers, v.register())
		}
		emit(registers...)
	}, in...)
	return d
}

func (x neon) encoded(name string, arguments ...vec) vec {
	return x.compute(func(r ...int) { x.printEncoded(name, r...) }, arguments...)
}

func (x neon) named(prefix, arrangement string, arguments ...vec) vec {
	return x.compute(func(r ...int) { x.printNamed(prefix, arrangement, r...) }, arguments...)
}

// destructive adds an instruction that overwrites its first argument.
func (x neon) destructive(name, arrangement string, first, a, b vec) vec {
	return x.compute(func(r ...int) {
		work := r[0]
		if work != r[1] && (work == r[2] || work == r[3]) {
			work = neonSpare
		}
		x.move(work, r[1])
		x.printNamed(name, arrangement, work, r[2], r[3])
		x.move(r[0], work)
	}, first, a, b)
}

func (x neon) Unary(op vecOp, a vec) vec { return x.encoded(neonNames[op], a) }

func (x neon) Binary(op vecOp, a, b vec) vec {
	switch op {
	case opAnd, opOr, opXor:
		return x.named(neonNames[op], "B16", a, b)
	case opAddInt:
		return x.named(neonNames[op], x.lanes(), a, b)
	}
	return x.encoded(neonNames[op], a, b)
}

func (x neon) Fused(op vecOp, a, b, c vec) vec {
	if op == opMulSub {
		op, c = opMulAdd, x.encoded("FNEG", c)
	}
	return x.destructive(neonNames[op], x.lanes(), c, a, b)
}

func (x neon) Shift(op vecOp, a vec, n int) vec {
	if op == opRotateLeft {
		return x.builder().rotateByShifts(a, n)
	}
	return x.named(fmt.Sprintf("%s $%d,", neonNames[op], n), x.lanes(), a)
}

func (x neon) Compare(rel relation, a, b vec) mask {
	not := func(v vec) mask { return mask{x.Binary(opXor, v, x.builder().constBits(1<<64-1)).value} }
	switch rel {
	case less, lessEqual:
		a, b = b, a
	case notEqual:
		return not(x.encoded("FCMEQ", a, b))
	case unordered:
		return not(x.Binary(opAnd, x.encoded("FCMEQ", a, a), x.encoded("FCMEQ", b, b)))
	}
	names := [...]string{less: "FCMGT", greater: "FCMGT", lessEqual: "FCMGE", greaterEqual: "FCMGE", equal: "FCMEQ"}
	return mask{x.encoded(names[rel], a, b).value}
}

func (x neon) Select(cond mask, ifTrue, ifFalse vec) vec {
	return x.destructive("VBSL", "B16", vec(cond), ifTrue, ifFalse)
}

func (x neon) SelectOrZero(cond mask, ifTrue vec) vec { return x.Binary(opAnd, vec(cond), ifTrue) }

func (x neon) Frexp(a vec) (f, n vec)       { return x.builder().frexpByBits(a) }
func (x neon) FrexpNormal(a vec) (f, n vec) { return x.builder().frexpNormalByBits(a) }

func (x neon) Swap(a vec, bytes int) vec {
	if bytes == 4 {
		return x.named("VREV64", "S4", a)
	}
	return x.named("VEXT $8,", "B16", a, a)
}

func (x neon) Zip(a, b vec, half int) vec { return x.named(fmt.Sprint("VZIP", half+1), "S4", a, b) }

func (x neon) Widen(a vec, half int) vec { return x.encoded([...]string{"FCVTL", "FCVTL2"}[half], a) }

func (x neon) Narrow(low, high vec) vec {
	return x.compute(func(r ...int) {
		x.printEncoded("FCVTN", neonSpare, r[1])
		x.printEncoded("FCVTN2", neonSpare, r[2])
		x.move(r[0], neonSpare)
	}, low, high)
}
