package vae_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"unicode/utf8"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/tensorfile"
	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/vae"
)

func newTempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "file.safetensors") }

// writeEditedCopy writes a modified copy of a file, and returns its path.
func writeEditedCopy(t *testing.T, path string, edit func(tensorfile.File)) string {
	file, copied := must(tensorfile.Read(path)), newTempPath(t)
	edit(file)
	mustSucceed(file.Write(copied))
	return copied
}

func TestDenseRoundTrip(t *testing.T) {
	for _, d := range []vae.Dense{{Activation: vae.Tanh}, {Gaussian: true}, {Gaussian: true, Scale: 0.3}} {
		d.Hidden, d.Latent, d.Seed = []int{5, 4}, 1, 7
		m, path := must(vae.NewDense(newGreyscaleData(9), d)), newTempPath(t)
		mustSucceed(m.Save(path))
		loaded := must(vae.LoadDense(path))
		if !areValuesEqual(copyWeights(m), copyWeights(loaded)) || !must(m.Sample(20, 1)).Eq(must(loaded.Sample(20, 1))) {
			t.Errorf("%+v changed", d)
		}
	}
}

func TestLoadConvertsAndTakesScalars(t *testing.T) {
	g := gorgonia.NewGraph()
	z, slope := ops.Zeros(g, "z", tensor.Float32, 1, 1), ops.Scalar(g, "slope", float32(1))
	m := &vae.Model{Decoder: vae.Decoder{
		Latent: z, Output: ops.Mul(z, slope), Observation: vae.Gaussian{}, Params: gorgonia.Nodes{slope},
	}}
	path := newTempPath(t)
	mustSucceed(m.Save(path))
	mustSucceed(m.Load(writeEditedCopy(t, path, func(f tensorfile.File) { f.Tensors["slope"] = tensor.New(tensor.FromScalar(2.5)) })))
	assertClose(t, "the output", float64(must(m.Decode(newMatrix[float32](1, 2))).Float32s()[0]), 5, 0)
}

func TestLoadWritesThroughViews(t *testing.T) {
	l, path := newLinearModel(1), newTempPath(t)
	mustSucceed(l.Save(path))
	transposed := newMatrix(linearWidth, make([]float64, 6)...)
	mustSucceed(transposed.T())
	mustSucceed(gorgonia.Let(l.Decoder.Params[0], transposed))
	mustSucceed(l.Load(path))
	expected := []float64{l.w[0], l.w[3], l.w[1], l.w[4], l.w[2], l.w[5]}
	if !slices.Equal(transposed.Float64s(), expected) {
		t.Errorf("the view's memory holds %v, expected %v", transposed.Float64s(), expected)
	}
}

func TestWrongWeightsAreListedAndChangeNothing(t *testing.T) {
	path := newTempPath(t)
	mustSucceed(newSmallModel(newGreyscaleData(4), 1).Save(path))
	m := newSmallModel(newGreyscaleData(4), 2)
	before := copyWeights(m)
	for _, c := range []struct {
		edit     func(tensorfile.File)
		expected []string
	}{
		{func(f tensorfile.File) {
			f.Tensors["fc1.bias"] = f.Tensors["decoder.0.bias"]
			delete(f.Tensors, "decoder.0.bias")
		}, []string{`expected: "decoder.0.bias" [8]`, `found: "fc1.bias" [8]`}},
		{func(f tensorfile.File) { mustSucceed(f.Tensors["decoder.0.weight"].Reshape(2, 8)) },
			[]string{`expected: "decoder.0.weight" [8 2]`, `found: "decoder.0.weight" [2 8]`, "transpose"}},
		{func(f tensorfile.File) { f.Tensors["encoder.2.bias"].Float32s()[1] = float32(math.NaN()) },
			[]string{"encoder.2.bias", "NaN"}},
		{func(f tensorfile.File) { f.Metadata["sagd.format"] = "2" }, []string{`version "2"`}},
	} {
		wrong := writeEditedCopy(t, path, c.edit)
		assertErrorContains(t, m.Load(wrong), append(c.expected, wrong)...)
		_, err := vae.LoadDense(wrong)
		assertErrorContains(t, err, c.expected...)
	}
	if !areValuesEqual(before, copyWeights(m)) {
		t.Error("the weights changed")
	}
}

