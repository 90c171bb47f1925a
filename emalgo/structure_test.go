package emalgo_test

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

func TestGammaModelAgreesWithQuadrature(t *testing.T) {
	x := simulateGamma(3, 100, 1.5, 1)
	checkSeeds(t, maximise(t, gammaLogLik(x), 1.5, 1), func(scale float64) emalgo.Model { return gammaModel(x, scale) })
}

func TestUnequalGroupsByIndexAndDesignMatrix(t *testing.T) {
	d := simulateMixed(1, 30, 1)
	expected := maximise(t, d.logLik, -0.5, 1, 1)
	t.Run("index", func(t *testing.T) { checkSeeds(t, expected, d.model) })
	t.Run("design matrix", func(t *testing.T) { checkSeeds(t, expected, d.designMatrixModel) })
	if res := mustFit(t, d.designMatrixModel(0), 0); res.Groups != 30 {
		t.Errorf("found %d groups, expected 30", res.Groups)
	}
}

func TestNestedEffects(t *testing.T) {
	t.Run("small schools", func(t *testing.T) { testNested(t, 12, 2) })
	t.Run("large schools", func(t *testing.T) { testNested(t, 3, 32) })
}

func testNested(t *testing.T, schools, minClassCount int) {
	t.Helper()
	random, d := newRandom(4), mixedData{p: 1, groupings: make([][]int, 2)}
	var classes [][]int // of each school
	for school, class := 0, 0; school < schools; school++ {
		classes = append(classes, nil)
		effect := random.NormFloat64()
		for range minClassCount + school%3 {
			y := distuv.Binomial{N: 12, P: sigmoid(0.3 + effect + 0.8*random.NormFloat64()), Src: random}.Rand()
			d.y, d.trials, d.x = append(d.y, y), append(d.trials, 12), append(d.x, 1)
			d.groupings[0], d.groupings[1] = append(d.groupings[0], school), append(d.groupings[1], class)
			classes[school] = append(classes[school], class)
			class++
		}
	}
	expected := maximise(t, func(theta []float64) (sum float64) {
		// A class's likelihood depends on its school's effect and its count alone, so it is memoised.
		cache := map[[2]float64]float64{}
		for _, school := range classes {
			sum += math.Log(integrateNormalWithStep(0.1, func(u float64) float64 {
				product := 1.0
				for _, i := range school {
					key := [2]float64{u, d.y[i]}
					if _, ok := cache[key]; !ok {
						cache[key] = integrateNormal(func(v float64) float64 {
							return d.likelihood([]int{i}, theta, theta[1]*u+theta[2]*v)
						})
					}
					product *= cache[key]
				}
				return product
			}))
		}
		return sum + d.sumLogBinomials()
	}, 0.3, 1, 0.8)
	checkSeeds(t, expected, d.model)
}

func TestMissingResponses(t *testing.T) {
	d, kept := simulateMixed(5, 30, 1), mixedData{p: 2, groupings: make([][]int, 1)}
	for i, k := range d.groupings[0] {
		if i%4 == 0 || k == 3 {
			d.y[i] = math.NaN()
			continue
		}
		kept.y, kept.trials, kept.x = append(kept.y, d.y[i]), append(kept.trials, 4), append(kept.x, d.x[2*i:2*i+2]...)
		kept.groupings[0] = append(kept.groupings[0], k)
	}
	checkSeeds(t, maximise(t, kept.logLik, -0.5, 1, 1), func(scale float64) emalgo.Model {
		g := gorgonia.NewGraph()
		beta, sigma, z := zeros(g, "beta", 2), ops.Scalar(g, "sigma", scale), zeros(g, "z", 30)
		y, x := ops.Input(g, "y", d.y), ops.Input(g, "x", d.x, len(d.y), 2)
		logit := ops.Add(ops.MatMul(x, beta), ops.Mul(sigma, ops.Take(z, ops.Const(g, d.groupings[0]), 0)))
		observed := ops.Where(ops.IsFinite(y), logpdf.BinomialLogit(y, 4, logit), 0)
		l := sumTerms(observed, logpdf.Normal(z, 0, 1))
		return emalgo.Model{LogJoint: l, Params: nodes{beta, sigma}, Latent: nodes{z}}
	})
}

