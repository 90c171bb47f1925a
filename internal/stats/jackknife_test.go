package stats

import (
	"math"
	"testing"
)

// With two replicates, the jackknife standard error is half the distance between the leave-one-out estimates.
func TestJackknifeWithTwoReplicates(t *testing.T) {
	estimate, stdErr := JackknifeLogMean([]float64{-100, 0})
	if !(math.Abs(estimate+math.Ln2) < 1e-12 && math.Abs(stdErr-50) < 1e-12) {
		t.Errorf("JackknifeLogMean returned %v ± %v, expected −log 2 ± 50", estimate, stdErr)
	}
	estimate, stdErr = JackknifeLogRatios([]float64{1, 4, 1, 4}, []float64{1, 1, 1, 1}, 2)
	expected := 2 * (2*math.Log(2.5) - math.Ln2)
	if !(math.Abs(estimate-expected) < 1e-12 && math.Abs(stdErr-math.Sqrt2*math.Ln2) < 1e-12) {
		t.Errorf("JackknifeLogRatios returned %v ± %v, expected %v ± √2 log 2", estimate, stdErr, expected)
	}
}

func TestJackknifeOfOneWeight(t *testing.T) {
	if estimate, stdErr := JackknifeLogMean([]float64{3}); estimate != 3 || !math.IsInf(stdErr, 1) {
		t.Errorf("JackknifeLogMean returned %v ± %v, expected 3 ± +Inf", estimate, stdErr)
	}
}
