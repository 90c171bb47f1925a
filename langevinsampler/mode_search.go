package langevinsampler

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// Chains that are all trapped in one mode agree with each other, so no statistic of their draws reveals it. The search
// starts overdispersed chains far outside the draws, in antithetic pairs, and tests whether one converges to another
// region of low V.
const (
	startsPerDistance = 4
	startCount        = startsPerDistance * len(startDistances)
	searchSteps       = 100

	// searchRounds is the number of runs of searchSteps after each of which a chain must be outside the sampled region.
	// Among thousands of rows, some are in a tail by chance after one.
	searchRounds = 3
)

var startDistances = [...]float64{4, 16, 64} // in standard deviations

// countSearchSteps returns the number of steps of a search that finds nothing.
func (s *Sampler) countSearchSteps() int { return ((startCount-1)/s.settings.Chains + 1) * searchSteps }

// searchMissedMode runs the chains from the overdispersed initial points numbered first and up, and adds a problem to r
// if an element stays outside the region. The caller must restore the state of the chains.
func (s *Sampler) searchMissedMode(ctx context.Context, r *report, region *sampledRegion, first int) error {
	for c := range s.settings.Chains {
		region.overdisperseChain(c, first+c, s.settings.Seed)
	}
	var outliers []stateIndex
	for round := range searchRounds {
		if hasRun, err := s.runSearchSteps(ctx); !hasRun {
			return err
		}
		if round == 0 {
			outliers = region.findOutliers()
		}
		if outliers = slices.DeleteFunc(outliers, region.isInlier); len(outliers) == 0 {
			return nil
		}
	}
	if err := s.constrainPlan.Run(); err != nil {
		return err
	}
	i, k := outliers[0].latent, outliers[0].element
	x, row := s.state[i], region.findRow(i, k)
	r.addProblem(true, "the chains missed a mode: an overdispersed chain converged to %s = %.4g, outside the sampled "+
		"range, where V is %.4g against the draws' mean of %.4g; estimate the mode weights with NewAnnealer",
		ir.ElementName(x.Name, x.Shape.Unravel(k)[1:]), x.At(k),
		s.chain.Potential().At(row), region.potential[row%len(region.potential)].Mean)
	return nil
}

// runSearchSteps takes searchSteps from a position that a check has set. If V is undefined there and at Start,
// the chains cannot run, which says nothing about the draws, so it returns false and no error.
func (s *Sampler) runSearchSteps(ctx context.Context) (hasRun bool, err error) {
	if err = s.chain.RunAdaptationWindows(ctx, searchSteps); errors.As(err, new(*DivergenceError)) {
		return false, nil
	}
	return err == nil, err
}

// overdisperseChain moves chain c to the nth overdispersed initial point.
func (r *sampledRegion) overdisperseChain(c, n int, seed uint64) {
	distance := startDistances[n/startsPerDistance%len(startDistances)]
	if n%2 == 1 {
		distance = -distance
	}
	random := rand.New(rand.NewPCG(seed, uint64(n/2)))
	for i, marginals := range r.position {
		for j, m := range marginals {
			sign := float64(2*random.IntN(2) - 1)
			r.chain.Position[i].Set(c*len(marginals)+j, m.Mean+sign*distance*m.StdDev)
		}
	}
}

// A stateIndex is an element of a latent, indexed across all the chains.
type stateIndex struct{ latent, element int }

// findOutliers lists the elements that are well outside the region, in a row whose V is as low as the draws' was.
func (r *sampledRegion) findOutliers() (outliers []stateIndex) {
	for i, x := range r.chain.Position {
		for k := range x.Shape.Size() {
			if index := (stateIndex{i, k}); !r.isInlier(index) {
				outliers = append(outliers, index)
			}
		}
	}
	return outliers
}

// isInlier reports whether an element is near the region, or its row has a V too high to hold significant mass.
func (r *sampledRegion) isInlier(index stateIndex) bool {
	sampled, excess := r.compareElement(index.latent, index.element)
	x := r.chain.Position[index.latent].At(index.element)
	return !(excess < 0 && max(sampled.Min-x, x-sampled.Max) > regionMargin*sampled.StdDev)
}