func TestResumedRunsAreBitIdentical(t *testing.T) {
	data := newGreyscaleData(101)
	for i, method := range append(slices.Clone(methods), nil) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			start := func(seed uint64, progress func(vae.Progress) error) (*vae.Model, *vae.Trainer) {
				m := newSmallModel(data, seed)
				if method == nil {
					m.Encoder = nil
				}
				return m, must(vae.NewTrainer(m, data, &vae.Settings{Method: method, Epochs: 5, BatchSize: 4, Progress: progress}))
			}
			expected, uninterrupted := start(1, nil)
			mustSucceed(uninterrupted.Run(t.Context()))

			// Each restart runs until the first context check, from a model with different initial weights.
			path := newTempPath(t)
			_, trainer := start(1, nil)
			mustSucceed(trainer.Save(path))
			var actual *vae.Model
			for err := context.Canceled; err != nil; mustSucceed(trainer.Save(path)) {
				ctx, cancel := context.WithCancel(t.Context())
				actual, trainer = start(2, func(vae.Progress) error { cancel(); return nil })
				mustSucceed(trainer.Restore(path))
				if err = trainer.Run(ctx); !errors.Is(err, context.Canceled) {
					mustSucceed(err)
				}
			}
			if !areValuesEqual(copyWeights(actual), copyWeights(expected)) || !slices.Equal(trainer.Curve(), uninterrupted.Curve()) {
				t.Errorf("the curve is %v, expected %v", trainer.Curve(), uninterrupted.Curve())
			}
		})
	}
}

func TestRestoreNamesWhatDiffers(t *testing.T) {
	data, path, weights := newGreyscaleData(20), newTempPath(t), newTempPath(t)
	mustSucceed(must(vae.NewTrainer(newSmallModel(data, 1), data, &vae.Settings{Method: vae.SAGD{}, Epochs: 2})).Save(path))
	mustSucceed(newSmallModel(data, 1).Save(weights))
	other := newGreyscaleData(20)
	other.Float32s()[7] = 0.5
	restore := func(path string, data *tensor.Dense, s vae.Settings) error {
		return must(vae.NewTrainer(newSmallModel(data, 1), data, &s)).Restore(path)
	}
	assertErrorContains(t, restore(path, data, vae.Settings{Epochs: 2}), `Method "SAGD", not "ELBO"`)
	assertErrorContains(t, restore(path, data, vae.Settings{Method: vae.SAGD{Steps: 9}, Epochs: 3}), "Epochs", "Steps")
	assertErrorContains(t, restore(path, other, vae.Settings{Method: vae.SAGD{}, Epochs: 2}), "checksum")
	assertErrorContains(t, restore(weights, data, vae.Settings{}), "not a checkpoint")
	newer := writeEditedCopy(t, path, func(f tensorfile.File) { f.Metadata["sagd.format"] = "2" })
	assertErrorContains(t, restore(newer, data, vae.Settings{}), `version "2"`)
}

var writeCheckpoint = flag.Bool("write-checkpoint", false, "write the checkpoint in testdata, for a new format version")

func TestCheckpointOfVersion1Opens(t *testing.T) {
	const path = "testdata/version1.checkpoint"
	data := newGreyscaleData(40)
	settings := &vae.Settings{
		Method: vae.SAGD{Steps: 3, Dynamics: langevinsampler.Dynamics{Method: langevinsampler.Metropolis}},
		Epochs: 60, BatchSize: 16, LearningRate: 0.02,
	}
	if *writeCheckpoint {
		trainer := must(vae.NewTrainer(newSmallModel(data, 1), data, settings))
		for range 101 {
			mustSucceed(trainer.Step())
		}
		mustSucceed(trainer.Save(path))
	}
	trainer := must(vae.NewTrainer(must(vae.LoadDense(path)), data, settings))
	mustSucceed(trainer.Restore(path))
	if p := trainer.Progress(); p != (vae.Progress{Update: 101, Updates: 150, Epoch: 40}) {
		t.Fatalf("progress = %+v", p)
	}
	mustSucceed(trainer.Run(t.Context()))
	if curve := trainer.Curve(); curve[40] < curve[0]+2 || curve[59] < curve[0]+2 {
		t.Errorf("training did not resume from the stored weights: %v", curve)
	}
}

