// Package gamma is the EM experiment of Qiu and Wang (2020): z ~ N(0, 1) is latent, and x ~ Gamma(shape 10·σ(a + bz),
// scale 1) is observed.
package gamma

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// MaxShape bounds the shape, and so the mean of x.
const MaxShape = 10

// Params is θ = (a, b).
type Params struct{ A, B float64 }

// TrueParams is the θ from which the experiment simulates.
var TrueParams = Params{A: 2, B: 0.5}

func (p Params) shape(z float64) float64 { return MaxShape / (1 + math.Exp(-p.A-p.B*z)) }

// Simulate draws n observations.
func (p Params) Simulate(n int, rng *rand.Rand) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = distuv.Gamma{Alpha: p.shape(rng.NormFloat64()), Beta: 1, Src: rng}.Rand()
	}
	return x
}

// SelectQuantiles returns count evenly spaced quantiles of x, or x itself if it has no more values than that.
func SelectQuantiles(x []float64, count int) []float64 {
	if len(x) <= count {
		return x
	}
	sorted, quantiles := slices.Sorted(slices.Values(x)), make([]float64, count)
	for i := range quantiles {
		quantiles[i] = sorted[(2*i+1)*len(sorted)/(2*count)]
	}
	return quantiles
}
