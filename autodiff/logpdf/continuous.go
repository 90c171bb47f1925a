package logpdf

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

var halfLog2Pi = math.Log(2*math.Pi) / 2

// standardise is (x − location)/scale. It divides once for each scale, and not for each x.
func standardise(x, location, scale node) node {
	if d := ir.Sub(x, location); d.Shape.Size() <= scale.Shape.Size() {
		return ir.Div(d, scale)
	}
	return ir.Mul(ir.Sub(x, location), ir.Div(scale.Const(1), scale))
}

func normalLogDensity(z, logSD node) node {
	return ir.Sub(ir.Scale(ir.Square(z), -0.5), ir.Shift(logSD, halfLog2Pi))
}

// Normal is the log-density of the normal distribution with the given mean and standard deviation.
func Normal[X, M, S Operand](x X, mean M, sd S) *gorgonia.Node {
	return ternaryDensity("Normal", x, mean, sd, func(x, mean, sd node) node {
		return normalLogDensity(standardise(x, mean, sd), ir.Log(sd))
	})
}

// NormalLog is Normal, given the logarithm of the standard deviation.
func NormalLog[X, M, S Operand](x X, mean M, logSD S) *gorgonia.Node {
	return ternaryDensity("NormalLog", x, mean, logSD, func(x, mean, logSD node) node {
		return normalLogDensity(ir.Mul(ir.Sub(x, mean), ir.Exp(ir.Neg(logSD))), logSD)
	})
}

// LogNormal is the log-density of an x whose logarithm is normal, with mean mu and standard deviation sigma.
func LogNormal[X, M, S Operand](x X, mu M, sigma S) *gorgonia.Node {
	return ternaryDensity("LogNormal", x, mu, sigma, func(x, mu, sigma node) node {
		outside := ir.Map(kernel.LessEq, x, x.Const(0))
		logX := zeroWhere(outside, ir.Log(x))
		return ir.Add(normalLogDensity(standardise(logX, mu, sigma), ir.Log(sigma)), ir.Sub(supportMask(outside), logX))
	})
}

// MultivariateNormal is the log-density of the vectors along the last axis of x, which is dropped.
// The covariance is factor·factorᵀ: pass ops.Cholesky of it, or any matrix, whose lower triangle is read.
func MultivariateNormal[M Operand](x *gorgonia.Node, mean M, factor *gorgonia.Node) *gorgonia.Node {
	return ternaryDensity("MultivariateNormal", x, mean, factor, func(x, mean, factor node) node {
		n, d := ir.SquareSize(factor), ir.Sub(x, mean)
		if len(x.Shape) == 0 || x.Shape[len(x.Shape)-1] != n {
			ir.Fail("vectors of shape %v do not match a covariance factor of shape %v", x.Shape, factor.Shape)
		}
		// The inverse is computed once for each factor, and then each x costs one product.
		inverse := ir.SolveLower(factor, ir.Diagonal(ir.Expand(x.Const(1), ir.Shape{n})))
		z := ir.Sum(ir.Mul(inverse, ir.ExpandDims(d, -2)), -1)
		z = ir.Reshape(z, z.Shape[:len(z.Shape)-1])
		logDet := ir.Sum(ir.Log(ir.Abs(ir.DiagonalOf(factor))), -1)
		out := ir.Sub(ir.Scale(ir.Sum(ir.Square(z), -1), -0.5), ir.Shift(logDet, float64(n)*halfLog2Pi))
		return ir.Reshape(out, out.Shape[:len(out.Shape)-1])
	})
}

// StudentT is the log-density of Student's t distribution with nu degrees of freedom, shifted and scaled.
// With nu = +Inf it is Normal.
func StudentT[X, N, M, S Operand](x X, nu N, location M, scale S) *gorgonia.Node {
	return lower.ApplyPromoted("logpdf.StudentT", func(v []node) node {
		nu, scale := capShape(widen(v[1])), widen(v[3])
		square := ir.Square(standardise(widen(v[0]), widen(v[2]), scale))
		constant := ir.Sub(logRising(ir.Scale(nu, 0.5), nu.Const(0.5)), ir.Shift(ir.Log(scale), halfLog2Pi))
		ratio := ir.Div(square, nu)
		decay := ir.Mul(ir.Shift(nu, 1), log1p(ratio))
		if nu.Kind != ir.KindConst {
			series := ir.Mul(ir.Add(square, ratio), log1pRatioLinear(ratio))
			decay = ir.Select(ir.Less(ratio, ratio.Const(maxLinearRatio)), series, decay)
		}
		return ir.Convert(ir.Sub(constant, ir.Scale(decay, 0.5)), v[0].Type)
	}, lower.AsNode(x), lower.AsNode(nu), lower.AsNode(location), lower.AsNode(scale))
}

