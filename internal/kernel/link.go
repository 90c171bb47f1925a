package kernel

import (
	"iter"
	"slices"
	"unsafe"
)

// The Go runtime cannot preempt assembly, so Calls are split into chunks, and a sequence of instructions returns to Go
// when its work reaches preemptionBudget. The unit of work is one element of an elementwise op, which takes from 0.1 ns
// to about 20 ns.
const (
	preemptionBudget = 1 << 16
	instructionWork  = 4
)

// A linker builds a Program.
type linker struct {
	*instructionSet
	steps []step
	code  []instruction // not yet in a step
	work  int           // of the instructions in code
	hints []Call        // the remaining range of each PrefetchHint
}

func (s *instructionSet) link(calls []Call) Program {
	l := linker{instructionSet: s}
	for _, c := range calls {
		if c.Op == PrefetchHint {
			l.hints = append(l.hints, c)
		} else if s == &portable || !l.linkNative(c) {
			l.emitGoCall(&c, selectPortableLoop(&c))
		}
	}
	l.flush()
	return Program{l.steps}
}

func (l *linker) emitGoCall(c *Call, f loop) {
	l.flush()
	l.steps = append(l.steps, step{loop: f, call: c})
}

// linkNative emits the instructions for c, and reports whether there are kernels for it.
func (l *linker) linkNative(c Call) bool {
	if c.Type == Int {
		if c.Op != Copy && c.Op != Gather {
			return false
		}
		c.Type = Float64 // which has the same size; these ops only move bits
	}
	switch descriptors[c.Op].class {
	case reduction:
		return l.linkReduction(c)
	case matrixProduct:
		return l.linkProduct(c)
	case indexing:
		l.linkIndexing(c)
		return true
	}
	return l.linkElementwise(c)
}

func (l *linker) hasKernel(c Call, variant string) bool {
	return l.lookupKernel(kernelID{c.Op, c.Type, variant}) != 0
}

func (l *linker) newInstruction(c Call, variant string) instruction {
	for _, o := range c.operands() {
		o.Slot *= int(unsafe.Sizeof(Base{}))
	}
	return instruction{
		kernel: l.lookupKernel(kernelID{c.Op, c.Type, variant}),
		rows:   c.Rows, cols: c.Cols, depth: c.Depth, step: c.Step, dst: c.Dst, a: c.A, b: c.B, c: c.C,
		accumulate: ifElse(c.Accumulate, 1, 0),
	}
}

// emit adds instructions to one sequence, so that they share the scratch memory.
func (l *linker) emit(work int, code ...instruction) {
	l.code = append(l.code, code...)
	if l.work += work + instructionWork*len(code); l.work >= preemptionBudget {
		l.flush()
	}
}

func (l *linker) flush() {
	if len(l.code) > 0 {
		code := slices.Concat(l.code, []instruction{{kernel: l.lookupKernel(stopKernel)}})
		l.steps = append(l.steps, step{code: &code[0]})
		l.code, l.work = l.code[:0], 0
	}
}

func (c *Call) operands() [4]*Operand { return [...]*Operand{&c.Dst, &c.A, &c.B, &c.C} }

// usedOperands returns Dst and the op's arguments.
func (c *Call) usedOperands() []*Operand {
	all := c.operands()
	return all[:1+c.Op.Arity()]
}

func (o Operand) offsetBy(row, col int) Operand {
	o.Offset += row*o.Row + col*o.Col
	return o
}

func (o Operand) transposed() Operand {
	o.Row, o.Col = o.Col, o.Row
	return o
}

// submatrix restricts c, which must not be a matrix product, to rows × cols elements starting at [row,col].
func (c Call) submatrix(row, col, rows, cols int) Call {
	for _, o := range c.operands() {
		*o = o.offsetBy(row, col)
	}
	c.Rows, c.Cols = rows, cols
	return c
}

// splitRange splits [0, n) into ranges of the given length, or less for the last, and yields each start and length.
func splitRange(n, length int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := 0; start < n && yield(start, min(length, n-start)); {
			start += length
		}
	}
}

// chunks splits c into submatrices of at most preemptionBudget elements, in row-major order.
func (c Call) chunks() (chunks []Call) {
	for row, rows := range splitRange(c.Rows, max(1, preemptionBudget/c.Cols)) {
		for col, cols := range splitRange(c.Cols, preemptionBudget) {
			chunks = append(chunks, c.submatrix(row, col, rows, cols))
		}
	}
	return chunks
}
