package vae

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/tensorfile"
)

// This file declares the stored format. No key, JSON tag or fingerprint string may ever change.

// The entries that a file holds in addition to the weights.
const (
	versionKey    = "sagd.format"     // metadata: formatVersion
	denseKey      = "sagd.dense"      // metadata: a storedDense
	checkpointKey = "sagd.checkpoint" // metadata: a storedCheckpoint
	solverKey     = "sagd.solver"     // int64 tensor: the bytes of the solver's state
	curveKey      = "sagd.curve"      // float64 tensor: Curve and then Sum, if the metadata cannot hold them
)

const formatVersion = "1"

// A storedDense is the architecture of a model from NewDense.
type storedDense struct {
	Hidden     []int   `json:"hidden"`
	Latent     int     `json:"latent"`
	Activation string  `json:"activation"`
	Gaussian   bool    `json:"gaussian"`
	Scale      float64 `json:"scale"`
}

func newStoredDense(d *Dense) storedDense {
	return storedDense{
		Hidden: d.Hidden, Latent: d.Latent, Activation: string(d.Activation), Gaussian: d.Gaussian, Scale: d.Scale,
	}
}

func (s storedDense) toDense() Dense {
	return Dense{
		Hidden: s.Hidden, Latent: s.Latent, Activation: Activation(s.Activation), Gaussian: s.Gaussian, Scale: s.Scale,
	}
}

// A storedCheckpoint is the metadata that makes a file of weights resumable.
type storedCheckpoint struct {
	Update      int               `json:"update"`
	Curve       []float64         `json:"curve"`
	Sum         float64           `json:"sum"`
	First       *float64          `json:"first,omitempty"`
	Fingerprint map[string]string `json:"run"`          // the settings that must match on resuming
	SolverBytes int               `json:"solver_bytes"` // the length of the state, which is padded to whole int64s
	SolverCRC32 uint32            `json:"solver_crc32"` // of the padded state
}

func encodeMetadata[T storedDense | storedCheckpoint](file tensorfile.File, key string, value T) error {
	text, err := json.Marshal(value)
	file.Metadata[key] = string(text)
	return err
}

func decodeMetadata[T storedDense | storedCheckpoint](file tensorfile.File, key string) (value T, err error) {
	if err := json.Unmarshal([]byte(file.Metadata[key]), &value); err != nil {
		return value, fmt.Errorf("metadata %s: %w", key, err)
	}
	return value, nil
}

// readFile accepts a file without a version, as other programs write them.
func readFile(path string) (tensorfile.File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() <= tensorfile.MaxBytes {
		if err := ir.CheckMemory(2 * float64(info.Size())); err != nil { // its bytes, and its tensors
			return tensorfile.File{}, fmt.Errorf("reading %s %w", path, err)
		}
	}
	file, err := tensorfile.Read(path)
	if version, ok := file.Metadata[versionKey]; ok && version != formatVersion {
		err = fmt.Errorf("%s has format version %q, but this release reads only version %s", path, version, formatVersion)
	}
	return file, err
}

// configFingerprint lists the settings that determine the result of a run.
func (t *Trainer) configFingerprint() map[string]string {
	c := t.config
	fingerprint := map[string]string{
		"Method": t.methodName, "Epochs": fmt.Sprint(c.Epochs), "BatchSize": fmt.Sprint(c.BatchSize),
		"LearningRate": fmt.Sprint(c.LearningRate), "Seed": fmt.Sprint(c.Seed), "BFloat16": fmt.Sprint(c.BFloat16),
	}
	switch o := t.model.observation().(type) {
	case Bernoulli:
		fingerprint["Observation"] = "Bernoulli"
	case Gaussian:
		fingerprint["Observation"], fingerprint["Scale"] = "Gaussian", fmt.Sprint(o.Scale)
	default:
		fingerprint["Observation"] = "Custom"
	}
	if d := t.model.dense; d != nil {
		fingerprint["Activation"] = string(d.Activation)
	}
	for name, value := range t.methodSettings {
		fingerprint[name] = fmt.Sprint(value)
	}
	return fingerprint
}

// runFingerprint is configFingerprint with the type, shape and checksum of the data of all ranks.
func (t *Trainer) runFingerprint() (map[string]string, error) {
	if t.dataChecksum == nil {
		sum, err := computeDataChecksum(t.team, t.data.Raw)
		if err != nil {
			return nil, err
		}
		t.dataChecksum = &sum
	}
	fingerprint := t.configFingerprint()
	fingerprint["data"] = fmt.Sprintf("float%d [%d %d] with checksum %08x",
		8*t.data.Dtype().Size(), t.config.exampleCount, t.data.Shape()[1], *t.dataChecksum)
	return fingerprint, nil
}
