package autodiff_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// evalDerivatives returns y, its gradient in x, its JVP and its Hessian-vector product by both nestings, end to end.
func evalDerivatives(t *testing.T, y, x *G.Node) floats {
	t.Helper()
	direction := ops.Convert(ops.Const(x.Graph(), sequence(x.Shape().TotalSize()), x.Shape()...), x.Dtype())
	return slices.Concat(
		eval(t, autodiff.Value(y)), eval(t, autodiff.Gradient(y, x)), eval(t, autodiff.Value(ops.JVP(y, x, direction))),
		eval(t, autodiff.HVP(y, x, direction)), eval(t, autodiff.Value(ops.JVP(ops.Grad(y, x), x, direction))))
}

func assertFiniteAndClose(t *testing.T, actual, expected floats, tolerance float64) {
	t.Helper()
	isNonFinite := func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }
	if slices.ContainsFunc(actual, isNonFinite) || !allClose(actual, expected, tolerance) {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}

// The oracle is the forward algorithm on probabilities, in which nothing is infinite.
func TestLeftToRightHMM(t *testing.T) {
	const stateCount, stepCount = 4, 3 // the last state is never reached
	s := newInputFactory(G.Float64)
	theta := s.normal(1, stateCount+stepCount, stateCount)
	allowed := s.newInput(floats{1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 1}, stateCount, stateCount)
	initial, logits := s.newInput(floats{1, 0, 0, 0}), ops.Slice(theta, 0, 0, stateCount)
	weights := ops.Mul(allowed, ops.Exp(logits))
	transition := ops.Div(weights, ops.ExpandDims(ops.Sum(weights, 1), 1))
	emission := func(step int) *G.Node { return ops.Index(theta, 0, stateCount+step) }
	probability := ops.Mul(initial, ops.Exp(emission(0)))
	for step := 1; step < stepCount; step++ {
		probability = ops.Mul(ops.MatMul(probability, transition), ops.Exp(emission(step)))
	}
	expected := evalDerivatives(t, ops.Log(ops.Sum(probability)), theta)

	for transitionName, logTransition := range map[string]*G.Node{
		"Log":         ops.Log(transition),
		"LogSoftmax":  ops.LogSoftmax(ops.Add(logits, ops.Log(allowed)), 1),
		"Log Softmax": ops.Log(ops.Softmax(ops.Where(allowed, logits, math.Inf(-1)), 1)),
	} {
		for sumName, sumRows := range map[string]func(*G.Node) *G.Node{
			"LogSumExp":   func(x *G.Node) *G.Node { return ops.LogSumExp(x, 0) },
			"Log Sum Exp": func(x *G.Node) *G.Node { return ops.Log(ops.Sum(ops.Exp(x), 0)) },
			"LogAddExp": func(x *G.Node) *G.Node {
				total := ops.Index(x, 0, 0)
				for i := 1; i < stateCount; i++ {
					total = ops.LogAddExp(total, ops.Index(x, 0, i))
				}
				return total
			},
		} {
			t.Run(transitionName+"/"+sumName, func(t *testing.T) {
				alpha := ops.Add(ops.Log(initial), emission(0))
				for step := 1; step < stepCount; step++ {
					alpha = ops.Add(sumRows(ops.Add(ops.ExpandDims(alpha, 1), logTransition)), emission(step))
				}
				assertFiniteAndClose(t, evalDerivatives(t, ops.LogSumExp(alpha), theta), expected, 1e-12)
			})
		}
	}
}

