package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"unsafe"
)

var floatTypes = []Type{Float32, Float64}

// forEachSet runs a test on every instruction set of this processor.
func forEachSet(t *testing.T, test func(t *testing.T, s *instructionSet)) {
	for _, s := range listSupportedSets() {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

// forEachNativeSet skips the portable instruction set.
func forEachNativeSet(t *testing.T, test func(t *testing.T, s *instructionSet)) {
	forEachSet(t, func(t *testing.T, s *instructionSet) {
		if s == &portable {
			t.Skip("the portable instruction set has no assembly")
		}
		test(t, s)
	})
}

// arenas hold the four operands of a fixture.
var arenas = sync.OnceValue(func() (a [4][]byte) {
	for i := range a {
		a[i] = allocateWithGuardPages(9 << 20)
	}
	return a
})

const (
	guardByte  = 0xc7 // gives large numbers, so an out-of-bounds read changes the result
	guardBytes = 128
)

// A fixture is a Call with memory. Only one is valid at a time.
type fixture struct {
	Call
	prefetchBytes int
	bases         []Base
	memory        [4][]byte // each operand, with guard values between and around its elements
}

// A matrix is an operand as the op sees it.
type matrix struct {
	*Operand
	typ        Type
	rows, cols int
}

func (c *Call) matrices() []matrix {
	var m []matrix
	for _, o := range c.usedOperands() {
		m = append(m, matrix{o, c.Type, c.Rows, c.Cols})
	}
	switch c.Op {
	case Convert:
		m[1].typ = c.From
	case Uniform, Normal:
		m[1].rows, m[2] = 0, matrix{&c.B, Int, 1, 1}
	case Sum, Dot, DotNoNaN, ReduceMax:
		m[0].cols = 1
	case Gemm, GemmBFloat16:
		m[1].cols, m[2].rows = c.Depth, c.Depth
	case Gather, Scatter:
		m[2].typ = Int
	}
	return m
}

// A layout gives the strides, in elements, of a matrix of some size.
type layout func(rows, cols int) (row, col int)

func dense(_, cols int) (int, int)         { return cols, 1 }
func padded(_, cols int) (int, int)        { return cols + 3, 1 }
func columnMajor(rows, _ int) (int, int)   { return 1, rows + 1 }
func nonUnitStride(_, cols int) (int, int) { return 2*cols + 1, 2 }
func perRow(_, _ int) (int, int)           { return 1, 0 }
func perColumn(_, _ int) (int, int)        { return 0, 1 }
func scalar(_, _ int) (int, int)           { return 0, 0 }

func pageStride(_, _ int) (int, int) { return 1, pageBytes / 4 }

// withLayouts sets the strides of the operands, and gives each its own Slot.
func withLayouts(c Call, layouts ...layout) Call {
	for i, m := range c.matrices() {
		row, col := layouts[i](m.rows, m.cols)
		if m.rows > 0 {
			row, col = row*m.typ.Size(), col*m.typ.Size()
		}
		*m.Operand = Operand{Slot: i, Row: row, Col: col}
	}
	return c
}

// newFixture puts each operand against a guard page or at a random alignment, and fills it with draws.
func newFixture(c Call, rng *rand.Rand, draw func(*rand.Rand) float64) *fixture {
	f := &fixture{Call: c, prefetchBytes: rng.IntN(2) * rng.IntN(200), bases: make([]Base, 4)}
	for i, m := range f.matrices() {
		if m.rows == 0 {
			f.bases[i].Shift, m.Offset = rng.IntN(1<<30), rng.IntN(100)
			continue
		}
		blocks := 1
		if c.Op == Gather && i == 1 || c.Op == Scatter && i == 0 {
			blocks = c.Depth
		}
		arena, size := arenas()[i], (m.rows-1)*m.Row+(m.cols-1)*m.Col+(blocks-1)*c.Step+m.typ.Size()
		start := []int{0, len(arena) - size, guardBytes + rng.IntN(16)*m.typ.Size()}[rng.IntN(3)]
		f.memory[i] = arena[max(0, start-guardBytes):min(len(arena), start+size+guardBytes)]
		copy(f.memory[i], bytes.Repeat([]byte{guardByte}, len(f.memory[i])))
		m.Offset = rng.IntN(100)
		f.bases[i] = Base{unsafe.Pointer(&arena[0]), start - m.Offset}
		for k := range blocks {
			f.fill(m, k*c.Step, func(int, int) float64 {
				if (c.Op == Gather || c.Op == Scatter) && i == 2 {
					return float64(rng.IntN(c.Depth))
				}
				return draw(rng)
			})
		}
	}
	return f
}

func (f *fixture) element(m matrix, r, c int) unsafe.Pointer {
	return unsafe.Add(f.bases[m.Slot].Ptr, f.bases[m.Slot].Shift+m.offsetBy(r, c).Offset)
}

func (f *fixture) fill(m matrix, shifted int, value func(r, c int) float64) {
	for r := range m.rows {
		for c := range m.cols {
			switch p, x := unsafe.Add(f.element(m, r, c), shifted), value(r, c); m.typ {
			case Float32:
				*(*float32)(p) = float32(x)
			case Float64:
				*(*float64)(p) = x
			case Int:
				*(*int)(p) = int(x)
			}
		}
	}
}

func (f *fixture) at(m matrix, r, c int) float64 { return load(m.typ, f.element(m, r, c)) }

func load(t Type, p unsafe.Pointer) float64 {
	switch t {
	case Float32:
		return float64(*(*float32)(p))
	case Float64:
		return *(*float64)(p)
	}
	return float64(*(*int)(p))
}

// executedKernels holds the address of every kernel that a fixture has run.
var executedKernels = map[uintptr]bool{}

// runAndRestore runs the calls, returns the memory of Dst and restores it. It fails if an argument changes.
func (f *fixture) runAndRestore(t *testing.T, s *instructionSet, calls ...Call) []byte {
	t.Helper()
	var before [4][]byte
	for i, m := range f.memory {
		before[i] = bytes.Clone(m)
	}
	p := s.link(calls)
	for _, step := range p.steps {
		for in := step.code; in != nil && in.kernel != s.lookupKernel(stopKernel); in = &unsafe.Slice(in, 2)[1] {
			executedKernels[in.kernel] = true
		}
	}
	var prefetch PrefetchRange // ends in the middle of some rows, and extends into a guard page
	prefetch.Set(unsafe.Pointer(&arenas()[0][len(arenas()[0])-1]), f.prefetchBytes)
	if err := p.Run(f.bases, &prefetch); err != nil {
		t.Fatalf("%+v: %v", f.Call, err)
	}
	after := bytes.Clone(f.memory[0])
	copy(f.memory[0], before[0])
	for i, m := range f.memory {
		if !bytes.Equal(m, before[i]) {
			t.Fatalf("%+v changed operand %d", f.Call, i)
		}
	}
	return after
}

// assertMatchesPortable compares an instruction set with the portable loops, guard values included.
func (f *fixture) assertMatchesPortable(t *testing.T, s *instructionSet) {
	t.Helper()
	hint := Call{Op: PrefetchHint, Type: f.Type, Rows: 1, Cols: 1 + 9*f.prefetchBytes, A: f.Dst} // may reach a guard page
	got, expected := f.runAndRestore(t, s, hint, f.Call), f.runAndRestore(t, &portable, f.Call)
	for i := 0; i < len(got); i += f.Type.Size() {
		g, w := load(f.Type, unsafe.Pointer(&got[i])), load(f.Type, unsafe.Pointer(&expected[i]))
		if !f.isClose(g, w) {
			t.Fatalf("%+v: byte %d of %d holds %v, expected %v from the portable loop", f.Call, i, len(got), g, w)
		}
	}
}

// isClose allows for the error of both implementations. For an exact op, the sign of a zero must match too.
func (c *Call) isClose(got, expected float64) bool {
	if math.Float64bits(got) == math.Float64bits(expected) || math.IsNaN(got) && math.IsNaN(expected) {
		return true
	}
	if c.Op.mayFlush() && got == 0 && math.Abs(expected) <= c.Type.flushThreshold() {
		return true
	}
	if c.Op == Normal {
		return math.Abs(got-expected) < 2e-6
	}
	if c.Op == Pow { // TestPowAccuracy is stricter
		return math.Abs(got/expected-1) < ifElse(c.Type == Float32, 2e-6, 1e-8)
	}
	if c.Op.accumulates() && got == expected {
		return true
	}
	a, inexact := accuracies[c.Op]
	return inexact && (got != expected || a.floor > 0) && math.Abs(got-expected) <= 2*a.ulps*a.ulp(c.Type, expected)
}

// flushThreshold is the magnitude up to which a computed result may be returned as 0.
func (t Type) flushThreshold() float64 {
	return [...]float64{Float32: 0x1p-125, Float64: 0x1p-1021, Int: 0}[t]
}

// accumulates reports whether the op sums or maximises over a dimension, which leaves the sign of a zero unspecified.
func (op Op) accumulates() bool {
	return op.IsReduction() || descriptors[op].class == matrixProduct || op == Scatter
}

// listOps returns the ops of the given classes.
func listOps(classes ...opClass) []Op {
	return slices.DeleteFunc(Ops(), func(op Op) bool { return !slices.Contains(classes, descriptors[op].class) })
}

// mayFlush is false for the ops that only move bits.
func (op Op) mayFlush() bool {
	return !slices.Contains([]Op{Copy, Neg, Abs, Max, Min, Select, Gather}, op)
}

// drawEighths draws multiples of 1/8, whose sums and products are exact.
func drawEighths(rng *rand.Rand) float64 { return float64(rng.IntN(49)-16) / 8 }

func newSeededRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }
