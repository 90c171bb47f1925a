package emalgo_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

// simulateSeparation sets the responses of every seventh row to 0, and returns the dummy covariate of those rows.
func simulateSeparation() (d regressionData, dummy []float64) {
	d = simulateRegression(1, 20)
	dummy = mapValues(d.x, func(i int, _ float64) float64 { return kronecker(i%7, 0) })
	for i := range dummy {
		d.binary[i], d.counts[i] = d.binary[i]*(1-dummy[i]), d.counts[i]*(1-dummy[i])
	}
	return d, dummy
}

// In the limit the marked rows have probability 1, so the other estimates are those of the remaining rows.
func TestQuasiCompleteSeparationIsAtInfinity(t *testing.T) {
	d, dummy := simulateSeparation()
	expected := maximise(t, d.selectBinary(func(i int) bool { return dummy[i] == 0 }).logLik, 0, 0.7, 0.8)

	m := buildRegression(freeScale, bernoulliFamily, d.binary, d.x, dummy)
	for range 2 { // The second fit starts where the first stopped.
		res := mustFit(t, m, 0)
		expected.check(t, res, 2)
		if e := res.Estimates[2]; e.Kind != emalgo.AtInfinity || !math.IsInf(e.StdErr, 1) ||
			!strings.Contains(res.String(), "at infinity in beta[2].") {
			t.Errorf("beta[2] is not at infinity:\n%v", res)
		}
	}

	// With the marked rows as the baseline, two coefficients diverge and their sum does not.
	m = buildRegression(freeScale, bernoulliFamily, d.binary, d.x, applyAffine(dummy, 1, -1))
	res := mustFit(t, m, 0)
	sum, err := res.Derive(ops.Add(ops.Index(m.Params[0], 0, 0), ops.Index(m.Params[0], 0, 2)))
	if err != nil || res.Estimates[0].Kind != emalgo.AtInfinity || res.Estimates[2].Kind != emalgo.AtInfinity {
		t.Fatalf("%v\n%v", err, res)
	}
	res.Estimates[0] = sum[0]
	expected.check(t, res, 2)

	res = mustFit(t, buildRegression(freeScale, poissonFamily, d.counts, d.x, dummy), 0)
	if kinds := []emalgo.Kind{0, 0, emalgo.AtInfinity, 0}; !slices.Equal(listKinds(res.Estimates), kinds) {
		t.Errorf("Poisson: expected %v:\n%v", kinds, res)
	}
}

func TestCompleteSeparationHasNoMaximum(t *testing.T) {
	d := simulateRegression(1, 20)
	y := mapValues(d.x, func(_ int, x float64) float64 { return max(0, math.Copysign(1, x-0.3)) })
	res, err := emalgo.Fit(t.Context(), buildRegression(freeScale, bernoulliFamily, y, d.x), nil)
	if !errors.Is(err, emalgo.ErrNotConverged) || res.Status != emalgo.NoMaximum ||
		res.Estimates[1].Kind != emalgo.AtInfinity {
		t.Errorf("%v\n%v", err, res)
	}
}

// Uniform errors have lighter tails than any t distribution, so the limit is the normal model.
func TestDegreesOfFreedomAtInfinity(t *testing.T) {
	d, random := simulateRegression(1, 20), newRandom(2)
	d.normal = mapValues(d.predictor, func(_ int, mean float64) float64 { return mean + 3*random.Float64() })
	expected := maximise(t, d.computeNormalLogLik, 1.5, 0.7, 0.8, 1)
	for _, link := range []string{"positive", "log"} {
		res := mustFit(t, buildRegression(freeScale, func(m *emalgo.Model, y, mean *gorgonia.Node) *gorgonia.Node {
			sd := addPositiveParam(m, "sd", "positive")
			return logpdf.StudentT(y, addPositiveParam(m, "nu", link), mean, sd)
		}, d.normal, d.x), 0)
		if expected.check(t, res, 4); res.Estimates[4].Kind != emalgo.AtInfinity {
			t.Errorf("%s: nu is not at infinity:\n%v", link, res)
		}
	}
}

