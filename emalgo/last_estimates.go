package emalgo

import (
	"math"
	"runtime"
	"sync"
	"weak"

	"gorgonia.org/gorgonia"
)

// lastEstimates maps a weak pointer to each parameter to the []float64 of estimates that Fit last left in it.
// An element that held a value of the user's is NaN there. Fixed may hold such an estimate, but LikelihoodRatio must
// not take it for a hypothesis.
var lastEstimates sync.Map

// recordEstimates notes the values, one for each element, that Fit leaves in the parameters.
func (c *coordinates) recordEstimates(values []float64) {
	elements := c.elements
	for _, param := range c.params {
		estimates := make([]float64, getSize(param))
		for i := range estimates {
			if estimates[i] = values[i]; elements[i].isFixed && !elements[i].holdsEstimate {
				estimates[i] = math.NaN()
			}
		}
		elements, values = elements[len(estimates):], values[len(estimates):]
		key := weak.Make(param)
		if _, isKnown := lastEstimates.Swap(key, estimates); !isKnown {
			runtime.AddCleanup(param, func(key weak.Pointer[gorgonia.Node]) { lastEstimates.Delete(key) }, key)
		}
	}
}

// isLastEstimate reports whether value is what an earlier Fit estimated for element i of param.
func isLastEstimate(param *gorgonia.Node, i int, value float64) bool {
	stored, _ := lastEstimates.Load(weak.Make(param))
	estimates, _ := stored.([]float64)
	return i < len(estimates) && estimates[i] == value
}
