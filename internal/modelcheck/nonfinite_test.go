package modelcheck_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/modelcheck"
)

var (
	errDiverged = errors.New("reduce the step size")
	nan, inf    = math.NaN(), math.Inf(1)
)

func explainDivergence(m modelcheck.Model) error { return modelcheck.ExplainNonFinite(errDiverged, m) }

func (b *builder) addValues(name string, values ...float64) node { return ops.Input(b.g, name, values) }

func TestInvalidDataAreNamed(t *testing.T) {
	runCases(t, explainDivergence, []modelCase{
		{"NaN in a design matrix", "the objective is not finite because x[1,0] is NaN", func(b *builder) node {
			return ops.Sum(ops.Square(ops.MatMul(ops.Input(b.g, "x", []float64{1, 2, nan, 4}, 2, 2), b.addParam("w", 2))))
		}},
		{"infinity in the gradient alone", "the objective has a non-finite gradient because x[1,0] is +Inf",
			func(b *builder) node {
				return ops.Tanh(ops.MatMul(ops.Input(b.g, "x", []float64{1, 2, inf, 4}, 2, 2), b.addParam("w", 2)))
			}},
		{"infinity through slices and segments", "x[2] is -Inf", func(b *builder) node {
			x := ops.Concat(0, b.addParam("w", 1), ops.Slice(b.addValues("x", nan, 1, -inf), 0, 1, 3))
			return b.takeByGroup(ops.SegmentSum(x, ops.Const(b.g, []int{1, 1, 0}), 2))
		}},
		{"Bernoulli coded 1 and 2", "y[1] is 2, which is outside the support or the parameter range of " +
			`logpdf.BernoulliLogit(y, w): correct "y"`, func(b *builder) node {
			return ops.Sum(logpdf.BernoulliLogit(ops.Input(b.g, "y", []int{1, 2, 1}), b.addParam("w")))
		}},
		{"fractional float32 count", "y[1] is 0.1,", func(b *builder) node {
			return logpdf.PoissonLog(ops.Input(b.g, "y", []float32{1, 0.1}), ops.Convert(b.addParam("w"), tensor.Float32))
		}},
		{"negative count in a mixture", "y[1,0] is -1,", func(b *builder) node {
			return ops.LogSumExp(logpdf.NegativeBinomial(ops.Input(b.g, "y", []int{1, -1}, 2, 1), b.addParam("w", 3), 2), 1)
		}},
		{"successes above trials", "trials[1] is 3 and y[1] is 4,", func(b *builder) node {
			return logpdf.BinomialLogit(b.addValues("y", 1, 4), b.addValues("trials", 5, 3), b.addParam("w"))
		}},
		{"zero Gamma variate", "y[1] is 0,", func(b *builder) node {
			return logpdf.Gamma(b.addValues("y", 1, 0), ops.Exp(b.addParam("w")), 1)
		}},
		{"Beta variate of 1", "y[1] is 1,", func(b *builder) node {
			return logpdf.Beta(b.addValues("y", 0.5, 1), 2, ops.Exp(b.addParam("w")))
		}},
		{"zero standard error", "se[0] is 0,", func(b *builder) node {
			return logpdf.Normal(b.addValues("y", 3, 2), b.addParam("w"), b.addValues("se", 0, 1))
		}},
		{"classes counted from 1", "y[2] is 3,", func(b *builder) node {
			return logpdf.CategoricalLogit(b.addValues("y", 1, 2, 3), b.addParam("w", 3))
		}},
		{"unnamed constant", "element [1] of the constant of shape (2) (the variate of logpdf.LogNormal(Const, w, 1)) is -2",
			func(b *builder) node { return logpdf.LogNormal(ops.Const(b.g, []float64{1, -2}), b.addParam("w"), 1) }},
		{"Gorgonia's constant", "element [0] of the constant of shape (2) (argument 2 of -(w, Const)) is NaN",
			func(b *builder) node {
				y := gorgonia.NewConstant(tensor.New(tensor.WithBacking([]float64{nan, 1})))
				return must(gorgonia.Sub(b.addParam("w", 2), y))
			}},
		{"logarithm of the data", "x[1] is -2, which is outside the domain of Log(x)", func(b *builder) node {
			return ops.Mul(b.addParam("w"), ops.Log(b.addValues("x", 1, -2)))
		}},
		{"division by the data", "x[1] is 0,", func(b *builder) node {
			return ops.Div(b.addParam("w"), b.addValues("x", 1, 0))
		}},
		{"NaN beside a masked one", "x[2] is NaN", func(b *builder) node {
			x, y := b.addValues("x", nan, 1, nan), b.addValues("y", nan, 1, 1)
			return ops.Sum(ops.Where(ops.IsFinite(y), logpdf.Normal(y, ops.Mul(x, b.addParam("w")), 1), 0))
		}},
		{"invalid start as well", "y[1] is -1,", func(b *builder) node {
			return ops.Sum(logpdf.Exponential(b.addValues("y", 1, -1), ops.Neg(b.addParam("w"))))
		}},
	})
}

