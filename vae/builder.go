package vae

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/lower"
)

// A builder applies a model's networks to batches, in a graph of its own. In it, x and z are matrices with one example
// per row, whatever shapes the networks use.
type builder struct {
	*Model
	graph        *gorgonia.ExprGraph
	inputCount   int
	keepsDropout bool // dropout ops keep their training mode; otherwise they are disabled
}

func newBuilder(m *Model) (*builder, error) {
	if err := m.validate(); err != nil {
		return nil, err
	}
	if err := m.validateConnections(); err != nil {
		return nil, err
	}
	return &builder{Model: m, graph: gorgonia.NewGraph()}, nil
}

func (b *builder) latentWidth() int { return rowSize(b.Decoder.Latent.Shape()) }

// newInput returns a new zero-initialised input.
func (b *builder) newInput(shape ...int) node {
	b.inputCount++
	return ops.Zeros(b.graph, fmt.Sprint("x", b.inputCount), b.dtype(), shape...)
}

// newLatent returns the input that holds a chain's position.
func (b *builder) newLatent(rows int) node {
	return ops.Zeros(b.graph, "z", b.dtype(), rows, b.latentWidth())
}

// bindMatrix returns an input that shares the memory of validated data.
func (b *builder) bindMatrix(name string, data *tensor.Dense) node {
	n := data.Shape()[0]
	if data.Dtype() == tensor.Float32 {
		return ops.Input(b.graph, name, data.Float32s(), n, rowSize(data.Shape()))
	}
	return ops.Input(b.graph, name, data.Float64s(), n, rowSize(data.Shape()))
}

func (b *builder) drawNormal(shape ...int) node { return ops.Normal(b.graph, b.dtype(), shape...) }

// drawBernoulli is 1 with the given probabilities, and otherwise 0.
func (b *builder) drawBernoulli(probabilities node) node {
	return ops.Less(ops.Uniform(b.graph, b.dtype(), probabilities.Shape()...), probabilities)
}

// binarise samples binary x from the data if the observations are Bernoulli, and otherwise returns the data.
func (b *builder) binarise(data node) node {
	if b.isBernoulli() {
		return b.drawBernoulli(data)
	}
	return data
}

// applyBatched returns y, as a matrix, for the rows of the replacements in args. It splits them into batches of the
// size that y was built for, and pads the last batch by repeating rows.
func (b *builder) applyBatched(y node, args ops.Args) node {
	if !b.keepsDropout {
		y = lower.DisableDropout(b.graph, y)
	}
	var rows, paddedRows int
	batches := ops.Args{}
	for input, matrix := range args {
		if ops.Err(matrix) != nil {
			return matrix
		}
		rows = matrix.Shape()[0]
		size := input.Shape()[0]
		if paddedRows = ceilDiv(rows, size) * size; paddedRows > rows {
			matrix = ops.Take(matrix, ops.Const(b.graph, fillCyclicIndices(make([]int, paddedRows), 0, rows)), 0)
		}
		batches[input] = ops.Reshape(matrix, append([]int{paddedRows / size}, input.Shape()...)...)
	}
	return ops.Slice(ops.Reshape(ops.Batch(y, batches), paddedRows, -1), 0, 0, rows)
}

// fillCyclicIndices fills indices with first, first+1, …, modulo n.
func fillCyclicIndices(indices []int, first, n int) []int {
	for i := range indices {
		indices[i] = (first + i) % n
	}
	return indices
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// evaluateNode runs matrix once with the given seed, and reshapes each row of the result to exampleShape.
func evaluateNode(matrix node, seed uint64, exampleShape tensor.Shape) (*tensor.Dense, error) {
	if err := ops.Err(matrix); err != nil {
		return nil, err
	}
	f, err := autodiff.Compile(autodiff.Value(ops.Reshape(matrix, append([]int{-1}, exampleShape...)...)))
	if err != nil {
		return nil, err
	}
	f.Seed(seed)
	if err := f.Run(); err != nil {
		return nil, err
	}
	return f.Result(0).(*tensor.Dense), nil
}

// assignValues overwrites inputs in place.
func assignValues(values ops.Args) error {
	var outputs []autodiff.Output
	for input, value := range values {
		outputs = append(outputs, autodiff.Assign(input, value))
	}
	f, err := autodiff.Compile(outputs...)
	if err != nil {
		return err
	}
	return f.Run()
}
