package benchmarks

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/datasets/mnist"
)

var random = rand.New(rand.NewPCG(1, 1))

type float interface{ float32 | float64 }

func requireNoError(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// newNormalInput is an input filled with normal draws.
func newNormalInput[T float](g *gorgonia.ExprGraph, name string, sd float64, shape ...int) *gorgonia.Node {
	values := make([]T, tensor.Shape(shape).TotalSize())
	for i := range values {
		values[i] = T(sd * random.NormFloat64())
	}
	return ops.Input(g, name, values, shape...)
}

func gammaSample(n int) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = distuv.Gamma{Alpha: 10 / (1 + math.Exp(-2-0.5*random.NormFloat64())), Beta: 1, Src: random}.Rand()
	}
	return x
}

// A network is dense layers with softplus between them.
type network []struct{ weight, bias *gorgonia.Node }

func newNetwork[T float](g *gorgonia.ExprGraph, name string, widths ...int) network {
	n := make(network, len(widths)-1)
	for i := range n {
		in, out := widths[i], widths[i+1]
		n[i].weight = newNormalInput[T](g, fmt.Sprint(name, " weight ", i), 1/math.Sqrt(float64(in)), in, out)
		n[i].bias = newNormalInput[T](g, fmt.Sprint(name, " bias ", i), 0, out)
	}
	return n
}

func (n network) apply(x *gorgonia.Node) *gorgonia.Node {
	for i, layer := range n {
		if i > 0 {
			x = ops.Softplus(x)
		}
		x = ops.Add(ops.MatMul(x, layer.weight), layer.bias)
	}
	return x
}

func (n network) params() (all gorgonia.Nodes) {
	for _, layer := range n {
		all = append(all, layer.weight, layer.bias)
	}
	return all
}

// trainingSet reads MNIST from the directory that SAGD_MNIST names, or else from the cache.
func trainingSet(b *testing.B) mnist.Set {
	dir := os.Getenv("SAGD_MNIST")
	if dir == "" {
		var err error
		dir, err = mnist.Fetch(b.Context(), "")
		requireNoError(b, err)
	}
	data, err := mnist.Load(dir)
	requireNoError(b, err)
	return data.Train
}

func binaryImages(b *testing.B, n int) *tensor.Dense {
	values := make([]float32, n*pixels)
	for i, grey := range trainingSet(b).Pixels[:len(values)] {
		values[i] = float32(grey / 128)
	}
	return tensor.New(tensor.WithShape(n, pixels), tensor.WithBacking(values))
}

// labelledImages gives the label +1 to the digits 5 to 9, and −1 to the rest.
func labelledImages(b *testing.B) (images, labels *tensor.Dense) {
	set := trainingSet(b)
	signs := make([]float64, set.Len())
	for i, digit := range set.Labels {
		signs[i] = float64(digit/5)*2 - 1
	}
	return set.Float64(), tensor.New(tensor.WithBacking(signs))
}
