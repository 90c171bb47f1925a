package exec

import (
	"math"
	"slices"
	"testing"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// Small integers are exact in bfloat16, so any pairing of the terms must give identical sums.
func TestBFloat16ProductsOfIntegersAreExact(t *testing.T) {
	for seed := range *programCount / 3 {
		p := newRandomProgram(seed)
		p.typ, p.graph.BFloat16, p.lengths = ir.Float32, true, []int{3, 16, 18, 37, 64, 130}
		factor := func(batch, rows, cols int) *ir.Node {
			order := pick(p, [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}}) // each is its own inverse
			shape := ir.Shape{batch, rows, cols}
			v := p.randomVariable(ir.Shape{shape[order[0]], shape[order[1]], shape[order[2]]})
			for i := range v.Shape.Size() {
				v.Set(i, math.Round(4*v.At(i)))
			}
			return ir.Transpose(v, order...)
		}
		depth := pick(p, p.lengths)
		y := ir.MatMul(factor(1+p.IntN(2), pick(p, p.lengths), depth), factor(1+p.IntN(2), depth, pick(p, p.lengths)))
		if p.IntN(2) == 0 {
			y = ir.Sum(y, 0)
		}
		got, expected := y.ZerosLike("got"), y.ZerosLike("expected")
		loop, err := CompileLoop(LoopSpec{p.variables[len(p.variables)-1:], [][]Assign{{{got, y}}}})
		assertNoError(t, err)
		assertNoError(t, (&Plan{loop}).Run())
		assertNoError(t, assignByReference([]Assign{{expected, y}}))
		if !slices.Equal(got.Floats(), expected.Floats()) {
			t.Fatalf("seed %d: the product of shape %v is wrong", seed, y.Shape)
		}
	}
}

func TestBFloat16AppliesOnlyToLargeFloat32ProductsWhenEnabled(t *testing.T) {
	const x = 1 + 0x1p-10 // which rounds to 1
	for _, c := range []struct {
		enabled, rounded bool
		typ              ir.Type
		side             int
	}{
		{true, kernel.HasBFloat16(), ir.Float32, 32}, {false, false, ir.Float32, 32},
		{true, false, ir.Float64, 32}, {true, false, ir.Float32, 8},
	} {
		g, shape := &ir.Graph{BFloat16: c.enabled}, ir.Shape{c.side, c.side}
		y := g.Var("y", c.typ, shape)
		assertNoError(t, mustCompile(t, Assign{y, ir.MatMul(g.Var("a", c.typ, shape).Fill(x),
			y.ZerosLike("b").Fill(1))}).Run())
		if expected := float64(c.side) * map[bool]float64{true: 1, false: x}[c.rounded]; y.At(0) != expected {
			t.Errorf("%+v: got %v, expected %v", c, y.At(0), expected)
		}
	}
}
