package vae

import (
	"fmt"
	"reflect"
	"slices"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/tensorfile"
	"github.com/sagd-go/sagd/internal/validate"
)

// This file moves values between nodes and the tensors of a file, for every element type that a file can hold.

func isFloat(dt tensor.Dtype) bool { return dt == tensor.Float32 || dt == tensor.Float64 }

func newTensor(dt tensor.Dtype, shape tensor.Shape) *tensor.Dense {
	backing := reflect.MakeSlice(reflect.SliceOf(dt.Type), shape.TotalSize(), shape.TotalSize())
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(backing.Interface()))
}

// getTensor returns the value of a weight, in the shape of its node. Gorgonia lets the two differ by axes of length 1.
func getTensor(n node) *tensor.Dense {
	value, ok := n.Value().(*tensor.Dense)
	if !ok {
		value = tensor.New(tensor.FromScalar(n.Value().Data()))
	}
	if slices.Equal(value.Shape(), n.Shape()) {
		return value
	}
	return copyTensor(value, n.Shape())
}

// copyTensor returns a row-major copy of t with the given shape, which must have the same size.
func copyTensor(t *tensor.Dense, shape tensor.Shape) *tensor.Dense {
	result := newTensor(t.Dtype(), shape)
	copy(result.Raw, tensorfile.RowMajorBytes(t))
	return result
}

// copyToNode overwrites the value of n in place with a tensor of its type and size.
func copyToNode(n node, source *tensor.Dense) {
	value, ok := n.Value().(*tensor.Dense)
	if !ok {
		scalar := reflect.ValueOf(n.Value()).Elem()
		scalar.Set(reflect.ValueOf(source.Get(0)).Convert(scalar.Type()))
		return
	}
	tensorfile.SetRowMajorBytes(value, tensorfile.RowMajorBytes(source))
}

// convertTensor converts a row-major tensor to another element type.
// It rejects an element that would change by more than the rounding of a float.
func convertTensor(name string, source *tensor.Dense, dt tensor.Dtype) (*tensor.Dense, error) {
	if source.Dtype() == dt {
		return source, nil
	}
	converted := newTensor(dt, source.Shape())
	for i := range source.Shape().TotalSize() {
		from := reflect.ValueOf(source.Get(i))
		to := convertElement(from, dt.Type)
		before, after := toFloat(from), toFloat(to)
		if validate.IsFinite(before) != validate.IsFinite(after) || !isFloat(dt) && before != after {
			return nil, fmt.Errorf("%s is %v, which the node's type %v cannot represent",
				formatElement(name, source.Shape(), i), from, dt)
		}
		converted.Set(i, to.Interface())
	}
	return converted, nil
}

// convertElement is Go's conversion of numbers, with false as 0 and true as 1.
func convertElement(v reflect.Value, to reflect.Type) reflect.Value {
	switch {
	case to.Kind() == reflect.Bool:
		return reflect.ValueOf(!v.IsZero())
	case v.Kind() != reflect.Bool:
		return v.Convert(to)
	case v.Bool():
		return reflect.ValueOf(1).Convert(to)
	}
	return reflect.Zero(to)
}

func toFloat(v reflect.Value) float64 { return convertElement(v, tensor.Float64.Type).Float() }

// findFloat returns the index of the first element of a row-major float tensor that satisfies predicate, or −1.
func findFloat(t *tensor.Dense, predicate func(float64) bool) int {
	switch t.Dtype() {
	case tensor.Float32:
		return slices.IndexFunc(t.Float32s(), func(x float32) bool { return predicate(float64(x)) })
	case tensor.Float64:
		return slices.IndexFunc(t.Float64s(), predicate)
	}
	return -1
}
