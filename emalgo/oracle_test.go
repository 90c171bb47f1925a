package emalgo_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat/distmv"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sagd-go/sagd/emalgo"
)

// A referenceFit is a maximum-likelihood fit that is computed without this package.
type referenceFit struct {
	values, stdErrs []float64
	logLik          float64
}

// maximise computes the referenceFit for an exact log-likelihood, by finite differences from a start near the maximum.
func maximise(t testing.TB, logLik func(theta []float64) float64, start ...float64) referenceFit {
	t.Helper()
	cost := func(theta []float64) float64 { return -logLik(theta) }
	gradient := func(g, theta []float64) { fd.Gradient(g, cost, theta, &fd.Settings{Formula: fd.Central}) }
	hessian := func(h *mat.SymDense, theta []float64) {
		fd.Hessian(h, cost, theta, &fd.Settings{Formula: fd.Central, Step: 1e-3})
	}
	best, err := optimize.Minimize(optimize.Problem{Func: cost, Grad: gradient, Hess: hessian}, start,
		&optimize.Settings{GradientThreshold: 1e-4}, &optimize.Newton{})
	if err != nil {
		t.Fatal(err)
	}
	info := mat.NewSymDense(len(start), nil)
	hessian(info, best.X)
	var covariance mat.Dense
	if err := covariance.Inverse(info); err != nil {
		t.Fatal(err)
	}
	a := referenceFit{values: best.X, logLik: -best.F}
	for j := range start {
		a.stdErrs = append(a.stdErrs, math.Sqrt(covariance.At(j, j)))
	}
	return a
}

// integrateNormal is E f(z) for a standard normal z, by the trapezium rule.
func integrateNormal(f func(z float64) float64) float64 { return integrateNormalWithStep(0.25, f) }

func integrateNormalWithStep(step float64, f func(z float64) float64) float64 {
	sum := 0.0
	for z := -6.0; z <= 6; z += step {
		sum += step * distuv.UnitNormal.Prob(z) * f(z)
	}
	return sum
}

// normalLogDensity is that of a vector of residuals whose covariance has the given entries.
func normalLogDensity(residuals []float64, covariance func(i, j int) float64) float64 {
	n := len(residuals)
	sigma := mat.NewSymDense(n, nil)
	for i := range n {
		for j := range i + 1 {
			sigma.SetSym(i, j, covariance(i, j))
		}
	}
	distribution, ok := distmv.NewNormal(make([]float64, n), sigma, nil)
	if !ok {
		return math.Inf(-1)
	}
	return distribution.LogProb(residuals)
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// kronecker is 1 if i equals j, and otherwise 0.
func kronecker(i, j int) float64 {
	if i == j {
		return 1
	}
	return 0
}

// A fitError is the error of a fit: of the estimates in standard errors, and of the standard errors as a fraction.
type fitError struct{ value, stdErr, logLik float64 }

func (m fitError) merge(o fitError) fitError {
	return fitError{max(m.value, o.value), max(m.stdErr, o.stdErr), max(m.logLik, o.logLik)}
}

// check asserts the documented accuracy. skip lists the indices of the estimates that the reference lacks.
func (a referenceFit) check(t testing.TB, res *emalgo.Result, skip ...int) fitError {
	t.Helper()
	m, j := fitError{logLik: math.Abs(res.LogLik - a.logLik)}, 0
	for i, e := range res.Estimates {
		if slices.Contains(skip, i) {
			continue
		}
		m.value = max(m.value, math.Abs(e.Value-a.values[j])/a.stdErrs[j])
		m.stdErr = max(m.stdErr, math.Abs(e.StdErr/a.stdErrs[j]-1))
		j++
	}
	if !(j == len(a.values) && m.value <= 0.1 && m.stdErr <= 0.05 && m.logLik <= 0.1) {
		t.Errorf("the error is %+v:\n%vwant %+v", m, res, a)
	}
	return m
}
