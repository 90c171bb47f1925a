package langevinsampler

import (
	"context"
	"fmt"
	"math"

	"github.com/sagd-go/sagd/internal/mcmc"
)

// Chains disagree both on an improper target and on a multimodal one. To distinguish the two, their distance from the
// sample mean is repeatedly multiplied by expansionFactor, with a run after each. On a proper target they return.
const expansionFactor = 100

// checkPropriety adds a *DivergenceError to r if a chain can move arbitrarily far while V stays low.
// The caller must restore the state of the chains.
func (s *Sampler) checkPropriety(ctx context.Context, r *report, region *sampledRegion) error {
	steps := s.chain.Steps
	for growth := float64(expansionFactor); ; growth *= expansionFactor {
		for i, x := range s.chain.Position {
			for k := range x.Shape.Size() {
				mean := region.position[i][k%len(region.position[i])].Mean
				x.Set(k, mean+expansionFactor*(x.At(k)-mean))
			}
		}
		if hasRun, err := s.runSearchSteps(ctx); !hasRun {
			return err
		}
		farthest, distance := region.findUnboundedElement(growth)
		if distance == 0 {
			return nil
		}
		if x := s.chain.Position[farthest.latent]; distance > mcmc.MaxScale {
			index := x.Shape.Unravel(farthest.element)
			r.failed, r.problems = true, append(r.problems, &DivergenceError{
				Step: steps, Chain: index[0], Variable: x.Name, Index: index[1:],
				Cause:  fmt.Sprintf("can move by %.2g from the draws, with almost no increase in V", distance),
				Advice: "check that exp(−V) has a finite integral: each latent needs a prior, or data that identify it",
			})
			return nil
		}
	}
}

// findUnboundedElement returns the element farthest from the sample mean whose distance exceeds growth/expansionFactor
// standard deviations while its row's excess V is below log(growth). The distance is 0 if there is none.
func (r *sampledRegion) findUnboundedElement(growth float64) (index stateIndex, distance float64) {
	for i, x := range r.chain.Position {
		for k := range x.Shape.Size() {
			sampled, excess := r.compareElement(i, k)
			d := math.Abs(x.At(k) - sampled.Mean)
			if d > max(distance, growth*sampled.StdDev/expansionFactor) && excess < math.Log(growth) {
				index, distance = stateIndex{i, k}, d
			}
		}
	}
	return index, distance
}
