package logpdf_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// The textbook formulas, in multiple precision.

func bigLogBeta(a, b bigFloat) bigFloat {
	return sub(add(bigLgamma(a), bigLgamma(b)), bigLgamma(add(a, b)))
}

func bigLogPowers(a, b, p bigFloat) bigFloat {
	return add(mul(a, bigLog(p)), mul(b, bigLog(sub(toBig(1), p))))
}

func bigPoisson(k, mean bigFloat) bigFloat {
	return sub(mul(k, bigLog(mean)), add(mean, bigLgamma(shift(k, 1))))
}

func bigBinomial(k, n, p bigFloat) bigFloat {
	logChoose := sub(bigLgamma(shift(n, 1)), add(bigLgamma(shift(k, 1)), bigLgamma(shift(sub(n, k), 1))))
	return add(logChoose, bigLogPowers(k, sub(n, k), p))
}

func bigNegativeBinomial(k, mean, size bigFloat) bigFloat {
	logChoose := sub(bigLgamma(add(k, size)), add(bigLgamma(size), bigLgamma(shift(k, 1))))
	return add(logChoose, bigLogPowers(k, size, div(mean, add(mean, size))))
}

func bigStudentT(x, nu bigFloat) bigFloat {
	constant := add(bigLogBeta(scale(nu, 0.5), toBig(0.5)), scale(bigLog(nu), 0.5))
	return sub(mul(scale(shift(nu, 1), -0.5), bigLog(shift(div(mul(x, x), nu), 1))), constant)
}

// A sampler draws arguments whose shapes and counts are log-uniform from 0.1 to maxShape.
type sampler struct {
	*rand.Rand
	maxShape float64
}

func (s sampler) drawShape() float64 { return 0.1 * math.Pow(10*s.maxShape, s.Float64()) }
func (s sampler) drawCount() float64 { return math.Floor(s.drawShape()) }

// drawLogRatio is a few standard deviations of the logarithm of a variate whose shape is the least of those given,
// and sometimes a value far in the tail.
func (s sampler) drawLogRatio(shapes ...float64) float64 {
	if s.IntN(4) == 0 {
		return 3 * s.NormFloat64()
	}
	return 2 * s.NormFloat64() / math.Sqrt(1+slices.Min(shapes))
}

// drawLogit is near the logit of the proportion of successes, but no closer to 1 than float32 resolves.
func (s sampler) drawLogit(successes, failures float64) float64 {
	return min(math.Log((successes+0.5)/(failures+0.5))+s.drawLogRatio(successes, failures), 15)
}

func (s sampler) drawBinomial(link func(logit float64) float64) list {
	k, failures := s.drawCount(), s.drawCount()
	return list{k, k + failures, link(s.drawLogit(k, failures))}
}

func (s sampler) drawNegativeBinomial(link func(mean float64) float64) list {
	k, size := s.drawCount(), s.drawShape()
	return list{k, link((k + 0.1) * math.Exp(s.drawLogRatio(k, size))), size}
}

func identity(x float64) float64 { return x }
func sigmoid(x float64) float64  { return 1 / (1 + math.Exp(-x)) }

// boundShapeTerms is 1 for a shape that is not large. A derivative falls as (x/shape)² where the shape is the larger,
// and may lose seven digits of that.
func boundShapeTerms(shape, x float64) float64 {
	if shape <= 1000 {
		return 1
	}
	return min(1, 1e7*(x+1)*(x+1)/(shape*shape))
}

