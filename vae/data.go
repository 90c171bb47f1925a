package vae

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/validate"
)

func (m *Model) isBernoulli() bool {
	_, ok := m.observation().(Bernoulli)
	return ok
}

// toDataMatrix validates data against the model, and returns them as a row-major matrix.
func (m *Model) toDataMatrix(data *tensor.Dense) (*tensor.Dense, error) {
	return m.toModelMatrix("data", data, m.Shape(), m.isBernoulli())
}

// toModelMatrix is toMatrix for a tensor of the model's element type. Each row must have the given shape, or be flat.
func (m *Model) toModelMatrix(
	name string, t *tensor.Dense, shape tensor.Shape, isProbability bool,
) (*tensor.Dense, error) {
	matrix, err := toMatrix(name, t, isProbability)
	if err != nil {
		return nil, err
	}
	if t.Dtype() != m.dtype() {
		return nil, fmt.Errorf("%s is %v, but the model is %v", name, t.Dtype(), m.dtype())
	}
	actual, expected := squeeze(t.Shape()[1:]), squeeze(shape)
	if actual.TotalSize() != expected.TotalSize() ||
		min(len(actual), len(expected)) > 1 && !slices.Equal(actual, expected) {
		return nil, fmt.Errorf("%s has shape %v, but each row must have shape %v", name, t.Shape(), shape)
	}
	return matrix, nil
}

// squeeze drops the axes of length 1.
func squeeze(s tensor.Shape) tensor.Shape {
	return slices.DeleteFunc(slices.Clone(s), func(length int) bool { return length == 1 })
}

// toMatrix flattens each row of t, and validates its elements. It copies t only if it is not row-major.
func toMatrix(name string, t *tensor.Dense, isProbability bool) (*tensor.Dense, error) {
	switch {
	case t == nil:
		return nil, errors.New(name + " is nil")
	case t.Dims() == 0 || t.Shape().TotalSize() == 0 || t.MemSize() == 0:
		return nil, fmt.Errorf("%s has shape %v, but needs at least one row", name, t.Shape())
	case !isFloat(t.Dtype()):
		return nil, fmt.Errorf("%s is %v, but must be float32 or float64", name, t.Dtype())
	}
	if t.RequiresIterator() || t.DataOrder().IsColMajor() {
		t = copyTensor(t, t.Shape())
	}
	if i := findFloat(t, func(x float64) bool {
		return !validate.IsFinite(x) || isProbability && (x < 0 || x > 1)
	}); i >= 0 {
		requirement := "must be finite"
		if validate.IsFinite(toFloat(reflect.ValueOf(t.Get(i)))) {
			requirement = "Bernoulli observations must be in [0, 1]; divide pixels by 255, or use Gaussian observations"
		}
		return nil, fmt.Errorf("%s is %v, but %s", formatElement(name, t.Shape(), i), t.Get(i), requirement)
	}
	shape, size := tensor.WithShape(t.Shape()[0], rowSize(t.Shape())), t.Shape().TotalSize()
	if t.Dtype() == tensor.Float32 {
		return tensor.New(shape, tensor.WithBacking(t.Float32s()[:size])), nil
	}
	return tensor.New(shape, tensor.WithBacking(t.Float64s()[:size])), nil
}