// Each model has one term for each row of its data. The oracle is the same model on finite data.
func TestMaskedRowsGiveNoDerivative(t *testing.T) {
	column := func(w *G.Node, j int) *G.Node { return ops.Index(w, 1, j) }
	models := map[string]func(x, w *G.Node) *G.Node{
		"regression": func(x, w *G.Node) *G.Node {
			return ops.Square(ops.Sub(ops.MatMul(x, column(w, 0)), column(x, 1)))
		},
		"network": func(x, w *G.Node) *G.Node {
			return ops.Sum(ops.Sigmoid(ops.MatMul(ops.Tanh(ops.MatMul(ops.Softplus(ops.MatMul(x, w)), w)), w)), 1)
		},
		"classifier": func(x, w *G.Node) *G.Node { return column(ops.LogSoftmax(ops.MatMul(ops.Relu(x), w), 1), 0) },
		"broadcast": func(x, w *G.Node) *G.Node {
			cube := ops.Sin(ops.Mul(ops.ExpandDims(x, 1), w))
			return ops.Sqrt(ops.Mean(ops.Transpose(ops.Reshape(ops.Exp(cube), 4, 4)), 0))
		},
		"gather": func(x, w *G.Node) *G.Node {
			group := ops.Const(x.Graph(), []int{0, 1, 1, 0})
			return ops.Norm(ops.Div(ops.Take(w, group, 0), ops.Cumsum(x, 1)), 2, 1)
		},
		"maximum": func(x, w *G.Node) *G.Node { return ops.Lgamma(ops.Max(ops.Abs(ops.MatMul(x, w)), 1)) },
	}
	masks := map[string]func(terms *G.Node) *G.Node{
		"Where": func(terms *G.Node) *G.Node {
			return ops.Where(ops.Const(terms.Graph(), floats{1, 0, 1, 1}), terms, 0)
		},
		"nested Where": func(terms *G.Node) *G.Node {
			for _, keep := range []floats{{1, 1, 1, 1}, {1, 0, 1, 1}, {1, 1, 1, 1}, {1, 1, 1, 1}, {1, 1, 1, 0}} {
				terms = ops.Where(ops.Const(terms.Graph(), keep), ops.Sin(terms), 0)
			}
			return terms
		},
		"Take":   func(terms *G.Node) *G.Node { return ops.Take(terms, ops.Const(terms.Graph(), []int{0, 3, 3}), 0) },
		"Stride": func(terms *G.Node) *G.Node { return ops.Stride(terms, 0, 0, 4, 2) },
	}
	for modelName, model := range models {
		for maskName, mask := range masks {
			t.Run(modelName+"/"+maskName, func(t *testing.T) {
				evalWithRow := func(row ...float64) floats {
					s := newInputFactory(G.Float64)
					x, w := s.newInput(slices.Concat(floats{1, 2}, row, floats{0.5, -1, 2, 0.25}), 4, 2), s.normal(1, 2, 2)
					return evalDerivatives(t, ops.Sum(mask(model(x, w))), w)
				}
				expected := evalWithRow(1, 1)
				assertFiniteAndClose(t, evalWithRow(math.NaN(), 1), expected, 1e-12)
				assertFiniteAndClose(t, evalWithRow(0, math.Inf(1)), expected, 1e-12)
			})
		}
	}
}

func TestZeroAdjointAbsorbsNonFiniteDerivative(t *testing.T) {
	inf := math.Inf(1)
	sigmoidSlope := math.E / (1 + math.E) / (1 + math.E)
	for name, c := range map[string]struct {
		build          func(x, data *G.Node) *G.Node
		x, data, slope floats
	}{
		"zero weight on a root": {
			func(x, weight *G.Node) *G.Node { return ops.Mul(weight, ops.Sqrt(x)) }, floats{0, 4}, floats{0, 1}, floats{0, 0.25},
		},
		"zero weight under a root": {
			func(x, weight *G.Node) *G.Node { return ops.Sqrt(ops.Mul(weight, x)) }, floats{3, 4}, floats{0, 1}, floats{0, 0.25},
		},
		"dose of zero": {
			func(x, logDose *G.Node) *G.Node { return ops.Sigmoid(ops.Mul(ops.Index(x, 0, 0), logDose)) },
			floats{1}, floats{-inf, 1}, floats{sigmoidSlope},
		},
		"logarithm in a design matrix": {
			func(x, dose *G.Node) *G.Node { return ops.Sigmoid(ops.MatMul(ops.Reshape(ops.Log(dose), 2, 2), x)) },
			floats{1, 1}, floats{0, 1, math.E, 1}, floats{sigmoidSlope, 0},
		},
		"infinite censoring time": {
			func(x, time *G.Node) *G.Node { return ops.Exp(ops.Neg(ops.Mul(ops.Index(x, 0, 0), time))) },
			floats{1}, floats{inf, 1}, floats{-1 / math.E},
		},
		"overflow in a Gumbel tail": {
			func(x, _ *G.Node) *G.Node {
				return ops.Exp(ops.Neg(ops.Exp(x)))
			}, floats{800, 0}, floats{0}, floats{0, -1 / math.E},
		},
		"temperature of masked logits": {
			func(x, logits *G.Node) *G.Node {
				return ops.LogSumExp(ops.Div(logits, x))
			}, floats{2}, floats{-inf, 1}, floats{-0.25},
		},
		"clipped product": {
			func(x, data *G.Node) *G.Node { return ops.Clip(ops.MatMul(ops.Reshape(data, 2, 2), x), -9, 9) },
			floats{1, 1}, floats{inf, 1, 2, 3}, floats{2, 3},
		},
		"LogSumExp of no mass": {
			func(x, _ *G.Node) *G.Node { return ops.LogSumExp(x) }, floats{-inf, -inf}, floats{0}, floats{0, 0},
		},
		"masked Softmax of no mass": {
			func(x, keep *G.Node) *G.Node {
				return ops.Where(keep, ops.Index(ops.Softmax(ops.Reshape(x, 2, 2), 1), 1, 0), 0)
			}, floats{-inf, -inf, 0, 0}, floats{0, 1}, floats{0, 0, 0.25, -0.25},
		},
	} {
		for _, dt := range []*inputFactory{newInputFactory(G.Float32), newInputFactory(G.Float64)} {
			t.Run(fmt.Sprint(name, "/", dt.dt), func(t *testing.T) {
				x := dt.newInput(c.x)
				y := c.build(x, dt.newInput(c.data))
				assertFiniteAndClose(t, eval(t, autodiff.Gradient(y, x)), c.slope, 1e-6)
			})
		}
	}
}

