package solvers

import (
	"unsafe"

	"github.com/sagd-go/sagd/internal/kernel"
)

// A step on a few examples is shorter than the wait for their rows, so these are prefetched.
const (
	maxPrefetchBatchSize = 16
	headBytes            = 1 << 10 // the most that the processor prefetches without stalling
	pageBytes            = 4 << 10
)

// prefetchBatch prefetches the numbered batch. One long row is fetched incrementally, during the coming step.
// Of several rows only the heads are: the hardware prefetcher fetches the rest.
func (d *dataset) prefetchBatch(batch int, ahead *kernel.PrefetchRange) {
	if d == nil || d.batchSize > maxPrefetchBatchSize {
		return
	}
	if d.batchSize == 1 && batch%maxPrefetchBatchSize == 0 {
		d.prefetchPages(d.stream.peek(batch+1, maxPrefetchBatchSize))
	}
	for _, i := range d.stream.peek(batch*d.batchSize, d.batchSize) {
		for _, c := range d.columns {
			if row := unsafe.Add(c.start, i*c.rowBytes); d.batchSize == 1 && c.rowBytes > headBytes {
				ahead.Set(row, c.rowBytes)
			} else {
				kernel.Prefetch(row, min(c.rowBytes, headBytes))
			}
		}
	}
}

// prefetchPages loads the TLB entries of many rows at once, which takes little longer than for one.
func (d *dataset) prefetchPages(examples []int) {
	for _, i := range examples {
		for _, c := range d.columns {
			last := min(c.rowBytes, 2*pageBytes) - 1
			for at := 0; at < last+pageBytes; at += pageBytes {
				kernel.Prefetch(unsafe.Add(c.start, i*c.rowBytes+min(at, last)), 1)
			}
		}
	}
}
