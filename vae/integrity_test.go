package vae_test

import (
	"bytes"
	"math"
	"os"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/corrupt"
	"github.com/sagd-go/sagd/internal/tensorfile"
	"github.com/sagd-go/sagd/vae"
)

func TestEveryBitFlipAndTruncationIsRejected(t *testing.T) {
	data, checkpoint, weights := newMatrix[float32](2, 0, 1), newTempPath(t), newTempPath(t)
	m := must(vae.NewDense(data, vae.Dense{Hidden: []int{1}, Latent: 1}))
	trainer := must(vae.NewTrainer(m, data, &vae.Settings{Epochs: 2}))
	mustSucceed(trainer.Step())
	mustSucceed(trainer.Save(checkpoint))
	mustSucceed(m.Save(weights))
	loadDense := func(path string) error { _, err := vae.LoadDense(path); return err }
	readersByPath := map[string][]func(string) error{checkpoint: {trainer.Restore}, weights: {m.Load, loadDense}}
	for path, readers := range readersByPath {
		for _, read := range readers {
			mustSucceed(read(path))
		}
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		defer file.Close()
		for description, damaged := range corrupt.Copies(must(os.ReadFile(path))) {
			must(file.WriteAt(damaged, 0))
			mustSucceed(file.Truncate(int64(len(damaged))))
			for _, read := range readers {
				if read(path) == nil {
					t.Errorf("the %s was accepted", description)
				}
			}
		}
	}
}

func TestDamagedWeightsOfCheckpointWithoutChecksumAreRejected(t *testing.T) {
	run, path := storedRuns[0], newTempPath(t)
	content := must(os.ReadFile(run.path(".checkpoint")))
	content[bytes.LastIndex(content, must(tensorfile.Decode(content)).Tensors["decoder.2.weight"].Raw)] ^= 1
	mustSucceed(os.WriteFile(path, content, 0o600))
	_, trainer := run.newTrainer(1)
	assertErrorContains(t, trainer.Restore(path), "damaged", "decoder.2.weight")
}

func TestRunWithOversizedCheckpointIsRejectedBeforeTraining(t *testing.T) {
	data := newMatrix(1<<16, make([]float32, 1<<16)...)
	m := must(vae.NewDense(data, vae.Dense{Hidden: []int{1}, Latent: 1 << 15}))
	_, err := vae.NewTrainer(m, data, &vae.Settings{Method: vae.SAGD{}, BatchSize: 1})
	assertErrorContains(t, err, "limit of 8 GiB", "65536 examples")
	must(vae.NewTrainer(m, data, &vae.Settings{BatchSize: 1})) // the ELBO has no chains
}

func TestCurveThatExceedsTheMetadataIsRestored(t *testing.T) {
	for _, c := range []struct {
		epochs int
		offset float64
	}{{1 << 16, 0}, {5, math.Inf(-1)}} {
		l, data, path := newLinearModel(1), newLinearModel(1).drawData(1), newTempPath(t)
		x, settings := l.Encoder.Input, &vae.Settings{Epochs: c.epochs + 1}
		offset := ops.Scalar(x.Graph(), "offset", 0.0)
		l.Decoder.Params = l.Decoder.Params[:1]
		l.Decoder.Observation = vae.Custom{X: x, LogDensity: ops.Add(logpdf.Normal(x, l.Decoder.Output, 1), offset)}
		trainer := must(vae.NewTrainer(l.Model, data, settings))
		for epoch := range c.epochs {
			if epoch == 4 { // the solver does not evaluate the cost after this update
				mustSucceed(gorgonia.Let(offset, c.offset))
			}
			mustSucceed(trainer.Step())
		}
		mustSucceed(trainer.Save(path))
		restored := must(vae.NewTrainer(l.Model, data, settings))
		mustSucceed(restored.Restore(path))
		metadata := must(tensorfile.Read(path)).Metadata["sagd.checkpoint"]
		if !slices.Equal(restored.Curve(), trainer.Curve()) || len(metadata) > 1000 {
			t.Errorf("a curve of %d epochs changed, or is in the metadata", c.epochs)
		}
	}
}

func TestAnyWeightsThatTrainCanBeSavedAndLoaded(t *testing.T) {
	build := func(scale float64) *vae.Model {
		encoder, decoder := gorgonia.NewGraph(), gorgonia.NewGraph()
		x, z := ops.Zeros(encoder, "x", tensor.Float64, 1, 2), ops.Zeros(decoder, "z", tensor.Float64, 1, 2)
		a, b := ops.Input(encoder, "w", []float64{scale, 1}), ops.Input(decoder, "w", []float64{1, 1})
		mustSucceed(gorgonia.Let(b, newMatrix(2, 2*scale, 1))) // a column for a vector
		mask := ops.Input(decoder, "sagd.solver", []float64{scale, math.Inf(-1)})
		return &vae.Model{
			Encoder: &vae.Encoder{Input: x, Mean: ops.Mul(x, a), LogVariance: ops.Mul(x, a), Params: gorgonia.Nodes{a}},
			Decoder: vae.Decoder{Latent: z, Output: ops.Add(ops.Mul(z, b), ops.Exp(mask)), Params: gorgonia.Nodes{b}},
			Fixed:   gorgonia.Nodes{mask},
		}
	}
	data, path, m, restored := newMatrix[float64](2, 0, 1, 1, 0), newTempPath(t), build(1), build(2)
	trainer := must(vae.NewTrainer(m, data, nil))
	mustSucceed(trainer.Step())
	mustSucceed(trainer.Save(path))
	mustSucceed(must(vae.NewTrainer(restored, data, nil)).Restore(path))
	if !areValuesEqual(copyWeights(restored), copyWeights(m)) {
		t.Errorf("the weights are %v, expected %v", copyWeights(restored), copyWeights(m))
	}
}
