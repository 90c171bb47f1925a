package mcmc

// A warm-up is a series of growing windows, each of which adapts δ and then updates the metric, followed by a final
// window that adapts only δ. A re-adaptation has one window of each kind. The functions of this file are pure.

// readaptationLength is the number of steps of each re-adaptation by Begin.
const readaptationLength = 24

// A window is a range of steps whose statistics give one estimate of the metric.
type window struct {
	start, length int
	transient     bool // the chain may still be far from equilibrium
}

// splitWarmup returns the number of steps in the growing windows and in the final window.
func splitWarmup(stepCount int) (growing, final int) { return stepCount - stepCount/5, stepCount / 5 }

// scheduleWindow returns the window after previous, which is zero at first. After stepCount steps its length is 0.
// Windows are transient for the first quarter of the steps, and then for as long as V keeps falling in them.
// They grow by a quarter once it has stopped.
func scheduleWindow(previous window, potentialFell bool, stepCount int) window {
	const initialLength = 8
	falling := previous.length == 0 || previous.transient && potentialFell
	w := window{start: previous.start + previous.length, length: max(previous.length, initialLength)}
	if !falling {
		w.length += w.length / 4
	}
	if remaining := stepCount - w.start; remaining < 3*w.length {
		w.length = remaining
	}
	w.transient = w.start < stepCount/4 || falling && w.start+w.length < stepCount
	return w
}

// splitReadaptation returns the lengths of the two windows, and the weight of the first one's estimate of the metric.
func splitReadaptation(stepCount int) (first, final int, updateWeight float64) {
	const priorSampleCount = 20 // the weight of the current metric
	first = stepCount / 2
	return first, stepCount - first, float64(first) / float64(first+priorSampleCount)
}

// scheduleReadaptation returns the step at which to adapt next. The interval grows with the steps since the warm-up.
func scheduleReadaptation(step, warmupLength int) int {
	return step + min(max(readaptationLength, (step-warmupLength)/4), 16*readaptationLength)
}

// The gain of step-size adaptation at step t of each kind of window.
func initialGain(int) float64      { return 0.1 }
func readaptationGain(int) float64 { return 0.05 }
func finalGain(t int) float64      { return 1 / float64(15+t) }
