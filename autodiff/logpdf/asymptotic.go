package logpdf

import (
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// The terms of a log-density with a shape or count a are of the order of a·log a, and near the mode they cancel to the
// order of log a. This file has the forms that avoid the cancellation. All of its nodes are float64.

const (
	// minLargeShape is where Stirling's series takes over. Below it, the direct formulas lose less than 1e-11.
	minLargeShape = 1e3

	// maxShape replaces any greater shape, +Inf included, where the distribution has reached its limit.
	maxShape = 1e100

	// maxSeriesRatio bounds the argument of log1pRatioSeries.
	maxSeriesRatio = 1e-4

	// maxLinearRatio bounds the argument of log1pRatioLinear.
	maxLinearRatio = 1e-8

	// maxSaddleDistance bounds the relative distance from the mode for a saddle-point form.
	// Beyond it the log-density is of the order of a, so the direct formula is accurate.
	maxSaddleDistance = 0.5
)

func capShape(a node) node { return ir.Select(isGreater(a, maxShape), a.Const(maxShape), a) }

// logicalAnd is not 0 where both conditions hold. It builds nothing if one is the constant 0.
var logicalAnd = mulSkippingZero

// replaceValue has the value of accurate where the condition holds, and of direct elsewhere. direct must be finite
// there. The derivatives are those of direct, in which the large terms are gone, so a gradient never computes accurate.
func replaceValue(direct, condition, accurate node) node {
	selectValue := func(x node) node { return ir.StopGradient(ir.Select(condition, x, x.Const(0))) }
	return ir.Add(ir.Sub(direct, selectValue(direct)), selectValue(accurate))
}

// stirlingError is log Γ(a) minus Stirling's approximation (a − ½)·log a − a + ½·log 2π, for a ≥ minLargeShape.
func stirlingError(a node) node {
	inverse := ir.Div(a.Const(1), a)
	return ir.Mul(inverse, ir.Shift(ir.Scale(ir.Square(inverse), -1.0/360), 1.0/12))
}

// log1pRatioLinear is log(1 + t)/t, for |t| < maxLinearRatio. It keeps 7 digits in the derivative of a·log(1 + x/a)
// with respect to a, at a cost that suits a term that is differentiated twice for each element.
func log1pRatioLinear(t node) node { return ir.Shift(ir.Scale(t, -0.5), 1) }

// log1pRatioSeries is log(1 + t)/t − 1, for |t| < maxSeriesRatio.
func log1pRatioSeries(t node) node {
	return ir.Mul(t, ir.Shift(ir.Mul(t, ir.Shift(ir.Scale(t, -1.0/4), 1.0/3)), -1.0/2))
}

// log1pDeficit is a·(log(1 + t) − t), given t = x/a.
func log1pDeficit(x, a, t node) node {
	isSmall := ir.Less(ir.Abs(t), t.Const(maxSeriesRatio))
	return ir.Select(isSmall, ir.Mul(x, log1pRatioSeries(t)), ir.Sub(ir.Mul(a, log1p(t)), x))
}

// logRising is log Γ(a + k) − log Γ(a) − k·log a, which tends to 0 as a grows.
func logRising(a, k node) node {
	isLarge := isGreater(a, minLargeShape)
	return ir.Select(isLarge, logRisingSeries(ir.Select(isLarge, a, a.Const(minLargeShape)), k), logRisingDirect(a, k))
}

func logRisingDirect(a, k node) node {
	return ir.Sub(lgamma(ir.Add(a, k)), ir.Add(lgamma(a), ir.Mul(k, ir.Log(a))))
}

// logRisingSeries is logRising for a ≥ minLargeShape.
func logRisingSeries(a, k node) node {
	t := ir.Div(k, a)
	return sum(log1pDeficit(k, a, t), ir.Mul(ir.Shift(k, -0.5), log1p(t)),
		ir.Sub(stirlingError(ir.Add(a, k)), stirlingError(a)))
}

func logBetaDirect(a, b node) node { return ir.Sub(ir.Add(lgamma(a), lgamma(b)), lgamma(ir.Add(a, b))) }

// logBeta is log Γ(a) + log Γ(b) − log Γ(a + b).
func logBeta(a, b node) node {
	isOrdered := ir.Less(a, b)
	low, high := ir.Select(isOrdered, a, b), ir.Select(isOrdered, b, a)
	isLarge := isGreater(high, minLargeShape)
	high = ir.Select(isLarge, high, a.Const(minLargeShape))
	logRatio := ir.Add(logRisingSeries(high, low), ir.Mul(low, ir.Log(high)))
	return ir.Select(isLarge, ir.Sub(ir.Select(isOrdered, lgamma(a), lgamma(b)), logRatio), logBetaDirect(a, b))
}

// logHarmonicSum is log(ab/(a + b)).
func logHarmonicSum(a, b node) node { return ir.Log(ir.Mul(a, ir.Div(b, ir.Add(a, b)))) }

// relativeDifference is x/reference − 1.
func relativeDifference(x, reference node) node {
	return ir.Mul(ir.Sub(x, reference), ir.Div(x.Const(1), reference))
}

// selectRarer returns the lesser of two counts, and a sign that is −1 where that is the second.
func selectRarer(a, b node) (rareCount, sign node) {
	isSecond := ir.Less(b, a)
	return ir.Select(isSecond, b, a), ir.Select(isSecond, a.Const(-1), a.Const(1))
}

// isNearMode is not 0 where isLarge holds and the relative distance from the mode suits a saddle-point form.
func isNearMode(isLarge, distance node) node {
	if isLarge.Equals(0) {
		return isLarge
	}
	return ir.Less(ir.Abs(distance), ir.Scale(isLarge, maxSaddleDistance))
}

// poissonSaddlePoint is Loader's saddle-point form of log(√k·meanᵏ·exp(−mean)/k!), and where it applies.
func poissonSaddlePoint(k, mean node) (applies, value node) {
	distance := relativeDifference(mean, k)
	return isNearMode(isGreater(k, minLargeShape), distance),
		ir.Sub(log1pDeficit(ir.Sub(mean, k), k, distance), ir.Shift(stirlingError(k), halfLog2Pi))
}

// binomialSaddlePoint is the saddle-point form of the log-probability of a successes and b failures, and where it
// applies. distance is the logit of the success probability minus log(a/b).
func binomialSaddlePoint(a, b, distance node) (applies, value node) {
	total := ir.Add(a, b)
	atMode := ir.Sub(stirlingError(total),
		sum(stirlingError(a), stirlingError(b), ir.Shift(ir.Scale(logHarmonicSum(a, b), 0.5), halfLog2Pi)))
	rareCount, sign := selectRarer(a, b)
	rareDistance := ir.Mul(sign, distance)
	excess := log1p(ir.Mul(ir.Div(rareCount, total), ir.Map(kernel.Expm1, rareDistance)))
	return isNearMode(logicalAnd(isGreater(a, minLargeShape), isGreater(b, minLargeShape)), distance),
		ir.Add(ir.Sub(ir.Mul(rareCount, rareDistance), ir.Mul(total, excess)), atMode)
}