// Binomial counts are underdispersed, so the limit is the Poisson model.
func TestFrailtyShapeAtInfinity(t *testing.T) {
	random, sum := newRandom(1), 0.0
	y := mapValues(make([]float64, 60), func(int, float64) float64 {
		count := distuv.Binomial{N: 10, P: 0.5, Src: random}.Rand()
		sum += count
		return count
	})
	g := gorgonia.NewGraph()
	logMean, u := zeros(g, "logMean"), zeros(g, "u", len(y))
	m := emalgo.Model{Params: nodes{logMean}, Latent: nodes{u}, Constraints: []emalgo.Constraint{emalgo.Positive(u)}}
	shape := addPositiveParam(&m, "shape", "positive")
	m.LogJoint = sumTerms(logpdf.Gamma(u, shape, shape), logpdf.Poisson(ops.Const(g, y), ops.Mul(ops.Exp(logMean), u)))
	res := mustFit(t, m, 0)
	if e := res.Estimates[0]; res.Estimates[1].Kind != emalgo.AtInfinity ||
		math.Abs(e.Value-math.Log(sum/60)) > 0.1*e.StdErr || math.Abs(e.StdErr*math.Sqrt(sum)-1) > 0.05 {
		t.Errorf("expected the Poisson fit:\n%v", res)
	}
}

// With half of the trials successes, the intercept is 0 and the likelihood is symmetric in it too.
func TestIdenticalGroupsHaveZeroScale(t *testing.T) {
	for _, successes := range []int{2, 4} {
		y := mapValues(make([]float64, 20*rowsPerGroup), func(i int, _ float64) float64 {
			return kronecker(i%rowsPerGroup/successes, 0)
		})
		p, n := float64(successes)/rowsPerGroup, float64(len(y))
		expected := referenceFit{
			[]float64{math.Log(p / (1 - p))}, []float64{1 / math.Sqrt(n*p*(1-p))},
			n * (p*math.Log(p) + (1-p)*math.Log(1-p)),
		}
		for _, form := range allScaleForms {
			m := buildRegression(form, bernoulliFamily, y)
			res := mustFit(t, m, 0)
			expected.check(t, res, 1)
			sigma := res.Estimates[1]
			if form.link == "log" {
				derived, err := res.Derive(ops.Exp(m.Params[1]))
				if err != nil || sigma.Kind != emalgo.AtInfinity {
					t.Fatalf("%+v: %v\n%v", form, err, res)
				}
				sigma = derived[0]
			}
			if sigma.Kind != emalgo.AtBoundary || sigma.Value != 0 {
				t.Errorf("%+v: sigma is %+v", form, sigma)
			}
		}
	}
}

func TestSeveralZeroScales(t *testing.T) {
	d := mixedData{p: 1, groupings: make([][]int, 2)}
	for i := range 24 {
		d.y, d.trials, d.x = append(d.y, 2), append(d.trials, 10), append(d.x, 1)
		d.groupings[0], d.groupings[1] = append(d.groupings[0], i/4), append(d.groupings[1], i%4)
	}
	res := mustFit(t, d.model(1), 0)
	if !slices.Equal(listValues(res)[1:], []float64{0, 0}) ||
		!strings.Contains(res.String(), "boundary in sigma, sigma2.") {
		t.Errorf("got\n%v", res)
	}
}

func TestIntervalOfUnconstrainedScaleIsNotNegative(t *testing.T) {
	d := simulateRegression(1, 12)
	for _, form := range []scaleForm{freeScale, {true, "free"}} {
		res := mustFit(t, buildRegression(form, bernoulliFamily, d.binary, d.x), 0)
		const level, quantile = 0.9999, 3.8905919
		intercept, sigma := res.Estimates[0], res.Estimates[2]
		if lower, upper := sigma.Interval(level); sigma.Kind != emalgo.Regular || lower != 0 ||
			math.Abs(upper-sigma.Value-quantile*sigma.StdErr) > 1e-6 {
			t.Errorf("%+v: the interval of %+v is from %g to %g", form, sigma, lower, upper)
		}
		if lower, upper := intercept.Interval(level); lower >= 0 || upper <= 0 {
			t.Errorf("%+v: the interval of %+v is from %g to %g", form, intercept, lower, upper)
		}
	}
}
