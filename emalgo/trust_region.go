package emalgo

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// solveTrustRegion maximises Σ gᵢsᵢ − λᵢsᵢ²/2 over ‖s‖ ≤ radius, for ascending λ, by bisection on the Lagrange
// multiplier. In the hard case, at a saddle point, it moves along the first eigenvector.
func solveTrustRegion(g, lambda []float64, radius float64) []float64 {
	s := make([]float64, len(g))
	computeNorm := func(shift float64) float64 {
		for i := range s {
			s[i] = 0
			if g[i] != 0 {
				s[i] = g[i] / (lambda[i] + shift)
			}
		}
		return floats.Norm(s, 2)
	}
	if len(g) == 0 || lambda[0] > 0 && computeNorm(0) <= radius {
		return s
	}

	// The norm decreases as the multiplier increases, and is at most radius at high.
	low := max(0, -lambda[0])
	high := low + floats.Norm(g, 2)/radius + 1e-12*low
	for range 60 {
		if middle := (low + high) / 2; computeNorm(middle) > radius {
			low = middle
		} else {
			high = middle
		}
	}
	if norm := computeNorm(high); lambda[0] < 0 && norm < radius {
		s[0] = math.Copysign(math.Sqrt(s[0]*s[0]+radius*radius-norm*norm), s[0])
	}
	return s
}

// updateRadius returns the trust-region radius after a step of the given length and ratio of actual to predicted gain.
func updateRadius(radius, length, ratio float64) float64 {
	switch {
	case ratio > 0.7:
		return max(radius, 3*length)
	case ratio > 0.25:
		return radius
	case ratio > 0:
		return length / 2
	}
	return length / 4
}
