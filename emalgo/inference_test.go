package emalgo_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

func assertErrorContains(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("got %v, expected an error with %s", err, expected)
	}
}

func fitConstrained(t *testing.T, m emalgo.Model, constraints ...emalgo.Constraint) *emalgo.Result {
	t.Helper()
	m.Constraints = slices.Concat(m.Constraints, constraints)
	return mustFit(t, m, 0)
}

func TestLikelihoodRatioWithFixedAt(t *testing.T) {
	d := simulateRegression(1, 20)
	m := buildRegression(freeScale, normalFamily("positive"), d.normal, d.x)
	full, beta := mustFit(t, m, 1), m.Params[0]
	_, err := full.LikelihoodRatio(fitConstrained(t, m, emalgo.Fixed(beta, 1)))
	assertErrorContains(t, err, "use FixedAt")
	fitConstrained(t, m, emalgo.FixedAt(beta, 3, 0)) // leaves another estimate of the slope
	_, err = full.LikelihoodRatio(fitConstrained(t, m, emalgo.Fixed(beta, 1)))
	assertErrorContains(t, err, "use FixedAt")

	expected := 2 * (maximise(t, d.computeNormalLogLik, 0, 0.7, 0.8, 1).logLik - maximise(t, func(p []float64) float64 {
		return d.computeNormalLogLik([]float64{p[0], 0, p[1], p[2]})
	}, 0, 0.8, 1).logLik)
	for name, nested := range map[string]*emalgo.Result{
		"FixedAt":            fitConstrained(t, m, emalgo.FixedAt(beta, 0, 1)),
		"without the column": mustFit(t, buildRegression(scaleForm{true, "log"}, normalFamily("log"), d.normal), 0),
	} {
		test, err := full.LikelihoodRatio(nested)
		if err != nil || math.Abs(test.Statistic-expected) > 0.01 || test.P > 1e-9 {
			t.Errorf("%s: got %+v and %v, expected the statistic %g", name, test, err, expected)
		}
	}

	_, err = fitConstrained(t, m, emalgo.FixedAt(beta, 0, 0)).
		LikelihoodRatio(fitConstrained(t, m, emalgo.FixedAt(beta, 0, 1), emalgo.FixedAt(m.Params[1], 0)))
	assertErrorContains(t, err, "the full fit holds beta[0] at 0")
}

func TestLikelihoodRatioComparesTheResponses(t *testing.T) {
	d := simulateRegression(2, 10)
	dummy := mapValues(d.x, func(i int, _ float64) float64 { return kronecker(i%2, 0) })
	for _, c := range []struct {
		density  family
		y, other []float64
	}{
		{normalFamily("positive"), d.normal, applyAffine(d.normal, 0, 2)},
		{poissonFamily, d.counts, applyAffine(d.counts, 1, 1)},
		{bernoulliFamily, d.binary, d.binary[:72]},
	} {
		full := mustFit(t, buildRegression(freeScale, c.density, c.y, d.x, dummy), 0)
		_, err := full.LikelihoodRatio(mustFit(t, buildRegression(freeScale, c.density, c.other, d.x), 0))
		assertErrorContains(t, err, "different data")
		recoded := buildRegression(freeScale, c.density, c.y, applyAffine(d.x, 3, 2))
		if _, err := full.LikelihoodRatio(mustFit(t, recoded, 0)); err != nil {
			t.Errorf("a nested model with a recoded covariate: %v", err)
		}
	}
}

func TestDeriveRejectsRandomAndLatentNodes(t *testing.T) {
	m := simulateMixed(1, 10, 1).model(1)
	res, sigma, z, g := mustFit(t, m, 0), m.Params[1], m.Latent[0], m.LogJoint.Graph()
	for expected, node := range map[string]*gorgonia.Node{
		`random node "Normal`:  ops.Exp(ops.Mul(sigma, ops.Normal(g, gorgonia.Float64))),
		`random node "Uniform`: ops.Add(sigma, ops.Floor(ops.Uniform(g, gorgonia.Float64))),
		`random node "0(0, 1)`: ops.Add(sigma, gorgonia.UniformRandomNode(g, gorgonia.Float64, 0, 1, 2)),
		`latent variable "z"`:  ops.Mul(sigma, ops.Greater(z, 0)),
		`already has an input`: ops.Scalar(g, "sigma", 1.0),
	} {
		_, err := res.Derive(node)
		assertErrorContains(t, err, expected)
	}
}

func roundTrip(t *testing.T, res *emalgo.Result) *emalgo.Result {
	t.Helper()
	text, err := json.Marshal(res)
	if err != nil {
		t.Fatal(err)
	}
	var restored emalgo.Result
	if err := json.Unmarshal(text, &restored); err != nil {
		t.Fatal(err)
	}
	again, err := json.Marshal(restored)
	if err != nil || !bytes.Equal(again, text) || restored.String() != res.String() {
		t.Errorf("%v\n%v\nbecame\n%v", err, res, &restored)
	}
	return &restored
}

