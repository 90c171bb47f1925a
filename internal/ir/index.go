package ir

import "slices"

// Gather is x[…, index[…, i, …], …] along one axis, as NumPy's take_along_axis. x and index have the same rank, and
// their other axes broadcast. name prefixes the error for an index that is out of range.
func Gather(x, index *Node, axis int, name string) *Node {
	axis = x.Shape.ResolveAxis(axis)
	if index.Type != Int || len(index.Shape) != len(x.Shape) {
		Fail("shape %v cannot be indexed by %v of shape %v", x.Shape, index.Type, index.Shape)
	}
	shape := BroadcastShape(&Node{Shape: x.Shape.WithDim(axis, 1)}, index)
	args := []*Node{x, index}
	return x.Graph.intern(Node{Kind: KindGather, Type: x.Type, Shape: shape, Args: args, Axis: axis, Name: name})
}

// Scatter is the adjoint of Gather: zeros of the given shape, to which each element of x is added at its index. It sums
// over the other axes where that shape is 1.
func Scatter(x, index *Node, axis int, shape Shape, name string) *Node {
	args := []*Node{Expand(x, BroadcastShape(x, index, &Node{Shape: shape.WithDim(axis, 1)})), index}
	return x.Graph.intern(Node{Kind: KindScatter, Type: x.Type, Shape: shape, Args: args, Axis: axis, Name: name})
}

// Take selects slices of x along an axis, as NumPy's take: the axes of index replace that axis.
func Take(x, index *Node, axis int, name string) *Node {
	axis = x.Shape.ResolveAxis(axis)
	gathered := Gather(x, ReshapeToAxis(index, axis, len(x.Shape)), axis, name)
	return Reshape(gathered, slices.Concat(x.Shape[:axis], index.Shape, x.Shape[axis+1:]))
}

// ReshapeToAxis reshapes x to the given rank, with all its elements along axis and length 1 elsewhere.
func ReshapeToAxis(x *Node, axis, rank int) *Node {
	return Reshape(x, Shape{}.PadRank(rank).WithDim(axis, x.Shape.Size()))
}
