package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

func (f *fixture) run(t *testing.T, s *instructionSet) {
	t.Helper()
	p := s.link([]Call{f.Call})
	if err := p.Run(f.bases, new(PrefetchRange)); err != nil {
		t.Fatal(err)
	}
}

func baseOf[T number](x []T) Base { return Base{Ptr: unsafe.Pointer(&x[0])} }

// read copies operand i.
func (f *fixture) read(i int) *mat.Dense {
	m := f.matrices()[i]
	d := mat.NewDense(m.rows, m.cols, nil)
	d.Apply(func(r, c int, _ float64) float64 { return f.at(m, r, c) }, d)
	return d
}

func TestKnownValues(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for _, k := range []struct {
		op                Op
		a, b, c, expected float64
	}{
		{Copy, 3, 0, 0, 3}, {Neg, 3, 0, 0, -3}, {Abs, -3, 0, 0, 3}, {Sign, -3, 0, 0, -1}, {Sign, 0, 0, 0, 0},
		{Floor, -2.5, 0, 0, -3}, {Ceil, -2.5, 0, 0, -2}, {Sqrt, 9, 0, 0, 3}, {Sqrt, -1, 0, 0, nan},
		{Exp, 0, 0, 0, 1}, {Exp, -inf, 0, 0, 0}, {Expm1, -inf, 0, 0, -1}, {Log, 1, 0, 0, 0}, {Log, 0, 0, 0, -inf},
		{Log1p, -1, 0, 0, -inf}, {Sigmoid, 0, 0, 0, 0.5}, {Sigmoid, 50, 0, 0, 1}, {Sigmoid, -inf, 0, 0, 0},
		{Softplus, 800, 0, 0, 800}, {Tanh, -50, 0, 0, -1}, {Sin, math.Pi / 2, 0, 0, 1}, {Cos, math.Pi, 0, 0, -1},
		{Cos, 0, 0, 0, 1}, {Sin, 0x1p-40, 0, 0, 0x1p-40}, {Lgamma, 1, 0, 0, 0}, {Lgamma, 2, 0, 0, 0}, {Lgamma, 0, 0, 0, inf},
		{Lgamma, -0.5, 0, 0, nan}, {Digamma, 0, 0, 0, -inf}, {Digamma, inf, 0, 0, inf},
		{Trigamma, 0, 0, 0, inf}, {Trigamma, inf, 0, 0, 0},
		{Add, 6, 3, 0, 9}, {Sub, 6, 3, 0, 3}, {Mul, 6, 3, 0, 18}, {Div, 6, 3, 0, 2}, {Pow, 6, 3, 0, 216},
		{Max, 6, 3, 0, 6}, {Min, 6, 3, 0, 3}, {Max, nan, 3, 0, nan}, {Min, 6, nan, 0, nan},
		{Less, 3, 6, 0, 1}, {Less, 3, 3, 0, 0}, {LessEq, 3, 3, 0, 1}, {LessEq, 6, 3, 0, 0},
		{Equal, 3, 3, 0, 1}, {Equal, nan, nan, 0, 0}, {NotEqual, 3, 3, 0, 0}, {NotEqual, nan, nan, 0, 1},
		{MulNoNaN, 6, 3, 0, 18}, {MulNoNaN, 0, nan, 0, 0}, {MulNoNaN, inf, 0, 0, 0}, {MulNoNaN, 6, nan, 0, nan},
		{DivNoNaN, 6, 3, 0, 2}, {DivNoNaN, 0, 0, 0, 0}, {DivNoNaN, nan, -inf, 0, 0}, {DivNoNaN, 6, 0, 0, inf},
		{SigmoidGrad, 16, 0.25, 0, 3}, {SigmoidFromTail, 0.25, -1, 0, 0.25}, {SigmoidFromTail, 0.25, 1, 0, 0.75},
		{MulAdd, 6, 3, 1, 19}, {MulSub, 6, 3, 1, 17}, {NegMulAdd, 6, 3, 1, -17}, {Select, 6, 3, 1, 3}, {Select, 0, 3, 1, 1},
	} {
		for _, s := range listSupportedSets() {
			for _, typ := range floatTypes {
				values := []float64{99, k.a, k.b, k.c}
				c := withLayouts(Call{Op: k.op, Type: typ, Rows: 1, Cols: 1}, dense, dense, dense, dense)
				f := newFixture(c, newSeededRand(), func(*rand.Rand) (x float64) { x, values = values[0], values[1:]; return x })
				if f.run(t, s); !floats.Same(f.read(0).RawRowView(0), []float64{k.expected}) {
					t.Errorf("%s %v %+v: got %v", s.name, typ, k, f.read(0).At(0, 0))
				}
			}
		}
	}
}

func TestIntArithmeticIsExact(t *testing.T) {
	const big = math.MaxInt / 4
	for op, expected := range map[Op]int{Copy: big, Add: big + 3, Sub: big - 3, Mul: big * 3} {
		x := []int{0, big, 3}
		p := Link([]Call{{Op: op, Type: Int, Rows: 1, Cols: 1, A: Operand{Slot: 1}, B: Operand{Slot: 2}}})
		err := p.Run([]Base{baseOf(x), baseOf(x[1:]), baseOf(x[2:])}, new(PrefetchRange))
		if err != nil || x[0] != expected {
			t.Errorf("%v: got %d and %v, expected %d", op, x[0], err, expected)
		}
	}
}

