// Package deconvolution is the experiment of Qiu and Wang (2020) on X = Z + e: three benchmark distributions of Z, and
// the distances and density estimates of Figure 4. Package vae/deconvolve fits the model.
package deconvolution

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// A Distribution is a distribution on the real line.
type Distribution interface {
	Prob(z float64) float64
	CDF(z float64) float64
	Quantile(p float64) float64
}

// Benchmarks holds the three distributions by name.
var Benchmarks = map[string]Distribution{
	"normal":      distuv.Normal{Mu: 1, Sigma: 0.5},
	"exponential": distuv.Exponential{Rate: 0.5},
	"mixture":     mixture{0.4, distuv.Normal{Mu: 0, Sigma: 0.5}, distuv.Normal{Mu: 3, Sigma: 0.5}},
}

type mixture struct {
	weight    float64 // of low
	low, high distuv.Normal
}

func (m mixture) Prob(z float64) float64 {
	return m.weight*m.low.Prob(z) + (1-m.weight)*m.high.Prob(z)
}

func (m mixture) CDF(z float64) float64 { return m.weight*m.low.CDF(z) + (1-m.weight)*m.high.CDF(z) }

// Quantile inverts CDF by bisection.
func (m mixture) Quantile(p float64) float64 {
	low, high := m.low.Quantile(p), m.high.Quantile(p)
	for high-low > 1e-12 {
		if middle := (low + high) / 2; m.CDF(middle) < p {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// Simulate draws n values of X = Z + e, where e ~ N(0, noise²).
func Simulate(distribution Distribution, n int, noise float64, rng *rand.Rand) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = distribution.Quantile(distuv.UnitNormal.CDF(rng.NormFloat64())) + noise*rng.NormFloat64()
	}
	return x
}

// Quantiles returns n evenly spaced quantiles: a sample without sampling error.
func Quantiles(distribution Distribution, n int) []float64 {
	z := make([]float64, n)
	for i := range z {
		z[i] = distribution.Quantile((float64(i) + 0.5) / float64(n))
	}
	return z
}

// Distances returns the Kolmogorov–Smirnov and 1-Wasserstein distances of a sorted sample from a distribution.
func Distances(sorted []float64, distribution Distribution) (ks, wasserstein float64) {
	exact := Quantiles(distribution, len(sorted))
	return stat.KolmogorovSmirnov(sorted, nil, exact, nil), floats.Distance(sorted, exact, 1) / float64(len(sorted))
}

// SilvermanBandwidth is Silverman's rule of thumb for a sorted sample.
func SilvermanBandwidth(sorted []float64) float64 {
	scale := stat.PopStdDev(sorted, nil)
	if iqr := sorted[3*len(sorted)/4] - sorted[len(sorted)/4]; iqr > 0 {
		scale = min(scale, iqr/1.34)
	}
	return 0.9 * scale * math.Pow(float64(len(sorted)), -0.2)
}

// KernelDensity returns a Gaussian kernel density estimate from a sorted sample.
func KernelDensity(sorted []float64, bandwidth float64) func(float64) float64 {
	n, kernel := float64(len(sorted)), distuv.Normal{Sigma: bandwidth}
	return func(x float64) (density float64) {
		from, _ := slices.BinarySearch(sorted, x-5*kernel.Sigma)
		to, _ := slices.BinarySearch(sorted, x+5*kernel.Sigma)
		for _, z := range sorted[from:to] {
			density += kernel.Prob(z-x) / n
		}
		return density
	}
}
