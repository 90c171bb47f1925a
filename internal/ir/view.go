package ir

import "slices"

// View selects the elements of x given by l, without copying them.
func View(x *Node, l Layout) *Node {
	l = l.canonicalise()
	if l.Offset < 0 || l.lastIndex() >= x.Shape.Size() {
		Fail("a view of shape %v is out of bounds for a tensor of shape %v", l.Shape, x.Shape)
	}
	if l.Shape.Equal(x.Shape) && l.Contiguous(x.Shape.Size()) {
		return x
	}
	if x.Kind == KindView {
		if composed, ok := x.Layouts[0].compose(l); ok {
			return View(x.Args[0], composed)
		}
	}
	return x.Graph.intern(Node{Kind: KindView, Type: x.Type, Shape: l.Shape, Args: []*Node{x}, Layouts: []Layout{l}})
}

// Reshape gives the elements of x another shape.
func Reshape(x *Node, shape Shape) *Node {
	if shape.Size() != x.Shape.Size() {
		Fail("shape %v cannot be reshaped to %v", x.Shape, shape)
	}
	return View(x, RowMajor(shape))
}

// ExpandDims gives x a new axis of length 1, which is the given axis of the result.
func ExpandDims(x *Node, axis int) *Node {
	return Reshape(x, slices.Insert(slices.Clone(x.Shape), x.Shape.PrependAxis(1).ResolveAxis(axis), 1))
}

// Expand broadcasts x to the given shape, along new leading axes and its axes of length 1.
func Expand(x *Node, shape Shape) *Node {
	if x.Shape.Equal(shape) {
		return x
	}
	if !BroadcastShape(x, &Node{Shape: shape}).Equal(shape) {
		Fail("shape %v cannot be broadcast to %v", x.Shape, shape)
	}
	return View(x, Layout{Shape: shape, Strides: x.Shape.PadRank(len(shape)).Strides()})
}

// stripBroadcast undoes Expand: it reduces each broadcast axis of x to length 1, and returns a scalar if one element is
// left. Builders operate on stripped operands and broadcast the result, so that no element is computed twice.
func stripBroadcast(x *Node) *Node {
	l := RowMajor(x.Shape)
	if x.Kind == KindView {
		l.Shape = x.Layouts[0].UnbroadcastShape()
	}
	if l.Shape.Size() == 1 {
		l = Layout{}
	}
	if l.Shape.Equal(x.Shape) {
		return x
	}
	return View(x, l)
}

// stripToRank is stripBroadcast, with the result padded to the given rank.
func stripToRank(x *Node, rank int) *Node {
	x = stripBroadcast(x)
	return Reshape(x, x.Shape.PadRank(rank))
}

// Transpose makes axis axes[i] of x the ith axis.
func Transpose(x *Node, axes ...int) *Node {
	if !slices.Equal(slices.Sorted(slices.Values(axes)), x.Shape.Axes()) {
		Fail("axes %v are not a permutation of the axes of shape %v", axes, x.Shape)
	}
	return View(x, RowMajor(x.Shape).permute(axes))
}

// Slice selects count elements along an axis, at the indices start + i·step. The axis is kept.
func Slice(x *Node, axis, start, count, step int) *Node {
	return View(x, sliceLayout(x.Shape, x.Shape.ResolveAxis(axis), start, count, step))
}

func sliceLayout(s Shape, axis, start, count, step int) Layout {
	if start < 0 || count < 1 || step < 1 || start+(count-1)*step >= s[axis] {
		Fail("start %d, count %d and step %d are out of range for axis %d of shape %v", start, count, step, axis, s)
	}
	l := Layout{Shape: s.WithDim(axis, count), Strides: s.Strides()}
	l.Offset = start * l.Strides[axis]
	l.Strides[axis] *= step
	return l
}

// Embed is the adjoint of View: a tensor of zeros to which each part is added at the indices of its layout.
func Embed(shape Shape, parts []*Node, layouts []Layout) *Node {
	canonical := make([]Layout, len(layouts))
	for i, l := range layouts {
		canonical[i] = l.canonicalise()
		if !l.Shape.Equal(parts[i].Shape) || l.Offset < 0 || l.lastIndex() >= shape.Size() {
			Fail("a part of shape %v does not match its layout in shape %v", parts[i].Shape, shape)
		}
	}
	if len(parts) == 1 && canonical[0].Contiguous(shape.Size()) {
		return Reshape(parts[0], shape)
	}
	g, t := parts[0].Graph, commonType(parts)
	return g.intern(Node{Kind: KindEmbed, Type: t, Shape: shape, Args: parts, Layouts: canonical})
}

// Concat concatenates tensors along an axis.
func Concat(axis int, parts ...*Node) *Node {
	first := parts[0].Shape
	axis = first.ResolveAxis(axis)
	total := 0
	for _, p := range parts {
		if len(p.Shape) != len(first) || !p.Shape.WithDim(axis, 1).Equal(first.WithDim(axis, 1)) {
			Fail("shapes %v and %v cannot be joined along axis %d", first, p.Shape, axis)
		}
		total += p.Shape[axis]
	}
	shape := first.WithDim(axis, total)
	layouts := make([]Layout, len(parts))
	start := 0
	for i, p := range parts {
		layouts[i] = sliceLayout(shape, axis, start, p.Shape[axis], 1)
		start += p.Shape[axis]
	}
	return Embed(shape, parts, layouts)
}
