package ir

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func drawLayout(t *rapid.T) Layout {
	rank := rapid.IntRange(0, 3).Draw(t, "rank")
	return Layout{
		Shape:   rapid.SliceOfN(rapid.IntRange(1, 4), rank, rank).Draw(t, "shape"),
		Strides: rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 2, 3, 4, 8, 12}), rank, rank).Draw(t, "strides"),
		Offset:  rapid.IntRange(0, 12).Draw(t, "offset"),
	}.canonicalise()
}

// listIndices enumerates the indices that l selects, in order.
func listIndices(l Layout) []int {
	selected := []int{l.Offset}
	for axis, n := range l.Shape {
		var next []int
		for _, p := range selected {
			for i := range n {
				next = append(next, p+i*l.Strides[axis])
			}
		}
		selected = next
	}
	return selected
}

func TestLayoutPredicatesAgainstEnumeration(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			l, m := rapid.Custom(drawLayout).Draw(t, "l"), rapid.Custom(drawLayout).Draw(t, "m")
			lIndices, mIndices := listIndices(l), listIndices(m)
			if l.Injective() && len(slices.Compact(slices.Sorted(slices.Values(lIndices)))) < len(lIndices) {
				t.Fatalf("%v selects an element twice", l)
			}
			if l.Disjoint(m) && slices.ContainsFunc(lIndices, func(p int) bool { return slices.Contains(mIndices, p) }) {
				t.Fatalf("%v overlaps %v", l, m)
			}
			if m.lastIndex() >= len(lIndices) {
				continue
			}
			for i, p := range mIndices {
				mIndices[i] = lIndices[p]
			}
			if both, ok := l.compose(m); ok && !slices.Equal(listIndices(both), mIndices) {
				t.Fatalf("the composition of %v and %v is not %v", l, m, both)
			}
		}
	})
}
