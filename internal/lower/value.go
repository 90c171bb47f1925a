package lower

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

// Value is the memory of a variable as a Gorgonia value: *F32, *F64 or *I for a scalar, and otherwise *tensor.Dense.
func Value(v *ir.Node) gorgonia.Value {
	switch {
	case len(v.Shape) > 0:
		return newDenseView(v, v.Shape)
	case v.Type == ir.Float32:
		return (*gorgonia.F32)(v.Data)
	case v.Type == ir.Float64:
		return (*gorgonia.F64)(v.Data)
	}
	return (*gorgonia.I)(v.Data)
}

func newDenseView(v *ir.Node, shape []int) *tensor.Dense {
	var backing tensor.ConsOpt
	switch v.Type {
	case ir.Float32:
		backing = tensor.WithBacking(ir.Elements[float32](v))
	case ir.Float64:
		backing = tensor.WithBacking(ir.Elements[float64](v))
	default:
		backing = tensor.WithBacking(ir.Elements[int](v))
	}
	return tensor.New(tensor.WithShape(slices.Clone(shape)...), backing)
}

// copyToValue returns a value that holds a copy of the memory at data, which has the type and shape of prototype.
func copyToValue(data unsafe.Pointer, prototype *ir.Node) gorgonia.Value {
	v := viewAt(data, prototype)
	v.Data = unsafe.Pointer(unsafe.SliceData(append(make([]byte, 0, len(v.Bytes())+8), v.Bytes()...)))
	return Value(v)
}

var errUnbound = errors.New("has no value: bind one with gorgonia.Let")

// locateElements checks that value has the type and shape of v, ignoring axes of length 1. It returns the address of
// the elements, and also their tensor as view if they must be copied because they are strided or Boolean.
func locateElements(value gorgonia.Value, v *ir.Node) (data unsafe.Pointer, view *tensor.Dense, err error) {
	var dt tensor.Dtype
	var shape []int
	switch value := value.(type) {
	case nil:
		return nil, nil, errUnbound
	case *gorgonia.F32:
		data, dt = unsafe.Pointer(value), tensor.Float32
	case *gorgonia.F64:
		data, dt = unsafe.Pointer(value), tensor.Float64
	case *gorgonia.I:
		data, dt = unsafe.Pointer(value), tensor.Int
	case *tensor.Dense:
		if value == nil {
			return nil, nil, errUnbound
		}
		data, dt, shape, view = unsafe.Pointer(unsafe.SliceData(value.Raw)), value.Dtype(), value.Shape(), value
	default:
		return nil, nil, fmt.Errorf("has a value of type %T, which is not supported", value)
	}
	switch {
	case data == nil:
		return nil, nil, errUnbound
	case dt != dtypes[v.Type] && (dt != tensor.Bool || v.Type != ir.Int):
		return nil, nil, fmt.Errorf("needs a value of type %v, not %v", v.Type, dt)
	case !equalIgnoringUnitAxes(shape, v.Shape):
		return nil, nil, fmt.Errorf("needs a value of shape %v, not %v", v.Shape, ir.Shape(shape))
	case view == nil:
		return data, nil, nil
	case view.IsMasked():
		return nil, nil, errors.New("has a masked tensor as its value, which is not supported")
	}
	isRowMajor, size, last := dt != tensor.Bool, 1, 0
	for axis, length := range slices.Backward(shape) {
		if length > 1 {
			isRowMajor = isRowMajor && getStride(view, axis) == size
			size, last = size*length, last+(length-1)*getStride(view, axis)
		}
	}
	if last*int(dt.Size()) >= len(view.Raw) {
		return nil, nil, fmt.Errorf("has a value of shape %v whose backing array is too short", ir.Shape(shape))
	}
	if isRowMajor {
		view = nil
	}
	return data, view, nil
}

// equalIgnoringUnitAxes reports whether the shapes are equal after removing their axes of length 1.
func equalIgnoringUnitAxes(a, b []int) bool {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(a) > 0 && a[0] == 1:
			a = a[1:]
		case len(b) > 0 && b[0] == 1:
			b = b[1:]
		case len(a) == 0 || len(b) == 0 || a[0] != b[0]:
			return false
		default:
			a, b = a[1:], b[1:]
		}
	}
	return true
}

// getStride returns the stride of an axis. A row or column vector may store one stride for its two axes.
func getStride(t *tensor.Dense, axis int) int {
	strides := t.Strides()
	if len(strides) == 0 {
		return 1
	}
	return strides[min(axis, len(strides)-1)]
}

// copyStrided copies the elements of t to v, or those of v to t if toTensor is set.
func copyStrided(v *ir.Node, t *tensor.Dense, toTensor bool) {
	shape, bytes, size, isBool := t.Shape(), v.Bytes(), v.Type.Size(), t.Dtype() == tensor.Bool
	next := 0
	var copyAxis func(axis, offset int)
	copyAxis = func(axis, offset int) {
		if axis < len(shape) {
			for i, step := 0, getStride(t, axis); i < shape[axis]; i++ {
				copyAxis(axis+1, offset+i*step)
			}
			return
		}
		switch {
		case isBool && toTensor:
			t.Raw[offset] = byte(min(uint(ir.Elements[int](v)[next]), 1))
		case isBool:
			ir.Elements[int](v)[next] = int(t.Raw[offset])
		case toTensor:
			copy(t.Raw[offset*size:][:size], bytes[next*size:])
		default:
			copy(bytes[next*size:][:size], t.Raw[offset*size:])
		}
		next++
	}
	copyAxis(0, 0)
}

// Store copies a variable into *value. If that has another type or shape, it is replaced by a new value of type dt.
func Store(value *gorgonia.Value, v *ir.Node, dt tensor.Dtype) {
	if dt == tensor.Bool && len(v.Shape) == 0 {
		*value = gorgonia.NewB(v.At(0) != 0)
		return
	}
	data, view, err := locateElements(*value, v)
	switch {
	case err != nil && dt == tensor.Bool:
		view = tensor.New(tensor.Of(dt), tensor.WithShape(slices.Clone(v.Shape)...))
		copyStrided(v, view, true)
		*value = view
	case err != nil:
		*value = copyToValue(v.Data, v)
	case view != nil:
		copyStrided(v, view, true)
	default:
		copy(unsafe.Slice((*byte)(data), len(v.Bytes())), v.Bytes())
	}
}