func TestJSONRoundTrip(t *testing.T) {
	d, dummy := simulateSeparation()
	m := buildRegression(scaleForm{link: "positive"}, bernoulliFamily, d.binary, d.x, dummy)
	full, nested := mustFit(t, m, 0), fitConstrained(t, m, emalgo.FixedAt(m.Params[0], 0, 1))
	restored := roundTrip(t, full)
	if !reflect.DeepEqual(restored.Estimates, full.Estimates) || !mat.Equal(restored.Covariance, full.Covariance) ||
		!reflect.DeepEqual(restored.Trace, full.Trace) || !reflect.DeepEqual(restored.Latent, full.Latent) {
		t.Errorf("got %#v, expected %#v", restored, full)
	}
	expected, _ := full.LikelihoodRatio(nested)
	if test, err := restored.LikelihoodRatio(roundTrip(t, nested)); err != nil || test != expected {
		t.Errorf("got %+v and %v, expected %+v", test, err, expected)
	}
	odds, _ := full.Derive(ops.Exp(m.Params[0]))
	derived, err := restored.Derive(ops.Exp(zeros(gorgonia.NewGraph(), "beta", 3)))
	if err != nil || derived[1].StdErr != odds[1].StdErr || derived[2].Value != 0 {
		t.Errorf("got %+v and %v, expected %+v", derived, err, odds)
	}

	special := roundTrip(t, &emalgo.Result{LogLik: math.Inf(-1), AIC: math.NaN(), Status: emalgo.Interrupted})
	if !math.IsInf(special.LogLik, -1) || !math.IsNaN(special.AIC) {
		t.Errorf("got %#v", special)
	}
}

func TestJSONWithoutOptionalKeysDecodes(t *testing.T) {
	const text = `{"Estimates":[{"Name":"a","Value":1.5,"StdErr":0.25,"MCError":0.001,"Kind":0}],"Covariance":{},
		"LogLik":-10,"LogLikError":0.5,"AIC":22,"BIC":23,"Free":1,"Groups":4,
		"Latent":[{"Name":"z","Mean":[1],"StdDev":[2]}],
		"Trace":[{"Params":[1.5],"LogLik":-11,"Draws":8,"Updates":null}],"Status":3}`
	expected := emalgo.Result{
		Estimates: []emalgo.Estimate{{Name: "a", Value: 1.5, StdErr: 0.25, MCError: 0.001}},
		LogLik:    -10, LogLikError: 0.5, AIC: 22, BIC: 23, Free: 1, Groups: 4, Status: emalgo.Converged,
		Latent: []emalgo.Posterior{{Name: "z", Mean: []float64{1}, StdDev: []float64{2}}},
		Trace:  []emalgo.Iterate{{Params: []float64{1.5}, LogLik: -11, Draws: 8}},
	}
	var res emalgo.Result
	if err := json.Unmarshal([]byte(text), &res); err != nil || !reflect.DeepEqual(res, expected) {
		t.Errorf("got %#v and %v", res, err)
	}
	for _, malformed := range []string{`{"Covariance":[[1,2]]}`, `{"Solution":{}}`, `{"Estimates":[{"Bounds":[1]}]}`} {
		assertErrorContains(t, json.Unmarshal([]byte(malformed), &res), "emalgo: ")
	}
}

func TestZeroValuesDoNotPanic(t *testing.T) {
	for _, res := range []*emalgo.Result{nil, {}} {
		_, err := res.Derive(&gorgonia.Node{})
		assertErrorContains(t, err, "emalgo: ")
		_, err = res.LikelihoodRatio(res)
		assertErrorContains(t, err, "emalgo: ")
		if text := res.String(); text == "" {
			t.Errorf("%#v prints as nothing", res)
		}
	}
	m := simulateMixed(1, 10, 1).model(1)
	var nilContext context.Context
	_, err := emalgo.Fit(nilContext, m, nil)
	assertErrorContains(t, err, "context is nil")
	zero := &gorgonia.Node{}
	constraints := []emalgo.Constraint{emalgo.Fixed(zero)}
	for i, invalid := range []emalgo.Model{
		{}, {LogJoint: zero, Params: m.Params, Latent: m.Latent},
		{LogJoint: m.LogJoint, Params: nodes{zero}, Latent: m.Latent},
		{LogJoint: m.LogJoint, Params: m.Params, Latent: m.Latent, Constraints: constraints},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			_, err := emalgo.Fit(t.Context(), invalid, nil)
			assertErrorContains(t, err, "emalgo: ")
		})
	}
}
