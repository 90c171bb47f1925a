package logpdf

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// NegativeBinomial is the log-probability of the count k with the given mean, and variance mean + mean²/size.
// With size = +Inf it is Poisson.
func NegativeBinomial[K, M, S Operand](k K, mean M, size S) *gorgonia.Node {
	return ternaryDensity64("NegativeBinomial", k, mean, size, func(k, mean, size node) node {
		d := newNegativeBinomial(k, size)
		odds := ir.Div(ir.Select(d.isLargeCount, d.size, mean), ir.Select(d.isLargeCount, mean, d.size))
		logRatio := log1p(relativeDifference(mean, d.k))
		return ir.Add(d.buildLogProbability(mean, ir.Log(mean), log1p(odds), logRatio), nanWhere(isNegative(mean)))
	})
}

// NegativeBinomialLog is NegativeBinomial, given the logarithm of the mean.
func NegativeBinomialLog[K, L, S Operand](k K, logMean L, size S) *gorgonia.Node {
	return ternaryDensity64("NegativeBinomialLog", k, logMean, size, func(k, logMean, size node) node {
		d := newNegativeBinomial(k, size)
		sign := ir.Select(d.isLargeCount, k.Const(-1), k.Const(1))
		log1pOdds := ir.Softplus(ir.Mul(sign, ir.Sub(logMean, ir.Log(d.size))))
		return d.buildLogProbability(ir.Exp(logMean), logMean, log1pOdds, ir.Sub(logMean, ir.Log(d.k)))
	})
}

// negativeBinomial holds the terms that do not depend on the mean μ. The log-probability has two forms:
//
//	logRising(size, k) − log k!                            + k·log μ    − (k + size)·log(1 + μ/size)
//	logRising(k, size) + size·log(k·size) − log(k·Γ(size)) − size·log μ − (k + size)·log(1 + size/μ)
//
// The first cancels for a large k, and the second for a large size.
type negativeBinomial struct {
	k, size      node
	mask         node
	isLargeCount node // selects the second form
	constant     node
}

func newNegativeBinomial(k, size node) negativeBinomial {
	k, mask := validateCount(k)
	size = capShape(size)
	isLargeCount := ir.Less(ir.Max(size, size.Const(minLargeShape)), k)
	isLargeSize := isGreater(size, minLargeShape)
	largeShape := ir.Select(isLargeSize, size, size.Const(minLargeShape))
	series := logRisingSeries(ir.Select(isLargeCount, k, largeShape), ir.Select(isLargeCount, size, k))

	first := ir.Sub(ir.Select(isLargeSize, series, logRisingDirect(size, k)), logFactorial(k))
	logK := ir.Log(ir.Max(k, k.Const(1)))
	second := sum(series, ir.Mul(ir.Shift(size, -1), logK), ir.Sub(ir.Mul(size, ir.Log(size)), lgamma(size)))
	return negativeBinomial{k, size, mask, isLargeCount, ir.Select(isLargeCount, second, first)}
}

// buildLogProbability is given the last logarithm of the selected form as log1pOdds, and log(μ/k) as logRatio.
func (d negativeBinomial) buildLogProbability(mean, logMean, log1pOdds, logRatio node) node {
	k, size := d.k, d.size
	decay := ir.Mul(ir.Add(k, size), log1pOdds)
	if size.Kind != ir.KindConst {
		maxMean := ir.Select(d.isLargeCount, k.Const(math.Inf(-1)), ir.Scale(size, maxLinearRatio))
		inverse := ir.Div(k.Const(1), size)
		series := ir.Mul(ir.Mul(mean, ir.Shift(ir.Mul(k, inverse), 1)), log1pRatioLinear(ir.Mul(mean, inverse)))
		decay = ir.Select(ir.Less(mean, maxMean), series, decay)
	}
	linear := zeroInfinity(xLogY(ir.Select(d.isLargeCount, ir.Neg(size), k), logMean))
	direct := ir.Add(ir.Sub(linear, decay), d.constant)

	// The probability is Binomial(k; k + size, μ/(μ + size))·size/(k + size).
	near, saddle := binomialSaddlePoint(k, size, logRatio)
	return ir.Add(replaceValue(direct, near, ir.Sub(saddle, log1p(ir.Div(k, size)))), d.mask)
}
