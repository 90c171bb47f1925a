package mcmc

import (
	"fmt"
	"math"

	"github.com/sagd-go/sagd/internal/ir"
)

// checkBaseSupport returns an error if the target has mass where the base has none, which annealing would leave out of
// Z. It perturbs the final positions of a forward run at several scales, and looks for points outside the base's
// support at which V is about as low. The positions and the noise key are restored.
func (a *Annealer) checkBaseSupport() error {
	const (
		minTemperatureCount    = 50 // a shorter path may end far from the target, where V does not indicate its mass
		trialCount, scaleCount = 48, 12
		maxPotentialIncrease   = 2
	)
	if a.perturb == nil || a.temperatureCount < minTemperatureCount {
		return nil
	}
	if err := a.evaluate(); err != nil {
		return err
	}
	h := a.system
	start := (&ir.Snapshot{Vars: h.Position}).Save()
	defer (&ir.Snapshot{Vars: []*ir.Node{h.key}}).Save().Restore()

	potentials, means := h.Potential().Floats(), make([]float64, h.rowCount)
	for row := range means {
		means[row] = h.sumOverChains(h.Potential(), row) / float64(h.chainCount)
	}
	isOutside, counts := make([]bool, len(potentials)), make([]int, h.rowCount) // by chain and row; by row
	for trial := range trialCount {
		a.perturbationSize.Set(0, math.Ldexp(2, -(trial%scaleCount)))
		h.key.Advance()
		err := runInOrder(a.perturb, a.evaluate)
		if start.Restore(); err != nil {
			return err
		}
		for k, potential := range potentials {
			row, base := k%h.rowCount, h.cache[1].value.At(k)
			limit := min(potential, means[row]) + maxPotentialIncrease
			if isOutside[k] || base < math.Inf(1) || !(h.Potential().At(k) < limit) {
				continue
			}
			isOutside[k] = true
			if counts[row]++; counts[row] > h.chainCount/8 { // one chain in many may be in a negligible tail
				return fmt.Errorf("in row %d Base.LogDensity is %v at a point where V is %.4g, against %.4g in the "+
					"chain: the base must have mass wherever exp(−V) has", row, -base, h.Potential().At(k), potential)
			}
		}
	}
	return nil
}
