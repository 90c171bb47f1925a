package mcmc

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// The warm-up adapts δ to the bulk of the target. In a stiffer tail the integrator is unstable, so the chain seldom
// enters it and then gets stuck. That barely changes the acceptance rate, but it causes energy errors that a stable
// step never makes.
const (
	largeEnergyError   = 2
	maxLargeErrorRate  = 1e-4 // per step of a row
	maxLargeErrorCount = 3    // tolerated in a run of any length
)

// HalveUnstableStepSizes halves the adapted step size of each row with too many large energy errors since ResetStats,
// and reports whether there was such a row. Only corrected methods count these errors.
func (c *Chain) HalveUnstableStepSizes() (found bool) {
	if !c.Adapts() || c.settings.PoolRows {
		return false
	}
	limit := max(maxLargeErrorRate*float64(c.checkedStepCount*max(c.chainCount, 1)), maxLargeErrorCount)
	for row := range c.rowCount {
		count := c.sumOverChains(c.largeErrorCount, row)
		for j := row; count > limit && j < c.stepSize.Shape.Size(); j += c.rowCount {
			c.stepSize.Set(j, c.stepSize.At(j)/2)
			found = true
		}
	}
	return found
}

// SaveStepSizes returns a function that restores the current step sizes.
func (c *Chain) SaveStepSizes() (restore func()) {
	return (&ir.Snapshot{Vars: []*ir.Node{c.stepSize}}).Save().Restore
}

// reduceStepSize multiplies by factor each element of δ that belongs to a row where mask is not 0.
func (s *state) reduceStepSize(mask *ir.Node, factor float64) exec.Assign {
	return assign(s.stepSize, ir.Select(ir.SumTo(mask, s.stepSize.Shape), ir.Scale(s.stepSize, factor), s.stepSize))
}
