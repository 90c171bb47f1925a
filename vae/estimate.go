package vae

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// An Estimate is a mean over examples, in nats.
type Estimate struct {
	Mean float64

	// StdErr covers the sampling of examples and the Monte Carlo error of each value, but not the bias of a bound.
	// It is +Inf for a single example.
	StdErr float64

	Each []float64 // the value of each example
}

func newEstimate(perExample []float64) Estimate {
	mean, sd := stat.MeanStdDev(perExample, nil)
	if len(perExample) == 1 {
		sd = math.Inf(1)
	}
	return Estimate{Mean: mean, StdErr: stat.StdErr(sd, float64(len(perExample))), Each: perExample}
}

// Minus returns the paired difference from an estimate on the same examples. Pairing cancels their shared variation,
// so its standard error is far below that of either.
func (e Estimate) Minus(other Estimate) (Estimate, error) {
	if len(e.Each) != len(other.Each) || len(e.Each) == 0 {
		return Estimate{}, fmt.Errorf(packagePrefix+"Minus needs Each of equal nonzero length, not %d and %d",
			len(e.Each), len(other.Each))
	}
	return newEstimate(floats.SubTo(make([]float64, len(e.Each)), e.Each, other.Each)), nil
}

// String formats the mean and its standard error.
func (e Estimate) String() string { return fmt.Sprintf("%.2f ± %.2f", e.Mean, e.StdErr) }