func TestZeroDirectionAbsorbsInfiniteDerivative(t *testing.T) {
	s := newInputFactory(G.Float64)
	x, direction := s.newInput(floats{0, 4}), s.newInput(floats{0, 1})
	assertFiniteAndClose(t, eval(t, autodiff.Value(ops.JVP(ops.Sqrt(x), x, direction))), floats{0, 0.25}, 0)
	assertFiniteAndClose(t, eval(t, autodiff.HVP(ops.Pow(x, 1.5), x, direction)), floats{0, 0.375}, 1e-15)
}

func TestUnmaskedNaNAndInfinityPropagate(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	s := newInputFactory(G.Float64)
	beta, keep, design := s.newInput(floats{1, 2}), s.newInput(floats{1, 0, 1}),
		s.newInput(floats{nan, 1, nan, 2, 3, 4}, 3, 2)
	masked := ops.Where(keep, ops.MatMul(design, beta), 0)
	edge, invalid := s.newInput(floats{0, -1}), s.newInput(floats{nan, 1})
	for name, c := range map[string]struct {
		output   autodiff.Output
		expected floats
	}{
		"row that is kept": {autodiff.Value(ops.Index(ops.Grad(masked, beta), 0, 0)), floats{nan}},
		"its JVP":          {autodiff.Value(ops.JVP(masked, beta, beta)), floats{nan, 0, 11}},
		"Sqrt":             {autodiff.Gradient(ops.Sqrt(edge), edge), floats{inf, nan}},
		"Exp of Sqrt":      {autodiff.Value(ops.JVP(ops.Exp(ops.Sqrt(edge)), edge, beta)), floats{inf, nan}},
		"Square of Sqrt":   {autodiff.Gradient(ops.Square(ops.Sqrt(edge)), edge), floats{1, nan}},
		"kink":             {autodiff.Gradient(ops.Sqrt(ops.Square(edge)), edge), floats{nan, -1}},
		"LogSumExp":        {autodiff.Gradient(ops.LogSumExp(invalid), invalid), floats{nan, nan}},
		"Softmax":          {autodiff.Value(ops.Softmax(invalid, 0)), floats{nan, nan}},
		"Max":              {autodiff.Gradient(ops.Exp(ops.Max(invalid)), invalid), floats{nan, nan}},
		"Norm":             {autodiff.Gradient(ops.Norm(invalid, 2), invalid), floats{nan, nan}},
		"Sigmoid":          {autodiff.Gradient(ops.Mul(ops.Sigmoid(invalid), ops.Sub(beta, 2)), invalid), floats{nan, 0}},
	} {
		if actual := eval(t, c.output); !allClose(actual, c.expected, 0) {
			t.Errorf("%s: actual %v, expected %v", name, actual, c.expected)
		}
	}
}
