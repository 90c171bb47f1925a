package solvers

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A first-order method that has stopped moving may only be too slow to move: with a column near 2010 beside an
// intercept, one direction curves 10¹¹ times less than the other. So before θ is accepted, preconditioned conjugate
// gradients look for a Newton step that is longer than the tolerance. θ is rejected only if a point with a lower
// objective is found, so kinks, constraints and a subsampled Hessian can cause false acceptance, but no false
// rejection.

const (
	maxEquilibrationRounds    = 7 // each halves the logarithm of the scales' error
	backtrackCount            = 8
	minSlopeScore             = 6 // standard errors by which a stochastic slope must be negative
	residualRoundingTolerance = 64
)

// A tolerance holds the thresholds above which a Newton step indicates that θ has not converged.
type tolerance struct {
	relative, absolute float64 // of θ
	minDecrease        float64 // the fraction of the objective below which only the norm of a step is tested
}

// An improvement is a feasible point beyond the tolerance, at which the objective is lower than at θ.
type improvement struct {
	point    []float64
	decrease float64
}

// A newtonSearch looks for an improvement on theta.
type newtonSearch struct {
	*sampledObjective
	*activeSet
	tolerance
	theta, gradient []float64
	typicalNorm     float64   // robustNorm of theta
	magnitude       float64   // of the objective
	scales          []float64 // for each element, about 1/√Hⱼⱼ, or 0 if it is fixed
	curved          []bool    // for each element: it is free, and its row of H is not 0
}

func newNewtonSearch(o *sampledObjective, t tolerance) *newtonSearch {
	o.runUnlessFailed(o.loop.Prepare)
	n := &newtonSearch{sampledObjective: o, tolerance: t, theta: flattenNew(o.params)}
	n.typicalNorm = robustNorm(n.theta)
	n.gradient, n.magnitude = o.computeGradient()
	n.activeSet = findActiveSet(o, n.theta, n.gradient)
	if covered := n.equilibrateScales(); !covered && o.exact {
		o.hessianBatchCount = o.batchCount // a rare column may be absent from the subsample
		n.equilibrateScales()
	}
	return n
}

// equilibrateScales finds scales S under which the rows of SHS have a norm near 1, by Ruiz's iteration on probes.
// It reports whether each free element with a nonzero gradient has some curvature.
func (n *newtonSearch) equilibrateScales() (covered bool) {
	random := rand.New(rand.NewPCG(1, 2))
	n.scales, n.curved = make([]float64, len(n.theta)), make([]bool, len(n.theta))
	for j, fixed := range n.fixed {
		if !fixed {
			n.scales[j] = 1
		}
	}
	for range maxEquilibrationRounds {
		rows := n.measureHessianRows(func(v []float64) {
			for j, scale := range n.scales {
				v[j] = scale * (2*random.Float64() - 1) * math.Sqrt(3)
			}
		})
		balanced := true
		covered = true
		for j, scale := range n.scales {
			rowNorm := scale * (rows[j] + n.l2[j]*scale)
			if n.curved[j] = rowNorm > 0 && isFiniteNonNegative(rowNorm); n.curved[j] {
				n.scales[j] /= math.Sqrt(rowNorm)
				balanced = balanced && rowNorm > 0.25 && rowNorm < 4
			} else if scale > 0 && n.gradient[j] != 0 {
				covered = false
			}
		}
		if balanced {
			break
		}
	}
	return covered
}

// findExtremeScales returns the elements with the most and the least curvature, and the ratio of the two.
// It leaves out elements with no curvature, and takes as flat only one with a gradient.
func (n *newtonSearch) findExtremeScales() (stiff, flat int, ratio float64) {
	least, largest := math.Inf(1), 0.0
	for j, scale := range n.scales {
		if n.curved[j] && scale < least {
			stiff, least = j, scale
		}
		if n.curved[j] && n.gradient[j] != 0 && scale > largest {
			flat, largest = j, scale
		}
	}
	return stiff, flat, largest / least * largest / least
}

