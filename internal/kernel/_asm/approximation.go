package main

import "math"

// An approximation is a function to be replaced by a polynomial on an interval.
type approximation struct {
	low, high float64
	tolerance float64 // the absolute error allowed, in units of the float type's rounding error at 1
	f         func(x bigFloat) bigFloat
	fitted    map[floatType][]float64
}

// asymptoticThreshold is the argument above which the gamma functions use their expansions in 1/x².
const asymptoticThreshold = 3.5

var (
	// (exp r − 1 − r)/r²
	expTail     = &approximation{low: -0.347, high: 0.347, tolerance: 2, f: expSeries}
	fineExpTail = &approximation{low: -0.347, high: 0.347, tolerance: 0.5, f: expSeries}
	// (2·atanh s − 2s)/s³ in z = s², for 1 + f in [¾, 1½] and in [1, 2]
	atanhTail     = &approximation{high: 1. / 25, tolerance: 20, f: atanhSeries}
	fineAtanhTail = &approximation{high: 1. / 25, tolerance: 0.5, f: atanhSeries}
	wideAtanhTail = &approximation{high: 1. / 9, tolerance: 12, f: atanhSeries}
	// (sin r − r)/r³ in z = r²
	sineTail = &approximation{high: 0.625, tolerance: 0.5, f: func(z bigFloat) bigFloat {
		return sumSeries(newBig(-1).div(newBig(6)), func(k float64) bigFloat { return z.div(newBig(-(2*k + 2) * (2*k + 3))) })
	}}
	// (cos r − 1)/r² in z = r²
	cosineTail = &approximation{high: 0.625, tolerance: 0.5, f: func(z bigFloat) bigFloat {
		return sumSeries(newBig(-0.5), func(k float64) bigFloat { return z.div(newBig(-(2*k + 1) * (2*k + 2))) })
	}}
	// sin(πt/2)/t in z = t²
	quarterSine = &approximation{high: 1, tolerance: 1, f: func(z bigFloat) bigFloat {
		const q = math.Pi / 2
		return sumSeries(newBig(q), func(k float64) bigFloat { return z.mul(newBig(-q * q)).div(newBig(2 * k * (2*k + 1))) })
	}}
	// log Γ(2 + t)/t
	lgammaNearTwo = &approximation{low: -0.5, high: 0.5, tolerance: 0.5, f: func(t bigFloat) bigFloat {
		return t.add(newBig(2)).lgamma().div(t)
	}}
	// x·(log Γ(x) − Stirling's formula)
	stirlingTail = asymptotic(1, func(x bigFloat) bigFloat {
		return x.lgamma().sub(x.stirling()).sub(halfLogTwoPi()).mul(x)
	})
	// y²·(ψ(y + ½) − log y)
	digammaTail = asymptotic(16, func(y bigFloat) bigFloat {
		return digamma(y.add(newBig(0.5))).sub(y.log()).mul(y).mul(y)
	})
	// y²·(y·ψ′(y + ½) − 1)
	trigammaTail = asymptotic(6, func(y bigFloat) bigFloat {
		return derivative(digamma)(y.add(newBig(0.5))).mul(y).sub(newBig(1)).mul(y).mul(y)
	})

	digamma = derivative(bigFloat.lgamma)
)

// asymptotic approximates f(x) in w = 1/x².
func asymptotic(tolerance float64, f func(x bigFloat) bigFloat) *approximation {
	return &approximation{high: 1 / (asymptoticThreshold * asymptoticThreshold), tolerance: tolerance,
		f: func(w bigFloat) bigFloat { return f(newBig(1).div(w.sqrt())) }}
}

// coefficients returns the shortest Chebyshev interpolant that is accurate enough, lowest power first.
func (a *approximation) coefficients(t floatType) []float64 {
	if a.fitted == nil {
		a.fitted = map[floatType][]float64{}
	}
	for n := 2; a.fitted[t] == nil; n++ {
		if c := a.interpolate(n); a.maxError(c) <= math.Ldexp(a.tolerance, -t.mantissa-1) {
			for _, x := range c {
				a.fitted[t] = append(a.fitted[t], x.float())
			}
		}
	}
	return a.fitted[t]
}

// chebyshevPoint is the point at angle π·turn on the interval's semicircle. It is rounded, so as to be the same on
// every platform, and is never 0, where the functions are 0/0.
func (a *approximation) chebyshevPoint(turn float64) bigFloat {
	const grid = 1 << 16
	u := (math.Round(grid*(1-math.Cos(math.Pi*turn))/2) + 0.25) / grid
	return newBig(a.high - a.low).mul(newBig(u)).add(newBig(a.low))
}

func (a *approximation) interpolate(n int) []bigFloat {
	x, c := make([]bigFloat, n), make([]bigFloat, n)
	for i := range x {
		x[i] = a.chebyshevPoint((float64(i) + 0.5) / float64(n))
		c[i] = a.f(x[i])
	}
	for order := 1; order < n; order++ { // Newton's divided differences
		for i := n - 1; i >= order; i-- {
			c[i] = c[i].sub(c[i-1]).div(x[i].sub(x[i-order]))
		}
	}
	for node := n - 2; node >= 0; node-- { // conversion to the monomial basis
		for i := node; i < n-1; i++ {
			c[i] = c[i].sub(c[i+1].mul(x[node]))
		}
	}
	return c
}

// maxError evaluates the error midway between the nodes, and at the ends.
func (a *approximation) maxError(c []bigFloat) (largest float64) {
	for i := range len(c) + 1 {
		x, p := a.chebyshevPoint(float64(i)/float64(len(c))), newBig(0)
		for j := range c {
			p = p.mul(x).add(c[len(c)-1-j])
		}
		largest = max(largest, math.Abs(p.sub(a.f(x)).float()))
	}
	return largest
}