var cancellingDensities = []struct {
	name      string
	build     func(v []node) node
	reference func(v []bigFloat) bigFloat
	draw      func(s sampler) list

	// termSizes is the order of the terms that cancel in the derivative in each argument after the counts.
	termSizes func(v list) list
}{
	{"Poisson", func(v []node) node { return logpdf.Poisson(v[0], v[1]) },
		func(v []bigFloat) bigFloat { return bigPoisson(v[0], v[1]) },
		func(s sampler) list { return s.drawNegativeBinomial(identity)[:2] },
		func(list) list { return list{1} }},
	{"PoissonLog", func(v []node) node { return logpdf.PoissonLog(v[0], v[1]) },
		func(v []bigFloat) bigFloat { return bigPoisson(v[0], bigExp(v[1])) },
		func(s sampler) list { return s.drawNegativeBinomial(math.Log)[:2] },
		func(v list) list { return v[:1] }},
	{"Binomial", func(v []node) node { return logpdf.Binomial(v[0], v[1], v[2]) },
		func(v []bigFloat) bigFloat { return bigBinomial(v[0], v[1], v[2]) },
		func(s sampler) list { return s.drawBinomial(sigmoid) },
		func(v list) list { return list{min(v[0]/v[2], (v[1]-v[0])/(1-v[2]))} }},
	{"BinomialLogit", func(v []node) node { return logpdf.BinomialLogit(v[0], v[1], v[2]) },
		func(v []bigFloat) bigFloat { return bigBinomial(v[0], v[1], div(bigExp(v[2]), shift(bigExp(v[2]), 1))) },
		func(s sampler) list { return s.drawBinomial(identity) },
		func(v list) list { return list{min(v[0], v[1]-v[0])} }},
	{"NegativeBinomial", func(v []node) node { return logpdf.NegativeBinomial(v[0], v[1], v[2]) },
		func(v []bigFloat) bigFloat { return bigNegativeBinomial(v[0], v[1], v[2]) },
		func(s sampler) list { return s.drawNegativeBinomial(identity) },
		func(v list) list { return list{min(v[0], v[2]+1000) / v[1], boundShapeTerms(v[2], v[0]+v[1])} }},
	{"NegativeBinomialLog", func(v []node) node { return logpdf.NegativeBinomialLog(v[0], v[1], v[2]) },
		func(v []bigFloat) bigFloat { return bigNegativeBinomial(v[0], bigExp(v[1]), v[2]) },
		func(s sampler) list { return s.drawNegativeBinomial(math.Log) },
		func(v list) list { return list{min(v[0], v[2]+1000), boundShapeTerms(v[2], v[0]+math.Exp(v[1]))} }},
	{"Gamma", func(v []node) node { return logpdf.Gamma(v[0], v[1], v[2]) },
		func(v []bigFloat) bigFloat { return add(bigPoisson(v[1], mul(v[0], v[2])), bigLog(div(v[1], v[0]))) },
		func(s sampler) list {
			shape, rate := s.drawShape(), s.drawShape()
			return list{shape / rate * math.Exp(s.drawLogRatio(shape)), shape, rate}
		},
		func(v list) list { return list{v[2], 1, v[0]} }},
	{"Beta", func(v []node) node { return logpdf.Beta(v[0], v[1], v[2]) },
		func(v []bigFloat) bigFloat {
			return sub(bigLogPowers(shift(v[1], -1), shift(v[2], -1), v[0]), bigLogBeta(v[1], v[2]))
		},
		func(s sampler) list {
			a, b := s.drawShape(), s.drawShape()
			return list{sigmoid(s.drawLogit(a, b)), a, b}
		},
		func(v list) list {
			return list{min(v[1]/v[0], v[2]/(1-v[0])), 1, 1}
		}},
	{"StudentT", func(v []node) node { return logpdf.StudentT(v[0], v[1], 0, 1) },
		func(v []bigFloat) bigFloat { return bigStudentT(v[0], v[1]) },
		func(s sampler) list { return list{math.Exp(2 * s.NormFloat64()), s.drawShape()} },
		func(v list) list { return list{0, boundShapeTerms(v[1]/2, v[0]*v[0])} }},
}

// differentiate returns the reference's value, and its derivative in argument i by a forward difference.
func differentiate(reference func([]bigFloat) bigFloat, arguments list, i int) (value, derivative float64) {
	var v []bigFloat
	for _, x := range arguments {
		v = append(v, toBig(x))
	}
	before, step := reference(v), toBig(math.Abs(arguments[i])*1e-30+1e-60)
	v[i] = add(v[i], step)
	return toFloat(before), toFloat(div(sub(reference(v), before), step))
}

// evaluateWithGradients returns the value of a density and then its gradient in each argument, for each row.
func evaluateWithGradients(t *testing.T, build func([]node) node, dt tensor.Dtype, rows []list) (results []list) {
	t.Helper()
	g := G.NewGraph()
	var inputs []node
	for i := range rows[0] {
		var column list
		for _, row := range rows {
			column = append(column, row[i])
		}
		inputs = append(inputs, ops.Convert(ops.Input(g, fmt.Sprint("argument ", i), column), dt))
	}
	y := build(inputs)
	outputs := []autodiff.Output{autodiff.Value(y)}
	for _, x := range inputs {
		outputs = append(outputs, autodiff.Gradient(y, x))
	}
	f, err := autodiff.Compile(outputs...)
	if err == nil {
		err = f.Run()
	}
	if err != nil {
		t.Fatal(err)
	}
	for i := range outputs {
		results = append(results, f.Floats(i))
	}
	return results
}