func TestPolygammaIsHurwitzZeta(t *testing.T) {
	for n := 2.; n < 8; n++ {
		for _, x := range []float64{0.01, 0.5, 1, 7.3, 200} {
			expected := math.Pow(-1, n+1) * math.Gamma(n+1) * mathext.Zeta(n+1, x)
			if got := Eval(Polygamma, x, n, 0); !(math.Abs(got/expected-1) < 1e-13) {
				t.Errorf("order %v at %v: got %v, expected %v", n, x, got, expected)
			}
		}
	}
}

func TestPortableLoopsMatchGonum(t *testing.T) {
	for _, op := range []Op{Sum, Dot, ReduceMax, Gemm} {
		c := Call{Op: op, Type: Float64, Rows: 5, Cols: 7, Depth: 11, Accumulate: true}
		f := newFixture(withLayouts(c, padded, columnMajor, nonUnitStride), newSeededRand(), drawEighths)
		expected, a := f.read(0), f.read(1)
		for r := range c.Rows {
			switch old := expected.RawRowView(r); op {
			case Sum:
				old[0] += floats.Sum(a.RawRowView(r))
			case Dot:
				old[0] += floats.Dot(a.RawRowView(r), f.read(2).RawRowView(r))
			case ReduceMax:
				old[0] = max(old[0], floats.Max(a.RawRowView(r)))
			default:
				var product mat.Dense
				product.Mul(a, f.read(2))
				floats.Add(old, product.RawRowView(r))
			}
		}
		if f.run(t, &portable); !mat.Equal(f.read(0), expected) {
			t.Errorf("%v: got %v, expected %v", op, f.read(0), expected)
		}
	}
}

func TestGatherAndScatter(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *instructionSet) {
		table, index, gathered := []float64{10, 20, 30}, []int{2, 0, 2}, make([]float64, 3)
		inTable, inIndex, inGathered := Operand{}, Operand{Slot: 1, Col: Int.Size()}, Operand{Slot: 2, Col: 8}
		p := s.link([]Call{
			{Op: Gather, Type: Float64, Rows: 1, Cols: 3, Depth: 3, Step: 8, Dst: inGathered, A: inTable, B: inIndex},
			{Op: Scatter, Type: Float64, Rows: 1, Cols: 3, Depth: 3, Step: 8, Dst: inTable, A: inGathered, B: inIndex},
		})
		err := p.Run([]Base{baseOf(table), baseOf(index), baseOf(gathered)}, new(PrefetchRange))
		if err != nil || !slices.Equal(gathered, []float64{30, 10, 30}) || !slices.Equal(table, []float64{20, 20, 90}) {
			t.Errorf("got %v, %v and %v", gathered, table, err)
		}
	})
}

// The answers are those published with Random123.
func TestThreefry(t *testing.T) {
	for _, k := range []struct {
		key               uint64
		counter, expected [2]uint32
	}{
		{0, [2]uint32{}, [2]uint32{0x6b200159, 0x99ba4efe}},
		{math.MaxUint64, [2]uint32{math.MaxUint32, math.MaxUint32}, [2]uint32{0x1cb996fc, 0xbb002be7}},
		{0x03707344_13198a2e, [2]uint32{0x243f6a88, 0x85a308d3}, [2]uint32{0xc4923a9c, 0x483df7a0}},
	} {
		if x, y := threefry(k.key, k.counter[0], k.counter[1]); [2]uint32{x, y} != k.expected {
			t.Errorf("key %x: got %x %x, expected %x", k.key, x, y, k.expected)
		}
	}
}

// Neighbours share a block, so they are tested together: their probabilities must fill a grid evenly.
func TestNoiseIsIndependentWithTheExpectedDistribution(t *testing.T) {
	const pairs, side = 1 << 15, 16
	forEachSet(t, func(t *testing.T, s *instructionSet) {
		for op, cdf := range map[Op]func(float64) float64{Uniform: distuv.UnitUniform.CDF, Normal: distuv.UnitNormal.CDF} {
			call := withLayouts(Call{Op: op, Rows: 1, Cols: 2 * pairs}, dense, dense, scalar)
			f := newFixture(call, newSeededRand(), drawEighths)
			f.bases[1].Shift, f.A.Offset = 0, 0
			f.run(t, s)
			counts := make([]float64, side*side)
			for x := range slices.Chunk(f.read(0).RawRowView(0), 2) {
				counts[int(side*cdf(x[0]))*side+int(side*cdf(x[1]))]++
			}
			chiSquare := stat.ChiSquare(counts, slices.Repeat([]float64{pairs / side / side}, len(counts)))
			if p := (distuv.ChiSquared{K: side*side - 1}).Survival(chiSquare); p < 1e-4 {
				t.Errorf("%v: χ² is %v, and p is %v", op, chiSquare, p)
			}
		}
	})
}
