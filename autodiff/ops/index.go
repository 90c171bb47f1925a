package ops

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// indexingOp creates the node for f of x and an int index. label prefixes the error for an index that is out of range.
func indexingOp(name string, x, index *Node, f func(x, index *ir.Node, label string) *ir.Node) *Node {
	return lower.Apply(name, func(args []*ir.Node) *ir.Node {
		if args[1].Type != ir.Int {
			ir.Fail("the indices are %v, but must be int", args[1].Type)
		}
		return f(args[0], args[1], name+" of "+lower.Name(x)+" by "+lower.Name(index))
	}, x, index)
}

// Take selects slices of x along an axis: the axes of the int node index replace that axis.
// Take(u, group, 0) gives each observation the effect of its group.
func Take(x, index *Node, axis int) *Node {
	return indexingOp("Take", x, index, func(x, index *ir.Node, label string) *ir.Node {
		return ir.Take(x, index, axis, label)
	})
}

// TakeAlong selects single elements along an axis, as NumPy's take_along_axis:
// result[i, j] = x[i, index[i, j]] for axis 1.
func TakeAlong(x, index *Node, axis int) *Node {
	return indexingOp("TakeAlong", x, index, func(x, index *ir.Node, label string) *ir.Node {
		return ir.Gather(x, index, axis, label)
	})
}

// SegmentSum sums the rows of x by group: row k of the result is the sum of the rows i with group[i] = k.
func SegmentSum(x, group *Node, groups int) *Node {
	return indexingOp("SegmentSum", x, group, func(x, group *ir.Node, label string) *ir.Node {
		if len(x.Shape) == 0 || !group.Shape.Equal(x.Shape[:1]) {
			ir.Fail("shape %v does not give a group for each row of shape %v", group.Shape, x.Shape)
		}
		return ir.Scatter(x, ir.ReshapeToAxis(group, 0, len(x.Shape)), 0, validateShape(x.Shape.WithDim(0, groups)), label)
	})
}

// OneHot appends an axis of length classes, which holds 1 at index x and 0 elsewhere. Classes count from 0, and one
// that is out of range is an error when the graph runs. A float x is truncated.
func OneHot(x *Node, classes int) *Node {
	return unaryFloatOp("OneHot", x, func(class *ir.Node) *ir.Node {
		validateShape(slices.Concat(class.Shape, ir.Shape{classes}))
		all := class.Graph.Iota(class.Type, classes)
		class = ir.Take(all, ir.Convert(class, ir.Int), 0, "OneHot of "+lower.Name(x))
		return ir.Map(kernel.Equal, ir.ExpandDims(class, -1), all)
	})
}
