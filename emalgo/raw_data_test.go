package emalgo_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

// standardiseCovariate replaces the coefficients of offset + factor·x by those of x.
func standardiseCovariate(t *testing.T, res *emalgo.Result, beta *gorgonia.Node, offset, factor float64) {
	t.Helper()
	derived, err := res.Derive(ops.MatMul(ops.Const(beta.Graph(), []float64{1, offset, 0, factor}, 2, 2), beta))
	if err != nil {
		t.Fatal(err)
	}
	copy(res.Estimates, derived)
}

func TestRawCovariateReachesTheMaximum(t *testing.T) {
	d := simulateRegression(1, 20)
	normal := maximise(t, d.computeNormalLogLik, 0, 0.7, 0.8, 1)
	binary := maximise(t, d.selectBinary(func(int) bool { return true }).logLik, 0, 0.7, 0.8)
	for _, c := range [][2]float64{{1e6, 1}, {1e9, 1}, {2010, 6}, {0, 1e9}, {1, 1e-6}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			x := applyAffine(d.x, c[0], c[1])
			for expected, m := range map[*referenceFit]emalgo.Model{
				&normal: buildRegression(freeScale, normalFamily("positive"), d.normal, x),
				&binary: buildRegression(freeScale, bernoulliFamily, d.binary, x),
			} {
				res := mustFit(t, m, 0)
				standardiseCovariate(t, res, m.Params[0], c[0], c[1])
				t.Logf("%+v", expected.check(t, res))
			}
		})
	}
}

func TestRawCovariateWithBoundedCoefficients(t *testing.T) {
	d := simulateRegression(1, 20)
	m := buildRegression(freeScale, normalFamily("positive"), d.normal, applyAffine(d.x, 1e6, 1))
	m.Constraints = append(m.Constraints, emalgo.Positive(m.Params[0], 1))
	res := mustFit(t, m, 0)
	standardiseCovariate(t, res, m.Params[0], 1e6, 1)
	maximise(t, d.computeNormalLogLik, 0, 0.7, 0.8, 1).check(t, res)

	m.Constraints = append(m.Constraints, emalgo.Bounded(m.Params[0], -1e8, 1e8, 0))
	if _, err := emalgo.Fit(t.Context(), m, nil); err == nil || !strings.Contains(err.Error(), "beta[0] and beta[1]") {
		t.Errorf("got %v, expected the collinear pair", err)
	}
}

func TestRawCovariateBesideAliasedDummies(t *testing.T) {
	d := simulateRegression(1, 20)
	dummy := mapValues(d.x, func(i int, _ float64) float64 { return kronecker(i%2, 0) })
	m := buildRegression(freeScale, normalFamily("positive"), d.normal,
		applyAffine(d.x, 1e6, 1), dummy, applyAffine(dummy, 1, -1))
	expected := []emalgo.Kind{emalgo.Unidentified, emalgo.Regular, emalgo.Unidentified, emalgo.Unidentified}
	if res := mustFit(t, m, 0); !slices.Equal(listKinds(res.Estimates[:4]), expected) {
		t.Errorf("expected %v:\n%v", expected, res)
	}
}

func TestRawResponseReachesTheMaximum(t *testing.T) {
	d := simulateRegression(1, 20)
	expected := maximise(t, d.computeNormalLogLik, 0, 0.7, 0.8, 1)
	for _, c := range [][2]float64{{1e9, 1}, {5e4, 1e4}} {
		for _, form := range []scaleForm{freeScale, {true, "log"}} {
			res := mustFit(t, buildRegression(form, normalFamily("log"), applyAffine(d.normal, c[0], c[1]), d.x), 0)
			logLik, slope := res.LogLik+float64(len(d.x))*math.Log(c[1]), res.Estimates[1].Value/c[1]
			if math.Abs(logLik-expected.logLik) > 0.01 || math.Abs(slope-expected.values[1]) > 0.1*expected.stdErrs[1] {
				t.Errorf("%v, %+v: expected %+v:\n%v", c, form, expected, res)
			}
		}
	}
}

func TestLogScaleEscapesPlateau(t *testing.T) {
	d := simulateRegression(1, 20)
	m := buildRegression(scaleForm{true, "log"}, normalFamily("positive"), d.normal, d.x)
	if err := gorgonia.Let(m.Params[1], -30.0); err != nil {
		t.Fatal(err)
	}
	maximise(t, func(p []float64) float64 {
		return d.computeNormalLogLik([]float64{p[0], p[1], math.Exp(p[2]), p[3]})
	}, 0, 0.7, 0, 1).check(t, mustFit(t, m, 0))
}
