package logpdf_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
)

type (
	list = []float64
	node = *G.Node
)

var inf, nan = math.Inf(1), math.NaN()

func assertValue(t *testing.T, n node, tolerance float64, expected ...float64) {
	t.Helper()
	actual, err := autodiff.Eval(autodiff.Value(n))
	if err != nil || len(actual) != len(expected) {
		t.Fatalf("got %v and the error %v, expected %v", actual, err, expected)
	}
	for i := range expected {
		if !scalar.Same(actual[i], expected[i]) && !scalar.EqualWithinAbsOrRel(actual[i], expected[i], tolerance, tolerance) {
			t.Fatalf("%s is %v, expected %v", n.Name(), actual, expected)
		}
	}
}

// negativeBinomial multiplies out the probability, which gonum lacks.
func negativeBinomial(mean, size float64) func(k float64) float64 {
	return func(k float64) float64 {
		p := math.Pow(size/(size+mean), size)
		for i := range int(k) {
			p *= (size + float64(i)) / float64(i+1) * mean / (size + mean)
		}
		return math.Log(p)
	}
}

var (
	reals, positives, fractions = list{-3, 0.1, 2, 40}, list{0.01, 1, 2.5, 40}, list{0.01, 0.5, 0.9}
	counts, bits                = list{0, 1, 4, 9}, list{0, 1}
	notCounts                   = list{-1, 0.5, inf, -inf}
	logit                       = math.Log(0.3 / 0.7)
)

var distributions = []struct {
	name            string
	build           func(x node, p []node) node
	params          list
	reference       func(float64) float64
	inside, outside list
}{
	{"Normal", func(x node, p []node) node { return logpdf.Normal(x, p[0], p[1]) }, list{1, 2},
		distuv.Normal{Mu: 1, Sigma: 2}.LogProb, reals, list{inf}},
	{"NormalLog", func(x node, p []node) node { return logpdf.NormalLog(x, p[0], p[1]) }, list{1, math.Ln2},
		distuv.Normal{Mu: 1, Sigma: 2}.LogProb, reals, list{inf}},
	{"LogNormal", func(x node, p []node) node { return logpdf.LogNormal(x, p[0], p[1]) }, list{1, 2},
		distuv.LogNormal{Mu: 1, Sigma: 2}.LogProb, positives, list{-1, 0, inf}},
	{"StudentT", func(x node, p []node) node { return logpdf.StudentT(x, p[0], p[1], p[2]) }, list{3.5, 1, 2},
		distuv.StudentsT{Nu: 3.5, Mu: 1, Sigma: 2}.LogProb, reals, list{-inf}},
	{"Laplace", func(x node, p []node) node { return logpdf.Laplace(x, p[0], p[1]) }, list{1, 3},
		distuv.Laplace{Mu: 1, Scale: 3}.LogProb, reals, list{inf}},
	{"Exponential", func(x node, p []node) node { return logpdf.Exponential(x, p[0]) }, list{3},
		distuv.Exponential{Rate: 3}.LogProb, positives, list{-1, -inf, inf}},
	{"Gamma", func(x node, p []node) node { return logpdf.Gamma(x, p[0], p[1]) }, list{2.5, 3},
		distuv.Gamma{Alpha: 2.5, Beta: 3}.LogProb, positives, list{-1, 0, inf, -inf}},
	{"Gamma of shape 1", func(x node, p []node) node { return logpdf.Gamma(x, p[0], p[1]) }, list{1, 3},
		distuv.Exponential{Rate: 3}.LogProb, positives, list{-1}},
	{"Beta", func(x node, p []node) node { return logpdf.Beta(x, p[0], p[1]) }, list{2.5, 3},
		distuv.Beta{Alpha: 2.5, Beta: 3}.LogProb, fractions, list{-1, 0, 1, 2, inf}},
	{"Bernoulli", func(x node, p []node) node { return logpdf.Bernoulli(x, p[0]) }, list{0.3},
		distuv.Bernoulli{P: 0.3}.LogProb, bits, append(notCounts, 2)},
	{"BernoulliLogit", func(x node, p []node) node { return logpdf.BernoulliLogit(x, p[0]) }, list{logit},
		distuv.Bernoulli{P: 0.3}.LogProb, bits, append(notCounts, 2)},
	{"Binomial", func(x node, p []node) node { return logpdf.Binomial(x, 9, p[0]) }, list{0.3},
		distuv.Binomial{N: 9, P: 0.3}.LogProb, counts, append(notCounts, 10)},
	{"BinomialLogit", func(x node, p []node) node { return logpdf.BinomialLogit(x, 9, p[0]) }, list{logit},
		distuv.Binomial{N: 9, P: 0.3}.LogProb, counts, append(notCounts, 10)},
	{"Poisson", func(x node, p []node) node { return logpdf.Poisson(x, p[0]) }, list{2},
		distuv.Poisson{Lambda: 2}.LogProb, counts, notCounts},
	{"PoissonLog", func(x node, p []node) node { return logpdf.PoissonLog(x, p[0]) }, list{math.Ln2},
		distuv.Poisson{Lambda: 2}.LogProb, counts, notCounts},
	{"NegativeBinomial", func(x node, p []node) node { return logpdf.NegativeBinomial(x, p[0], p[1]) }, list{2, 3.5},
		negativeBinomial(2, 3.5), counts, notCounts},
	{"NegativeBinomialLog", func(x node, p []node) node { return logpdf.NegativeBinomialLog(x, p[0], p[1]) },
		list{math.Ln2, 3.5}, negativeBinomial(2, 3.5), counts, notCounts},
	{"Categorical", func(x node, p []node) node { return logpdf.Categorical(x, ops.Stack(0, p...)) }, list{1, 2, 5},
		distuv.NewCategorical(list{1, 2, 5}, nil).LogProb, list{2, 0, 1, 2}, append(notCounts, 3)},
	{"CategoricalLogit", func(x node, p []node) node { return logpdf.CategoricalLogit(x, ops.Log(ops.Stack(0, p...))) },
		list{1, 2, 5}, distuv.NewCategorical(list{1, 2, 5}, nil).LogProb, list{2, 0, 1, 2}, append(notCounts, 3)},
}

