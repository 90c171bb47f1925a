package stats

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// A NullModel is a null hypothesis about a run: its chains are stationary AR(1) processes. Its methods give
// quantiles of the diagnostics under that hypothesis.
type NullModel struct {
	ChainCount, DrawCount int
	AutocorrelationTime   float64 // in draws; at least 1
}

func (m NullModel) computeLag1Correlation() float64 {
	return (m.AutocorrelationTime - 1) / (m.AutocorrelationTime + 1)
}

// Subsample returns the null model for every stride-th draw.
func (m NullModel) Subsample(stride int) NullModel {
	rho := math.Exp(float64(stride) * math.Log1p(-2/(m.AutocorrelationTime+1))) // ρ to that power, also for ρ near 1
	return NullModel{m.ChainCount, m.DrawCount / stride, (1 + rho) / (1 - rho)}
}

// ComputeESS returns the true effective sample size.
func (m NullModel) ComputeESS() float64 {
	return float64(m.ChainCount) * float64(m.DrawCount) / m.AutocorrelationTime
}

// ComputeMaxVarianceRatio returns the VarianceRatio that is exceeded with the given probability. The ratio over its
// typical value has about an F distribution, with Satterthwaite's degrees of freedom within the half-chains.
func (m NullModel) ComputeMaxVarianceRatio(probability float64) float64 {
	n, halfCount, rho := float64(m.DrawCount/2), float64(2*m.ChainCount), m.computeLag1Correlation()
	between := (m.AutocorrelationTime - 2*rho*(1-math.Pow(rho, n))/(n*(1-rho)*(1-rho))) / n // the variance of a mean
	within := (1 - between) * n / (n - 1)
	d1, d2 := halfCount-1, halfCount*max((n-1)*(1-rho*rho)/(1+rho*rho), 1)
	x := mathext.InvRegIncBeta(d2/2, d1/2, probability)
	return between / within * d2 * (1 - x) / (d1 * x)
}

// ComputeMaxRHat returns the split R-hat that is exceeded with the given probability.
func (m NullModel) ComputeMaxRHat(probability float64) float64 {
	return varianceComponents{m.DrawCount / 2, 1, m.ComputeMaxVarianceRatio(probability)}.computeRHat()
}

// ComputeMinESSRatio returns a lower bound on the minimum of count estimates of an effective sample size, as a ratio
// to its true value ess. It is 1 for one estimate. The logarithm of an estimate has a standard deviation of about
// 3/√ess with a heavy lower tail, and the minimum of count normal variables is within √(2 log count) deviations.
func ComputeMinESSRatio(ess float64, count int) float64 {
	const deviation = 5 // covers the lower tail
	return math.Exp(-deviation * math.Sqrt(2*math.Log(float64(count))/ess))
}

// ComputePoissonTail returns the probability that a Poisson variable of the given mean is at least count.
func ComputePoissonTail(mean, count float64) float64 {
	if !(count > 0) {
		return 1
	}
	return mathext.GammaIncReg(count, mean)
}
