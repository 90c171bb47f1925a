package gamma

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"
)

// The oracle is Gauss–Legendre quadrature of gonum's densities, one x at a time.
func TestExactAgreesWithDirectIntegrals(t *testing.T) {
	params := rapid.Custom(func(t *rapid.T) Params {
		return Params{rapid.Float64Range(-1, 3).Draw(t, "a"), rapid.Float64Range(-2, 2).Draw(t, "b")}
	})
	integral := func(f func(z float64) float64) float64 { return quad.Fixed(f, -10, 10, 300, nil, 0) }
	rapid.Check(t, func(t *rapid.T) {
		x := TrueParams.Simulate(5, rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))
		p, next := params.Draw(t, "θₖ"), params.Draw(t, "θ")
		var loglik, q float64
		for _, v := range x {
			joint := func(p Params, z float64) float64 {
				return distuv.Gamma{Alpha: p.shape(z), Beta: 1}.LogProb(v) + distuv.UnitNormal.LogProb(z)
			}
			marginal := integral(func(z float64) float64 { return math.Exp(joint(p, z)) })
			loglik += math.Log(marginal)
			q += integral(func(z float64) float64 { return math.Exp(joint(p, z)) * joint(next, z) }) / marginal
		}
		e := NewExact(x)
		if actual := e.LogLik(p); math.Abs(actual-loglik) > 1e-5 {
			t.Errorf("log-likelihood %v, expected %v", actual, loglik)
		}
		if actual := e.Q(p)(next); math.Abs(actual-q) > 1e-3 {
			t.Errorf("Q is %v, expected %v", actual, q)
		}
	})
}

func TestExactEMIncreasesTheLikelihoodToTheMaximum(t *testing.T) {
	e := NewExact(TrueParams.Simulate(100, rand.New(rand.NewPCG(1, 0))))
	best, err := e.Maximise()
	if err != nil {
		t.Fatal(err)
	}
	last := math.Inf(-1)
	for k, step := range e.RunEM(100, 20) {
		loglik := e.LogLik(step.From)
		if loglik < last {
			t.Errorf("M-step %d went from %v to %v", k, last, loglik)
		}
		last = loglik
	}
	if gap := e.LogLik(best) - last; gap < 0 || gap > 0.1 {
		t.Errorf("EM ends %v below the maximum", gap)
	}
}
