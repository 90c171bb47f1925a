package langevinsampler

import (
	"math"

	"github.com/sagd-go/sagd/internal/stats"
)

// The thresholds of Vehtari et al. (2021), and the fraction of a row's steps that may diverge.
// Rarer divergences also occur in the tails of well-behaved targets.
const (
	minESS            = 400
	maxRHat           = 1.01
	maxDivergenceRate = 1e-4
)

// The autocorrelation time of a chain that mixes well is at most the longer of maxMixingDraws draws and maxMixingSteps
// steps. An adapted chain on a normal target takes about 4 steps.
const (
	maxMixingDraws = 4
	maxMixingSteps = 10
)

// A run that is too short to reach minESS fails only on significant evidence of an autocorrelation time over
// maxMixingDraws draws and maxShortRunSteps steps, or of a divergence rate over maxShortRunDivergenceRate.
// A run under minTestableDraws or minTestableSteps gives no evidence.
const (
	maxShortRunSteps          = 25
	maxShortRunDivergenceRate = 0.01
	minTestableDraws          = 8
	minTestableSteps          = 100
)

// The significance levels, for all the elements or rows together by Bonferroni's correction.
const (
	rHatLevel       = 0.01
	divergenceLevel = 0.5 // the median, so that one row is tested against maxDivergenceRate itself
	shortRunLevel   = 1e-4
)

// A runSize is the size of one call of Sample, Average or Visit.
type runSize struct{ chainCount, drawCount, thin int }

func (b runSize) countDraws() float64 { return float64(b.chainCount) * float64(b.drawCount) }

// isTestable reports whether the chains are long enough for their halves to be compared.
func (b runSize) isTestable() bool {
	return b.drawCount >= minTestableDraws && float64(b.drawCount)*float64(b.thin) >= minTestableSteps
}

// canReachMinESS reports whether any chain that mixes well reaches minESS.
func (b runSize) canReachMinESS() bool {
	return b.isTestable() && b.newNullModel(maxMixingSteps).ComputeESS() >= minESS
}

// allowsModeSearch reports whether there are enough draws to delimit the region that they cover.
func (b runSize) allowsModeSearch() bool { return b.isTestable() && b.countDraws() >= minESS }

// newNullModel returns AR(1) chains of this size, with an autocorrelation time of steps, or maxMixingDraws if longer.
func (b runSize) newNullModel(steps float64) stats.NullModel {
	return stats.NullModel{
		ChainCount: b.chainCount, DrawCount: b.drawCount, AutocorrelationTime: max(maxMixingDraws, steps/float64(b.thin)),
	}
}

// thresholds are the limits on the diagnostics for one runSize. Those on ESS and R-hat are minESS and maxRHat, relaxed
// if sampling error alone would take the worst element of a well-mixing chain past them.
type thresholds struct {
	runSize
	minESS, maxRHat, maxVarianceRatio, maxDivergenceRate float64
}

// A subsample is the part of a run that a statistic is computed from: every stride-th draw of some elements.
type subsample struct{ stride, elementCount int }

// newThresholds returns the thresholds for ESS and R-hat computed from traced, and variance ratios from streamed.
func newThresholds(b runSize, traced, streamed subsample) thresholds {
	mixing := b.newNullModel(maxMixingSteps)
	ess := max(mixing.ComputeESS(), minESS)
	c := thresholds{
		runSize: b, minESS: min(minESS, ess*stats.ComputeMinESSRatio(ess, traced.elementCount)),
		maxRHat: maxRHat, maxVarianceRatio: math.Inf(1), maxDivergenceRate: maxDivergenceRate,
	}
	if !b.isTestable() {
		return c
	}
	retained, slowest := b.newNullModel(0), b.newNullModel(maxShortRunSteps)
	if b.canReachMinESS() {
		retained = mixing.Subsample(traced.stride)
		retained.AutocorrelationTime = max(retained.AutocorrelationTime, maxMixingDraws)
		const minESSPerChain = 10
		slowest.AutocorrelationTime = max(mixing.AutocorrelationTime,
			b.countDraws()/max(minESS, minESSPerChain*float64(b.chainCount)))
	}
	c.maxRHat = max(maxRHat, retained.ComputeMaxRHat(rHatLevel/float64(traced.elementCount)))

	// The variance ratio serves where the rank diagnostics do not: in a short run, and for elements with no trace.
	if !b.canReachMinESS() || traced.elementCount < streamed.elementCount {
		const minAutocorrelationTime = 2 // allows for excursions into a heavy tail, which AR(1) lacks
		slowest = slowest.Subsample(streamed.stride)
		slowest.AutocorrelationTime = max(slowest.AutocorrelationTime, minAutocorrelationTime)
		c.maxVarianceRatio = slowest.ComputeMaxVarianceRatio(shortRunLevel / float64(streamed.elementCount))
	}
	return c
}
