package solvers

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

// The second half of the default MaxSteps is cut into windows, in each of which θ is sampled several times.
const (
	windowCount       = 17
	samplesPerWindow  = 8
	minRatesPerHalf   = 4
	driftSignificance = 1e-3 // for all the elements together
	driftTolerance    = 0.05 // of an element's value, or of a tenth of θ's robustNorm
)

// A driftMonitor tests each element of θ for a trend, by the method of batch means. A rate is the difference between
// the means of two consecutive windows, over the step size. At a stationary point the rates have a mean of 0.
type driftMonitor struct {
	StartNorm float64 // robustNorm of θ when Solve began

	Window, SampleCount int       // the window that is being summed
	Sum                 []float64 // of θ
	StepSize            float64   // at the window's first sample

	MeanWindow   int       // the window of Mean
	Mean, Middle []float64 // the means of θ over the last complete window, and over the central one

	RateCounts  [2]int // in the earlier and the later half of the windows
	RateSums    [2][]float64
	RateSquares []float64
}

// sampleIndex returns which sample is taken after the given step, or −1 for none.
func sampleIndex(step, maxSteps int) int {
	const sampleCount = windowCount * samplesPerWindow
	interval, remaining := max(maxSteps/2/sampleCount, 1), maxSteps-step
	if remaining%interval != 0 {
		return -1
	}
	return sampleCount - 1 - remaining/interval
}

// record adds theta as the sample of the given index.
func (d *driftMonitor) record(index int, theta []float64, stepSize float64) {
	if d.Sum == nil {
		d.Sum, d.RateSquares = make([]float64, len(theta)), make([]float64, len(theta))
		d.RateSums = [2][]float64{make([]float64, len(theta)), make([]float64, len(theta))}
	}
	if window := index / samplesPerWindow; window != d.Window || d.SampleCount == 0 {
		clear(d.Sum)
		d.Window, d.SampleCount, d.StepSize = window, 0, stepSize
	}
	floats.Add(d.Sum, theta)
	if d.SampleCount++; index%samplesPerWindow == samplesPerWindow-1 {
		d.closeWindow()
	}
}

func (d *driftMonitor) closeWindow() {
	mean := floats.ScaleTo(make([]float64, len(d.Sum)), 1/float64(d.SampleCount), d.Sum)
	if d.Mean != nil && d.MeanWindow == d.Window-1 && d.StepSize > 0 {
		half := min((d.Window-1)/(windowCount/2), 1)
		d.RateCounts[half]++
		for j, x := range mean {
			rate := (x - d.Mean[j]) / d.StepSize
			d.RateSums[half][j] += rate
			d.RateSquares[j] += rate * rate
		}
	}
	if d.Mean, d.MeanWindow, d.SampleCount = mean, d.Window, 0; d.Window == windowCount/2 {
		d.Middle = mean
	}
}

// measureFluctuation returns the root mean square distance between the means of consecutive windows.
func (d *driftMonitor) measureFluctuation() float64 {
	return d.StepSize * math.Sqrt(floats.Sum(d.RateSquares)/float64(max(d.RateCounts[0]+d.RateCounts[1], 1)))
}

// findDrift returns the element with the most significant trend that is too long to neglect, or −1 if there is none.
// epsilon is θ's rounding unit.
func (d *driftMonitor) findDrift(epsilon float64) int {
	if d.Middle == nil || min(d.RateCounts[0], d.RateCounts[1]) < minRatesPerHalf {
		return -1
	}
	count, norm := float64(d.RateCounts[0]+d.RateCounts[1]), robustNorm(d.Mean)
	// In a random walk consecutive rates have a correlation of 1/4, which adds half to the variance of their mean.
	student := distuv.StudentsT{Sigma: math.Sqrt(1.5), Nu: count - 1}
	drifting, largestScore := -1, student.Quantile(1-driftSignificance/2/float64(len(d.Mean)))
	for j, x := range d.Mean {
		rate := (d.RateSums[0][j] + d.RateSums[1][j]) / count
		stdErr := math.Sqrt(max(d.RateSquares[j]/count-rate*rate, 0) / (count - 1))
		score, move := math.Abs(rate)/stdErr, math.Abs(x-d.Middle[j])
		if !(score > largestScore) || move <= math.Sqrt(epsilon)*max(math.Abs(x), norm) {
			continue
		}
		// If the rate falls by at least this ratio from half to half, the moves sum as a geometric series.
		ratio := (math.Abs(d.RateSums[1][j])/float64(d.RateCounts[1]) + 2*stdErr) /
			(math.Abs(d.RateSums[0][j]) / float64(d.RateCounts[0]))
		if ratio >= 1 || move/(1-ratio) > driftTolerance*max(math.Abs(x), norm/10) {
			drifting, largestScore = j, score
		}
	}
	return drifting
}
