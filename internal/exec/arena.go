package exec

import (
	"cmp"
	"math"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// The slots of a Loop's bases. Those of the dynamic slices follow the variables.
const (
	persistentSlot = iota // the arena of constants and hoisted invariants
	temporarySlot         // the arena of buffers that are live within one run
	firstVariableSlot
)

// memory allocates the slots and the two arenas of a Loop.
type memory struct {
	variables []*ir.Node
	buffers   map[*ir.Node]*buffer
	constants map[constant]*buffer
	slotCount int

	persistentBytes, temporaryBytes int
}

type constant struct {
	typ  ir.Type
	bits uint64
}

func newMemory(nodes []*ir.Node) *memory {
	m := &memory{buffers: map[*ir.Node]*buffer{}, constants: map[constant]*buffer{}, slotCount: firstVariableSlot}
	for _, n := range nodes {
		if n.Kind == ir.KindVar {
			m.variables = append(m.variables, n)
			m.buffers[n] = &buffer{typ: n.Type, size: n.Shape.Size(), slot: m.newSlot(), persistent: true}
		}
	}
	return m
}

func (m *memory) newSlot() int {
	m.slotCount++
	return m.slotCount - 1
}

func (m *memory) variableView(n *ir.Node) stridedView {
	return stridedView{buf: m.buffers[n], strides: n.Shape.Strides()}
}

func (m *memory) isVariable(b *buffer) bool { return b.slot >= firstVariableSlot }

// internScalar returns a scalar constant. For an Int, −Inf becomes math.MinInt.
func (m *memory) internScalar(typ ir.Type, value float64) stridedView {
	if typ == ir.Int {
		return m.internConstant(constant{typ, uint64(int(max(value, math.MinInt)))})
	}
	return m.internConstant(constant{typ, math.Float64bits(value)})
}

func (m *memory) internConstant(c constant) stridedView {
	if m.constants[c] == nil {
		m.constants[c] = &buffer{typ: c.typ, size: 1}
		m.makePersistent(m.constants[c])
	}
	return stridedView{buf: m.constants[c]}
}

// makePersistent assigns a buffer to the persistent arena, so that it outlives its run.
func (m *memory) makePersistent(b *buffer) {
	if !b.persistent {
		bytes := b.size * b.elementSize()
		b.persistent, b.slot, b.offset = true, persistentSlot, roundUp(m.persistentBytes, b.elementSize())
		if b.size > 1 {
			b.offset = roundUp(b.offset, ir.CacheLine)
		}
		m.persistentBytes = b.offset + bytes
	}
}

// checkLimit calls ir.Fail, naming t's largest buffer, if the arenas would exceed the memory limit.
func (m *memory) checkLimit(t *translator) {
	err := ir.CheckMemory(float64(m.persistentBytes) + float64(m.temporaryBytes))
	if err == nil {
		return
	}
	var largest *ir.Node
	for n, a := range t.views {
		if !m.isVariable(a.buf) && a.buf.contracted.rows == 0 && (largest == nil ||
			cmp.Or(cmp.Compare(n.Shape.Size(), largest.Shape.Size()), largest.ID-n.ID) > 0) {
			largest = n
		}
	}
	if largest == nil {
		ir.Fail("the plan %w", err)
	}
	ir.Fail("the plan, whose largest intermediate result is %s, %w", largest.Describe(), err)
}

func (m *memory) allocate() []kernel.Base {
	bases := make([]kernel.Base, m.slotCount)
	bases[persistentSlot].Ptr, bases[temporarySlot].Ptr = ir.Alloc(m.persistentBytes), ir.Alloc(m.temporaryBytes)
	for c, b := range m.constants {
		cell := ir.Node{Type: c.typ, Data: resolvePointer(bases, kernel.Operand{Slot: b.slot, Offset: b.offset})}
		if c.typ == ir.Int {
			ir.Elements[int](&cell)[0] = int(c.bits)
		} else {
			cell.Set(0, math.Float64frombits(c.bits))
		}
	}
	return bases
}
