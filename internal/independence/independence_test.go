package independence

import (
	"math"
	"testing"

	"github.com/sagd-go/sagd/internal/ir"
)

const rowCount = 5

func newInput(dtype ir.Type) *ir.Node {
	x := new(ir.Graph).Var("x", dtype, ir.Shape{rowCount, 3})
	for i := range x.Shape.Size() {
		x.Set(i, math.Sin(float64(i+1)))
	}
	return x
}

func newChecker(t *testing.T, output, input *ir.Node, at ...*ir.Node) *Checker {
	t.Helper()
	c, err := NewChecker(Config{RowCount: rowCount, Outputs: []*ir.Node{output}, Inputs: []*ir.Node{input}, At: at})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func findCoupling(t *testing.T, c *Checker) *Coupling {
	t.Helper()
	coupling, err := c.FindCoupling()
	if err != nil {
		t.Fatal(err)
	}
	return coupling
}

func TestFindCouplingReturnsTheFirstCoupledElement(t *testing.T) {
	sliceElement := func(x *ir.Node) *ir.Node { return ir.Slice(ir.Slice(x, 0, 3, 1, 1), 1, 2, 1, 1) }
	for name, c := range map[string]struct {
		function      func(x *ir.Node) *ir.Node
		expectedIndex int // −1 if the rows are independent
	}{
		"row sums":           {func(x *ir.Node) *ir.Node { return ir.Sum(ir.Exp(x), 1) }, -1},
		"row softmax":        {func(x *ir.Node) *ir.Node { return ir.Exp(ir.LogSoftmax(x, 1)) }, -1},
		"NaN derivatives":    {ir.Sqrt, -1},
		"separable scalar":   {func(x *ir.Node) *ir.Node { return ir.Grad(ir.SumAll(ir.LogSumExp(x, 1)), x)[0] }, -1},
		"inseparable scalar": {func(x *ir.Node) *ir.Node { return ir.Grad(ir.Square(ir.SumAll(x)), x)[0] }, 0},
		"column softmax":     {func(x *ir.Node) *ir.Node { return ir.LogSoftmax(x, 0) }, 0},
		"shared element":     {func(x *ir.Node) *ir.Node { return ir.Mul(x, sliceElement(x)) }, 11},
		"row softmax of centred columns": {
			func(x *ir.Node) *ir.Node { return ir.Exp(ir.LogSoftmax(ir.Sub(x, ir.Mean(x, 0)), 1)) }, 0,
		},
	} {
		for _, dtype := range []ir.Type{ir.Float32, ir.Float64} {
			x := newInput(dtype)
			actual := findCoupling(t, newChecker(t, c.function(x), x))
			expected := Coupling{Input: x, Index: c.expectedIndex, Row: c.expectedIndex / 3}
			if (actual != nil) != (c.expectedIndex >= 0) || actual != nil && *actual != expected {
				t.Errorf("%s in %v: the coupling is %+v, expected index %d", name, dtype, actual, c.expectedIndex)
			}
		}
	}
}

func TestCheckerReadsCurrentValuesWithoutAllocating(t *testing.T) {
	x := newInput(ir.Float64)
	at := x.ZerosLike("at")
	c := newChecker(t, ir.Add(x, ir.Square(ir.SumAll(x))), x, at) // the coupling has no derivative at 0
	if count := testing.AllocsPerRun(3, func() {
		if coupling := findCoupling(t, c); coupling != nil {
			t.Errorf("the coupling at 0 is %+v, expected none", coupling)
		}
	}); count > 0 {
		t.Errorf("FindCoupling allocates %v times, expected 0", count)
	}
	if at.Fill(1); findCoupling(t, c) == nil {
		t.Error("there is no coupling at 1, expected one")
	}
}