// findImprovement returns nil if it finds none.
func (n *newtonSearch) findImprovement() *improvement {
	count := len(n.theta)
	step, direction, preconditioned := make([]float64, count), make([]float64, count), make([]float64, count)
	residual := floats.ScaleTo(make([]float64, count), -1, n.gradient)
	// In scaled coordinates, rounding leaves each element of the gradient uncertain by about ε√|F|.
	uncertainty := residualRoundingTolerance * n.epsilon()
	floor := uncertainty * uncertainty * n.magnitude
	previous, decrease, tried := math.Inf(1), 0.0, 0.0
	for range min(n.maxIterations, 3*count+4) {
		n.restrict(residual, n.scales)
		for j, scale := range n.scales {
			preconditioned[j] = scale * scale * residual[j]
		}
		squaredNorm := floats.Dot(residual, preconditioned)
		if !(squaredNorm > floor && isFiniteNonNegative(squaredNorm)) {
			break
		}
		floats.AddScaledTo(direction, preconditioned, squaredNorm/previous, direction)
		product := n.multiplyHessian(direction)
		for j, l2 := range n.l2 {
			product[j] += l2 * direction[j]
		}
		// Without positive curvature, go as far as would lower a linear objective by its magnitude.
		length, convex := squaredNorm/floats.Dot(direction, product), true
		if !(length > 0 && isFiniteNonNegative(length)) {
			length, convex = n.magnitude/squaredNorm, false
		}
		floats.AddScaled(step, length, direction)
		floats.AddScaled(residual, -length, product)
		previous, decrease = squaredNorm, decrease+length*squaredNorm/2
		if !convex {
			break
		}
		if decrease > 16*tried && n.exceedsTolerance(step, decrease) && decrease > n.roundingError(n.theta) {
			if better := n.searchLine(step); better != nil {
				return better
			}
			tried = decrease
		}
	}
	if decrease > 1.5*tried && n.exceedsTolerance(step, decrease) {
		return n.searchLine(step)
	}
	return nil
}

// exceedsTolerance reports whether a step is long beside θ. One large element, such as an intercept, makes every other
// change look short in norm. So a step also counts if it changes some element by that fraction, and lowers the
// objective by that fraction, or by minDecrease if the change is also large beside the typical element.
func (n *newtonSearch) exceedsTolerance(step []float64, decrease float64) bool {
	if floats.Norm(step, 2) > n.relative*floats.Norm(n.theta, 2)+n.absolute {
		return true
	}
	relativeDecrease := decrease / n.magnitude
	for j, x := range n.theta {
		excess := math.Abs(step[j]) - n.relative*math.Abs(x) - n.absolute
		if excess > 0 && relativeDecrease > n.relative ||
			excess > n.relative*n.typicalNorm && relativeDecrease > n.minDecrease {
			return true
		}
	}
	return false
}

// robustNorm is the norm that x would have if all its elements had the median magnitude.
func robustNorm(x []float64) float64 {
	magnitudes := make([]float64, len(x))
	for j := range x {
		magnitudes[j] = math.Abs(x[j])
	}
	slices.Sort(magnitudes)
	return math.Sqrt(float64(len(x))) * magnitudes[(len(x)-1)/2]
}

// roundingError bounds the error of the objective at point, from rounding the sum and each element's contribution.
// The errors of the contributions average out over the examples.
func (n *newtonSearch) roundingError(point []float64) float64 {
	squaredNorm := 0.0
	for j, scale := range n.scales {
		if scale > 0 {
			squaredNorm += point[j] / scale * point[j] / scale
		}
	}
	if n.data != nil {
		squaredNorm /= float64(n.data.globalExampleCount)
	}
	return n.epsilon() * (roundingTolerance*n.magnitude + 2*math.Sqrt(n.magnitude*squaredNorm))
}

// searchLine tries step, a quarter of it, and so on, in one pass over the sample.
func (n *newtonSearch) searchLine(step []float64) (best *improvement) {
	points := [][]float64{slices.Clone(n.theta)}
	for k := range backtrackCount {
		points = append(points, n.move(n.theta, step, math.Ldexp(1, -2*k)))
	}
	penalties := make([]float64, len(points))
	for i, point := range points {
		penalties[i] = n.projectPoint(point)
	}
	values, slope, stdErr := n.evaluateValuesAndSlope(points, step, n.batchCount)
	for j, x := range n.theta {
		slope += step[j] * (math.Copysign(n.l1[j], cmp.Or(x, step[j])) + n.l2[j]*x)
	}
	if !n.exact && !(slope < -minSlopeScore*stdErr) {
		return nil
	}
	floats.Add(values, penalties)
	change := make([]float64, len(step))
	for i, point := range points {
		decrease := values[0] - values[i]
		if decrease > n.roundingError(point) && (best == nil || decrease > best.decrease) &&
			n.exceedsTolerance(floats.SubTo(change, point, points[0]), decrease) {
			best = &improvement{point, decrease}
		}
	}
	return best
}
