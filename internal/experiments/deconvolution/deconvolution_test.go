package deconvolution

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestObservationsHaveThePublishedMoments(t *testing.T) {
	const n = 20000
	for name, expected := range map[string]struct{ mean, variance float64 }{
		"normal": {1, 1.25}, "exponential": {2, 5}, "mixture": {1.8, 1.25 + 0.4*0.6*9},
	} {
		mean, variance := stat.MeanVariance(Simulate(Benchmarks[name], n, 1, rand.New(rand.NewPCG(1, 0))), nil)
		// Four standard errors; no kurtosis here is above 9.
		if math.Abs(mean-expected.mean) > 4*math.Sqrt(expected.variance/n) ||
			math.Abs(variance/expected.variance-1) > 4*math.Sqrt(8.0/n) {
			t.Errorf("%s: mean %v and variance %v, expected %v", name, mean, variance, expected)
		}
	}
}

func TestDistancesOfAShiftedNormal(t *testing.T) {
	d, w := Distances(Quantiles(distuv.Normal{Mu: 1.3, Sigma: 0.5}, 10000), Benchmarks["normal"])
	if ks := 2*distuv.UnitNormal.CDF(0.3) - 1; math.Abs(d-ks) > 2e-4 || math.Abs(w-0.3) > 1e-9 {
		t.Errorf("actual %v and %v, expected %v and 0.3", d, w, ks)
	}
}

func TestDensityOfANormalAddsTheKernelsVariance(t *testing.T) {
	actual := KernelDensity(Quantiles(distuv.UnitNormal, 10000), 0.75)(0.5)
	if expected := (distuv.Normal{Sigma: 1.25}).Prob(0.5); math.Abs(actual-expected) > 1e-4 {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}
