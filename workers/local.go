package workers

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
)

const maxLocalSize = 1 << 16

// Local runs work on size goroutines (at most 65,536), as the ranks of one Group, and returns the first error.
// It is for testing a program without a cluster: a single rank already uses every core.
func Local(size int, work func(Group) error) error {
	if size < 1 || size > maxLocalSize {
		return fmt.Errorf("workers: size = %d; it must be from 1 to %d", size, maxLocalSize)
	}
	if work == nil {
		return errors.New("workers: work is nil")
	}
	b := &barrier{
		size: size, float32s: make([][]float32, size), float64s: make([][]float64, size), bytes: make([][]byte, size),
	}
	b.changed.L = &b.mutex
	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() {
			var err error
			defer func() { b.recordExit(rank, err) }()
			err = work(localGroup{b, rank})
		})
	}
	running.Wait()
	return b.firstErr
}

// A barrier is a cyclic barrier at which each rank registers a buffer. The last rank to arrive combines the buffers.
type barrier struct {
	size     int
	float32s [][]float32 // the buffers of the pending operation, by rank
	float64s [][]float64
	bytes    [][]byte

	mutex                    sync.Mutex
	changed                  sync.Cond
	arrivalCount, generation int
	brokenErr, firstErr      error // why no operation can complete, and the first error that work returned
}

func (b *barrier) recordExit(rank int, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.firstErr = cmp.Or(b.firstErr, err)
	b.brokenErr = cmp.Or(b.brokenErr, fmt.Errorf("workers: rank %d has exited", rank))
	b.changed.Broadcast()
}

// A localGroup is one rank's view of a barrier.
type localGroup struct {
	*barrier
	rank int
}

func (g localGroup) Rank() int               { return g.rank }
func (g localGroup) Size() int               { return g.size }
func (g localGroup) Sum32(x []float32) error { return allReduce(g, g.float32s, x, addBuffer) }
func (g localGroup) Sum64(x []float64) error { return allReduce(g, g.float64s, x, addBuffer) }

// AllGather copies data[offsets[r]:offsets[r+1]] from each rank r to all the others.
func (g localGroup) AllGather(data []byte, offsets []int) error {
	return allReduce(g, g.bytes, data, func(result, buffer []byte, rank int) {
		copy(result[offsets[rank]:offsets[rank+1]], buffer[offsets[rank]:])
	})
}

func addBuffer[T float32 | float64](result, buffer []T, _ int) {
	for i, x := range buffer {
		result[i] += x
	}
}

// allReduce registers x in buffers, and blocks until x holds the result of merging the buffers of all ranks.
func allReduce[T any](g localGroup, buffers [][]T, x []T, merge func(result, buffer []T, rank int)) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	generation := g.generation
	buffers[g.rank] = x
	if g.arrivalCount++; g.arrivalCount == g.size && g.brokenErr == nil {
		if g.brokenErr = mergeBuffers(buffers, merge); g.brokenErr == nil {
			g.arrivalCount, g.generation = 0, generation+1
		}
		g.changed.Broadcast()
	}
	for g.generation == generation {
		if g.brokenErr != nil {
			return g.brokenErr
		}
		g.changed.Wait()
	}
	return nil
}

// mergeBuffers merges each buffer into that of rank 0 in rank order, broadcasts the result, and unregisters them.
func mergeBuffers[T any](buffers [][]T, merge func(result, buffer []T, rank int)) error {
	for rank := 1; rank < len(buffers); rank++ {
		if len(buffers[rank]) != len(buffers[0]) {
			return fmt.Errorf("workers: mismatched collective calls: ranks 0 and %d differ in type or length", rank)
		}
		merge(buffers[0], buffers[rank], rank)
	}
	for _, buffer := range buffers[1:] {
		copy(buffer, buffers[0])
	}
	clear(buffers)
	return nil
}
