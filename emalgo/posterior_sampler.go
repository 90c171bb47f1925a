package emalgo

import (
	"context"
	"math"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// A posteriorSampler is the E-step: Hamiltonian Monte Carlo on x, with chains that persist between iterates. The chains
// form two sets, which fill the two independent halves of a batch.
type posteriorSampler struct {
	*joint
	ctx        context.Context
	sampler    *langevinsampler.Sampler
	halfSize   int          // the draws in a half
	halves     [2][]float32 // x is standardised, so float32 suffices
	isWarmedUp bool
}

func newPosteriorSampler(b *graphBuilder, j *joint, halfSize int) (*posteriorSampler, error) {
	sampler, err := langevinsampler.New(ops.Neg(j.atX), []*ops.Node{j.x.node}, &langevinsampler.Settings{
		Dynamics:     langevinsampler.Dynamics{Method: langevinsampler.HMC, Leapfrogs: computeLeapfrogCount(j.width)},
		Chains:       2 * j.chunkSize,
		Scale:        []*ops.Node{b.newConstant(1, j.rowCount, j.width)},
		SkipRowCheck: true,
		Seed:         b.random.Uint64(),

		// A batch is too short to diagnose. The variance between batches gives the Monte Carlo error.
		SkipDiagnostics: true,
	})
	s := &posteriorSampler{joint: j, ctx: b.ctx, sampler: sampler, halfSize: halfSize}
	for h := range s.halves {
		s.halves[h] = make([]float32, halfSize*len(j.x.data))
	}
	return s, err
}

// computeLeapfrogCount returns the number of leapfrog steps in about a quarter period of a standard normal target.
func computeLeapfrogCount(width int) int {
	return int(math.Round(1.5 * math.Pow(float64(width), 0.25)))
}

func (s *posteriorSampler) getBatchSize() int { return 2 * s.halfSize }

// warmUp adapts the step size and runs a burn-in at a new iterate. Both are short, since the posterior of x changes
// little between iterates.
func (s *posteriorSampler) warmUp() error {
	adaptationStepCount := 4
	if !s.isWarmedUp {
		adaptationStepCount, s.isWarmedUp = 30, true
	}
	if err := s.sampler.Warmup(s.ctx, adaptationStepCount); err != nil {
		return err
	}
	return s.sampler.Run(s.ctx, 3)
}

// drawBatch returns the two halves of a batch of draws of x. The next call overwrites them.
func (s *posteriorSampler) drawBatch() ([2][]float32, error) {
	offset := 0
	err := s.sampler.Visit(s.ctx, s.halfSize/s.chunkSize, 1, func() error {
		state := s.sampler.State(s.x.node).Float64s()
		length := len(state) / 2
		for h, half := range s.halves {
			for i, x := range state[h*length:][:length] {
				half[offset+i] = float32(x)
			}
		}
		offset += length
		return nil
	})
	return s.halves, err
}