// A gamma mixture of Poissons is negative binomial.
func TestPositiveLatentVariables(t *testing.T) {
	random, y := newRandom(6), make([]float64, 60)
	for i := range y {
		y[i] = distuv.Poisson{Lambda: 3 * distuv.Gamma{Alpha: 2, Beta: 2, Src: random}.Rand(), Src: random}.Rand()
	}
	lgamma := func(x float64) float64 { value, _ := math.Lgamma(x); return value }
	expected := maximise(t, func(theta []float64) (sum float64) {
		mean, k := theta[0], theta[1]
		for _, y := range y {
			sum += lgamma(y+k) - lgamma(k) - lgamma(y+1) + k*math.Log(k/(k+mean)) + y*math.Log(mean/(k+mean))
		}
		return sum
	}, 3, 2)

	model := func(scale, shape float64, declared bool) emalgo.Model {
		g := gorgonia.NewGraph()
		mean, k, u := ops.Scalar(g, "mean", scale), ops.Scalar(g, "k", shape), ops.Input(g, "u", ones(len(y)))
		m := emalgo.Model{
			LogJoint: sumTerms(logpdf.Poisson(ops.Const(g, y), ops.Mul(mean, u)), logpdf.Gamma(u, k, k)),
			Params:   nodes{mean, k}, Latent: nodes{u},
			Constraints: []emalgo.Constraint{emalgo.Positive(mean), emalgo.Positive(k)},
		}
		if declared {
			m.Constraints = append(m.Constraints, emalgo.Positive(u))
		}
		return m
	}
	t.Run("declared", func(t *testing.T) {
		checkSeeds(t, expected, func(scale float64) emalgo.Model { return model(scale, scale, true) })
	})
	t.Run("undeclared, with modes on the boundary", func(t *testing.T) {
		_, err := emalgo.Fit(t.Context(), model(1, 0.8, false), &emalgo.Settings{MaxIterations: 5, MaxDraws: 2000})
		if err == nil || !strings.Contains(err.Error(), "give them their bounds") {
			t.Errorf("got %v", err)
		}
	})
}

// Stein's identity fails for a truncated density, so the control variates would bias this fit.
func TestLatentVariablesWithUndeclaredBounds(t *testing.T) {
	y := []float64{0.1, 0.5, 1, 1.5, 2, 2.5, 3, 4}
	expected := maximise(t, func(theta []float64) (sum float64) {
		for _, y := range y {
			sum += distuv.Normal{Mu: theta[0], Sigma: math.Sqrt2}.LogProb(y) +
				math.Log(distuv.UnitNormal.CDF((y+theta[0])/math.Sqrt2))
		}
		return sum
	}, 2)
	g := gorgonia.NewGraph()
	mean, u := ops.Scalar(g, "mean", 1.0), ops.Input(g, "u", ones(len(y)))
	prior := ops.Where(ops.Greater(u, 0), logpdf.Normal(u, mean, 1), math.Inf(-1))
	l := sumTerms(prior, logpdf.Normal(ops.Const(g, y), u, 1))
	got := mustFit(t, emalgo.Model{LogJoint: l, Params: nodes{mean}, Latent: nodes{u}}, 0)
	expected.check(t, got)
}

// The latent variables are coupled only where c > 1, far from its start.
func TestDependenceAbsentAtTheStart(t *testing.T) {
	random, y := newRandom(7), make([]float64, 80)
	for i := 0; i < len(y); i += 2 {
		shared := random.NormFloat64()
		y[i], y[i+1] = shared+random.NormFloat64(), 2*shared+math.Sqrt2*random.NormFloat64()
	}
	expected := maximise(t, func(theta []float64) (sum float64) {
		c := theta[0] - 1
		covariance := [2][2]float64{{2, c}, {c, 2 + c*c}}
		for i := 0; i < len(y); i += 2 {
			sum += normalLogDensity(y[i:i+2], func(i, j int) float64 { return covariance[i][j] })
		}
		return sum + normalLogDensity([]float64{theta[0] - 3}, func(_, _ int) float64 { return 1 })
	}, 3)

	g := gorgonia.NewGraph()
	c, u, v, pairs := zeros(g, "c"), zeros(g, "u", 40), zeros(g, "v", 40), ops.Const(g, y, 40, 2)
	l := sumTerms(logpdf.Normal(u, 0, 1), logpdf.Normal(v, 0, 1), logpdf.Normal(c, 3, 1),
		logpdf.Normal(ops.Index(pairs, 1, 0), u, 1),
		logpdf.Normal(ops.Index(pairs, 1, 1), ops.Add(v, ops.Mul(ops.Relu(ops.Sub(c, 1)), u)), 1))
	res := mustFit(t, emalgo.Model{LogJoint: l, Params: nodes{c}, Latent: nodes{u, v}}, 0)
	if expected.check(t, res); res.Groups != 40 {
		t.Errorf("found %d groups, expected 40", res.Groups)
	}
}
