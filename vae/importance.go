package vae

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/autodiff"
)

// drawsPerRun limits the memory of importance sampling.
const drawsPerRun = 4

// An importanceSampler accumulates the log weights of the draws from q(z|x), for each example of the batch.
type importanceSampler struct {
	logWeights   *autodiff.Func
	sampleCount  int
	batchIndices []int     // the examples of the batch
	logSumExps   []float64 // of each example's log weights
}

func (e *evaluator) newImportanceSampler() (*importanceSampler, error) {
	logWeights, err := autodiff.Compile(autodiff.Value(e.logWeights(e.x, e.q, drawsPerRun)))
	if err != nil {
		return nil, err
	}
	logWeights.Seed(deriveSeed(e.settings.Seed, importanceStream))
	return &importanceSampler{logWeights: logWeights, sampleCount: e.settings.Samples, batchIndices: e.batchIndices}, nil
}

// estimateELBO draws from q(z|x), and returns the mean of their log weights.
func (s *importanceSampler) estimateELBO(ctx context.Context) ([]float64, error) {
	rows := len(s.batchIndices)
	means := make([]float64, rows)
	s.logSumExps = slices.Repeat([]float64{math.Inf(-1)}, rows)
	for remaining := s.sampleCount; remaining > 0; remaining -= drawsPerRun {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := s.logWeights.Run(); err != nil {
			return nil, err
		}
		for i, logWeight := range s.logWeights.Floats(0)[:min(drawsPerRun, remaining)*rows] {
			row := i % rows
			if math.IsNaN(logWeight) {
				return nil, fmt.Errorf("the log importance weight of example %d is NaN; check Params, "+
					"and that log p(x|z) is defined for that example", s.batchIndices[row])
			}
			means[row] += logWeight / float64(s.sampleCount)
			s.logSumExps[row] = floats.LogSumExp([]float64{s.logSumExps[row], logWeight})
		}
	}
	return means, nil
}

// estimateLogMeanWeight returns the log of the mean weight of the draws that estimateELBO made.
func (s *importanceSampler) estimateLogMeanWeight(context.Context) ([]float64, error) {
	floats.AddConst(-math.Log(float64(s.sampleCount)), s.logSumExps)
	return s.logSumExps, nil
}
