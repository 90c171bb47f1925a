package emalgo_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestCoverageMatchesExactIntervals(t *testing.T) {
	datasetCount := 4
	if *long {
		datasetCount = 200
	}
	truth := []float64{-0.5, 1, 1}
	var actual, exact [3]float64
	var maxError fitError
	for seed := range uint64(datasetCount) {
		d := simulateMixed(100+seed, 30, truth[2])
		res, expected := mustFit(t, d.model(float64(seed%2)), seed), maximise(t, d.logLik, truth...)
		expected.values[2] = math.Abs(expected.values[2]) // its sign is not identified
		maxError = maxError.merge(expected.check(t, res))
		for j, e := range res.Estimates {
			if lower, upper := e.Interval(0.95); lower < truth[j] && truth[j] < upper {
				actual[j]++
			}
			if math.Abs(expected.values[j]-truth[j]) < 1.959964*expected.stdErrs[j] {
				exact[j]++
			}
		}
	}
	t.Logf("of %d intervals, %v cover, and %v of the exact ones; maximum error %+v",
		datasetCount, actual, exact, maxError)
	// An error of 1% in its length changes whether an interval covers about once in 400.
	if floats.Distance(actual[:], exact[:], math.Inf(1)) > math.Ceil(float64(datasetCount)/100) {
		t.Error("the coverage differs")
	}
}
