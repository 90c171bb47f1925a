package main

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/sagd-go/sagd/cmd/train/internal/runs"
	"github.com/sagd-go/sagd/internal/tensorfile"
	"github.com/sagd-go/sagd/vae"
)

// The command's keys in the metadata of a weights file.
const (
	layoutKey        = "sagd.image"
	trainChecksumKey = "sagd.train_crc32"
)

// An imageModel is a VAE with the layout of its images.
type imageModel struct {
	*vae.Model
	layout        imageLayout
	trainChecksum string // of the training set by checksumPixels; empty if unknown
}

func getWeightsFile(stage string) string { return stage + ".safetensors" }

// save writes the weights, with the layout and the checksum as metadata.
func (m imageModel) save(path string) error {
	text, err := json.Marshal(m.layout)
	if err != nil {
		return err
	}
	metadata := map[string]string{layoutKey: string(text)}
	if m.trainChecksum != "" {
		metadata[trainChecksumKey] = m.trainChecksum
	}
	return m.SaveWithMetadata(path, metadata)
}

// loadImageModel assumes square images if the file has no layoutKey.
func loadImageModel(path string) (m imageModel, err error) {
	if m.Model, err = vae.LoadDense(path); err != nil {
		return m, err
	}
	file, err := tensorfile.Read(path)
	if err != nil {
		return m, err
	}
	m.trainChecksum = file.Metadata[trainChecksumKey]
	pixelCount := m.Shape().TotalSize()
	side := int(math.Sqrt(float64(pixelCount)))
	m.layout = imageLayout{Rows: side, Cols: side}
	if text, ok := file.Metadata[layoutKey]; ok {
		if err := json.Unmarshal([]byte(text), &m.layout); err != nil {
			return m, fmt.Errorf("%s: metadata %s: %w", path, layoutKey, err)
		}
	}
	if l := m.layout; l.Rows < 1 || pixelCount%l.Rows != 0 || pixelCount/l.Rows != l.Cols {
		return m, fmt.Errorf("%s: the model outputs %d pixels, but its layout is %d×%d", path, pixelCount, l.Rows, l.Cols)
	}
	return m, nil
}

// modelFlags holds the flags of the subcommands that use a model.
type modelFlags struct {
	Model string `type:"path" placeholder:"FILE" help:"Weights that train mnist wrote (the latest refined model in runs)."`
}

func (s *modelFlags) loadModel() (imageModel, error) {
	if s.Model == "" {
		directory, found := runs.OutputRoot{Command: "mnist"}.FindLatest(getWeightsFile(refinedStage))
		if !found {
			return imageModel{}, newUsageError("there is no model in the directory runs: give --model, or run train mnist first")
		}
		s.Model = directory.Path(getWeightsFile(refinedStage))
	}
	return loadImageModel(s.Model)
}
