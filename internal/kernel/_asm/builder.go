package main

import (
	"cmp"
	"fmt"
	"math"
)

// A builder wraps a machine with arithmetic shorthands and structured control flow.
type builder struct {
	machine
	*body
	target target
	typ    floatType
}

func (m builder) withType(t floatType) builder {
	return builder{m.target.machine(m.body, t), m.body, m.target, t}
}

func (m builder) vectorBytes() int { return m.target.info().vectorBytes }
func (m builder) laneCount() int   { return m.vectorBytes() / m.typ.size }

// constBits returns a constant, which is hoisted into a register for the whole kernel while maxHoisted allows.
func (m builder) constBits(lanes ...uint64) vec {
	c, key := vec{&value{lanes: lanes}}, fmt.Sprint(m.typ.size, lanes)
	if _, ok := m.hoisted[key]; !ok && len(m.hoisted) < m.maxHoisted {
		load := m.record(func() { m.hoisted[key] = m.Constant(c) })
		m.prologue = append(m.prologue, load...)
	}
	return cmp.Or(m.hoisted[key], c)
}

// constLanes is the constant whose lane i has the bits f(i).
func (m builder) constLanes(f func(i int) uint64) vec {
	lanes := make([]uint64, m.laneCount())
	for i := range lanes {
		lanes[i] = f(i)
	}
	return m.constBits(lanes...)
}

func (t floatType) encode(x float64) uint64 {
	if t == single {
		return uint64(math.Float32bits(float32(x)))
	}
	return math.Float64bits(x)
}

func (t floatType) maxValue() float64 { return math.Ldexp(2-math.Ldexp(1, -t.mantissa), t.bias) }

func (m builder) constant(x float64) vec { return m.constBits(m.typ.encode(x)) }
func (m builder) signBit() uint64        { return 1 << (8*m.typ.size - 1) }

func (m builder) add(a, b vec) vec    { return m.Binary(opAdd, a, b) }
func (m builder) sub(a, b vec) vec    { return m.Binary(opSub, a, b) }
func (m builder) mul(a, b vec) vec    { return m.Binary(opMul, a, b) }
func (m builder) div(a, b vec) vec    { return m.Binary(opDiv, a, b) }
func (m builder) addInt(a, b vec) vec { return m.Binary(opAddInt, a, b) }
func (m builder) fma(a, b, c vec) vec { return m.Fused(opMulAdd, a, b, c) }
func (m builder) abs(a vec) vec       { return m.Binary(opAnd, a, m.constBits(m.signBit()-1)) }
func (m builder) negAbs(a vec) vec    { return m.Binary(opOr, a, m.constBits(m.signBit())) }
func (m builder) neg(a vec) vec       { return m.Binary(opXor, a, m.constBits(m.signBit())) }

// clampBelow and clampAbove bound a, and propagate NaN.
func (m builder) clampBelow(a vec, low float64) vec  { return m.Binary(opMax, m.constant(low), a) }
func (m builder) clampAbove(a vec, high float64) vec { return m.Binary(opMin, m.constant(high), a) }

// selectLess is ifTrue where a < bound, and ifFalse elsewhere.
func (m builder) selectLess(a vec, bound float64, ifTrue, ifFalse vec) vec {
	return m.Select(m.Compare(less, a, m.constant(bound)), ifTrue, ifFalse)
}

// orSign sets the sign bit of a where that of b is set.
func (m builder) orSign(a, b vec) vec {
	return m.Binary(opOr, a, m.Binary(opAnd, b, m.constBits(m.signBit())))
}

// newVariable returns a vector register that set may overwrite.
func (m builder) newVariable(x float64) vec {
	return m.Constant(vec{&value{lanes: []uint64{m.typ.encode(x)}}})
}

// set redirects the latest step, which must have made v, into a variable.
func (m builder) set(variable, v vec) {
	last := &m.steps[len(m.steps)-1]
	if last.out != v.value {
		panic("set needs the result of the latest step")
	}
	last.out, v.alias = variable.value, variable.value
}

func imm(n int) integer { return integer{&value{immediate: &n}} }

// field is a field of the running instruction.
func field(name string) integer { return integer{&value{field: "instruction_" + name}} }

// An arg is one of the Operands of the running instruction.
type arg string

const (
	argDst arg = "dst"
	argA   arg = "a"
	argB   arg = "b"
	argC   arg = "c"
)

func (a arg) field(name string) integer { return field(string(a) + "+Operand_" + name) }
func (a arg) row() integer              { return a.field("Row") }
func (a arg) col() integer              { return a.field("Col") }

func (m builder) newRegister(n integer) integer {
	r := integer{&value{class: general}}
	m.Update(r, assign, n)
	return r
}

// sumFromBase is the Operand's Offset plus the named fields of its Base. Link has turned Slot into bytes.
func (m builder) sumFromBase(a arg, offsets ...int) integer {
	slot, sum := m.newRegister(a.field("Slot")), m.newRegister(a.field("Offset"))
	for _, offset := range offsets {
		m.Update(sum, plus, integer{&value{word: &address{index: slot, scale: 1, offset: offset}}})
	}
	return sum
}

// The offsets of the fields of a Base.
const basePtr, baseShift = 0, 8

// loadPointer returns the address of the Operand's first element.
func (m builder) loadPointer(a arg) integer { return m.sumFromBase(a, basePtr, baseShift) }

// advance adds n strides to p.
func (m builder) advance(p, n, stride integer) integer {
	distance := m.newRegister(n)
	m.Update(distance, times, stride)
	m.Update(p, plus, distance)
	return p
}

func (m builder) newLabel() *label {
	m.labels++
	return &label{fmt.Sprint("l", m.labels)}
}

func (m builder) emitIf(a integer, rel relation, b integer, then func()) {
	end := m.newLabel()
	m.Branch(a, rel.negate(), b, end)
	then()
	m.BindLabel(end)
}

func (m builder) emitDoWhile(a integer, rel relation, b integer, iteration func()) {
	top := m.newLabel()
	m.BindLabel(top)
	iteration()
	m.Branch(a, rel, b, top)
}

// emitCountdown emits a loop that subtracts n from remaining, initially at least n, until it is less than n.
func (m builder) emitCountdown(remaining integer, n int, iteration func()) {
	m.emitDoWhile(remaining, greaterEqual, imm(n), func() {
		iteration()
		m.Update(remaining, minus, imm(n))
	})
}

// emitGuardedCountdown is emitCountdown for any initial value of remaining.
func (m builder) emitGuardedCountdown(remaining integer, n int, iteration func()) {
	m.emitIf(remaining, greaterEqual, imm(n), func() { m.emitCountdown(remaining, n, iteration) })
}

// An induction variable is a register that advances by a stride after each iteration of a loop.
type induction struct{ register, stride integer }

// emitFor emits a loop of n ≥ 1 iterations.
func (m builder) emitFor(n integer, inductions []induction, iteration func()) {
	m.emitCountdown(m.newRegister(n), 1, func() {
		iteration()
		for _, c := range inductions {
			m.Update(c.register, plus, c.stride)
		}
	})
}
