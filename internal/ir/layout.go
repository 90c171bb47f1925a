package ir

import (
	"cmp"
	"math"
	"slices"
)

// A Layout is a strided view. It selects elements of a tensor by their row-major index: element (i, j, …) of the view
// has the index Offset + i·Strides[0] + j·Strides[1] + ….
type Layout struct {
	Shape   Shape
	Strides []int // never negative
	Offset  int
}

// RowMajor is the layout that selects every element of shape s in row-major order.
func RowMajor(s Shape) Layout { return Layout{Shape: s, Strides: s.Strides()} }

// canonicalise zeroes the stride of each axis of length 1, so that equivalent layouts are equal. It Fails on an empty
// axis.
func (l Layout) canonicalise() Layout {
	l.Strides = slices.Clone(l.Strides)
	for i, n := range l.Shape {
		if n < 1 {
			Fail("shape %v has an empty axis", l.Shape)
		}
		if n == 1 {
			l.Strides[i] = 0
		}
	}
	l.Shape.CheckSize()
	return l
}

// SourceIndex returns the index that l selects for the element of the view with the given row-major index.
func (l Layout) SourceIndex(index int) int {
	selected := l.Offset
	for axis, length := range slices.Backward(l.Shape) {
		selected, index = selected+index%length*l.Strides[axis], index/length
	}
	return selected
}

// lastIndex is the greatest index that l selects.
func (l Layout) lastIndex() int { return l.SourceIndex(l.Shape.Size() - 1) }

// UnbroadcastShape is the shape of l with each broadcast axis, whose stride is 0, reduced to length 1.
func (l Layout) UnbroadcastShape() Shape {
	shape := slices.Clone(l.Shape)
	for axis, stride := range l.Strides {
		if stride == 0 {
			shape[axis] = 1
		}
	}
	return shape
}

// Contiguous reports whether l selects all the elements of a tensor of the given size, in row-major order.
func (l Layout) Contiguous(size int) bool {
	return l.Shape.Size() == size && slices.Equal(l.Strides, l.Shape.Strides())
}

// permute reorders the axes.
func (l Layout) permute(axes []int) Layout {
	out := Layout{Offset: l.Offset}
	for _, a := range axes {
		out.Shape, out.Strides = append(out.Shape, l.Shape[a]), append(out.Strides, l.Strides[a])
	}
	return out
}

// sortAxesByStride lists the axes in order of decreasing stride.
func (l Layout) sortAxesByStride() []int {
	axes := l.Shape.Axes()
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(l.Strides[b], l.Strides[a]) })
	return axes
}

// Injective reports whether the strides prove that l selects no element twice. It is conservative.
func (l Layout) Injective() bool {
	extent := 0
	for _, a := range slices.Backward(l.sortAxesByStride()) {
		if l.Shape[a] > 1 && l.Strides[a] <= extent {
			return false
		}
		extent += (l.Shape[a] - 1) * l.Strides[a]
	}
	return true
}

// Disjoint reports whether l and m provably select no element in common: their index ranges do not overlap, either
// directly or modulo one of l's strides.
func (l Layout) Disjoint(m Layout) bool {
	areSeparated := func(modulus int) bool {
		if modulus == 0 {
			return false
		}
		a, b := l.indexRangeModulo(modulus), m.indexRangeModulo(modulus)
		return max(a[1], b[1]) < modulus && (a[1] < b[0] || b[1] < a[0])
	}
	return areSeparated(math.MaxInt) || slices.ContainsFunc(l.Strides, areSeparated)
}

// AllDisjoint reports whether the layouts together provably select no element twice.
// It compares every pair, so it returns false for more than maxCompared layouts.
func AllDisjoint(layouts []Layout) bool {
	const maxCompared = 256
	for i, l := range layouts {
		mayOverlap := func(m Layout) bool { return !l.Disjoint(m) }
		if len(layouts) > maxCompared || !l.Injective() || slices.ContainsFunc(layouts[:i], mayOverlap) {
			return false
		}
	}
	return true
}

// coversAll reports whether the layouts together provably select every element of a tensor of the given size.
func coversAll(layouts []Layout, size int) bool {
	selectedCount := 0
	for _, l := range layouts {
		if l.countContiguousPrefix() == size {
			return true
		}
		selectedCount += l.Shape.Size()
	}
	return selectedCount == size && AllDisjoint(layouts)
}

// countContiguousPrefix returns a lower bound on the n for which l selects all of the indices 0 to n−1.
func (l Layout) countContiguousPrefix() int {
	if l.Offset > 0 {
		return 0
	}
	count := 1
	for _, a := range slices.Backward(l.sortAxesByStride()) {
		if l.Strides[a] <= count {
			count += (l.Shape[a] - 1) * l.Strides[a]
		}
	}
	return count
}

// indexRangeModulo returns the first and last index of l, with the offset and each stride reduced modulo modulus.
func (l Layout) indexRangeModulo(modulus int) [2]int {
	first := l.Offset % modulus
	last := first
	for i, n := range l.Shape {
		last += (n - 1) * (l.Strides[i] % modulus)
	}
	return [2]int{first, last}
}

// coalesce merges adjacent axes, to select the same elements with as few axes as possible.
func (l Layout) coalesce() Layout {
	out := Layout{Offset: l.Offset}
	for i, n := range l.Shape {
		last := len(out.Shape) - 1
		switch {
		case n == 1:
		case last >= 0 && out.Strides[last] == n*l.Strides[i]:
			out.Shape[last] *= n
			out.Strides[last] = l.Strides[i]
		default:
			out.Shape, out.Strides = append(out.Shape, n), append(out.Strides, l.Strides[i])
		}
	}
	return out
}

// compose returns the single layout that is equivalent to a view by l followed by a view by next, if one exists. It
// does if each axis of next steps along a single axis of l and stays within its bounds.
func (l Layout) compose(next Layout) (Layout, bool) {
	l = l.coalesce()
	innerSizes := l.Shape.Strides()
	out := Layout{Shape: next.Shape, Strides: make([]int, len(next.Shape)), Offset: l.Offset}
	maxCoordinates := make([]int, len(innerSizes))
	for j, innerSize := range innerSizes {
		maxCoordinates[j] = next.Offset / innerSize % l.Shape[j]
		out.Offset += maxCoordinates[j] * l.Strides[j]
	}
	for i, stride := range next.Strides {
		if stride == 0 {
			continue
		}
		j := slices.IndexFunc(innerSizes, func(innerSize int) bool { return innerSize <= stride })
		steps := stride / innerSizes[j]
		maxCoordinates[j] += steps * (next.Shape[i] - 1)
		if stride%innerSizes[j] != 0 || maxCoordinates[j] >= l.Shape[j] {
			return Layout{}, false
		}
		out.Strides[i] = steps * l.Strides[j]
	}
	return out, true
}

// prependBatchAxis returns the layout that applies l to each of count consecutive tensors of the given size.
func (l Layout) prependBatchAxis(count, size int) Layout {
	return Layout{Shape: l.Shape.PrependAxis(count), Strides: append([]int{size}, l.Strides...), Offset: l.Offset}
}
