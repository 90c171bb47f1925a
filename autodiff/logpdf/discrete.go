package logpdf

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// isNotCount is not 0 where k is negative, fractional or infinite.
func isNotCount(k node) node {
	return logicalOr(isNegative(k), ir.Less(ir.Map(kernel.Floor, k), k), isEqual(k, math.Inf(1)))
}

// validateBoundedCount returns k, with 0 where it is not an integer from 0 to maxCount, and the supportMask for that.
func validateBoundedCount(k, maxCount node) (valid, mask node) {
	isInvalid := logicalOr(isNotCount(k), ir.Less(maxCount, k))
	return zeroWhere(isInvalid, k), supportMask(isInvalid)
}

func validateCount(k node) (valid, mask node) { return validateBoundedCount(k, k.Const(math.Inf(1))) }

func logFactorial(k node) node { return lgamma(ir.Shift(k, 1)) }

// probabilityMask is NaN where p is outside [0, 1], and 0 elsewhere.
func probabilityMask(p node) node { return nanWhere(logicalOr(isNegative(p), isGreater(p, 1))) }

// Bernoulli is the log-probability of x, which is 1 with probability p and otherwise 0.
func Bernoulli[X, P Operand](x X, p P) *gorgonia.Node {
	return binaryDensity("Bernoulli", x, p, func(x, p node) node {
		x, mask := validateBoundedCount(x, x.Const(1))
		return sum(xLogY(x, ir.Log(p)), xLogY(oneMinus(x), logOneMinus(p)), mask, probabilityMask(p))
	})
}

// BernoulliLogit is Bernoulli with p = sigmoid(logit).
func BernoulliLogit[X, L Operand](x X, logit L) *gorgonia.Node {
	return binaryDensity("BernoulliLogit", x, logit, func(x, logit node) node {
		mask := supportMask(ir.Mul(x, ir.Shift(x, -1)))
		return ir.Sub(mask, ir.Softplus(ir.Mul(ir.Shift(ir.Scale(x, -2), 1), logit)))
	})
}

// Binomial is the log-probability of k successes in n trials, each with probability p.
// It is NaN unless n is an integer.
func Binomial[K, N, P Operand](k K, n N, p P) *gorgonia.Node {
	return ternaryDensity64("Binomial", k, n, p, func(k, n, p node) node {
		k, mask := validateBoundedCount(k, n)
		logP, logQ := ir.Log(p), logOneMinus(p)
		logPowers := ir.Add(xLogY(k, logP), xLogY(ir.Sub(n, k), logQ))
		return ir.Add(binomialLogProbability(k, n, ir.Sub(logP, logQ), logPowers, mask), probabilityMask(p))
	})
}

// BinomialLogit is Binomial with p = sigmoid(logit).
func BinomialLogit[K, N, L Operand](k K, n N, logit L) *gorgonia.Node {
	return ternaryDensity64("BinomialLogit", k, n, logit, func(k, n, logit node) node {
		k, mask := validateBoundedCount(k, n)
		// In terms of the rarer outcome, one softplus serves both powers without cancellation.
		rareCount, sign := selectRarer(k, ir.Sub(n, k))
		rareLogit := ir.Mul(sign, logit)
		logPowers := ir.Sub(zeroInfinity(xLogY(rareCount, rareLogit)), xLogY(n, ir.Softplus(rareLogit)))
		return binomialLogProbability(k, n, logit, logPowers, mask)
	})
}

// binomialLogProbability is given log(pᵏ·(1 − p)ⁿ⁻ᵏ) as logPowers.
func binomialLogProbability(k, n, logit, logPowers, mask node) node {
	if !n.Equals(1) {
		failures := ir.Sub(n, k)
		logChoose := ir.Neg(ir.Add(logBeta(ir.Shift(k, 1), ir.Shift(failures, 1)), log1p(n)))
		direct := ir.Add(logPowers, ir.Select(ir.Mul(k, failures), logChoose, n.Const(0)))
		near, saddle := binomialSaddlePoint(k, failures, ir.Sub(logit, ir.Log(ir.Div(k, failures))))
		logPowers = replaceValue(direct, logicalAnd(isGreater(n, minLargeShape), near), saddle)
	}
	return ir.Add(logPowers, ir.Add(mask, nanWhere(isNotCount(n))))
}

// Poisson is the log-probability of the count k under the Poisson distribution with the given mean.
func Poisson[K, M Operand](k K, mean M) *gorgonia.Node {
	return binaryDensity64("Poisson", k, mean, func(k, mean node) node {
		return ir.Add(poissonLogProbability(k, mean, ir.Log(mean)), nanWhere(isNegative(mean)))
	})
}

// PoissonLog is Poisson, given the logarithm of the mean.
func PoissonLog[K, L Operand](k K, logMean L) *gorgonia.Node {
	return binaryDensity64("PoissonLog", k, logMean, func(k, logMean node) node {
		return poissonLogProbability(k, ir.Exp(logMean), logMean)
	})
}

func poissonLogProbability(k, mean, logMean node) node {
	k, mask := validateCount(k)
	direct := ir.Sub(ir.Sub(xLogY(k, zeroInfinity(logMean)), mean), logFactorial(k))
	near, saddle := poissonSaddlePoint(k, mean)
	return ir.Add(replaceValue(direct, near, ir.Sub(saddle, ir.Scale(ir.Log(k), 0.5))), mask)
}

// Categorical is the log-probability of class k, counted from 0. The last axis of weights runs over the classes,
// whose probabilities are proportional to them; the other axes broadcast against k.
func Categorical[K Operand](k K, weights *gorgonia.Node) *gorgonia.Node {
	return binaryDensity("Categorical", k, weights, func(k, weights node) node {
		total := ir.Add(ir.Sum(weights, -1), nanWhere(ir.ReduceMax(isNegative(weights), -1)))
		probability, mask := selectClass(k, ir.Div(weights, total))
		return ir.Add(ir.Log(probability), mask)
	})
}

// CategoricalLogit is Categorical with the weights exp(logits).
func CategoricalLogit[K Operand](k K, logits *gorgonia.Node) *gorgonia.Node {
	return binaryDensity("CategoricalLogit", k, logits, func(k, logits node) node {
		return ir.Add(selectClass(k, ir.LogSoftmax(logits, -1)))
	})
}

// selectClass returns entry k of the last axis of table, and the supportMask for a k that is not a valid index.
func selectClass(k, table node) (entry, mask node) {
	last := len(table.Shape) - 1
	shape := ir.BroadcastShape(k, &ir.Node{Shape: table.Shape[:last]})
	isNotNaN := ir.Map(kernel.Equal, k, k)
	index, mask := validateBoundedCount(ir.Select(isNotNaN, k, k.Const(0)), k.Const(float64(table.Shape[last]-1)))
	index = ir.Reshape(ir.Convert(index, ir.Int), append(k.Shape.PadRank(len(shape)), 1))
	entry = ir.Gather(ir.Reshape(table, table.Shape.PadRank(len(shape)+1)), index, -1, "logpdf.Categorical")
	return ir.Reshape(entry, shape), ir.Select(isNotNaN, mask, k)
}
