package lower

import (
	"errors"
	"fmt"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

func lowerSize(s opContext, args []*ir.Node) *ir.Node {
	length := 1
	if axis := s.intField("axis"); axis < len(args[0].Shape) {
		length = args[0].Shape[axis]
	}
	return s.l.Graph.Const(TypeOf(s.node), float64(length))
}

func lowerRepeat(s opContext, args []*ir.Node) *ir.Node {
	x, axis := args[0], s.intField("along")
	for len(x.Shape) <= axis {
		x = ir.ExpandDims(x, -1)
	}
	return repeatEach(x, axis, ShapeOf(s.node).Size()/x.Shape.Size())
}

// repeatEach repeats each element along an axis, as NumPy's repeat.
func repeatEach(x *ir.Node, axis, times int) *ir.Node {
	if x.Shape[axis] == 1 {
		return ir.Expand(x, x.Shape.WithDim(axis, times))
	}
	expanded := ir.ExpandDims(x, axis+1)
	return ir.Reshape(ir.Expand(expanded, expanded.Shape.WithDim(axis+1, times)),
		x.Shape.WithDim(axis, x.Shape[axis]*times))
}

// lowerConcat refuses axis −1 unless each operand is a single row, for which axis 0 gives the same elements.
func lowerConcat(s opContext, args []*ir.Node) *ir.Node {
	axis := s.intField("axis")
	for _, x := range args {
		if last := len(x.Shape) - 1; axis < 0 && x.Shape[:last].Size() > 1 {
			ir.Fail("gorgonia.Concat infers the shape for axis 0 when the axis is %d: pass axis %d, or use ops.Concat",
				axis, last)
		}
	}
	return ir.Concat(axis, args...)
}

func lowerAt(s opContext, args []*ir.Node) *ir.Node {
	x := args[0]
	for axis, i := range s.intsField("coordinates") {
		x = ir.Slice(x, axis, i, 1, 1)
	}
	return x
}

func lowerByIndices(s opContext, args []*ir.Node) *ir.Node {
	return ir.Take(args[0], args[1], s.intField("axis"), Name(s.node))
}

// A sliceRange is the set of indices that a slice selects along an axis.
type sliceRange struct{ start, count, step int }

func resolveSlice(s tensor.Slice, length int) sliceRange {
	if s == nil {
		return sliceRange{0, length, 1}
	}
	start, step := s.Start(), max(s.Step(), 1)
	return sliceRange{start, (min(s.End(), length) - start + step - 1) / step, step}
}

// ErrSliceChanged is wrapped by Bind's error when gorgonia.UnsafeLet has changed a slice that was lowered as a static
// view.
var ErrSliceChanged = errors.New("has been changed by gorgonia.UnsafeLet since it was compiled")

// CloneForRecompile returns an empty Lowering with l's noise key. It lowers as a gather each slice for which l's Bind
// returned ErrSliceChanged.
func (l *Lowering) CloneForRecompile() *Lowering {
	clone := New()
	clone.dynamicSlices = l.dynamicSlices
	copy(clone.key.Bytes(), l.key.Bytes())
	return clone
}

func lowerSlice(s opContext, args []*ir.Node) *ir.Node {
	x, axis, current := args[0], s.intField("along"), fieldPointer[tensor.Slice](s.op, "Slice")
	length := x.Shape[x.Shape.ResolveAxis(axis)]
	selected := resolveSlice(*current, length)
	out := ir.Slice(x, axis, selected.start, selected.count, selected.step)
	if out.Shape.Size() != ShapeOf(s.node).Size() {
		ir.Fail("the slice has %d elements along axis %d, but Gorgonia gave it shape %v: use ops.Stride",
			selected.count, axis, ShapeOf(s.node))
	}
	if !s.l.dynamicSlices[s.node] {
		s.l.bindHooks = append(s.l.bindHooks, func() error {
			if resolveSlice(*current, length) == selected {
				return nil
			}
			s.l.dynamicSlices[s.node] = true
			return fmt.Errorf("%s %w", Name(s.node), ErrSliceChanged)
		})
		return out
	}
	index := s.l.Graph.Var("slice", ir.Int, ir.Shape{selected.count})
	s.l.bindHooks = append(s.l.bindHooks, func() error {
		updated := resolveSlice(*current, length)
		if updated.count != selected.count {
			return fmt.Errorf("%s must keep its %d elements along axis %d", Name(s.node), selected.count, axis)
		}
		for i := range updated.count {
			ir.Elements[int](index)[i] = updated.start + i*updated.step
		}
		return nil
	})
	return ir.Take(x, index, axis, Name(s.node))
}