// newPyTorchDecoder mirrors the decoder of testdata/pytorch.py.
func newPyTorchDecoder() *vae.Model {
	g := gorgonia.NewGraph()
	newParam := func(name string, shape ...int) *gorgonia.Node { return ops.Zeros(g, name, tensor.Float32, shape...) }
	z, w0, b0 := newParam("z", 1, 2), newParam("0.weight", 8, 2), newParam("0.bias", 8)
	w2, b2 := newParam("2.weight", 16, 8), newParam("2.bias", 16)
	hidden := ops.Tanh(ops.Add(ops.MatMul(z, ops.Transpose(w0)), b0))
	logits := ops.Add(ops.MatMul(hidden, ops.Transpose(w2)), b2)
	return &vae.Model{Decoder: vae.Decoder{Latent: z, Output: logits, Params: gorgonia.Nodes{w0, b0, w2, b2}}}
}

// newBarImages returns n images of 4×4 pixels in which one row is 1.
func newBarImages(n int) *tensor.Dense {
	pixels := make([]float32, n*16)
	for i := range n {
		copy(pixels[16*i+4*(i%4):], []float32{1, 1, 1, 1})
	}
	return newMatrix(n, pixels...)
}

func TestDecoderFromPyTorch(t *testing.T) {
	const path = "testdata/pytorch.safetensors"
	m := newPyTorchDecoder()
	mustSucceed(m.Load(path))
	var expected []float64
	mustSucceed(json.Unmarshal([]byte(must(tensorfile.Read(path)).Metadata["decoded"]), &expected))
	for i, actual := range must(m.Decode(newMatrix[float32](3, 0, 0, 1, -0.5, -0.3, 2))).Float32s() {
		assertClose(t, "a pixel", float64(actual), expected[i], 1e-6)
	}

	settings := &vae.EvalSettings{Temperatures: 300, Chains: 4}
	before := must(vae.Evaluate(t.Context(), m, newBarImages(100), settings)).AIS
	mustSucceed(vae.Train(t.Context(), m, newBarImages(400), nil))
	gain := must(must(vae.Evaluate(t.Context(), m, newBarImages(100), settings)).AIS.Minus(before))
	if gain.Mean < 4*gain.StdErr {
		t.Errorf("refinement gains %v over %v", gain, before)
	}
}

// FuzzRestore damages the metadata and the solver's state of a checkpoint, which may be rejected but must not panic.
func FuzzRestore(f *testing.F) {
	data, path := newGreyscaleData(6), filepath.Join(f.TempDir(), "checkpoint")
	start := func() *vae.Trainer {
		return must(vae.NewTrainer(newSmallModel(data, 1), data, &vae.Settings{Method: vae.SAGD{}, Epochs: 2, BatchSize: 2}))
	}
	trainer := start()
	mustSucceed(trainer.Step())
	mustSucceed(trainer.Save(path))
	metadata := must(tensorfile.Read(path)).Metadata
	f.Add(metadata["sagd.checkpoint"], metadata["sagd.dense"], uint(0), int64(0))
	f.Add(metadata["sagd.checkpoint"], `{"hidden":[-1]}`, uint(3), int64(-1))
	f.Fuzz(func(t *testing.T, checkpoint, dense string, word uint, flips int64) {
		if !utf8.ValidString(checkpoint) || !utf8.ValidString(dense) {
			t.Skip()
		}
		damaged := writeEditedCopy(t, path, func(f tensorfile.File) {
			f.Metadata["sagd.checkpoint"], f.Metadata["sagd.dense"] = checkpoint, dense
			state := f.Tensors["sagd.solver"].Int64s()
			state[word%uint(len(state))] ^= flips
		})
		if m, err := vae.LoadDense(damaged); err == nil {
			must(m.Sample(1, 0))
		}
		if trainer := start(); trainer.Restore(damaged) == nil {
			mustSucceed(trainer.Run(t.Context()))
			if flips != 0 {
				t.Error("a damaged state was accepted")
			}
		}
	})
}