func TestValidDataAreNotReported(t *testing.T) {
	unchanged := errDiverged.Error()
	runCases(t, explainDivergence, []modelCase{
		{"finite objective", unchanged, func(b *builder) node { return ops.Mul(b.addValues("x", 1, 2), b.addParam("w")) }},
		{"masked NaN and a negative scale", unchanged, func(b *builder) node {
			y := b.addValues("y", nan, 1)
			return ops.Sum(ops.Where(ops.IsFinite(y), logpdf.Normal(y, 0, ops.Neg(b.addParam("w"))), 0))
		}},
		{"masked NaN and an infinite derivative", unchanged, func(b *builder) node {
			y := b.addValues("y", nan, 1)
			return ops.Where(ops.IsFinite(y), ops.Sqrt(ops.Sub(b.addParam("w"), y)), 0)
		}},
		{"forbidden transition and a negative scale", unchanged, func(b *builder) node {
			emission := logpdf.Normal(b.addValues("y", 1, 2), 0, ops.Neg(b.addParam("w")))
			return ops.LogSumExp(ops.Add(b.addValues("log transition", -inf, 0), emission))
		}},
		{"latent outside the support", unchanged, func(b *builder) node {
			return ops.Where(b.addValues("observed", 1, 0), logpdf.Gamma(ops.Neg(b.addLatent("z", 2)), 2, 1), 0)
		}},
		{"overflow", unchanged, func(b *builder) node { return ops.Exp(ops.Mul(b.addValues("x", 1000), b.addParam("w"))) }},
	})
}

func TestValuesReplaceThoseOfTheNodes(t *testing.T) {
	b := newBuilder()
	b.Objective = ops.Exp(ops.Mul(b.addValues("x", 1, inf), ops.Log(ops.Neg(b.addParam("w")))))
	assertMessage(t, explainDivergence(b.Model), errDiverged.Error())
	b.Values = []float64{-2}
	assertMessage(t, explainDivergence(b.Model), "x[1] is +Inf")
}

func TestFeedsAreSearchedByExample(t *testing.T) {
	const exampleCount = 50
	rows := slices.Repeat([]float64{1}, exampleCount*2)
	rows[7*2], rows[49*2+1] = nan, inf
	for _, shape := range [][]int{{rowCount, 2}, {2}} {
		b := newBuilder()
		b.Objective = ops.Mean(ops.Square(ops.MatMul(b.addFeed("x", shape...), b.addParam("w", 2))))
		b.Feeds[0].Examples = tensor.New(tensor.WithShape(exampleCount, 2), tensor.WithBacking(rows))
		err := explainDivergence(b.Model)
		if assertMessage(t, err, "x[7,0] is NaN"); !errors.Is(err, errDiverged) {
			t.Errorf("%v does not wrap the failure", err)
		}
		b.Weights = slices.Repeat([]float64{1}, exampleCount)
		b.Weights[7] = 0
		assertMessage(t, explainDivergence(b.Model), "x[49,1] is +Inf")
	}
}
