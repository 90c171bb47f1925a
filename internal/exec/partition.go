package exec

import "github.com/sagd-go/sagd/internal/kernel"

// A partition divides dimension dim of a statement into rows, each of rowSize indices, that can run independently. With
// the zero partition, the statement runs serially.
type partition struct{ dim, rows, rowSize int }

const (
	// maxSerialSize is the largest statement, in elements, that is partitioned only to fuse it with another.
	maxSerialSize = 2048
	// maxSerialCopySize is the same for a copy, which is usually a weight that every row of a later group reads.
	maxSerialCopySize = 16384
	// maxPartialSumSize is the largest result, in elements, of which each chunk of rows may have a private copy.
	maxPartialSumSize = 4096
)

// isSplitReduction reports whether the statement reduces along its partitioned dimension, and so needs partial sums.
func (s *statement) isSplitReduction() bool {
	return s.partition.rows > 0 && s.reduces(s.partition.dim)
}

// rowExtent returns n if row r of the partition accesses only offsets i with ⌊i/n⌋ mod rows = r, and otherwise 0.
// Statements with equal rows and an equal extent in a buffer can produce and consume it one tile at a time.
func (s *statement) rowExtent(a *stridedView, p partition) int {
	if p.rows == 0 || a.strides[p.dim] == 0 {
		return 0
	}
	extent := a.strides[p.dim] * p.rowSize
	period := extent * p.rows
	maxOffset := a.offset%period + (p.rowSize-1)*a.strides[p.dim]
	addAxis := func(length, stride int) {
		if stride%period != 0 {
			maxOffset += (length - 1) * stride
		}
	}
	addAxis(a.length, a.step)
	for d, n := range s.dims {
		if d != p.dim {
			addAxis(n, a.strides[d])
		}
	}
	if maxOffset >= extent {
		return 0
	}
	return extent
}

// allowsPartition reports whether p gives independent rows, or else partial sums that are small enough.
func (s *statement) allowsPartition(p partition) bool {
	if !s.reduces(p.dim) {
		return s.dst().strides[p.dim] != 0 && (!s.overlaps || s.rowExtent(s.dst(), p) != 0)
	}
	const tinyResultSize, minReadsPerElement = 256, 8
	size, reads := s.dst().buf.size, 0
	for _, a := range s.args() {
		reads = max(reads, s.footprint(&a))
	}
	return size <= tinyResultSize || size <= max(maxPartialSumSize, s.dims[p.dim]) && size*minReadsPerElement <= reads
}

// defaultPartition ignores dependences: it selects the first allowed dimension, unless a later one is much longer.
func (s *statement) defaultPartition() (best partition) {
	const long, minRatio = 512, 32
	copiesInput := s.op == kernel.Copy && s.producers == nil
	if size := s.dims.Size(); size <= maxSerialSize || size <= maxSerialCopySize && copiesInput {
		return best
	}
	for d, n := range s.dims {
		if p := (partition{d, n, 1}); s.allowsPartition(p) && (best.rows == 0 || n >= long && n > minRatio*best.rows) {
			best = p
		}
	}
	return best
}

// findAlignedPartition returns the partition, if there is one, that makes the statement row-aligned with dep.from.
func (s *statement) findAlignedPartition(dep dependence) (partition, bool) {
	rows := dep.from.partition.rows
	for d, n := range s.dims {
		if rows > 0 && n%rows == 0 {
			if p := (partition{d, rows, n / rows}); dep.isRowAligned(p) && s.allowsPartition(p) {
				return p, true
			}
		}
	}
	return partition{}, false
}