// A float64 result may be wrong by what a few dozen ulps in an argument would cause. A float32 result is computed in
// float64, so it has that error and one rounding.
func TestLargeArgumentsAgainstMultiplePrecision(t *testing.T) {
	const rowCount, argumentError = 20, 64 * 0x1p-52
	for seed, density := range cancellingDensities {
		for dt, rounding := range map[tensor.Dtype]float64{G.Float64: 1e-11, G.Float32: 2e-7} {
			t.Run(density.name+"/"+dt.String(), func(t *testing.T) {
				s := sampler{rand.New(rand.NewPCG(uint64(seed), uint64(dt.Size()))), 1e15}
				rows := make([]list, rowCount)
				for r := range rows {
					for _, x := range density.draw(s) {
						if dt == G.Float32 {
							x = float64(float32(x))
						}
						rows[r] = append(rows[r], x)
					}
				}
				results := evaluateWithGradients(t, density.build, dt, rows)
				for r, row := range rows {
					countArity := len(row) - len(density.termSizes(row))
					var value, derivative, sensitivity float64
					for i := countArity; i < len(row); i++ {
						value, derivative = differentiate(density.reference, row, i)
						sensitivity += math.Abs(derivative * row[i])
						tolerance := rounding*math.Abs(derivative) + argumentError*density.termSizes(row)[i-countArity]
						if actual := results[1+i][r]; !(math.Abs(actual-derivative) <= tolerance) {
							t.Errorf("the derivative in argument %d of %v is %v, expected %v", i, row, actual, derivative)
						}
					}
					tolerance := rounding*max(math.Abs(value), 1) + argumentError*sensitivity
					if actual := results[0][r]; !(math.Abs(actual-value) <= tolerance) {
						t.Errorf("the value at %v is %v, expected %v", row, actual, value)
					}
				}
			})
		}
	}
}

func TestCountAtItsMean(t *testing.T) {
	g := G.NewGraph()
	k := ops.Input(g, "k", []float32{1e7})
	assertValue(t, logpdf.Poisson(k, k), 1e-7, -8.977986367)
	assertValue(t, logpdf.Poisson(ops.Input(g, "wide k", list{1e15}), 1e15), 1e-14, -math.Log(2e15*math.Pi)/2)

	assertValue(t, logpdf.Binomial(0, ops.Scalar(g, "n", 1e15), 3e-15), 1e-14, -3)

	// An integer count is not rounded to float32, and eˣ and σ(x) keep their logarithms.
	count := ops.Input(g, "count", []int{1<<24 + 1})
	assertValue(t, logpdf.Binomial(1<<24, count, ops.Input(g, "p", []float32{1})), 0, -inf)
	assertValue(t, logpdf.Binomial(0, 2, ops.Sigmoid(ops.Input(g, "logit", []float32{200}))), 1e-7, -400)
	assertValue(t, logpdf.Poisson(1, ops.Exp(ops.Input(g, "log mean", []float32{-200}))), 1e-7, -200)
}

