package vae

import (
	"context"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/langevinsampler"
)

// An evaluator estimates log p(x), one batch of examples at a time.
type evaluator struct {
	*builder
	settings     EvalSettings
	team         *collective.Communicator
	shardSizes   shardSizes
	batchIndices []int // the examples of the current batch; the value of indexNode
	indexNode    node
	x, z         node
	q            diagonalNormal
	annealer     *langevinsampler.Annealer
}

// A batchEstimator returns an estimate for each example of the current batch.
type batchEstimator func(context.Context) ([]float64, error)

// newEvaluator validates the arguments that Evaluate and Bidirectional have in common. The result needs compile.
func newEvaluator(ctx context.Context, m *Model, s EvalSettings, team *collective.Communicator) (*evaluator, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	b, err := newBuilder(m)
	if err != nil {
		return nil, err
	}
	if err := s.applyDefaults(m); err != nil {
		return nil, err
	}
	seed, err := collective.Broadcast(team, s.Seed)
	s.Seed = team.DeriveSeed(seed)
	return &evaluator{builder: b, settings: s, team: team}, err
}

// compile binarises data, and builds the encoder and the annealer for one batch of them.
func (e *evaluator) compile(data *tensor.Dense) (err error) {
	s := e.settings
	if err := e.checkNetworks(usage{}, e.elboNetworks()...); err != nil {
		return err
	}
	fingerprint := fmt.Sprintf("Samples %d, Chains %d, Temperatures %d, Leapfrogs %d, BatchSize %d",
		s.Samples, s.Chains, s.Temperatures, s.Leapfrogs, s.BatchSize)
	if err := checkRanksAgree(e.team, fingerprint, slices.Concat(e.params(), e.Fixed)); err != nil {
		return err
	}
	if e.shardSizes, err = gatherShardSizes(e.team, data); err != nil {
		return err
	}
	data, err = evaluateNode(e.binarise(e.bindMatrix("data", data)), deriveSeed(s.Seed, binarisationStream), e.Shape())
	if err != nil {
		return err
	}
	batchCount := ceilDiv(slices.Max(e.shardSizes), min(slices.Max(e.shardSizes), s.BatchSize))
	rows := ceilDiv(data.Shape()[0], batchCount) // equal batches minimise the padding of the last
	e.batchIndices, e.z = make([]int, rows), e.newLatent(rows)
	e.indexNode = ops.Input(e.graph, "batch", e.batchIndices)
	e.x = ops.Take(e.bindMatrix("observed", data), e.indexNode, 0)
	e.q = e.encode(e.x)

	base := langevinsampler.Base{
		LogDensity: ops.Sum(logpdf.NormalLog(e.z, e.q.mean, e.q.logScale), 1),
		Draw:       gorgonia.Nodes{e.q.reparameterise(e.drawNormal(rows, e.latentWidth()))},
	}
	e.annealer, err = langevinsampler.NewAnnealer(ops.Neg(e.logJoint(e.x, e.z)), gorgonia.Nodes{e.z}, base,
		&langevinsampler.AnnealSettings{
			Chains: s.Chains, Temperatures: s.Temperatures, Leapfrogs: s.Leapfrogs,
			Scale: gorgonia.Nodes{ops.Exp(e.q.logScale)}, Seed: deriveSeed(s.Seed, annealingStream),
		})
	return err
}

// evaluateAll runs the estimators, in order, on every batch. The ranks synchronise after each batch, so that a failure
// on one stops the others. If the context ends, its error is returned with the estimates from the finished batches.
func (e *evaluator) evaluateAll(ctx context.Context, estimators ...batchEstimator) ([]Estimate, error) {
	values, localCount := make([][]float64, len(estimators)), 0
	var cancellation error
	for done, total := 0, e.shardSizes.total(); done < total; {
		if err := e.team.PropagateError(e.evaluateBatch(ctx, estimators, values)); err != nil {
			if done == 0 || !isCancellation(err) {
				return nil, err
			}
			cancellation = err
			break
		}
		localCount = len(values[0])
		globalCount, err := e.team.AllReduceScalar(float64(localCount))
		if err != nil {
			return nil, err
		}
		done = int(globalCount)
		e.settings.Progress(done, total)
	}
	estimates := make([]Estimate, len(estimators))
	for i, local := range values {
		byRank, err := collective.AllGather(e.team, local[:localCount])
		if err != nil {
			return nil, err
		}
		estimates[i] = newEstimate(slices.Concat(byRank...))
	}
	return estimates, cancellation
}

// evaluateBatch appends the estimates for this rank's next batch, if there is one, to values.
func (e *evaluator) evaluateBatch(ctx context.Context, estimators []batchEstimator, values [][]float64) error {
	first, exampleCount := len(values[0]), e.shardSizes[e.team.Rank()]
	count := min(len(e.batchIndices), exampleCount-first)
	if count == 0 {
		return nil
	}
	fillCyclicIndices(e.batchIndices, first, exampleCount)
	for i, estimate := range estimators {
		batchValues, err := estimate(ctx)
		if err != nil {
			return fmt.Errorf("evaluating examples %d to %d: %w", first, first+count-1, err)
		}
		values[i] = append(values[i], batchValues[:count]...)
	}
	return nil
}

// annealForward runs AIS from q(z|x) to the posterior.
func (e *evaluator) annealForward(ctx context.Context) ([]float64, error) {
	return getLogZ(e.annealer.Run(ctx))
}

// newReverseEstimator runs reverse AIS from z, which holds an exact posterior draw for each example.
func (e *evaluator) newReverseEstimator(z *tensor.Dense) (batchEstimator, error) {
	loadLatents, err := autodiff.Compile(autodiff.Assign(e.z, ops.Take(e.bindMatrix("latents", z), e.indexNode, 0)))
	return func(ctx context.Context) ([]float64, error) {
		if err := loadLatents.Run(); err != nil {
			return nil, err
		}
		return getLogZ(e.annealer.Reverse(ctx))
	}, err
}

func getLogZ(n *langevinsampler.Normaliser, err error) ([]float64, error) {
	if err != nil {
		return nil, err
	}
	return n.LogZ, nil
}
