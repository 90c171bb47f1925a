package exec

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// minBFloat16Size is the minimum of rows, columns and depth at which bfloat16 saves more than its conversion costs.
const minBFloat16Size = 16

// packBFloat16 turns a large float32 matrix product into one of bfloat16 pairs, with half the depth. The summation
// order is unspecified, so the terms are paired in whichever way keeps both factors' rows contiguous.
func (t *translator) packBFloat16(s *statement) {
	col, a, b := slices.Index(s.dst().strides, 1), &s.args()[0], &s.args()[1]
	if s.dst().buf.typ != ir.Float32 || col == none {
		return
	}
	if b.strides[col] == 0 {
		a, b = b, a
	}
	row := s.findLongestDim(func(d int) bool { return !s.reduces(d) && b.strides[d] == 0 })
	depth := s.findLongestDim(func(d int) bool { return s.reduces(d) && s.dims[d]%2 == 0 })
	if a.strides[col] != 0 || min(s.length(row), s.length(col), s.length(depth)) < minBFloat16Size ||
		!slices.Contains(a.strides, 1) || !slices.Contains(b.strides, 1) {
		return
	}
	s.dims[depth] /= 2
	s.isBFloat16 = true
	pairsAreAdjacent := a.strides[depth] != 1 && b.strides[depth] != 1
	for _, factor := range []*stridedView{a, b} {
		strides := factor.strides
		pairOffset := strides[depth] * s.dims[depth]
		if pairsAreAdjacent {
			pairOffset, factor.strides = strides[depth], ir.Shape(strides).WithDim(depth, 2*strides[depth])
		}
		t.relayout(s, factor, pairOffset, func(d int) int { return -strides[d] })
	}
}
