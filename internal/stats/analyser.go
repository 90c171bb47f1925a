// Package stats computes Monte Carlo diagnostics: the effective sample sizes and R-hat of Vehtari, Gelman, Simpson,
// Carpenter and Bürkner (2021), their quantiles under an AR(1) null model, and jackknife standard errors.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// MinDraws is the length of the shortest chain whose halves have a variance.
const MinDraws = 4

// Diagnostics describes the draws of one scalar. All but Mean and StdDev are NaN if the chains are shorter than
// MinDraws, or if the draws are all equal or not all finite.
type Diagnostics struct {
	Mean, StdDev, Skewness float64

	MeanESS float64 // the effective sample size of the draws themselves
	BulkESS float64 // that of their normal scores
	TailESS float64 // the lesser of those of the indicators of the 5% and 95% quantiles

	// RHat is the greater split R-hat of the normal scores of the draws and of their distances from the median.
	RHat float64

	// VarianceRatio is the variance of the half-chains' means over their mean variance. It is not rank-normalised,
	// so unlike RHat it grows without bound as the chains move apart.
	VarianceRatio float64
}

// NewUndefinedDiagnostics returns Diagnostics that are all NaN.
func NewUndefinedDiagnostics() Diagnostics {
	nan := math.NaN()
	return Diagnostics{nan, nan, nan, nan, nan, nan, nan, nan}
}

// BytesPerDraw is the memory of an Analyser for each draw of each chain.
const BytesPerDraw = 72

// An Analyser computes Diagnostics for chains of one count and length, in buffers that it reuses.
// It is not safe for concurrent use.
type Analyser struct {
	chainCount, drawCount int

	halves []float64 // the draws, without the middle draw of a chain of odd length
	series []float64 // a function of halves, which centreChains overwrites

	ranker         ranker
	autocovariance autocovariance
}

// NewAnalyser returns an Analyser for chainCount chains of drawCount draws each.
func NewAnalyser(chainCount, drawCount int) *Analyser {
	size := 2 * chainCount * (drawCount / 2)
	return &Analyser{
		chainCount: chainCount, drawCount: drawCount,
		halves: make([]float64, size), series: make([]float64, size), ranker: newRanker(size),
	}
}

// Analyse returns the diagnostics of draws, which is the concatenation of the chains.
func (a *Analyser) Analyse(draws []float64) Diagnostics {
	d := NewUndefinedDiagnostics()
	if len(draws) == 0 {
		return d
	}
	d.Mean, d.StdDev, d.Skewness = computeMoments(draws)
	if a.drawCount < MinDraws || !(d.StdDev > 0) || math.IsInf(d.StdDev, 0) {
		return d
	}
	half := a.drawCount / 2
	for c := range a.chainCount {
		chain := draws[c*a.drawCount:][:a.drawCount]
		copy(a.halves[2*c*half:], chain[:half])
		copy(a.halves[(2*c+1)*half:], chain[a.drawCount-half:])
	}
	sorted := a.ranker.sortValues(a.halves, d.StdDev)
	if sorted[0].value == sorted[len(sorted)-1].value {
		return d
	}

	for i, x := range a.halves {
		a.series[i] = (x - d.Mean) / d.StdDev
	}
	raw := centreChains(a.series, half)
	d.VarianceRatio, d.MeanESS = raw.between/raw.within, a.estimateESS(raw)

	a.ranker.writeNormalScores(a.series, sorted)
	bulk := centreChains(a.series, half)
	d.RHat, d.BulkESS = bulk.computeRHat(), a.estimateESS(bulk)

	a.ranker.writeNormalScores(a.series, a.ranker.foldAboutMedian(sorted))
	if folded := centreChains(a.series, half).computeRHat(); folded > d.RHat {
		d.RHat = folded
	}
	d.TailESS = min(a.estimateQuantileESS(sorted, 0.05), a.estimateQuantileESS(sorted, 0.95))
	return d
}

// estimateQuantileESS returns the effective sample size of the indicator that a draw is at most the given quantile.
func (a *Analyser) estimateQuantileESS(sorted []indexedValue, probability float64) float64 {
	quantile := sorted[int(probability*float64(len(sorted)-1))].value
	if quantile == sorted[len(sorted)-1].value { // ties at the maximum make the indicator constant
		return float64(len(sorted))
	}
	clear(a.series)
	for _, s := range sorted {
		if s.value > quantile {
			break
		}
		a.series[s.index] = 1
	}
	return a.estimateESS(centreChains(a.series, a.drawCount/2))
}

// AnalyseSquares returns the skewness of the squared deviations of the draws for which Analyse last returned d,
// and their effective sample size. It is valid only if d.MeanESS is not NaN.
func (a *Analyser) AnalyseSquares(d Diagnostics) (skewness, ess float64) {
	for i, x := range a.halves {
		deviation := (x - d.Mean) / d.StdDev
		a.series[i] = deviation * deviation
	}
	_, _, skewness = computeMoments(a.series)
	return skewness, a.estimateESS(centreChains(a.series, a.drawCount/2))
}

// computeMoments returns the mean, the sample standard deviation and the skewness of x. The deviations are divided by
// the mean absolute deviation, so that their powers neither overflow nor underflow.
func computeMoments(x []float64) (mean, stdDev, skewness float64) {
	n := float64(len(x))
	mean = floats.Sum(x) / n
	var shift, scale, squares, cubes float64
	for _, value := range x {
		shift += value - mean
		scale += math.Abs(value - mean)
	}
	if !math.IsNaN(shift) {
		mean += shift / n // corrects the rounding error of the sum
	}
	if scale /= n; scale == 0 {
		return mean, math.Sqrt(0 / (n - 1)), math.NaN() // one value has no standard deviation
	}
	for _, value := range x {
		deviation := (value - mean) / scale
		squares += deviation * deviation
		cubes += deviation * deviation * deviation
	}
	return mean, scale * math.Sqrt(squares/(n-1)), math.Sqrt(n) * cubes / (squares * math.Sqrt(squares))
}

// varianceComponents decomposes the variance of several chains of one length.
type varianceComponents struct {
	length  int
	within  float64 // the mean of the chains' sample variances
	between float64 // the sample variance of the chains' means
}

// centreChains subtracts from each chain of x its mean, and returns the variances.
func centreChains(x []float64, length int) varianceComponents {
	var count, grandMean, squares float64
	for chain := range slices.Chunk(x, length) {
		mean := floats.Sum(chain) / float64(length)
		floats.AddConst(-mean, chain)
		count++
		deviation := mean - grandMean // Welford's update
		grandMean += deviation / count
		squares += deviation * (mean - grandMean)
	}
	return varianceComponents{length, floats.Dot(x, x) / count / float64(length-1), squares / (count - 1)}
}

// estimateMarginal estimates the variance of the target, including the between-chain variance.
func (v varianceComponents) estimateMarginal() float64 {
	return v.within*float64(v.length-1)/float64(v.length) + v.between
}

func (v varianceComponents) computeRHat() float64 { return math.Sqrt(v.estimateMarginal() / v.within) }
