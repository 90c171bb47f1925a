package vae_test

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/tensorfile"
	"github.com/sagd-go/sagd/vae"
)

// A storedRun is a run that the release cedf8ed saved after storedUpdate of its updates, as NAME.checkpoint, and again
// after the last one, as NAME.safetensors. The files are never rewritten.
type storedRun struct {
	name        string
	method      vae.Method
	dense       vae.Dense
	float64Data bool
	decoderOnly bool
}

const storedUpdate = 17 // in the fourth epoch

var storedRuns = []storedRun{
	{name: "elbo-bernoulli", method: vae.ELBO{}},
	{name: "sagd-bernoulli", method: vae.SAGD{}, dense: vae.Dense{Activation: vae.Tanh}},
	{name: "iwae-gaussian", method: vae.IWAE{Samples: 3}, dense: vae.Dense{Gaussian: true}},
	{name: "hmc-gaussian", method: vae.HMC{}, dense: vae.Dense{Gaussian: true, Scale: 0.3}, float64Data: true},
	{name: "sagd-decoder", dense: vae.Dense{Gaussian: true}, float64Data: true, decoderOnly: true},
}

func (r storedRun) path(extension string) string { return "testdata/cedf8ed/" + r.name + extension }

func (r storedRun) newTrainer(seed uint64) (*vae.Model, *vae.Trainer) {
	data := newGreyscaleData(20)
	if r.float64Data {
		var values []float64
		for _, v := range data.Float32s() {
			values = append(values, float64(v))
		}
		data = newMatrix(20, values...)
	}
	r.dense.Hidden, r.dense.Latent, r.dense.Seed = []int{3}, 2, seed
	m := must(vae.NewDense(data, r.dense))
	if r.decoderOnly {
		m.Encoder = nil
	}
	settings := &vae.Settings{Method: r.method, Epochs: 6, BatchSize: 4, LearningRate: 0.02, Seed: 5}
	return m, must(vae.NewTrainer(m, data, settings))
}

func listWeights(m *vae.Model) gorgonia.Nodes {
	nodes := slices.Concat(m.Decoder.Params, m.Fixed)
	if m.Encoder != nil {
		nodes = append(nodes, m.Encoder.Params...)
	}
	return nodes
}

func assertWeightsClose(t *testing.T, m *vae.Model, expected tensorfile.File, tolerance float64) {
	t.Helper()
	for _, n := range listWeights(m) {
		actual := n.Value().(*tensor.Dense)
		for i := range n.Shape().TotalSize() {
			assertClose(t, fmt.Sprintf("%s[%d]", n.Name(), i), reflect.ValueOf(actual.Get(i)).Float(),
				reflect.ValueOf(expected.Tensors[n.Name()].Get(i)).Float(), tolerance)
		}
	}
}

// splitCheckpoint removes the solver's state and the checkpoint's metadata from a file, and returns them decoded.
func splitCheckpoint(file tensorfile.File) (state []byte, metadata map[string]any) {
	mustSucceed(json.Unmarshal([]byte(file.Metadata["sagd.checkpoint"]), &metadata))
	state = must(binary.Append(nil, binary.LittleEndian, file.Tensors["sagd.solver"].Int64s()))
	state = state[:int(metadata["solver_bytes"].(float64))]
	delete(file.Tensors, "sagd.solver")
	delete(file.Metadata, "sagd.checkpoint")
	delete(metadata, "solver_bytes")
	delete(metadata, "solver_crc32")
	return state, metadata
}

func assertFilesEqual(t *testing.T, actual, expected tensorfile.File) {
	t.Helper()
	equal := func(a, b *tensor.Dense) bool {
		return a.Dtype() == b.Dtype() && slices.Equal(a.Shape(), b.Shape()) && bytes.Equal(a.Raw, b.Raw)
	}
	if !maps.Equal(actual.Metadata, expected.Metadata) || !maps.EqualFunc(actual.Tensors, expected.Tensors, equal) {
		t.Errorf("the file holds %v, expected %v", actual, expected)
	}
}

func TestStoredCheckpointsRestoreAllState(t *testing.T) {
	for _, run := range storedRuns {
		t.Run(run.name, func(t *testing.T) {
			m, trainer := run.newTrainer(2)
			mustSucceed(trainer.Restore(run.path(".checkpoint")))
			path := newTempPath(t)
			mustSucceed(trainer.Save(path))

			stored, saved := must(tensorfile.Read(run.path(".checkpoint"))), must(tensorfile.Read(path))
			storedState, storedMetadata := splitCheckpoint(stored)
			savedState, savedMetadata := splitCheckpoint(saved)
			assertWeightsClose(t, m, stored, 0)
			assertFilesEqual(t, saved, stored)
			if !reflect.DeepEqual(savedMetadata, storedMetadata) {
				t.Errorf("the metadata are %v, expected %v", savedMetadata, storedMetadata)
			}
			p := trainer.Progress()
			if p.Update != storedUpdate || fmt.Sprint(trainer.Curve()) != fmt.Sprint(storedMetadata["curve"]) {
				t.Errorf("the progress is %+v with the curve %v, expected %v", p, trainer.Curve(), storedMetadata)
			}

			// Gob numbers its types per process, so the buffers are compared: weights, moments and chains.
			var version1 struct{ Vars [][]byte }
			mustSucceed(gob.NewDecoder(bytes.NewReader(storedState[len("sagd solver \x01"):])).Decode(&version1))
			if len(version1.Vars) < 3*len(m.Decoder.Params) {
				t.Fatalf("the stored state has only %d buffers", len(version1.Vars))
			}
			for i, buffer := range version1.Vars {
				if !bytes.Contains(savedState, buffer) {
					t.Errorf("buffer %d of the solver's state changed", i)
				}
			}
		})
	}
}

func TestStoredCheckpointsResumeToStoredWeights(t *testing.T) {
	for _, run := range storedRuns {
		t.Run(run.name, func(t *testing.T) {
			m, trainer := run.newTrainer(2)
			mustSucceed(trainer.Restore(run.path(".checkpoint")))
			mustSucceed(trainer.Run(t.Context()))
			// An update moves a weight by about 0.01. Instruction sets differ by rounding.
			assertWeightsClose(t, m, must(tensorfile.Read(run.path(".safetensors"))), 1e-5)
		})
	}
}

func TestStoredWeightsRoundTrip(t *testing.T) {
	for _, run := range storedRuns {
		m, _ := run.newTrainer(2)
		if run.decoderOnly {
			mustSucceed(m.Load(run.path(".safetensors")))
		} else {
			m = must(vae.LoadDense(run.path(".safetensors")))
		}
		path := newTempPath(t)
		mustSucceed(m.Save(path))
		assertFilesEqual(t, must(tensorfile.Read(path)), must(tensorfile.Read(run.path(".safetensors"))))
	}
}
