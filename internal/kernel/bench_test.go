package kernel

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// benchmark runs copies of a Call on aligned memory, and reports the time of one unit of its work.
func benchmark(b *testing.B, c Call, copies int, draw func(*rand.Rand) float64, units int, unit string) {
	f := newFixture(c, newSeededRand(), draw)
	for i, m := range f.matrices() {
		if m.rows > 0 {
			f.bases[i].Shift, m.Offset = 1088*i, 0
			f.fill(m, 0, func(int, int) float64 { return draw(benchmarkRand) })
		}
	}
	p := Link(slices.Repeat([]Call{f.Call}, copies))
	for b.Loop() {
		if err := p.Run(f.bases, new(PrefetchRange)); err != nil {
			b.Fatal(err)
		}
	}
	each := float64(b.Elapsed().Nanoseconds()) / float64(b.N*copies*units)
	if unit == "GFLOPS" {
		each = 1 / each
	}
	b.ReportMetric(each, unit)
}

var benchmarkRand = newSeededRand()

func drawPositive(rng *rand.Rand) float64 { return 0.1 + 8*rng.Float64() }

func BenchmarkFunction(b *testing.B) {
	for _, op := range []Op{
		Add, Div, Sqrt, Pow, Exp, Log, Log1p, Sigmoid, Softplus, Tanh, Sin, Lgamma, Digamma, Trigamma, Uniform, Normal,
	} {
		for _, typ := range floatTypes {
			b.Run(fmt.Sprint(op, "/", typ), func(b *testing.B) {
				c := withLayouts(Call{Op: op, Type: typ, Rows: 1, Cols: 1024}, dense, dense, dense)
				benchmark(b, c, 8, drawPositive, c.Cols, "ns/element")
			})
		}
	}
}

func BenchmarkSmall(b *testing.B) {
	for _, c := range []Call{
		{Op: Add, Type: Float64, Rows: 1, Cols: 1},
		{Op: Sigmoid, Type: Float64, Rows: 1, Cols: 1},
		{Op: Add, Type: Float64, Rows: 1, Cols: 7},
		{Op: Add, Type: Float32, Rows: 1, Cols: 100},
		{Op: Add, Type: Float64, Rows: 1, Cols: 100},
		{Op: Sum, Type: Float64, Rows: 1, Cols: 100},
		{Op: Sigmoid, Type: Float64, Rows: 1, Cols: 100},
		{Op: Digamma, Type: Float64, Rows: 1, Cols: 100},
		{Op: Normal, Type: Float64, Rows: 1, Cols: 100},
		{Op: Dot, Type: Float64, Rows: 1, Cols: 784},
		{Op: MulAdd, Type: Float64, Rows: 1, Cols: 784},
		{Op: MulAdd, Type: Float32, Rows: 64, Cols: 20},
		{Op: MulAdd, Type: Float64, Rows: 64, Cols: 5},
		{Op: Sum, Type: Float32, Rows: 64, Cols: 20},
	} {
		b.Run(fmt.Sprintf("%s/%s/%dx%d", c.Op, c.Type, c.Rows, c.Cols), func(b *testing.B) {
			c := withLayouts(c, dense, dense, dense, perRow)
			benchmark(b, c, 16, drawPositive, 1, "ns/call")
		})
	}
}

func BenchmarkRun(b *testing.B) {
	c := withLayouts(Call{Op: Add, Type: Float64, Rows: 1, Cols: 1}, dense, dense, dense)
	benchmark(b, c, 1, drawPositive, 1, "ns/run")
}

func BenchmarkDenormal(b *testing.B) {
	for _, op := range []Op{Add, Mul, MulAdd, Sqrt, Div, Gemm} {
		for _, size := range []float64{1, 1e-20, 1e-40} { // products of the second are denormal
			b.Run(fmt.Sprint(op, "/", size), func(b *testing.B) {
				c := withLayouts(Call{Op: op, Type: Float32, Rows: 16, Cols: 48, Depth: 16}, dense, dense, dense, dense)
				benchmark(b, c, 8, func(rng *rand.Rand) float64 { return size * rng.Float64() }, 16*48, "ns/element")
			})
		}
	}
}

func BenchmarkGemm(b *testing.B) {
	for _, s := range []struct {
		typ               Type
		rows, depth, cols int
		transposed        bool
	}{
		{Float32, 64, 400, 784, false}, {Float32, 64, 784, 400, false}, {Float32, 64, 400, 20, false},
		{Float32, 64, 20, 400, false}, {Float32, 392, 128, 400, true}, {Float32, 48, 64, 64, false},
		{Float32, 37, 501, 13, false}, {Float32, 1, 400, 784, false}, {Float32, 1, 64, 64, false},
		{Float32, 1024, 1024, 1024, false}, {Float32, 1024, 1024, 1024, true},
		{Float32, 1024, 128, 1024, true}, {Float32, 512, 128, 512, true},
		{Float64, 1024, 1024, 1024, false}, {Float64, 1024, 1024, 1024, true},
	} {
		name, a := fmt.Sprintf("%s/%dx%dx%d", s.typ, s.rows, s.depth, s.cols), dense
		if s.transposed {
			name, a = name+"T", func(rows, _ int) (int, int) { return 1, rows }
		}
		b.Run(name, func(b *testing.B) {
			c := withLayouts(Call{Op: Gemm, Type: s.typ, Rows: s.rows, Depth: s.depth, Cols: s.cols}, dense, a, dense)
			benchmark(b, c, 1, drawPositive, 2*s.rows*s.depth*s.cols, "GFLOPS")
		})
	}
}
