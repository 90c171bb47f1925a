package emalgo

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// estimateLogLik estimates the marginal log-likelihood. It quadruples the number of draws until the standard error is
// at most 1.5·Tolerance, or MaxDraws would be exceeded.
func (f *fit) estimateLogLik(state *iterate) (value, stdErr float64, err error) {
	const maxImportanceWidth = 32 // above it, the importance weights degenerate
	estimate := f.importance.estimateLogLik
	if f.joint.width > maxImportanceWidth {
		estimate = f.estimateLogLikByAIS
	}
	for drawCount := fixedSeedDrawCount; ; drawCount *= 4 {
		if value, stdErr, err = estimate(state, drawCount); err == nil && f.comm != nil {
			value, stdErr, err = f.allReduceEstimate(value, stdErr)
		}
		if err != nil || stdErr <= 1.5*f.settings.Tolerance || 4*drawCount*minBatchCount > f.settings.MaxDraws {
			return value, stdErr, err
		}
	}
}

// estimateLogLikByAIS estimates the log-likelihood and its standard error by annealed importance sampling from the
// Laplace approximation. It uses as many draws as importanceSampler.estimateLogLik.
func (f *fit) estimateLogLikByAIS(state *iterate, drawCount int) (value, stdErr float64, err error) {
	const chainCount = 32
	j := f.joint
	j.loadIterate(state)
	base := langevinsampler.Base{
		LogDensity: ops.Sum(ops.Sub(ops.Mul(ops.Square(j.x.node), -0.5), logRoot2Pi), 1),
		Draw:       []*ops.Node{ops.Normal(f.g, j.x.node.Dtype(), j.rowCount, j.width)},
	}
	annealer, err := langevinsampler.NewAnnealer(ops.Neg(j.atX), []*ops.Node{j.x.node}, base,
		&langevinsampler.AnnealSettings{
			Chains: chainCount, Temperatures: drawCount * minBatchCount / chainCount, Seed: f.random.Uint64(),
			Leapfrogs: computeLeapfrogCount(j.width), Schedule: func(t float64) float64 { return t },
		})
	if err != nil {
		return 0, 0, err
	}
	z, err := annealer.Run(f.ctx)
	if err != nil {
		return 0, 0, err
	}
	return floats.Sum(z.LogZ) + state.logDetFactor, floats.Norm(z.StdErr, 2), nil
}
