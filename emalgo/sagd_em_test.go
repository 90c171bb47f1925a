package emalgo_test

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/internal/convergence"
)

// computeExactMStep is gradient ascent on Q(θ; from)/n by quadrature, with SAGD's step sizes.
func computeExactMStep(x, from []float64, stepSize float64, updates int) (path [][]float64) {
	logDensity := func(x, z float64, theta []float64) float64 {
		return distuv.Gamma{Alpha: 10 * sigmoid(theta[0]+theta[1]*z), Beta: 1}.LogProb(x)
	}
	theta := []float64{from[0], from[1]}
	for t := 1; t <= updates; t++ {
		const h = 1e-6
		next := []float64{theta[0], theta[1]}
		for _, x := range x {
			evidence := integrateNormal(func(z float64) float64 { return math.Exp(logDensity(x, z, from)) })
			for j, shifted := range [][]float64{{theta[0] + h, theta[1]}, {theta[0], theta[1] + h}} {
				next[j] += integrateNormal(func(z float64) float64 {
					return math.Exp(logDensity(x, z, from)) * (logDensity(x, z, shifted) - logDensity(x, z, theta)) / h
				}) / evidence
			}
		}
		for j := range theta {
			theta[j] += (next[j] - theta[j]) * stepSize / math.Sqrt(float64(t)) / float64(len(x))
		}
		path = append(path, []float64{theta[0], theta[1]})
	}
	return path
}

func TestSAGDEMFollowsExactGradientAscent(t *testing.T) {
	const updates, stepSize = 20, 0.3
	x := simulateGamma(3, 100, 2, 0.5)
	res, err := emalgo.Fit(t.Context(), gammaModel(x, 1), &emalgo.Settings{
		SAGD: &emalgo.SAGD{MSteps: 2, Updates: updates, StepSize: stepSize, ChainStep: 0.1, ChainGain: 200},
	})
	if err != nil || len(res.Trace) != 3 || res.Status != emalgo.IterationLimit {
		t.Fatalf("%v\n%v", err, res)
	}
	for k, step := range res.Trace[1:] {
		exact, average := computeExactMStep(x, res.Trace[k].Params, stepSize, updates), make([]float64, 2)
		for _, theta := range step.Updates {
			floats.AddScaled(average, 1.0/updates, theta)
		}
		// The chains restart at zero, which leaves a bias of the order of 1/(Kδ) = 1/(20√t) in the gradient.
		got, expected := step.Updates[updates-1], exact[updates-1]
		if floats.Distance(got, expected, 2) > 0.05 || !floats.EqualApprox(average, step.Params, 1e-12) {
			t.Errorf("M-step %d ends at %v with the average %v, expected %v and %v",
				k+1, got, step.Params, expected, average)
		}
	}
	if expected := gammaLogLik(x)(listValues(res)); math.Abs(res.LogLik-expected) > 0.01 {
		t.Errorf("the log-likelihood is %g, expected %g", res.LogLik, expected)
	}
}

func TestSAGDReportsItsDefaultLimit(t *testing.T) {
	x := simulateGamma(3, 30, 2, 0.5)
	res, err := emalgo.Fit(t.Context(), gammaModel(x, 1), &emalgo.Settings{SAGD: &emalgo.SAGD{Updates: 2}})
	assertErrorContains(t, err, "SAGD.MSteps")
	if !errors.Is(err, convergence.ErrNotConverged) || len(res.Trace) != 11 {
		t.Errorf("%v\n%v", err, res)
	}
}
