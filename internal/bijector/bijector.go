// Package bijector maps an unconstrained variable u to a constrained variable x. Every transform is increasing:
//
//	(−∞, ∞)         x = u
//	(lower, ∞)      x = lower + exp(u)
//	(−∞, upper)     x = upper − exp(−u)
//	(lower, upper)  x = lower + (upper − lower)·sigmoid(u)
//
// Each is available on float64 values and on IR nodes. The two forms agree up to rounding.
package bijector

import "math"

// An Interval is the open interval between two bounds, which may be infinite.
type Interval struct{ Lower, Upper float64 }

// Unbounded is the real line, and Positive the interval from 0 to infinity.
var (
	Unbounded = Interval{math.Inf(-1), math.Inf(1)}
	Positive  = Interval{0, math.Inf(1)}
)

// HasLower reports whether the lower bound is finite.
func (b Interval) HasLower() bool { return !math.IsInf(b.Lower, 0) }

// HasUpper reports whether the upper bound is finite.
func (b Interval) HasUpper() bool { return !math.IsInf(b.Upper, 0) }

// Constrain returns x. Its limits for infinite u are exactly the bounds.
func (b Interval) Constrain(u float64) float64 {
	switch {
	case b.HasLower() && b.HasUpper():
		if u > 0 {
			return b.Upper - (b.Upper-b.Lower)/(1+math.Exp(u))
		}
		return b.Lower + (b.Upper-b.Lower)/(1+math.Exp(-u))
	case b.HasLower():
		return b.Lower + math.Exp(u)
	case b.HasUpper():
		return b.Upper - math.Exp(-u)
	}
	return u
}

// Unconstrain is the inverse of Constrain. It returns NaN for x outside the bounds, and 0 for x on a bound, which
// moves an initial value to the midpoint, or to a distance of 1 from the only bound.
func (b Interval) Unconstrain(x float64) (u float64) {
	if b == Unbounded {
		return x
	}
	if x == b.Lower || x == b.Upper {
		return 0
	}
	if b.HasLower() {
		u += math.Log(x - b.Lower)
	}
	if b.HasUpper() {
		u -= math.Log(b.Upper - x)
	}
	return u
}

// Jacobian returns dx/du at the constrained value x.
func (b Interval) Jacobian(x float64) float64 {
	if b == Unbounded {
		return 1
	}
	return 1 / (1/(x-b.Lower) + 1/(b.Upper-x))
}

// BoundDirection returns the sign of a step from u towards the nearest finite bound, or 0 if there is none.
func (b Interval) BoundDirection(u float64) float64 {
	switch {
	case b.HasLower() && b.HasUpper():
		return math.Copysign(1, u)
	case b.HasLower():
		return -1
	case b.HasUpper():
		return 1
	}
	return 0
}
