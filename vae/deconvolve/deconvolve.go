// Package deconvolve estimates the distribution of Z from observations of X = Z + e, where the measurement error e is
// normal with mean 0 and a known standard deviation.
//
// The model is a VAE with one latent variable: Z = h(u), for u ~ N(0, 1) and a small increasing network h. [Fit] trains
// it on the ELBO and then removes its bias by SAGD, as in Qiu and Wang (2020). The model allows skew, heavy tails and
// up to four modes, and is regularised towards a normal distribution.
package deconvolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/vae"
)

const (
	maxBatchSize  = 1000
	learningRate  = 0.02
	quantileCount = 20000
)

// Settings control [Fit]. A nil *Settings, like the zero value, gives the defaults.
type Settings struct {
	// Method trains the second stage. With vae.ELBO and no Start there is no second stage. The default is vae.SAGD with
	// a Metropolis correction, since the large fraction of missing information amplifies any bias of the chain.
	Method vae.Method

	// Start, if set, is the result of an earlier fit. Its weights replace the first stage, and are not modified.
	Start *Result

	// Updates is the number of updates in each stage, rounded up to whole epochs; 1600 by default.
	Updates int

	// Seed fixes all random numbers.
	Seed uint64

	// Progress, if set, is called every few updates. Its counts restart with each stage. An error ends the fit.
	Progress func(vae.Progress) error
}

// A Result is an estimate of the distribution of Z, in the units of the observations.
type Result struct {
	Mean, StdDev float64

	// Quantiles[i] is the quantile at probability (i + ½)/len(Quantiles). It serves as a large sorted sample of Z
	// without sampling error, as gonum's stat.Quantile, stat.CDF and stat.Histogram take.
	Quantiles []float64

	params gorgonia.Nodes
}

// Fit estimates the distribution of Z from x, which holds independent observations of Z + e. noise is the standard
// deviation of e. The first stage trains on the ELBO, and the second continues by Settings.Method.
func Fit(ctx context.Context, x []float64, noise float64, settings *Settings) (*Result, error) {
	result, err := fit(ctx, x, noise, *cmp.Or(settings, &Settings{}))
	if err != nil {
		return nil, fmt.Errorf("deconvolve: %w", err)
	}
	return result, nil
}

func fit(ctx context.Context, x []float64, noise float64, s Settings) (*Result, error) {
	data, err := newDataset(x, noise, s.Seed)
	if err != nil {
		return nil, err
	}
	rowCount := data.rows.Shape()[0]
	batchSize := min(rowCount, maxBatchSize)
	if maxUpdates := (math.MaxInt - rowCount) / batchSize; s.Updates < 0 || s.Updates > maxUpdates {
		return nil, fmt.Errorf("Settings.Updates is %d, but must be from 0 (the default) to %d", s.Updates, maxUpdates)
	}
	model, err := newModel(data, s)
	if err != nil {
		return nil, err
	}
	for _, method := range s.listStages() {
		err := vae.Train(ctx, model, data.rows, &vae.Settings{
			Method: method, Epochs: (cmp.Or(s.Updates, 1600)*batchSize + rowCount - 1) / rowCount, BatchSize: batchSize,
			LearningRate: learningRate, Seed: s.Seed, Progress: s.Progress,
		})
		if err != nil {
			return nil, err
		}
	}
	return newResult(model, data)
}

// listStages returns the method of each training stage.
func (s Settings) listStages() []vae.Method {
	switch s.Method.(type) {
	case nil:
		s.Method = vae.SAGD{Dynamics: langevinsampler.Dynamics{Method: langevinsampler.Metropolis}}
	case vae.ELBO, *vae.ELBO:
		return []vae.Method{s.Method}
	}
	if s.Start != nil {
		return []vae.Method{s.Method}
	}
	return []vae.Method{vae.ELBO{}, s.Method}
}

// newModel joins a dense encoder to the monotone decoder, and copies in the weights of s.Start if that is set.
func newModel(data dataset, s Settings) (*vae.Model, error) {
	architecture := vae.Dense{Hidden: []int{16, 16}, Latent: 1, Gaussian: true, Scale: data.noise, Seed: s.Seed}
	dense, err := vae.NewDense(data.rows, architecture)
	if err != nil {
		return nil, err
	}
	model := &vae.Model{Encoder: dense.Encoder, Decoder: newMonotoneDecoder(data.noise, data.rows.Shape()[0])}
	if s.Start == nil {
		return model, nil
	}
	if s.Start.params == nil {
		return nil, errors.New("Settings.Start has no weights; it must be a Result that Fit returned")
	}
	for index, param := range listParams(model) {
		if _, err := gorgonia.Copy(param.Value(), s.Start.params[index].Value()); err != nil {
			return nil, err
		}
	}
	return model, nil
}

func listParams(model *vae.Model) gorgonia.Nodes {
	return slices.Concat(model.Encoder.Params, model.Decoder.Params)
}

// newResult decodes the quantiles of u. Since h increases, that gives the quantiles of Z.
func newResult(model *vae.Model, data dataset) (*Result, error) {
	u := make([]float32, quantileCount)
	for index := range u {
		u[index] = float32(distuv.UnitNormal.Quantile((float64(index) + 0.5) / quantileCount))
	}
	decoded, err := model.Decode(tensor.New(tensor.WithShape(quantileCount, 1), tensor.WithBacking(u)))
	if err != nil {
		return nil, err
	}
	result := &Result{Quantiles: make([]float64, quantileCount), params: listParams(model)}
	for index, h := range decoded.Float32s() {
		result.Quantiles[index] = data.mean + data.stdDev*float64(h)
	}
	slices.Sort(result.Quantiles) // Rounding can reorder neighbours.
	result.Mean, result.StdDev = stat.PopMeanStdDev(result.Quantiles, nil)
	return result, nil
}
