package ops

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// Reshape gives the elements of x another shape, in which one length may be −1, to be inferred.
// With no shape, the one element of x becomes a scalar.
func Reshape(x *Node, shape ...int) *Node {
	requested := ir.Shape(slices.Clone(shape))
	return unaryOp("Reshape", x, func(x *ir.Node) *ir.Node {
		to := requested
		if i := slices.Index(to, -1); i >= 0 && to.Size() < 0 && x.Shape.Size()%to.Size() == 0 {
			to = to.WithDim(i, -x.Shape.Size()/to.Size())
		}
		return ir.Reshape(x, to)
	})
}

// ExpandDims gives x a new axis of length 1, which is the given axis of the result.
func ExpandDims(x *Node, axis int) *Node {
	return unaryOp("ExpandDims", x, func(x *ir.Node) *ir.Node { return ir.ExpandDims(x, axis) })
}

// Expand broadcasts x to a shape.
func Expand(x *Node, shape ...int) *Node {
	shape = slices.Clone(shape)
	return unaryOp("Expand", x, func(x *ir.Node) *ir.Node { return ir.Expand(x, validateShape(shape)) })
}

// Transpose makes axis axes[i] of x the ith axis. With no axes it reverses them.
func Transpose(x *Node, axes ...int) *Node {
	axes = slices.Clone(axes)
	return unaryOp("Transpose", x, func(x *ir.Node) *ir.Node {
		order := resolveAxes(x, axes)
		if len(axes) == 0 {
			slices.Reverse(order)
		}
		return ir.Transpose(x, order...)
	})
}

// Slice is the part of x from start up to, but not including, end along an axis. The axis is kept, even with length 1.
func Slice(x *Node, axis, start, end int) *Node { return stridedSlice("Slice", x, axis, start, end, 1) }

// Stride is Slice with the elements step apart.
func Stride(x *Node, axis, start, end, step int) *Node {
	return stridedSlice("Stride", x, axis, start, end, step)
}

func stridedSlice(name string, x *Node, axis, start, end, step int) *Node {
	return unaryOp(name, x, func(x *ir.Node) *ir.Node {
		if start < 0 || end <= start || end > x.Shape[x.Shape.ResolveAxis(axis)] || step < 1 {
			ir.Fail("axis %d of shape %v has no range %d:%d:%d", axis, x.Shape, start, end, step)
		}
		return ir.Slice(x, axis, start, (end-start-1)/step+1, step)
	})
}

// Index is x at position i of an axis, which is dropped.
func Index(x *Node, axis, i int) *Node {
	return unaryOp("Index", x, func(x *ir.Node) *ir.Node {
		return squeezeAxes(ir.Slice(x, axis, i, 1, 1), x.Shape.ResolveAxis(axis))
	})
}

// Concat joins tensors along an axis.
func Concat(axis int, parts ...*Node) *Node {
	return lower.ApplyPreservingInt("Concat", func(parts []*ir.Node) *ir.Node { return concat(axis, parts) }, parts...)
}

// Stack joins tensors of one shape along a new axis.
func Stack(axis int, parts ...*Node) *Node {
	return lower.ApplyPreservingInt("Stack", func(parts []*ir.Node) *ir.Node {
		for i, p := range parts {
			parts[i] = ir.ExpandDims(p, axis)
		}
		return concat(axis, parts)
	}, parts...)
}

func concat(axis int, parts []*ir.Node) *ir.Node {
	if len(parts) == 0 {
		ir.Fail("parts is empty")
	}
	return ir.Concat(axis, parts...)
}
