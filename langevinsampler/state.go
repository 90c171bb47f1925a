package langevinsampler

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// isInitialised reports whether New made s. The methods that have no error result do nothing otherwise.
func (s *Sampler) isInitialised() bool { return s != nil && s.chain != nil }

// State returns the current value of a latent, with a first axis for the chains, or nil for any other node.
// The tensor shares the Sampler's memory, which every step overwrites: copy it to keep it, and do not modify it.
func (s *Sampler) State(latent *gorgonia.Node) *tensor.Dense {
	if !s.isInitialised() || s.model.findLatent(latent) < 0 {
		return nil
	}
	return s.stateViews[s.model.findLatent(latent)]
}

// Restart makes the next call reinitialise the chains. The adapted step sizes and scales are kept.
func (s *Sampler) Restart() {
	if s.isInitialised() {
		s.chain.Started, s.nextModeSearch = false, 0
	}
}

// Stats returns the statistics of the last call, excluding any initial warm-up.
func (s *Sampler) Stats() Stats {
	if !s.isInitialised() {
		return Stats{}
	}
	return s.chain.Stats()
}

// StepSizes returns δ for each row of the first chain, then of the second, and so on.
// Metropolis and HMC with a set StepSize have a single value.
func (s *Sampler) StepSizes() []float64 {
	if !s.isInitialised() {
		return nil
	}
	return s.chain.StepSizes()
}
