package ir

import (
	"slices"
	"strconv"
	"strings"
)

// Shape holds the length of each axis, at least 1. A scalar has no axes.
type Shape []int

// Size is the number of elements.
func (s Shape) Size() int {
	size := 1
	for _, n := range s {
		size *= n
	}
	return size
}

// Equal reports whether the shapes have the same axes.
func (s Shape) Equal(t Shape) bool { return slices.Equal(s, t) }

// WithDim is a copy of s in which axis has the given length.
func (s Shape) WithDim(axis, length int) Shape {
	s = slices.Clone(s)
	s[axis] = length
	return s
}

// PrependAxis is a copy of s with a new first axis of the given length.
func (s Shape) PrependAxis(length int) Shape { return append(Shape{length}, s...) }

// PadRank is a copy of s with axes of length 1 prepended, up to the given rank.
func (s Shape) PadRank(rank int) Shape {
	return append(slices.Repeat(Shape{1}, rank-len(s)), s...)
}

// Strides returns the row-major strides, in elements. The stride of an axis of length 1 is 0.
func (s Shape) Strides() []int {
	strides := make([]int, len(s))
	stride := 1
	for i, n := range slices.Backward(s) {
		if n > 1 {
			strides[i] = stride
		}
		stride *= n
	}
	return strides
}

func (s Shape) String() string {
	lengths := make([]string, len(s))
	for i, n := range s {
		lengths[i] = strconv.Itoa(n)
	}
	return "(" + strings.Join(lengths, ", ") + ")"
}

// BroadcastShape returns the shape to which the nodes broadcast under NumPy's rules.
func BroadcastShape(nodes ...*Node) Shape {
	var common Shape
	for _, n := range nodes {
		rank := max(len(common), len(n.Shape))
		result := common.PadRank(rank)
		for i, length := range n.Shape.PadRank(rank) {
			if length != 1 && result[i] != 1 && length != result[i] {
				Fail("shapes %v and %v do not broadcast", common, n.Shape)
			}
			result[i] = max(result[i], length)
		}
		common = result
	}
	common.CheckSize()
	return common
}

// Axes lists the axes in increasing order, omitting those in except.
func (s Shape) Axes(except ...int) (axes []int) {
	for axis := range s {
		if !slices.Contains(except, axis) {
			axes = append(axes, axis)
		}
	}
	return axes
}

// ResolveAxis converts a negative axis, which counts from the last, to its index. It Fails if axis is out of range.
func (s Shape) ResolveAxis(axis int) int {
	if axis < -len(s) || axis >= len(s) {
		Fail("shape %v has no axis %d", s, axis)
	}
	return (axis + len(s)) % len(s)
}
