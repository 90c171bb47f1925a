package benchmarks

import (
	"math"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// A model builds a cost, and lists the inputs to differentiate with respect to.
type model func(g *gorgonia.ExprGraph) (cost *gorgonia.Node, wrt gorgonia.Nodes)

// BenchmarkSurvey times the value and gradient of many kinds of graph on the drop-in machine, to find slow cases.
// peers/survey.py has the same cases in JAX.
func BenchmarkSurvey(b *testing.B) {
	for _, m := range []struct {
		name  string
		build model
	}{
		{"product-37x501x13", product[float32](1, []int{37, 501}, []int{501, 13})},
		{"product-1000", product[float32](1, []int{1000, 1000}, []int{1000, 1000})},
		{"product-512-f64", product[float64](1, []int{512, 512}, []int{512, 512})},
		{"product-denormal", product[float32](1e-40, []int{200, 300}, []int{300, 100})},
		{"products-32x50x64", product[float32](1, []int{32, 50, 64}, []int{32, 64, 50})},
		{"products-5000x3x3", product[float64](1, []int{5000, 3, 3}, []int{5000, 3, 3})},
		{"classifier-1", classifier[float32](1, 784, 300, 100, 10)},
		{"classifier-7", classifier[float32](7, 37, 501, 13)},
		{"classifier-4096", classifier[float32](4096, 784, 300, 100, 10)},
		{"classifier-f64", classifier[float64](100, 784, 300, 100, 10)},
		{"regression-100000x5", regression(100_000, 5)},
		{"regression-2000x300", regression(2000, 300)},
		{"convolution-1", convolution(1, 3, 64)},
		{"convolution-32", convolution(32, 1, 28)},
		{"recurrent", recurrent},
		{"groups", unequalGroups},
		{"embedding", embedding},
		{"sum-axis-0", reduction(ops.Sum, 0)},
		{"sum-axis-1", reduction(ops.Sum, 1)},
		{"sum-axis-2", reduction(ops.Sum, 2)},
		{"max-axis-1", reduction(ops.Max, 1)},
		{"logsumexp-axis-2", reduction(ops.LogSumExp, 2)},
		{"mixture", mixture},
		{"transpose", transposed},
		{"waves", sinesAndPowers},
	} {
		b.Run(m.name, func(b *testing.B) {
			cost, wrt := m.build(gorgonia.NewGraph())
			vm, err := autodiff.NewMachine(cost, wrt...)
			requireNoError(b, err)
			requireNoError(b, vm.RunAll())
			b.ReportAllocs()
			for b.Loop() {
				requireNoError(b, vm.RunAll())
			}
		})
	}
}

func sumSquares(x *gorgonia.Node) *gorgonia.Node { return ops.Sum(ops.Square(x)) }

// newIndexInput is an input of n indices below limit, the low ones far more often.
func newIndexInput(g *gorgonia.ExprGraph, n, limit int) *gorgonia.Node {
	values := make([]int, n)
	for i := range values {
		values[i] = int(float64(limit) * math.Pow(random.Float64(), 2))
	}
	return ops.Input(g, "indices", values)
}

func product[T float](size float64, left, right []int) model {
	return func(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
		a, b := newNormalInput[T](g, "a", size, left...), newNormalInput[T](g, "b", 1, right...)
		return sumSquares(ops.MatMul(a, b)), gorgonia.Nodes{a, b}
	}
}

func classifier[T float](rows int, widths ...int) model {
	return func(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
		net := newNetwork[T](g, "net", widths...)
		logits := net.apply(newNormalInput[T](g, "x", 1, rows, widths[0]))
		labels := newIndexInput(g, rows, widths[len(widths)-1])
		return ops.Mean(logpdf.CategoricalLogit(labels, logits)), net.params()
	}
}

func regression(rows, columns int) model {
	return func(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
		w := newNormalInput[float64](g, "w", 0.1, columns)
		return ops.Sum(ops.Softplus(ops.MatMul(newNormalInput[float64](g, "x", 1, rows, columns), w))), gorgonia.Nodes{w}
	}
}

func convolution(images, channels, side int) model {
	return func(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
		x := newNormalInput[float32](g, "x", 1, images, channels, side, side)
		filters := gorgonia.Nodes{newNormalInput[float32](g, "f", 0.3, 16, channels, 3, 3), newNormalInput[float32](g, "g", 0.1, 32, 16, 3, 3)}
		for _, f := range filters {
			x = gorgonia.Must(gorgonia.Conv2d(x, f, tensor.Shape{3, 3}, []int{1, 1}, []int{1, 1}, []int{1, 1}))
			x = gorgonia.Must(gorgonia.MaxPool2D(ops.Relu(x), tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
		}
		return sumSquares(x), filters
	}
}

func recurrent(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
	const steps, rows, inputs, width = 40, 24, 30, 100
	x, h := newNormalInput[float32](g, "x", 1, steps, rows, inputs), newNormalInput[float32](g, "h", 1, rows, width)
	u, w := newNormalInput[float32](g, "u", 0.1, inputs, width), newNormalInput[float32](g, "w", 0.1, width, width)
	for t := range steps {
		h = ops.Tanh(ops.Add(ops.MatMul(ops.Index(x, 0, t), u), ops.MatMul(h, w)))
	}
	return sumSquares(h), gorgonia.Nodes{u, w}
}

func unequalGroups(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
	const rows, groups = 200_000, 9000
	effect, scale := newNormalInput[float64](g, "effect", 1, groups), ops.Scalar(g, "scale", 0.7)
	logits := ops.Add(newNormalInput[float64](g, "x", 1, rows), ops.Mul(scale, ops.Take(effect, newIndexInput(g, rows, groups), 0)))
	return ops.Add(ops.Sum(ops.Softplus(logits)), sumSquares(effect)), gorgonia.Nodes{effect, scale}
}

func embedding(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
	table := newNormalInput[float32](g, "table", 1, 5000, 50)
	return ops.Sum(ops.Tanh(ops.Take(table, newIndexInput(g, 3000, 5000), 0))), gorgonia.Nodes{table}
}

func reduction(reduce func(*gorgonia.Node, ...int) *gorgonia.Node, axis int) model {
	return func(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
		x := newNormalInput[float32](g, "x", 1, 70, 130, 90)
		return sumSquares(reduce(x, axis)), gorgonia.Nodes{x}
	}
}

func mixture(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
	centres, x := newNormalInput[float64](g, "centres", 1, 3), newNormalInput[float64](g, "x", 1, 50_000, 1)
	return ops.Sum(ops.LogSumExp(ops.Mul(-0.5, ops.Square(ops.Sub(x, centres))), 1)), gorgonia.Nodes{centres}
}

func transposed(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
	x := newNormalInput[float32](g, "x", 1, 700, 700)
	return sumSquares(ops.Add(x, ops.Transpose(x))), gorgonia.Nodes{x}
}

func sinesAndPowers(g *gorgonia.ExprGraph) (*gorgonia.Node, gorgonia.Nodes) {
	x, power := newNormalInput[float32](g, "x", 3, 100_000), ops.Scalar(g, "power", float32(1.7))
	return ops.Sum(ops.Pow(ops.Add(ops.Sin(x), 2), power)), gorgonia.Nodes{x, power}
}
