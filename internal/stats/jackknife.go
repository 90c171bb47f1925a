package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// JackknifeLogMean returns the logarithm of the mean weight and its jackknife standard error, which is +Inf if fewer
// than two weights are positive.
func JackknifeLogMean(logWeights []float64) (estimate, stdErr float64) {
	n, logSum := float64(len(logWeights)), floats.LogSumExp(logWeights)
	leaveOneOut := make([]float64, len(logWeights)) // the change in logSum without each weight
	for i, w := range logWeights {
		leaveOneOut[i] = math.Log1p(-math.Exp(w - logSum))
	}
	if largest := floats.MaxIdx(logWeights); n > 1 { // subtracting a dominant weight would cancel catastrophically
		others := slices.Clone(logWeights)
		others[largest] = others[0]
		leaveOneOut[largest] = floats.LogSumExp(others[1:]) - logSum
	}
	if stdErr = stat.StdDev(leaveOneOut, nil) * (n - 1) / math.Sqrt(n); math.IsNaN(stdErr) {
		stdErr = math.Inf(1)
	}
	return logSum - math.Log(n), stdErr
}

// JackknifeLogRatios returns the sum of log(Σa/Σb) over independent rows of replicateCount elements each, and its
// jackknife standard error. It subtracts the jackknife estimate of the bias, which grows with the number of rows.
func JackknifeLogRatios(a, b []float64, replicateCount int) (estimate, stdErr float64) {
	k, variance := float64(replicateCount), 0.0
	for ; len(a) > 0; a, b = a[replicateCount:], b[replicateCount:] {
		numerator, denominator := floats.Sum(a[:replicateCount]), floats.Sum(b[:replicateCount])
		logRatio, sum, squares := math.Log(numerator/denominator), 0.0, 0.0
		for i := range replicateCount {
			change := math.Log((numerator-a[i])/(denominator-b[i])) - logRatio
			sum, squares = sum+change, squares+change*change
		}
		estimate += logRatio - (k-1)/k*sum
		variance += (k - 1) / k * max(0, squares-sum*sum/k)
	}
	return estimate, math.Sqrt(variance)
}
