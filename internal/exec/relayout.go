package exec

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

type copyKey struct {
	buf    *buffer
	slice  *dynamicSlice
	layout string
}

// translateContiguous returns the elements of n in row-major order.
func (t *translator) translateContiguous(n *ir.Node) stridedView {
	a := t.translate(n)
	if a.isContiguous(n.Shape) {
		return a
	}
	return t.copyOnce(a, n.Shape, 0)
}

// copyOnce returns a row-major copy of the view a, reusing an equal copy if there is one. If pairOffset is not 0, each
// element is packed into a bfloat16 pair with the one pairOffset elements after it.
func (t *translator) copyOnce(a stridedView, shape ir.Shape, pairOffset int) stridedView {
	if preheader := a.hoistedBy; preheader != nil && preheader != t {
		return preheader.markHoisted(preheader.copyOnce(a, shape, pairOffset))
	}
	key := copyKey{a.buf, a.slice, fmt.Sprint(a.offset, a.strides, shape, pairOffset)}
	if _, ok := t.copies[key]; !ok {
		t.copies[key] = t.addCopy(a, shape, pairOffset)
	}
	return t.copies[key]
}

func (t *translator) addCopy(a stridedView, shape ir.Shape, pairOffset int) stridedView {
	dst, second := newTemporary(a.buf.typ, shape), a
	if second.offset += pairOffset; pairOffset == 0 {
		t.add(newStatement(kernel.Copy, shape, dst, a))
	} else {
		t.add(newStatement(kernel.PackBFloat16, shape, dst, a, second))
	}
	return dst
}

// relayout replaces an operand of s by a copy whose dimensions are sorted by sortKey. The last one is contiguous.
func (t *translator) relayout(s *statement, a *stridedView, pairOffset int, sortKey func(d int) int) {
	var order []int
	for d, stride := range a.strides {
		if stride != 0 {
			order = append(order, d)
		}
	}
	slices.SortStableFunc(order, func(d, e int) int { return cmp.Compare(sortKey(d), sortKey(e)) })
	permuted, shape := *a, ir.Shape{}
	permuted.strides = nil
	for _, d := range order {
		permuted.strides, shape = append(permuted.strides, a.strides[d]), append(shape, s.dims[d])
	}
	*a = t.copyOnce(permuted, shape, pairOffset)
	strides := make([]int, len(s.dims))
	for i, d := range order {
		strides[d] = a.strides[i]
	}
	a.strides = strides
}

// relayoutElementwise makes each argument contiguous or broadcast along the last dimension.
func (t *translator) relayoutElementwise(s *statement) {
	if len(s.dims) == 0 || s.op == kernel.Copy {
		return
	}
	for i := range s.args() {
		if a := &s.args()[i]; a.strides[len(s.dims)-1] > 1 {
			t.relayout(s, a, 0, func(d int) int { return d })
		}
	}
}

// relayoutProduct prepares a Dot to run as a matrix product A·B, for which B must be contiguous along the columns of
// the result, or else as dot products, for which both must be contiguous along the summed dimension.
func (t *translator) relayoutProduct(s *statement) {
	const (
		minGemmSize    = 8  // fewer rows do not amortise a copy of B, and fewer columns do not fill a vector
		maxShortLength = 16 // up to this length, the horizontal sum dominates a dot product
	)
	col := slices.Index(s.dst().strides, 1)
	if col == none {
		return
	}
	a, b := &s.args()[0], &s.args()[1]
	if b.strides[col] == 0 {
		a, b = b, a
	}
	if a.strides[col] != 0 || b.strides[col] == 1 {
		return
	}
	rows := 1
	for d, n := range s.dims {
		if b.strides[d] == 0 {
			rows *= n
		}
	}
	if sum := slices.Index(b.strides, 1); sum != none && s.reduces(sum) {
		long := s.dims[sum] > maxShortLength
		if rows < minGemmSize && (long || b.hoistedBy == nil) || long && s.dims[col] < minGemmSize {
			if a.strides[sum] != 1 {
				t.relayout(s, a, 0, func(d int) int { return boolToInt(d == sum) })
			}
			return
		}
	}
	t.relayout(s, b, 0, func(d int) int { return boolToInt(s.reduces(d)) + 2*boolToInt(a.strides[d] == 0) })
}

func boolToInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
