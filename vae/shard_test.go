package vae_test

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/vae"
	"github.com/sagd-go/sagd/workers"
)

func runOnRanks(size int, test func(workers.Group)) {
	mustSucceed(workers.Local(size, func(g workers.Group) error { test(g); return nil }))
}

// getUnequalShard returns a rank's rows. The shard size increases with the rank.
func getUnequalShard[T float32 | float64](g workers.Group, data *tensor.Dense) *tensor.Dense {
	start := func(r int) int { return data.Shape()[0] * r * (r + 2) / (g.Size() * (g.Size() + 2)) }
	from, to, width := start(g.Rank()), start(g.Rank()+1), data.Shape()[1]
	return newMatrix(to-from, data.Data().([]T)[from*width:to*width]...)
}

func TestRanksReachMaximumLikelihood(t *testing.T) {
	rows := slices.Collect(slices.Chunk(newLinearModel(1).drawData(500).Float64s(), linearWidth))
	slices.SortFunc(rows, slices.Compare) // so that no shard resembles the whole
	data := newMatrix(500, slices.Concat(rows...)...)
	for _, method := range []vae.Method{vae.ELBO{}, vae.SAGD{}} {
		runOnRanks(3, func(g workers.Group) {
			l := newLinearModel(1)
			copy(l.w, []float64{0.3, 0.1, 0, -0.1, 0.2, float64(g.Rank())})
			settings := &vae.Settings{Method: method, LearningRate: 0.02, Workers: g}
			mustSucceed(vae.Train(t.Context(), l.Model, getUnequalShard[float64](g, data), settings))
			assertClose(t, "the log-likelihood", l.exactLogLikelihood(data).Mean, maxLinearLogLikelihood(data), 0.006)
		})
	}
}

func TestRanksEvaluateEveryExample(t *testing.T) {
	data, results := newLinearModel(1).drawData(100), make([]*vae.Evaluation, 3)
	runOnRanks(3, func(g workers.Group) {
		l, done := newLinearModel(1), 0
		settings := &vae.EvalSettings{
			BatchSize: 7, Chains: 8, Temperatures: 100, Workers: g, Progress: func(n, _ int) { done = n },
		}
		results[g.Rank()] = must(vae.Evaluate(t.Context(), l.Model, getUnequalShard[float64](g, data), settings))
		assertClose(t, "the count of examples", float64(done), 100, 0)
		s := must(vae.Bidirectional(t.Context(), l.Model, 20, settings))
		if assertClose(t, "the gap", s.Gap.Mean, 0, 4*s.Gap.StdErr); len(s.Gap.Each) != 20 {
			t.Errorf("%d examples were simulated", len(s.Gap.Each))
		}
	})
	assertUnbiased(t, "AIS", results[0].AIS, newLinearModel(1).exactLogLikelihood(data), 0.02)
	if !reflect.DeepEqual(results[0], results[2]) {
		t.Error("the ranks' results differ")
	}
}

func TestRanksStandardiseByAllTheData(t *testing.T) {
	data := newMatrix(30, floats.Span(make([]float64, 60), 0, 59)...)
	runOnRanks(3, func(g workers.Group) {
		m := must(vae.NewDense(getUnequalShard[float64](g, data), vae.Dense{Gaussian: true, Workers: g}))
		assertClose(t, "the shift", m.Fixed[0].Value().Data().([]float64)[1], 30, 1e-12)
		assertClose(t, "the spread", m.Fixed[1].Value().(*tensor.Dense).Float64s()[0], math.Sqrt((30*30-1)/3.0), 1e-12)
	})
}

func TestRanksUseSeedOfRankZero(t *testing.T) {
	run := func(seedStride uint64) (results [2][]any) {
		runOnRanks(2, func(g workers.Group) {
			data, seed := getUnequalShard[float32](g, newGreyscaleData(20)), 5+seedStride*uint64(g.Rank())
			m := must(vae.NewDense(data, vae.Dense{Hidden: []int{4}, Latent: 2, Seed: seed, Workers: g}))
			initial := must(m.Sample(9, 0)).Data()
			mustSucceed(vae.Train(t.Context(), m, data, &vae.Settings{Method: vae.SAGD{}, Epochs: 2, Seed: seed, Workers: g}))
			settings := &vae.EvalSettings{Samples: 2, Temperatures: 2, Seed: seed, Workers: g}
			results[g.Rank()] = []any{
				initial, must(vae.Evaluate(t.Context(), m, data, settings)), must(vae.Bidirectional(t.Context(), m, 6, settings)),
			}
		})
		return results
	}
	if actual, expected := run(1), run(0); !reflect.DeepEqual(actual, expected) {
		t.Errorf("with a different Seed on rank 1, results = %v, expected %v", actual, expected)
	}
}

