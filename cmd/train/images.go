package main

import (
	"context"
	"fmt"
	"image"
	"math"
	"strings"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/datasets/mnist"
)

// imageFlags holds the flags of the subcommands that read images.
type imageFlags struct {
	Mirror string `placeholder:"URL" help:"Download MNIST from this base URL, instead of by the go command."`
}

// loadImages returns immediately on cancellation, while decompression continues in the background.
func (s imageFlags) loadImages(ctx context.Context, j *job) (_ *mnist.Data, err error) {
	path := j.Data
	fetch := func() (err error) {
		if path == "" {
			path, err = mnist.Fetch(ctx, s.Mirror)
		}
		return err
	}
	if err := j.comm.RunOnRoot(fetch); err != nil { // The other ranks then find the files in the cache.
		return nil, err
	}
	if err := fetch(); err != nil {
		return nil, err
	}
	var loaded *mnist.Data
	done := make(chan error, 1)
	go func() {
		var err error
		loaded, err = mnist.Load(path)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, err
		}
		return loaded, j.checkRanksHaveSameImages(loaded)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// An imageLayout maps a vector of pixels to an upright image. Weights files store it under layoutKey, so its JSON keys
// never change.
type imageLayout struct {
	Rows       int  `json:"rows"`
	Cols       int  `json:"cols"`
	Transposed bool `json:"transposed"` // from the order in the IDX file
}

// newImageLayout returns the layout of a data set. EMNIST is transposed by default.
func newImageLayout(data *mnist.Data, transpose *bool) imageLayout {
	if transpose == nil && strings.HasPrefix(data.Name, "emnist") || transpose != nil && *transpose {
		return imageLayout{Rows: data.Train.Cols, Cols: data.Train.Rows, Transposed: true}
	}
	return imageLayout{Rows: data.Train.Rows, Cols: data.Train.Cols}
}

// shardImages returns this rank's shard of the images in this layout, one per row.
func (l imageLayout) shardImages(j *job, set mnist.Set) (*tensor.Dense, error) {
	from, to, err := j.getShardRange(set.Len(), "images")
	if err != nil {
		return nil, err
	}
	set = sliceImages(set, from, to)
	if l.Transposed {
		set = set.Transposed()
	}
	if set.Rows != l.Rows || set.Cols != l.Cols {
		return nil, fmt.Errorf("the model is for images of %d×%d, but these are %d×%d", l.Rows, l.Cols, set.Rows, set.Cols)
	}
	return set.Float32(), nil
}

// toImages converts rows of values in [0, 1] to images.
func (l imageLayout) toImages(rows *tensor.Dense) []*image.Gray {
	images := make([]*image.Gray, rows.Shape()[0])
	values := toFloat64s(rows)
	for i := range images {
		p := image.NewGray(image.Rect(0, 0, l.Cols, l.Rows))
		for k, v := range values[i*len(p.Pix):][:len(p.Pix)] {
			p.Pix[k] = uint8(math.Round(255 * min(max(v, 0), 1)))
		}
		images[i] = p
	}
	return images
}

func toFloat64s(t *tensor.Dense) []float64 {
	if t.Dtype() == tensor.Float64 {
		return t.Float64s()
	}
	values := make([]float64, t.DataSize())
	for i, v := range t.Float32s() {
		values[i] = float64(v)
	}
	return values
}

// sliceImages returns the images with indices in [from, to), without copying them.
func sliceImages(set mnist.Set, from, to int) mnist.Set {
	pixelCount := set.Rows * set.Cols
	set.Pixels, set.Labels = set.Pixels[from*pixelCount:to*pixelCount], set.Labels[from:to]
	return set
}

// subsample returns at most n images, or all if n is 0. They are evenly spaced, since some data sets are sorted by
// label.
func subsample(set mnist.Set, n countFlag) mnist.Set {
	if n == 0 || int(n) >= set.Len() {
		return set
	}
	subset := mnist.Set{Rows: set.Rows, Cols: set.Cols}
	for i := range int(n) {
		index := i * set.Len() / int(n)
		subset.Pixels = append(subset.Pixels, sliceImages(set, index, index+1).Pixels...)
		subset.Labels = append(subset.Labels, set.Labels[index])
	}
	return subset
}
