package solvers

import "math"

// A Schedule gives a step size for each step t = 1, 2, …. It must depend on t alone.
type Schedule func(t int) float64

// Constant is a. With it SGD falls linearly to a noise floor, and stays there.
func Constant(a float64) Schedule { return func(int) float64 { return a } }

// Inverse is a/t, the choice of Robbins and Monro.
func Inverse(a float64) Schedule { return func(t int) float64 { return a / float64(t) } }

// InverseSqrt is a/√t. It suits an averaged θ.
func InverseSqrt(a float64) Schedule { return func(t int) float64 { return a / math.Sqrt(float64(t)) } }

// StronglyConvex is 2/(2L + γn), for a cost whose curvature lies between γ and L. Here n is t − 1.
func StronglyConvex(l, gamma float64) Schedule {
	return func(t int) float64 { return 2 / (2*l + gamma*float64(t-1)) }
}

// Cosine falls from a along half a wave, and is 0 after the given number of steps.
func Cosine(a float64, steps int) Schedule {
	return func(t int) float64 {
		return a * (1 + math.Cos(math.Pi*float64(min(t-1, steps))/float64(steps))) / 2
	}
}