func TestCheckpointRestoresOnAnyRankCount(t *testing.T) {
	data, path := newGreyscaleData(40), filepath.Join(t.TempDir(), "checkpoint")
	newTrainer := func(g workers.Group) (*vae.Model, *vae.Trainer) {
		m := newSmallModel(data, 1)
		return m, must(vae.NewTrainer(m, getUnequalShard[float32](g, data), &vae.Settings{
			Method: vae.SAGD{Steps: 3}, Epochs: 60, BatchSize: 16, LearningRate: 0.02, Workers: g,
		}))
	}
	for _, before := range []int{1, 3} {
		var saved, end []gorgonia.Value
		runOnRanks(before, func(g workers.Group) {
			m, trainer := newTrainer(g)
			for range 101 {
				mustSucceed(trainer.Step())
			}
			mustSucceed(trainer.Save(path))
			weights := copyWeights(m)
			if mustSucceed(trainer.Run(t.Context())); g.Rank() == 0 {
				saved, end = weights, copyWeights(m)
			}
		})
		for after := 1; after <= 3; after++ {
			runOnRanks(after, func(g workers.Group) {
				m, trainer := newTrainer(g)
				if mustSucceed(trainer.Restore(path)); !areValuesEqual(copyWeights(m), saved) || trainer.Progress().Update != 101 {
					t.Errorf("%d ranks did not restore the state of %d", after, before)
				}
				mustSucceed(trainer.Run(t.Context()))
				if curve := trainer.Curve(); curve[59] < curve[0]+2 || before == after && !areValuesEqual(copyWeights(m), end) {
					t.Errorf("%d ranks did not resume the run of %d: %v", after, before, curve)
				}
			})
		}
	}
	data.Float32s()[39*12] = 0.5
	runOnRanks(2, func(g workers.Group) {
		_, trainer := newTrainer(g)
		assertErrorContains(t, trainer.Restore(path), "made with data")
	})
}

func TestErrorPropagatesToAllRanks(t *testing.T) {
	runOnRanks(3, func(g workers.Group) {
		data, isFaultyRank := getUnequalShard[float32](g, newGreyscaleData(30)), g.Rank() == 1
		m := newSmallModel(newGreyscaleData(30), 1)
		train := func(ctx context.Context, local, others vae.Settings) error {
			if !isFaultyRank {
				local = others
			}
			local.Workers = g
			return vae.Train(ctx, m, data, &local)
		}
		tooSmallBatch := vae.Settings{BatchSize: 2}
		assertErrorContains(t, train(t.Context(), tooSmallBatch, tooSmallBatch), "BatchSize is 2, but must be at least the number of ranks, 3")
		assertErrorContains(t, train(t.Context(), vae.Settings{Epochs: 7}, vae.Settings{}), "the same settings", "Epochs 7")
		failing := vae.Settings{Progress: func(vae.Progress) error { return errors.New("disk failing") }}
		assertErrorContains(t, train(t.Context(), failing, vae.Settings{}), "rank 1: disk failing")

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stop := vae.Settings{Progress: func(vae.Progress) error { cancel(); return nil }}
		err := train(ctx, stop, vae.Settings{})
		_, evaluateErr := vae.Evaluate(ctx, m, data, &vae.EvalSettings{Temperatures: 2, Workers: g})
		if !errors.Is(err, context.Canceled) || !errors.Is(evaluateErr, context.Canceled) {
			t.Errorf("rank %d ended with %v and %v", g.Rank(), err, evaluateErr)
		}

		_, err = vae.Evaluate(t.Context(), newSmallModel(data, uint64(g.Rank())), data, &vae.EvalSettings{Workers: g})
		assertErrorContains(t, err, "the same weights")
		trainer := must(vae.NewTrainer(m, data, &vae.Settings{Workers: g}))
		path := filepath.Join(t.TempDir(), "checkpoint")
		assertErrorContains(t, trainer.Save(filepath.Join(path, "below")), "rank 0: ")
		mustSucceed(trainer.Save(path))
		assertErrorContains(t, trainer.Restore(path), "rank 1: ") // which has another path
		if isFaultyRank {
			data.Float32s()[0] = 2
		}
		assertErrorContains(t, train(t.Context(), vae.Settings{}, vae.Settings{}), "rank 1: data[0,0] is 2")
	})
}
