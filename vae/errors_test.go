package vae_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/solvers"
	"github.com/sagd-go/sagd/vae"
	"github.com/sagd-go/sagd/workers"
)

func getError[T any](_ T, err error) error { return err }

func TestNilAndZeroValuesGiveErrors(t *testing.T) {
	var nilContext context.Context
	ctx, data, path := t.Context(), newGreyscaleData(4), newTempPath(t)
	valid := newSmallModel(data, 1)
	mustSucceed(valid.Save(path))
	errs := []error{
		vae.Train(nilContext, valid, data, nil), must(vae.NewTrainer(valid, data, nil)).Run(nilContext),
		getError(vae.Evaluate(nilContext, valid, data, nil)), getError(vae.Bidirectional(nilContext, valid, 1, nil)),
		getError(vae.Bidirectional(ctx, valid, -1, nil)), getError(vae.Estimate{}.Minus(vae.Estimate{})),
	}
	for _, method := range []vae.Method{(*vae.ELBO)(nil), (*vae.IWAE)(nil), (*vae.SAGD)(nil), (*vae.HMC)(nil)} {
		errs = append(errs, vae.Train(ctx, valid, data, &vae.Settings{Method: method}))
	}
	for _, trainer := range []*vae.Trainer{nil, {}} {
		errs = append(errs, trainer.Run(ctx), trainer.Step(), trainer.Save(path), trainer.Restore(path))
		if trainer.Progress() != (vae.Progress{}) || trainer.Curve() != nil {
			t.Error("a zero Trainer reports progress")
		}
	}
	for _, invalid := range []*tensor.Dense{nil, {}, tensor.New(tensor.Of(tensor.Float32), tensor.WithShape(0, 12))} {
		errs = append(errs, getError(vae.NewDense(invalid, vae.Dense{})), vae.Train(ctx, valid, invalid, nil),
			getError(valid.Encode(invalid)), getError(valid.Decode(invalid)), getError(vae.Evaluate(ctx, valid, invalid, nil)))
	}

	models := []*vae.Model{nil, {}, {Encoder: &vae.Encoder{}, Decoder: valid.Decoder}}
	withObservation := func(o vae.Observation) *vae.Model {
		m := &vae.Model{Decoder: valid.Decoder}
		m.Decoder.Observation = o
		return m
	}
	models = append(models, withObservation((*vae.Gaussian)(nil)), withObservation((*vae.Custom)(nil)),
		withObservation(vae.Gaussian{LogScale: &gorgonia.Node{}}))
	shapeless := gorgonia.NewMatrix(gorgonia.NewGraph(), tensor.Float32, gorgonia.WithName("shapeless"))
	for _, n := range []*gorgonia.Node{nil, {}, shapeless} {
		models = append(models, &vae.Model{Decoder: vae.Decoder{Latent: n, Output: n}},
			&vae.Model{Decoder: valid.Decoder, Fixed: gorgonia.Nodes{n}}, withObservation(vae.Custom{X: n, LogDensity: n}))
	}
	for _, m := range models {
		errs = append(errs, m.Save(path), m.Load(path), vae.Train(ctx, m, data, nil), getError(m.Prior(1, 0)),
			getError(m.Sample(1, 0)), getError(m.Encode(data)), getError(m.Decode(data)),
			getError(vae.Evaluate(ctx, m, data, nil)), getError(vae.Bidirectional(ctx, m, 1, nil)))
		if m.Shape() != nil {
			t.Errorf("%+v has a shape", m)
		}
	}
	for i, err := range errs {
		if err == nil || !strings.HasPrefix(err.Error(), "vae: ") {
			t.Errorf("call %d gives the error %v, expected one that starts with the package", i, err)
		}
	}
	if err := valid.Load(path + ".missing"); !os.IsNotExist(err) {
		t.Errorf("a missing file gives the error %v", err)
	}
}

func TestDivergenceNamesLearningRate(t *testing.T) {
	for _, size := range []int{1, 2} {
		for _, method := range append(slices.Clone(methods), nil) {
			runOnRanks(size, func(g workers.Group) {
				m := newSmallModel(newGreyscaleData(50), 1)
				if method == nil {
					m.Encoder = nil
				}
				settings := &vae.Settings{Method: method, LearningRate: 1e6, Epochs: 30, Workers: g}
				err := vae.Train(t.Context(), m, getUnequalShard[float32](g, newGreyscaleData(50)), settings)
				assertErrorContains(t, err, "lower LearningRate from 1e+06")
				typed := errors.As(err, new(*solvers.DivergenceError)) || errors.As(err, new(*langevinsampler.DivergenceError))
				typed = typed || method == nil && errors.Is(err, vae.ErrNotConverged)
				if strings.Contains(fmt.Sprint(err), "StepSize") || size == 1 && !typed {
					t.Errorf("%T gives the error %v", method, err)
				}
			})
		}
	}
}

func TestDivergenceWithoutOverflowIsNotConverged(t *testing.T) {
	for _, size := range []int{1, 2} {
		messages, path := make([]string, size), newTempPath(t)
		runOnRanks(size, func(g workers.Group) {
			// A linear model cannot overflow, and 20 updates cannot undo steps of this length.
			l := newLinearModel(1)
			l.Decoder.Params, l.Encoder.Params = l.Decoder.Params[:1], l.Encoder.Params[:1]
			settings := &vae.Settings{LearningRate: 1000, Epochs: 10, Workers: g}
			trainer := must(vae.NewTrainer(l.Model, getUnequalShard[float64](g, l.drawData(256)), settings))
			err := trainer.Run(t.Context())
			if assertErrorContains(t, err, "lower LearningRate from 1000"); !errors.Is(err, vae.ErrNotConverged) {
				t.Errorf("the error %v does not wrap ErrNotConverged; the curve is %v", err, trainer.Curve())
			}
			mustSucceed(trainer.Save(path))
			mustSucceed(trainer.Restore(path))
			assertErrorContains(t, trainer.Step(), fmt.Sprint(err))
			messages[g.Rank()] = fmt.Sprint(err)
		})
		if messages[0] != messages[size-1] {
			t.Errorf("the ranks' errors differ: %q", messages)
		}
	}
}

func TestCancelledEvaluationReturnsFinishedExamples(t *testing.T) {
	for _, size := range []int{1, 2} {
		runOnRanks(size, func(g workers.Group) {
			l := newLinearModel(1)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			settings := &vae.EvalSettings{BatchSize: 5, Samples: 4, Temperatures: 3, Workers: g}
			whole := must(vae.Evaluate(ctx, l.Model, l.drawData(15), settings))
			settings.Progress = func(int, int) {
				if g.Rank() == size-1 {
					cancel()
				}
			}
			partial, err := vae.Evaluate(ctx, l.Model, l.drawData(15), settings)
			var expected []float64
			for shard := range slices.Chunk(whole.AIS.Each, 15) {
				expected = append(expected, shard[:5]...)
			}
			if !errors.Is(err, context.Canceled) || !slices.Equal(partial.AIS.Each, expected) ||
				len(partial.ELBO.Each) != 5*size {
				t.Errorf("the result is %v with the error %v, expected AIS of %v", partial, err, expected)
			}
			if none, err := vae.Evaluate(ctx, l.Model, l.drawData(15), settings); none != nil || !errors.Is(err, context.Canceled) {
				t.Errorf("an ended context gives %v with the error %v", none, err)
			}
		})
	}
}
