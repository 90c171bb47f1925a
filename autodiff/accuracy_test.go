package autodiff_test

import (
	"fmt"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

var relativeTolerance = map[tensor.Dtype]float64{G.Float32: 2e-5, G.Float64: 1e-13}

func assertRelativelyClose(t *testing.T, name string, dt tensor.Dtype, output autodiff.Output, expected ...float64) {
	t.Helper()
	for i, actual := range eval(t, output) {
		if actual != expected[i] && !(math.Abs(actual/expected[i]-1) <= relativeTolerance[dt]) {
			t.Errorf("%s in %v: element %d is %v, expected %v", name, dt, i, actual, expected[i])
		}
	}
}

func TestNormAtExtremeScales(t *testing.T) {
	for dt, scales := range map[tensor.Dtype]floats{
		G.Float32: {1e-36, 1e-23, 1e-3, 1e19, 5e37}, G.Float64: {1e-305, 1e-200, 1e-3, 1e200, 3e307},
	} {
		for _, scale := range scales {
			for _, p := range []float64{1, 1.5, 2, 3, 20} {
				x := newInputFactory(dt).newInput(floats{3 * scale, 0, -4 * scale})
				unit, name := math.Pow(math.Pow(3, p)+math.Pow(4, p), 1/p), fmt.Sprintf("%v-norm at scale %v", p, scale)
				if unit*scale > math.MaxFloat32 && dt == G.Float32 || math.IsInf(unit*scale, 0) {
					continue
				}
				assertRelativelyClose(t, name, dt, autodiff.Value(ops.Norm(x, p)), unit*scale)
				assertRelativelyClose(t, "gradient of "+name, dt, autodiff.Gradient(ops.Norm(x, p), x),
					math.Pow(3/unit, p-1), 0, -math.Pow(4/unit, p-1))
			}
		}
	}
	rows := newInputFactory(G.Float32).newInput(floats{3e19, 4e19, 3e-30, 4e-30, 0, 0, math.Inf(-1), 1}, 4, 2)
	assertRelativelyClose(t, "rows", G.Float32, autodiff.Value(ops.Norm(rows, 2, 1)), 5e19, 5e-30, 0, math.Inf(1))
}

func TestGorgoniaNormAtExtremeScales(t *testing.T) {
	for dt, scales := range map[tensor.Dtype]floats{G.Float32: {1e-30, 1e-3, 1e19}, G.Float64: {1e-200, 1e-3, 1e200}} {
		for _, scale := range scales {
			for _, p := range []float64{2, 3, 4, 20} {
				x := newInputFactory(dt).newInput(floats{3 * scale, -4 * scale, 0, 0}, 2, 2)
				operand := x
				if p == 3 {
					operand = must(G.Abs(x))
				}
				norms := must(G.Norm(operand, 1, int(p)))
				unit, name := math.Pow(math.Pow(3, p)+math.Pow(4, p), 1/p), fmt.Sprintf("%v-norm at scale %v", p, scale)
				assertRelativelyClose(t, name, dt, autodiff.Value(norms), unit*scale, 0)
				assertRelativelyClose(t, "gradient of "+name, dt, autodiff.Gradient(ops.Sum(norms), x),
					math.Pow(3/unit, p-1), -math.Pow(4/unit, p-1), 0, 0)
			}
		}
	}
}

func TestGorgoniaNormKeepsIntermediateNodes(t *testing.T) {
	x := newInputFactory(G.Float64).newInput(floats{3, 4})
	squares := must(G.Square(x))
	sum := must(G.Sum(squares))
	norm := must(G.Sqrt(sum))
	assertRelativelyClose(t, "gradient of the sum", G.Float64, autodiff.Gradient(norm, sum), 0.1)
	assertRelativelyClose(t, "gradient of the squares", G.Float64, autodiff.Gradient(norm, squares), 0.1, 0.1)
}

func TestMeanAtExtremeScales(t *testing.T) {
	for dt, extremes := range map[tensor.Dtype][2]float64{G.Float32: {1e38, 2e-38}, G.Float64: {5e307, 3e-308}} {
		large, small := extremes[0], extremes[1]
		x := newInputFactory(dt).newInput(floats{3 * large, 3 * large, 0, 2 * large, small, small, small, small}, 2, 4)
		assertRelativelyClose(t, "means of rows", dt, autodiff.Value(ops.Mean(x, 1)), 2*large, small)
		assertRelativelyClose(t, "mean of three", dt, autodiff.Value(ops.Mean(ops.Slice(x, 1, 0, 3), 1)), 2*large, small)
		assertRelativelyClose(t, "Gorgonia's mean", dt, autodiff.Value(ops.Add(must(G.Mean(x)), 1)), large)
	}
}

// Each function is c·‖x‖²/2 near 0, up to a constant.
func TestHessianAtZeroNorm(t *testing.T) {
	norm := func(x *G.Node) *G.Node { return ops.Norm(x, 2) }
	for name, c := range map[string]struct {
		build     func(x *G.Node) *G.Node
		curvature float64
	}{
		"Square":  {func(x *G.Node) *G.Node { return ops.Square(norm(x)) }, 2},
		"Pow":     {func(x *G.Node) *G.Node { return ops.Pow(norm(x), 2) }, 2},
		"cube":    {func(x *G.Node) *G.Node { return ops.Pow(norm(x), 3) }, 0},
		"Mul":     {func(x *G.Node) *G.Node { return ops.Mul(ops.Mul(0.5, norm(x)), norm(x)) }, 1},
		"rows":    {func(x *G.Node) *G.Node { return ops.Sum(ops.Square(ops.Norm(x, 2, 1))) }, 2},
		"Cos":     {func(x *G.Node) *G.Node { return ops.Cos(norm(x)) }, -1},
		"RBF":     {func(x *G.Node) *G.Node { return ops.Exp(ops.Neg(ops.Square(ops.Div(norm(x), 2)))) }, -0.5},
		"Matérn":  {func(x *G.Node) *G.Node { return ops.Mul(ops.Add(1, norm(x)), ops.Exp(ops.Neg(norm(x)))) }, -1},
		"Sqrt":    {func(x *G.Node) *G.Node { return ops.Square(ops.Sqrt(ops.Sum(ops.Square(x)))) }, 2},
		"Abs":     {func(x *G.Node) *G.Node { return ops.Square(ops.Abs(x)) }, 2},
		"Max Abs": {func(x *G.Node) *G.Node { return ops.Square(ops.Norm(ops.ExpandDims(x, 2), math.Inf(1), 2)) }, 2},
		"Huber": {func(x *G.Node) *G.Node {
			return ops.Where(ops.Less(ops.Abs(x), 1), ops.Div(ops.Square(ops.Abs(x)), 2), ops.Sub(ops.Abs(x), 0.5))
		}, 1},
		"length scales": {func(x *G.Node) *G.Node {
			return ops.Square(ops.Div(ops.ExpandDims(ops.Norm(x, 2, 1), 1), ops.Const(x.Graph(), floats{1, 2, 2})))
		}, 3},
		"Gorgonia rows": {func(x *G.Node) *G.Node { return must(G.Square(must(G.Norm(x, 1, 2)))) }, 2},
		"Gorgonia Cos":  {func(x *G.Node) *G.Node { return must(G.Cos(must(G.Norm(must(G.Ravel(x)), 0, 2)))) }, -1},
		"Gorgonia":      {func(x *G.Node) *G.Node { return must(G.Square(must(G.Norm(must(G.Ravel(x)), 0, 2)))) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			x, k := newInputFactory(G.Float64).newInput(floats{0, 0, 0, 0}, 2, 2), c.curvature
			// The value, the gradient and the JVP come first.
			derivatives := evalDerivatives(t, ops.Sum(c.build(x)), x)[1:]
			assertFiniteAndClose(t, derivatives, floats{0, 0, 0, 0, 0, k, 2 * k, 3 * k, 4 * k, k, 2 * k, 3 * k, 4 * k}, 1e-15)
		})
	}
	x := newInputFactory(G.Float64).newInput(floats{0, 4})
	assertFiniteAndClose(t, evalDerivatives(t, ops.Sum(ops.Square(ops.Sqrt(x))), x), floats{4, 1, 1, 3, 0, 0, 0, 0}, 1e-15)
}

func TestDerivativesInTails(t *testing.T) {
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	slope := func(x float64) float64 { return 0.25 / math.Pow(math.Cosh(x/2), 2) }
	curvature := func(x float64) float64 { return -slope(x) * math.Tanh(x/2) }
	withZero := func(x *G.Node) *G.Node { return ops.Concat(0, x, ops.Full(x.Graph(), x.Dtype(), 0, 1)) }
	type scalarFunction = func(float64) float64
	softplus := []scalarFunction{func(x float64) float64 { return math.Log1p(math.Exp(x)) }, sigmoid, slope, curvature}
	logSigmoid := []scalarFunction{
		func(x float64) float64 { return -math.Log1p(math.Exp(-x)) }, func(x float64) float64 { return sigmoid(-x) },
		func(x float64) float64 { return -slope(x) },
	}
	for name, c := range map[string]struct {
		build    func(x *G.Node) *G.Node
		expected []scalarFunction // the value, and then each derivative
	}{
		"Sigmoid":    {ops.Sigmoid, softplus[1:]},
		"Gorgonia":   {func(x *G.Node) *G.Node { return must(G.Sigmoid(x)) }, softplus[1:]},
		"Softplus":   {ops.Softplus, softplus},
		"LogSigmoid": {ops.LogSigmoid, logSigmoid},
		"Expm1":      {ops.Expm1, []scalarFunction{math.Expm1, math.Exp, math.Exp}},
		"Tanh": {ops.Tanh, []scalarFunction{
			math.Tanh, func(x float64) float64 { return 4 * slope(2*x) }, func(x float64) float64 { return 8 * curvature(2*x) },
		}},
		"LogAddExp":  {func(x *G.Node) *G.Node { return ops.LogAddExp(x, 0) }, softplus},
		"LogSumExp":  {func(x *G.Node) *G.Node { return ops.LogSumExp(withZero(x)) }, softplus},
		"Softmax":    {func(x *G.Node) *G.Node { return ops.Index(ops.Softmax(withZero(x), 0), 0, 0) }, softplus[1:]},
		"LogSoftmax": {func(x *G.Node) *G.Node { return ops.Index(ops.LogSoftmax(withZero(x), 0), 0, 0) }, logSigmoid},
	} {
		for dt := range relativeTolerance {
			for _, point := range []float64{-38, -18, -1, 0.5, 3, 18, 38} {
				x := newInputFactory(dt).newInput(floats{point})
				y := c.build(x)
				for order, expected := range c.expected {
					label := fmt.Sprintf("derivative %d of %s at %v", order, name, point)
					assertRelativelyClose(t, label, dt, autodiff.Value(y), expected(point))
					y = ops.Grad(y, x)
				}
			}
		}
	}
	zero := newInputFactory(G.Float64).newInput(floats{0})
	third := ops.Grad(ops.Grad(ops.Grad(ops.Sigmoid(zero), zero), zero), zero)
	assertRelativelyClose(t, "derivative 3 of Sigmoid at 0", G.Float64, autodiff.Value(third), -0.125)
}
