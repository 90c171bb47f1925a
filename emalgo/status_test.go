package emalgo_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/workers"
)

func TestCancellationReturnsTheLastIterateOnEveryRank(t *testing.T) {
	d := simulateMixed(1, 30, 1)
	results := make([]*emalgo.Result, 2)
	var last emalgo.Iterate
	_ = workers.Local(2, func(g workers.Group) (err error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s, calls := emalgo.Settings{Workers: g}, 0
		if g.Rank() == 1 {
			s.Callback = func(iterate emalgo.Iterate) error {
				if last, calls = iterate, calls+1; calls == 3 {
					cancel()
				}
				return nil
			}
		}
		if results[g.Rank()], err = emalgo.Fit(ctx, d.shard(g).model(1), &s); !errors.Is(err, context.Canceled) {
			t.Errorf("rank %d got %v", g.Rank(), err)
		}
		return nil
	})
	for _, res := range results {
		if !slices.Equal(listValues(res), last.Params) || res.LogLik != last.LogLik || len(res.Trace) != 3 ||
			roundTrip(t, res).Status != emalgo.Interrupted {
			t.Errorf("expected %+v:\n%v", last, res)
		}
	}
}

func TestExpiredDeadlineReturnsTheStart(t *testing.T) {
	ctx, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	res, err := emalgo.Fit(ctx, simulateMixed(1, 10, 1).model(1), nil)
	if !errors.Is(err, context.DeadlineExceeded) || !slices.Equal(listValues(res), []float64{0, 0, 1}) {
		t.Errorf("%v\n%v", err, res)
	}
}

func TestSeparatedPosteriorModesAreReported(t *testing.T) {
	random := newRandom(3)
	y := mapValues(make([]float64, 40), func(i int, _ float64) float64 {
		return float64(i%2*8-4) + 3*random.NormFloat64()
	})
	g := gorgonia.NewGraph()
	mean, z := zeros(g, "mean"), ops.Input(g, "z", ones(len(y)))
	prior := ops.LogAddExp(logpdf.Normal(z, 4, 0.5), logpdf.Normal(z, -4, 0.5))
	l := sumTerms(prior, logpdf.Normal(ops.Const(g, y), ops.Add(z, mean), 3))
	res, err := emalgo.Fit(t.Context(), emalgo.Model{LogJoint: l, Params: nodes{mean}, Latent: nodes{z}}, nil)
	if assertErrorContains(t, err, "] has modes at"); !errors.Is(err, emalgo.ErrNotConverged) ||
		res.Status != emalgo.Multimodal {
		t.Errorf("%v\n%v", err, res)
	}
}

func TestSupportThatMovesWithAParameterIsRejected(t *testing.T) {
	g := gorgonia.NewGraph()
	threshold, u := zeros(g, "threshold"), ops.Input(g, "u", ones(4))
	prior := ops.Where(ops.Greater(u, threshold), ops.Sub(threshold, u), math.Inf(-1))
	l := sumTerms(prior, logpdf.Normal(ops.Const(g, []float64{1.5, 2, 3, 4}), u, 1))
	_, err := emalgo.Fit(t.Context(), emalgo.Model{LogJoint: l, Params: nodes{threshold}, Latent: nodes{u}}, nil)
	assertErrorContains(t, err, "depends on the parameter threshold")
}

func TestGroupSplitAcrossShardsIsRejected(t *testing.T) {
	d := simulateRegression(1, 10)
	for firstRowCount, isSplit := range map[int]bool{5 * rowsPerGroup: false, 5*rowsPerGroup + 3: true} {
		err := workers.Local(2, func(g workers.Group) error {
			shard := d.selectBinary(func(row int) bool { return row < firstRowCount == (g.Rank() == 0) })
			_, err := emalgo.Fit(t.Context(), shard.model(1), &emalgo.Settings{Workers: g})
			return err
		})
		if isSplit {
			assertErrorContains(t, err, "z[5] has observations on ranks [0 1]")
		} else if err != nil {
			t.Errorf("whole groups with a shared numbering: %v", err)
		}
	}
}

func TestWorkersAgreeOnRawAndSeparatedCovariates(t *testing.T) {
	d, dummy := simulateSeparation()
	raw := applyAffine(d.x, 1e6, 1)
	res := fitWithWorkers(t, 2, emalgo.Settings{}, func(g workers.Group) emalgo.Model {
		from, to := getShardRange(g, 20)
		from, to = from*rowsPerGroup, to*rowsPerGroup
		return buildRegression(freeScale, bernoulliFamily, d.binary[from:to], raw[from:to], dummy[from:to])
	})
	expected := maximise(t, d.selectBinary(func(i int) bool { return dummy[i] == 0 }).logLik, 0, 0.7, 0.8)
	expected.values, expected.stdErrs = expected.values[1:], expected.stdErrs[1:]
	if expected.check(t, res, 0, 2); res.Estimates[2].Kind != emalgo.AtInfinity {
		t.Errorf("beta[2] is not at infinity:\n%v", res)
	}
}
