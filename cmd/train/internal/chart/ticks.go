package chart

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
)

// computeLogTicks labels an axis of logarithms with their powers of ten.
func computeLogTicks(low, high float64) (ticks []plot.Tick) {
	for e := int(math.Ceil(low)); e <= int(high); e++ {
		ticks = append(ticks, plot.Tick{Value: float64(e), Label: strconv.FormatFloat(math.Pow10(e), 'g', -1, 64)})
	}
	return ticks
}

// computeLinearTicks labels from three to eight multiples of 1, 2 or 5 times a power of ten.
func computeLinearTicks(low, high float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/8)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 8 {
			step *= factor
		}
	}
	for k := range 9 {
		if value := (math.Ceil(low/step) + float64(k)) * step; value <= high {
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', 12, 64)})
		}
	}
	return ticks
}
