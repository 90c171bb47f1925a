package vae_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/vae"
)

// Train a VAE, refine it by SAGD, and estimate its log-likelihood.
func Example() {
	// Images of 4×4 pixels in which one row is 1. The maximum log p(x) is log ¼ = −1.39.
	newImages := func(count int) *tensor.Dense {
		pixels := make([]float32, count*16)
		for i := range count {
			copy(pixels[16*i+4*(i%4):], []float32{1, 1, 1, 1})
		}
		return tensor.New(tensor.WithShape(count, 1, 4, 4), tensor.WithBacking(pixels))
	}
	ctx, train, test := context.Background(), newImages(400), newImages(100)

	model, err := vae.NewDense(train, vae.Dense{Hidden: []int{32}, Latent: 2})
	if err != nil {
		log.Fatal(err)
	}
	for _, method := range []vae.Method{vae.ELBO{}, vae.SAGD{}} {
		if err := vae.Train(ctx, model, train, &vae.Settings{Method: method}); err != nil {
			log.Fatal(err)
		}
	}
	score, err := vae.Evaluate(ctx, model, test, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(score.AIS.Mean > -1.6, score.ELBO.Mean < score.AIS.Mean)
	// Output: true true
}

// The networks may be any Gorgonia graphs. Here both are convolutional.
func ExampleModel() {
	random := rand.New(rand.NewPCG(1, 1))
	g := gorgonia.NewGraph()
	weight := func(name string, shape ...int) *gorgonia.Node {
		values := make([]float32, tensor.Shape(shape).TotalSize())
		for i := range values {
			values[i] = 0.2 * float32(random.NormFloat64())
		}
		return ops.Input(g, name, values, shape...)
	}
	conv := func(x, filter *gorgonia.Node) *gorgonia.Node {
		return gorgonia.Must(gorgonia.Conv2d(x, filter, tensor.Shape{3, 3}, []int{1, 1}, []int{1, 1}, []int{1, 1}))
	}

	x := ops.Zeros(g, "x", tensor.Float32, 1, 1, 4, 4)
	filter, head := weight("encoder.filter", 4, 1, 3, 3), weight("encoder.head", 64, 4)
	encoded := ops.MatMul(ops.Reshape(ops.Tanh(conv(x, filter)), 1, 64), head)

	z := ops.Zeros(g, "z", tensor.Float32, 1, 2)
	projection, bias := weight("decoder.projection", 2, 64), weight("decoder.bias", 64)
	outputFilter := weight("decoder.filter", 1, 4, 3, 3)
	logits := conv(ops.Reshape(ops.Relu(ops.Add(ops.MatMul(z, projection), bias)), 1, 4, 4, 4), outputFilter)

	model := &vae.Model{
		Encoder: &vae.Encoder{
			Input: x, Mean: ops.Slice(encoded, 1, 0, 2), LogVariance: ops.Slice(encoded, 1, 2, 4),
			Params: gorgonia.Nodes{filter, head},
		},
		Decoder: vae.Decoder{Latent: z, Output: logits, Params: gorgonia.Nodes{projection, bias, outputFilter}},
	}

	// Images of 4×4 pixels in which one row is 1. The maximum log p(x) is log ¼ = −1.39.
	newImages := func(count int) *tensor.Dense {
		pixels := make([]float32, count*16)
		for i := range count {
			copy(pixels[16*i+4*(i%4):], []float32{1, 1, 1, 1})
		}
		return tensor.New(tensor.WithShape(count, 1, 4, 4), tensor.WithBacking(pixels))
	}
	ctx := context.Background()
	for _, method := range []vae.Method{vae.ELBO{}, vae.SAGD{}} {
		settings := &vae.Settings{Method: method, Epochs: 50, BatchSize: 32, LearningRate: 0.02}
		if err := vae.Train(ctx, model, newImages(400), settings); err != nil {
			log.Fatal(err)
		}
	}
	score, err := vae.Evaluate(ctx, model, newImages(100), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(score.AIS.Mean > -1.8, model.Shape())
	// Output: true (1, 4, 4)
}

// Poisson observations, with a decoder-only model.
func ExampleCustom() {
	g := gorgonia.NewGraph()
	z, x := ops.Zeros(g, "z", tensor.Float64, 1, 1), ops.Zeros(g, "x", tensor.Float64, 1, 2)
	slope, offset := ops.Input(g, "slope", []float64{0.1, 0.1}), ops.Input(g, "offset", []float64{0, 0})

	logRate := ops.Add(ops.Mul(z, slope), offset)
	model := &vae.Model{Decoder: vae.Decoder{
		Latent: z, Output: ops.Exp(logRate), Params: gorgonia.Nodes{slope, offset},
		Observation: vae.Custom{X: x, LogDensity: logpdf.PoissonLog(x, logRate)},
	}}

	counts := tensor.New(tensor.WithShape(6, 2), tensor.WithBacking([]float64{0, 9, 1, 6, 2, 4, 5, 2, 8, 1, 14, 0}))
	if err := vae.Train(context.Background(), model, counts, &vae.Settings{LearningRate: 0.02}); err != nil {
		log.Fatal(err)
	}
	slopes := slope.Value().Data().([]float64)
	fmt.Println("the counts move in opposite directions:", slopes[0]*slopes[1] < -0.25)
	// Output: the counts move in opposite directions: true
}
