package langevinsampler

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// checkWeights returns an error if the bias of a row's LogZ exceeds twice its StdErr, or maxBias. When n normal log
// weights have a variance σ² over 2 log n, the expectation is dominated by weights too rare to be sampled, and LogZ
// is too low by (σ − √(2 log n))²/2. A row with a small StdErr passes: several of its weights are near the largest.
func (a *Annealer) checkWeights(n *Normaliser) error {
	const (
		significanceLevel, minVarianceLimit, maxTrustedStdErr = 0.01, 4, 0.5

		minUpperCount = 8 // the fewest weights above the median that estimate σ² by themselves
		maxBias       = 3 // StdErr grows with σ, so a larger bias fails whatever StdErr is
	)
	limit := max(2*math.Log(float64(a.settings.Chains)), minVarianceLimit)
	for row, weights := range n.LogWeights {
		sorted := slices.DeleteFunc(slices.Clone(weights), func(w float64) bool { return math.IsInf(w, 0) })
		slices.Sort(sorted)
		variance, degreesOfFreedom := estimateUpperVariance(sorted), float64(len(sorted)/2)
		if !(variance > limit && n.StdErr[row] > maxTrustedStdErr) {
			continue
		}
		if degreesOfFreedom < minUpperCount {
			variance, degreesOfFreedom = stat.Variance(sorted, nil), float64(len(sorted)-1)
		}
		excess := math.Sqrt(variance) - math.Sqrt(limit)
		pValue := distuv.ChiSquared{K: degreesOfFreedom}.Survival(degreesOfFreedom * variance / limit)
		if pValue < significanceLevel/float64(len(n.LogZ)) && excess*excess/2 > min(2*n.StdErr[row], maxBias) {
			return newConvergenceError(fmt.Errorf("the log weights of row %d have a standard deviation of %.3g with "+
				"Temperatures = %d, so LogZ = %.4g is biased: raise Temperatures, or use a Base closer to exp(−V)",
				row, math.Sqrt(variance), a.settings.Temperatures, n.LogZ[row]))
		}
	}
	return nil
}

// estimateUpperVariance returns the mean squared distance from the median of the sorted log weights above it, or NaN
// for one weight. It ignores the lower half, since a few very small weights do no harm.
func estimateUpperVariance(sorted []float64) float64 {
	median, sum := (sorted[(len(sorted)-1)/2]+sorted[len(sorted)/2])/2, 0.0
	upper := sorted[(len(sorted)+1)/2:]
	for _, w := range upper {
		sum += (w - median) * (w - median)
	}
	return sum / float64(len(upper))
}
