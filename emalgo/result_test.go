package emalgo_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

// runOnMixedData runs a test on simulated data and on cbpp. The start that it passes is near the maximum.
func runOnMixedData(t *testing.T, test func(t *testing.T, d mixedData, start []float64)) {
	t.Run("simulated", func(t *testing.T) { test(t, simulateMixed(1, 30, 1), []float64{-0.5, 1, 1}) })
	t.Run("cbpp", func(t *testing.T) { test(t, cbpp(t), cbppReference.values) })
}

func setValues(t *testing.T, vector *gorgonia.Node, values []float64) {
	t.Helper()
	if err := gorgonia.Let(vector, tensor.New(tensor.WithBacking(slices.Clone(values)))); err != nil {
		t.Fatal(err)
	}
}

func TestFixedCoefficient(t *testing.T) {
	runOnMixedData(t, func(t *testing.T, d mixedData, start []float64) {
		const value = 0.1 + 0.2
		m := d.model(1)
		setValues(t, m.Params[0], slices.Insert(make([]float64, d.p-1), 1, value))
		m.Constraints = []emalgo.Constraint{emalgo.Fixed(m.Params[0], 1)}
		res := mustFit(t, m, 0)

		expected := maximise(t, func(theta []float64) float64 {
			return d.logLik(slices.Insert(slices.Clone(theta), 1, value))
		}, slices.Delete(slices.Clone(start), 1, 2)...)
		expected.check(t, res, 1)
		if e := res.Estimates[1]; readNodeValues(t, m.Params)[1] != value || e.Value != value ||
			e.Kind != emalgo.Held || e.StdErr != 0 || res.AIC != 2*float64(d.p)-2*res.LogLik {
			t.Errorf("beta[1] is not treated as fixed:\n%v", res)
		}

		full := mustFit(t, d.model(1), 0)
		test, err := full.LikelihoodRatio(res)
		statistic := 2 * (maximise(t, d.logLik, start...).logLik - expected.logLik)
		if err != nil || test.DF != 1 || math.Abs(test.Statistic-statistic) > 0.01 ||
			math.Abs(test.P/math.Erfc(math.Sqrt(statistic/2))-1) > 0.01 {
			t.Errorf("got %+v and %v, expected the statistic %g", test, err, statistic)
		}
		if _, err := res.LikelihoodRatio(full); err == nil {
			t.Error("the larger model was accepted as nested")
		}
	})
}

func TestRefitStaysWithinTheMonteCarloError(t *testing.T) {
	runOnMixedData(t, func(t *testing.T, d mixedData, _ []float64) {
		m := d.model(1)
		last := mustFit(t, m, 0)
		for seed := range uint64(5) {
			res := mustFit(t, m, seed+1)
			for j, e := range res.Estimates {
				// Each error has seven degrees of freedom, so 4 combined errors are exceeded about once in 700.
				previous := last.Estimates[j]
				if math.Abs(e.Value-previous.Value) > 4*math.Hypot(e.MCError, previous.MCError) {
					t.Errorf("moved from %+v to %+v", previous, e)
				}
			}
			last = res
		}
	})
}

func TestDuplicatedCovariate(t *testing.T) {
	runOnMixedData(t, func(t *testing.T, d mixedData, start []float64) {
		expected, duplicated := maximise(t, d.logLik, start...), d
		duplicated.x, duplicated.p = nil, d.p+1
		for row := range slices.Chunk(d.x, d.p) {
			duplicated.x = append(append(duplicated.x, row[1]), row...)
		}
		m := duplicated.model(1)
		res := mustFit(t, m, 0)
		text := res.String()
		if !strings.Contains(text, "singular in beta[0], beta[2].") || strings.Contains(text, "NaN") ||
			math.IsNaN(mat.Sum(res.Covariance)) {
			t.Errorf("got\n%v", res)
		}

		// The sum of the two coefficients is identified, and takes the place of the one.
		sum, err := res.Derive(ops.Add(ops.Index(m.Params[0], 0, 0), ops.Index(m.Params[0], 0, 2)))
		if err != nil {
			t.Fatal(err)
		}
		res.Estimates[2] = sum[0]
		expected.check(t, res, 0)
	})
}

func TestDeltaMethod(t *testing.T) {
	d := simulateMixed(1, 30, 1)
	m := d.model(1)
	res := mustFit(t, m, 0)
	setValues(t, m.Params[0], []float64{7, 7})
	beta, sigma := m.Params[0], m.Params[1]
	ratio := ops.Div(ops.Index(beta, 0, 1), sigma)
	derived, err := res.Derive(ops.Stack(0, ops.Index(beta, 0, 0), ratio, ops.Square(sigma)))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := res.Derive(ops.Mul(sigma, m.Latent[0])); err == nil {
		t.Error("Derive accepted a function of the latent variables")
	}
	res.Estimates = derived
	maximise(t, func(theta []float64) float64 {
		return d.logLik([]float64{theta[0], theta[1] * math.Sqrt(theta[2]), math.Sqrt(theta[2])})
	}, -0.5, 1, 1).check(t, res)
}

func TestBoundedParameters(t *testing.T) {
	d := simulateMixed(1, 30, 1)
	t.Run("inside", func(t *testing.T) {
		checkSeeds(t, maximise(t, d.logLik, -0.5, 1, 1), func(scale float64) emalgo.Model {
			m := d.model(scale)
			m.Constraints = []emalgo.Constraint{
				emalgo.Bounded(m.Params[0], math.Inf(-1), 3, 0), emalgo.Bounded(m.Params[0], -1, 2, 1),
				emalgo.Positive(m.Params[1]),
			}
			return m
		})
	})
	t.Run("on the bound", func(t *testing.T) {
		m := d.model(1)
		m.Constraints = []emalgo.Constraint{emalgo.Bounded(m.Params[0], -1, 0.5, 1), emalgo.Positive(m.Params[1])}
		res := mustFit(t, m, 0)
		maximise(t, func(theta []float64) float64 { return d.logLik([]float64{theta[0], 0.5, theta[1]}) }, -0.5, 1).
			check(t, res, 1)
		if e := res.Estimates[1]; e.Kind != emalgo.AtBoundary || e.Value > 0.5 || e.Value < 0.499 {
			t.Errorf("beta[1] is not at 0.5:\n%v", res)
		}
		sigma := res.Estimates[2]
		lower, upper := sigma.Interval(0.95)
		if expected := math.Exp(1.959964 * sigma.StdErr / sigma.Value); math.Abs(sigma.Value/lower-expected) > 1e-6 ||
			math.Abs(upper/sigma.Value-expected) > 1e-6 {
			t.Errorf("the interval of %+v is from %g to %g", sigma, lower, upper)
		}
	})
}
