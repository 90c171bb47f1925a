package main

import (
	"context"
	"fmt"
	"image"
	"io"
	"math"
	"path/filepath"

	"github.com/sagd-go/sagd/cmd/train/internal/chart"
)

const samplesFile = "samples.png"

type sampleCommand struct {
	modelFlags
	Count sizeFlag `default:"100" help:"Number of images."`
}

func (*sampleCommand) Help() string {
	return "Example:\n\n\ttrain sample --model runs/mnist-1/refined.safetensors --count 200 --seed 7"
}

type sampleReport struct {
	Model   string `json:"model"`
	Samples int    `json:"samples"`
	runMetadata
}

func (r *sampleReport) print(w io.Writer) {
	fmt.Fprintf(w, "Drew %d images from %s into %s.\n", r.Samples, r.Model, samplesFile)
}

func (c *sampleCommand) run(ctx context.Context, j *job) (report, error) {
	if j.Data != "" {
		return nil, newUsageError("sample reads no data: specify the weights with --model")
	}
	m, err := c.loadModel()
	if err != nil {
		return nil, err
	}
	images, err := m.sampleImages(int(c.Count), j.Seed)
	if err != nil {
		return nil, err
	}
	r := &sampleReport{Model: c.Model, Samples: len(images)}
	return r, j.writeFigure(ctx, samplesFile, newSampleGrid(images, "Samples from "+filepath.Base(c.Model)))
}

// sampleImages decodes n draws from the prior. Equal seeds give equal latent vectors.
func (m imageModel) sampleImages(n int, seed uint64) ([]*image.Gray, error) {
	z, err := m.Prior(n, seed)
	if err != nil {
		return nil, err
	}
	means, err := m.Decode(z)
	if err != nil {
		return nil, err
	}
	return m.layout.toImages(means), nil
}

func newSampleGrid(images []*image.Gray, title string) chart.ImageGrid {
	return chart.ImageGrid{
		Title:   title,
		Caption: "Each image is the decoder's mean at one draw of z from the prior. The images are not selected.",
		Columns: min(max(10, int(math.Sqrt(float64(len(images))))), 32),
		Blocks:  []chart.Block{{Images: images}},
	}
}