func TestInfiniteParameters(t *testing.T) {
	g := G.NewGraph()
	k := ops.Input(g, "k", list{0, 1, 7, 5000})
	for _, dt := range []tensor.Dtype{G.Float64, G.Float32} {
		mean := ops.Convert(ops.Input(g, "mean "+dt.String(), list{2, 0.1, 9, 5100}), dt)
		k, infinite := ops.Convert(k, dt), ops.Convert(ops.Scalar(g, "infinite "+dt.String(), inf), dt)
		for limit, equivalents := range map[node][]node{
			logpdf.Normal(k, mean, 2): {logpdf.StudentT(k, inf, mean, 2), logpdf.StudentT(k, infinite, mean, 2)},
			logpdf.Poisson(k, mean): {
				logpdf.NegativeBinomial(k, mean, inf), logpdf.NegativeBinomial(k, mean, infinite),
				logpdf.NegativeBinomialLog(k, ops.Log(mean), infinite),
			},
		} {
			tolerance := map[tensor.Dtype]float64{G.Float64: 1e-11, G.Float32: 1e-5}[dt]
			for _, y := range equivalents {
				assertValue(t, ops.Sub(y, limit), tolerance, 0, 0, 0, 0)
				assertValue(t, ops.Sub(ops.Grad(y, mean), ops.Grad(limit, mean)), tolerance, 0, 0, 0, 0)
				assertValue(t, ops.Grad(y, infinite), 0, 0)
			}
		}
	}
	infinite := ops.Scalar(g, "infinite", inf)
	for _, y := range []node{
		logpdf.Poisson(k, infinite), logpdf.PoissonLog(k, infinite), logpdf.NegativeBinomial(k, infinite, 2),
		logpdf.NegativeBinomialLog(k, infinite, 2), logpdf.BinomialLogit(k, 6000, infinite),
		logpdf.Normal(k, infinite, 1), logpdf.Normal(k, 0, infinite), logpdf.StudentT(k, 3, 0, infinite),
		logpdf.Laplace(k, 0, infinite), logpdf.Exponential(ops.Add(k, infinite), 0), logpdf.Gamma(ops.Add(k, 1), 2, 0),
		logpdf.BernoulliLogit(ops.Add(k, infinite), 1),
	} {
		assertValue(t, y, 0, -inf, -inf, -inf, -inf)
	}
	assertValue(t, logpdf.NegativeBinomial(k, 0, 2), 1e-15, 0, -inf, -inf, -inf)
	assertValue(t, logpdf.NegativeBinomialLog(k, -inf, 2), 1e-15, 0, -inf, -inf, -inf)
	assertValue(t, logpdf.BinomialLogit(k, 5000, -inf), 0, 0, -inf, -inf, -inf)
	assertValue(t, logpdf.Binomial(k, 5000, 1), 0, -inf, -inf, -inf, 0)
}

func TestInvalidParameters(t *testing.T) {
	g := G.NewGraph()
	trials, invalid := ops.Input(g, "trials", list{2.5, -1, inf, nan}), ops.Input(g, "invalid", list{0, -3, -inf, nan})
	for _, x := range (list{0, 1, 7}) {
		for _, y := range []node{
			logpdf.Binomial(x, trials, 0.5), logpdf.BinomialLogit(x, trials, 0),
			logpdf.Normal(x, 0, invalid), logpdf.LogNormal(x, 1, invalid), logpdf.Laplace(x, 0, invalid),
			logpdf.StudentT(x, invalid, 0, 1), logpdf.StudentT(x, 3, 0, invalid),
			logpdf.NegativeBinomial(x, 2, invalid), logpdf.NegativeBinomialLog(x, 2, invalid),
		} {
			assertValue(t, y, 0, nan, nan, nan, nan)
		}
	}
}

// To first order in 1/a, each log-density exceeds its limit by c/a, so its derivative in a is −c/a².
func TestDerivativesInHugeShapes(t *testing.T) {
	g := G.NewGraph()
	a := ops.Scalar(g, "a", 1e15)
	for y, c := range map[node]float64{
		logpdf.StudentT(3, a, 0, 1):                (3*3*3*3 - 2*3*3 - 1) / 4.0,
		logpdf.NegativeBinomial(7, 2, a):           ((7-2)*(7-2) - 7) / 2.0,
		logpdf.NegativeBinomialLog(7, math.Ln2, a): ((7-2)*(7-2) - 7) / 2.0,
	} {
		assertValue(t, ops.Mul(ops.Grad(y, a), -1e30), 1e-12, c)
	}
	// The derivative of this one is log(1 − x) + 1/a + 1/(a + 1).
	assertValue(t, ops.Mul(ops.Grad(logpdf.Beta(5e-15, 2, a), a), 1e15), 1e-12, -5+2)

	// The series for a huge size overflows here, and must leave no NaN.
	logMean, size := ops.Scalar(g, "log mean", 800.0), ops.Scalar(g, "size", 2.0)
	assertValue(t, ops.Grad(logpdf.NegativeBinomialLog(3, logMean, size), logMean), 1e-12, -2)
	assertValue(t, ops.Grad(logpdf.NegativeBinomialLog(0, logMean, size), size), 1e-12, -800+math.Ln2+1)
}