func newScalars(g *G.ExprGraph, dt tensor.Dtype, values list) (inputs, converted []node) {
	for i, v := range values {
		inputs = append(inputs, ops.Scalar(g, fmt.Sprint("p", i), v))
		converted = append(converted, ops.Convert(inputs[i], dt))
	}
	return inputs, converted
}

func TestValuesAgainstGonum(t *testing.T) {
	for _, distribution := range distributions {
		for dt, tolerance := range map[tensor.Dtype]float64{G.Float64: 1e-12, G.Float32: 1e-5} {
			t.Run(distribution.name+"/"+dt.String(), func(t *testing.T) {
				x, expected := list{nan}, list{nan}
				for _, v := range distribution.inside {
					x, expected = append(x, v), append(expected, distribution.reference(v))
				}
				for _, v := range distribution.outside {
					x, expected = append(x, v), append(expected, -inf)
				}
				g := G.NewGraph()
				_, params := newScalars(g, dt, distribution.params)
				assertValue(t, distribution.build(ops.Convert(ops.Input(g, "x", x), dt), params), tolerance, expected...)
			})
		}
	}
}

func TestDerivatives(t *testing.T) {
	for _, distribution := range distributions {
		t.Run(distribution.name, func(t *testing.T) {
			g := G.NewGraph()
			wrt, params := newScalars(g, G.Float64, distribution.params)
			x := ops.Input(g, "x", distribution.inside)
			// a continuous distribution
			if distribution.inside[0] != math.Floor(distribution.inside[0]) || distribution.inside[0] < 0 {
				wrt = append(wrt, x)
			}
			y := distribution.build(x, params)
			for _, n := range []node{y, ops.Grad(y, wrt[0]), ops.Grad(y, wrt[len(wrt)-1])} {
				if err := autodiff.CheckGradient(n, wrt...); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

// A fit drives nu and size up without limit when the data are in fact normal or Poisson.
func TestLimitsOfLargeParameters(t *testing.T) {
	g := G.NewGraph()
	k := ops.Input(g, "k", counts)
	each := func(f func(float64) float64) (values list) {
		for _, x := range counts {
			values = append(values, f(x))
		}
		return values
	}
	for _, size := range (list{9999, 10001, 1e8, 1e14, 1e30}) {
		multiplied := func(k float64) float64 {
			logP := -size * math.Log1p(2/size)
			for i := range int(k) {
				logP += math.Log((size + float64(i)) / (size + 2) * 2 / float64(i+1))
			}
			return logP
		}
		assertValue(t, logpdf.NegativeBinomial(k, 2, ops.Scalar(g, fmt.Sprint(size), size)), 1e-10, each(multiplied)...)
	}
	assertValue(t, logpdf.StudentT(k, 30000, 0, 1), 1e-10, each(distuv.StudentsT{Nu: 30000, Sigma: 1}.LogProb)...)
	assertValue(t, logpdf.StudentT(k, 1e17, 0, 1), 1e-12, each(distuv.UnitNormal.LogProb)...)

	// To first order in 1/size, the log-probability exceeds Poisson's by ((k − mean)² − k)/(2·size).
	logSize := ops.Input(g, "log size", each(func(float64) float64 { return math.Log(1e8) }))
	slope := ops.Grad(logpdf.NegativeBinomial(k, 2, ops.Exp(logSize)), logSize)
	assertValue(t, ops.Mul(slope, -2e8), 1e-5, each(func(k float64) float64 { return (k-2)*(k-2) - k })...)
}

func TestBoundaries(t *testing.T) {
	g := G.NewGraph()
	v := func(values ...float64) node { return ops.Input(g, fmt.Sprint(len(g.AllNodes())), values) }
	assertValue(t, logpdf.Gamma(0, v(0.5, 1, 2), 3), 1e-15, inf, math.Log(3), -inf)
	assertValue(t, logpdf.Beta(v(0, 1), v(1, 2), v(2, 1)), 1e-15, math.Ln2, math.Ln2)
	assertValue(t, logpdf.Bernoulli(v(0, 1, 0, 1), v(0, 0, 1, 1)), 0, 0, -inf, -inf, 0)
	assertValue(t, logpdf.BernoulliLogit(v(0, 1, 0, 1, 0), v(-inf, -inf, inf, inf, 800)), 0, 0, -inf, -inf, 0, -800)
	assertValue(t, logpdf.Binomial(v(0, 3, 0), v(3, 3, 0), v(0, 1, 0.5)), 1e-15, 0, 0, 0)
	assertValue(t, logpdf.BinomialLogit(v(0, 3), 3, v(-inf, inf)), 1e-15, 0, 0)
	assertValue(t, logpdf.Poisson(v(0, 1), 0), 0, 0, -inf)
	assertValue(t, logpdf.NegativeBinomial(v(0, 1), 0, 2), 1e-15, 0, -inf)
	assertValue(t, logpdf.CategoricalLogit(v(0, 1), v(0, -inf)), 0, 0, -inf)
	assertValue(t, logpdf.Poisson(ops.Input(g, "counts", []int{2}), ops.Input(g, "mean", []float32{1})), 1e-6, -1-math.Ln2)

	mean := v(0, 2)
	assertValue(t, ops.Grad(logpdf.Poisson(v(0, 1), mean), mean), 0, -1, -0.5)

	minus := v(-0.5)
	for _, n := range []node{
		logpdf.Normal(1, 0, minus), logpdf.LogNormal(1, 0, minus), logpdf.StudentT(1, minus, 0, 1),
		logpdf.Laplace(1, 0, minus),
		logpdf.Exponential(1, minus), logpdf.Gamma(1, minus, 1), logpdf.Gamma(1, 1, minus), logpdf.Beta(0.5, minus, 1),
		logpdf.Bernoulli(0, minus), logpdf.Binomial(0, 2, minus), logpdf.Poisson(0, minus),
		logpdf.NegativeBinomial(0, minus, 1), logpdf.NegativeBinomial(0, 1, minus), logpdf.Categorical(0, v(2, -1)),
	} {
		assertValue(t, n, 0, nan)
	}
}

func TestCategoricalByRows(t *testing.T) {
	g := G.NewGraph()
	weights := ops.Input(g, "weights", list{1, 3, 1, 1}, 2, 2)
	assertValue(t, logpdf.Categorical(ops.Input(g, "k", []int{1, 0}), weights), 1e-15, math.Log(0.75), -math.Ln2)
	assertValue(t, logpdf.Categorical(0, weights), 1e-15, math.Log(0.25), -math.Ln2)
}

func TestMultivariateNormalAgainstGonum(t *testing.T) {
	mean, covariance, x := list{1, 0, -1}, list{4, 1, -1, 1, 3, 0.5, -1, 0.5, 2}, list{0, 0, 0, 2, -3, 1}
	reference, _ := distmv.NewNormal(mean, mat.NewSymDense(3, covariance), nil)
	g := G.NewGraph()
	rows, m, c := ops.Input(g, "x", x, 2, 3), ops.Input(g, "mean", mean), ops.Input(g, "covariance", covariance, 3, 3)
	expected := list{reference.LogProb(x[:3]), reference.LogProb(x[3:])}
	y := logpdf.MultivariateNormal(rows, m, ops.Cholesky(c))
	assertValue(t, y, 1e-12, expected...)
	assertValue(t, logpdf.MultivariateNormal(ops.Index(rows, 0, 1), m, ops.Cholesky(c)), 1e-12, expected[1])
	assertValue(t, logpdf.MultivariateNormal(rows, m, ops.Cholesky(ops.Stack(0, c, c))), 1e-12, expected...)
	if err := autodiff.CheckGradient(y, rows, m, c); err != nil {
		t.Error(err)
	}
}
