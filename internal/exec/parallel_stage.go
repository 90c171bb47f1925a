package exec

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// minWorkerCost is the minimum work, in nanoseconds, that amortises dispatching it to another thread.
const minWorkerCost = 4000

// The slots of a worker's bases.
const (
	scratchSlot = iota // the contracted buffers
	firstPointerSlot
)

// An inductionPointer is one of the Loop's bases, advanced by a number of bytes for each tile and each chunk.
type inductionPointer struct{ slot, perTile, perChunk int }

// A tileLoop is a compiled fusionGroup.
type tileLoop struct {
	initialise, full, last kernel.Program // for the start of a chunk, a full tile, and the last tile
	tileCount, chunkCount  int
	pointers               []inductionPointer
}

func (l *tileLoop) runChunk(chunk int, shared, private []kernel.Base) error {
	first, end := chunk*l.tileCount/l.chunkCount, (chunk+1)*l.tileCount/l.chunkCount
	pointers := private[firstPointerSlot:][:len(l.pointers)]
	for i, pointer := range l.pointers {
		pointers[i] = shared[pointer.slot]
		pointers[i].Shift += first*pointer.perTile + chunk*pointer.perChunk
	}
	var prefetch kernel.PrefetchRange
	err := l.initialise.Run(private, &prefetch)
	for tile := first; tile < end && err == nil; tile++ {
		program := &l.full
		if tile == l.tileCount-1 {
			program = &l.last
		}
		err = program.Run(private, &prefetch)
		for i := range pointers {
			pointers[i].Shift += l.pointers[i].perTile
		}
	}
	return err
}

// workerScratch holds the private bases and scratch memory of each worker of a Loop.
type workerScratch struct {
	maxWorkers                    int // GOMAXPROCS at compile time
	workerCount, bytes, slotCount int // the maximum over all stages
	bases                         [][]kernel.Base
}

func (w *workerScratch) allocate() {
	const padding = 8 // prevents false sharing with the next worker's bases
	for range w.workerCount {
		private := make([]kernel.Base, w.slotCount+padding)
		private[scratchSlot].Ptr = ir.Alloc(w.bytes)
		w.bases = append(w.bases, private)
	}
}

// A parallelStage runs the fusion groups of a barrier region by work stealing. Each worker starts on its own queue,
// which has the same rows in every run for cache affinity, and then steals from the other queues.
type parallelStage struct {
	scratch *workerScratch
	queues  []workQueue
	bases   []kernel.Base
}

type workQueue struct {
	items []workItem
	taken atomic.Int32
	err   error // the first error of this queue's worker
	_     cpu.CacheLinePad
}

type workItem struct {
	loop  *tileLoop
	chunk int
}

func newParallelStage(scratch *workerScratch, loops []*tileLoop, cost float64) *parallelStage {
	chunks := 0
	for _, l := range loops {
		chunks += l.chunkCount
	}
	workers := max(1, min(scratch.maxWorkers, chunks, int(cost/minWorkerCost)))
	scratch.workerCount = max(scratch.workerCount, workers)
	s := &parallelStage{scratch: scratch, queues: make([]workQueue, workers)}
	for _, l := range loops {
		for chunk := range l.chunkCount {
			queue := &s.queues[chunk*workers/l.chunkCount]
			queue.items = append(queue.items, workItem{l, chunk})
		}
	}
	return s
}

func (s *parallelStage) Run(bases []kernel.Base, _ *kernel.PrefetchRange) error {
	s.bases = bases
	for i := range s.queues {
		s.queues[i].taken.Store(0)
		s.queues[i].err = nil
	}
	sharedPool.runStage(s, len(s.queues))
	for i := range s.queues {
		if err := s.queues[i].err; err != nil {
			return err
		}
	}
	return nil
}

// drainQueues returns when every work item has been taken, by this worker or another.
func (s *parallelStage) drainQueues(workerIndex int) {
	for i := range s.queues {
		queue := &s.queues[(workerIndex+i)%len(s.queues)]
		for next := int(queue.taken.Add(1)); next <= len(queue.items); next = int(queue.taken.Add(1)) {
			item := queue.items[next-1]
			if err := item.loop.runChunk(item.chunk, s.bases, s.scratch.bases[workerIndex]); err != nil {
				s.queues[workerIndex].err = err
				return
			}
		}
	}
}