// Laplace is the log-density exp(−|x − location|/scale) / (2·scale).
func Laplace[X, M, S Operand](x X, location M, scale S) *gorgonia.Node {
	return ternaryDensity("Laplace", x, location, scale, func(x, location, scale node) node {
		return ir.Neg(ir.Add(ir.Abs(standardise(x, location, scale)), ir.Shift(ir.Log(scale), math.Ln2)))
	})
}

// Exponential is the log-density of the exponential distribution with mean 1/rate.
func Exponential[X, R Operand](x X, rate R) *gorgonia.Node {
	return binaryDensity("Exponential", x, rate, func(x, rate node) node {
		outside := logicalOr(isNegative(x), isEqual(x, math.Inf(1)))
		return ir.Add(ir.Sub(ir.Log(rate), ir.Mul(rate, zeroWhere(outside, x))), supportMask(outside))
	})
}

// Gamma is the log-density of the gamma distribution with mean shape/rate.
func Gamma[X, S, R Operand](x X, shape S, rate R) *gorgonia.Node {
	return ternaryDensity64("Gamma", x, shape, rate, func(x, shape, rate node) node {
		outside, power := logicalOr(isNegative(x), isEqual(x, math.Inf(1))), ir.Shift(shape, -1)
		logX, limit := splitLogPower(x, ir.Log(x), power, outside)
		scaledX := ir.Mul(rate, zeroWhere(outside, x))
		direct := ir.Sub(ir.Sub(ir.Add(ir.Mul(power, logX), mulSkippingZero(shape, ir.Log(rate))), lgamma(shape)), scaledX)

		// The density is Poisson(shape; rate·x)·shape/x.
		near, saddle := poissonSaddlePoint(shape, scaledX)
		logShape := ir.Sub(ir.Add(logX, ir.Log(rate)), log1p(relativeDifference(scaledX, shape)))
		accurate := ir.Add(saddle, ir.Sub(ir.Scale(logShape, 0.5), logX))
		return ir.Add(replaceValue(direct, near, accurate), ir.Add(limit, supportMask(outside)))
	})
}

// Beta is the log-density of the beta distribution with mean a/(a + b).
func Beta[X, A, B Operand](x X, a A, b B) *gorgonia.Node {
	return ternaryDensity64("Beta", x, a, b, func(x, a, b node) node {
		outside := logicalOr(isNegative(x), isGreater(x, 1))
		logX, lowerLimit := splitLogPower(x, ir.Log(x), ir.Shift(a, -1), outside)
		logRest, upperLimit := splitLogPower(oneMinus(x), logOneMinus(x), ir.Shift(b, -1), outside)
		normaliser := logBeta(a, b)
		if size := normaliser.Shape.Size(); size > 1 && size >= x.Shape.Size() {
			// Differentiating the series for each element would cost several times as much as the rest.
			normaliser = replaceValue(logBetaDirect(a, b), ir.IsFinite(normaliser), normaliser)
		}
		direct := ir.Sub(ir.Add(ir.Mul(ir.Shift(a, -1), logX), ir.Mul(ir.Shift(b, -1), logRest)), normaliser)

		// The density is Binomial(a; a + b, x)·ab/(a + b) over x·(1 − x).
		near, saddle := binomialSaddlePoint(a, b, ir.Sub(ir.Sub(logX, logRest), ir.Log(ir.Div(a, b))))
		accurate := ir.Add(saddle, ir.Sub(logHarmonicSum(a, b), ir.Add(logX, logRest)))
		return ir.Add(replaceValue(direct, near, accurate), sum(lowerLimit, upperLimit, supportMask(outside)))
	})
}
