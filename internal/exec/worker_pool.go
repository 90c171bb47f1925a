package exec

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// sharedPool serves every Loop in the process.
var sharedPool = workerPool{allLeft: make(chan struct{}, 1)}

const (
	// spinTimeout is how long a goroutine spins before it blocks. Waking a thread takes tens of microseconds, which is
	// longer than many stages.
	spinTimeout = 150 * time.Microsecond
	// idleTimeout is how long a worker stays parked before it exits. Starting another may allocate.
	idleTimeout = 200 * time.Millisecond
)

// A workerPool runs one stage at a time. The caller never waits for a worker that has not entered the stage, so a
// descheduled worker delays nothing. Idle workers exit, so an idle process has none.
type workerPool struct {
	owner   sync.Mutex
	workers []*worker

	// The owner sets these while the barrier is closed and empty, and workers read them after entering it.
	stage       *parallelStage
	workerCount int

	barrierState atomic.Uint64
	allLeft      chan struct{} // wakes a parked owner when the last worker leaves
}

// The bit fields of barrierState.
const (
	activeMask     = 1<<16 - 1 // the number of workers in the stage
	openBit        = 1 << 16
	ownerParkedBit = 1 << 17 // the owner is blocked on allLeft
	generationUnit = 1 << 18 // the unit of the stage counter
)

type worker struct {
	state atomic.Int32
	wake  chan struct{}
}

// The states of a worker.
const (
	exited = iota
	spinning
	parked
)

// runStage runs s on the calling goroutine, and on the workers that enter before its queues are empty.
func (p *workerPool) runStage(s *parallelStage, workers int) {
	if workers == 1 || !p.owner.TryLock() {
		s.drainQueues(0)
		return
	}
	defer p.owner.Unlock()
	p.stage, p.workerCount = s, workers
	p.barrierState.Add(generationUnit + openBit)
	p.wakeWorkers(workers - 1)
	s.drainQueues(0)
	p.barrierState.And(^uint64(openBit))
	if !spinUntil(func() bool { return p.barrierState.Load()&activeMask == 0 }) {
		if p.barrierState.Or(ownerParkedBit)&activeMask != 0 {
			<-p.allLeft
		}
		p.barrierState.And(^uint64(ownerParkedBit))
	}
	p.stage = nil
}

func (p *workerPool) wakeWorkers(n int) {
	for len(p.workers) < n {
		p.workers = append(p.workers, &worker{wake: make(chan struct{}, 1)})
	}
	for i, w := range p.workers[:n] {
		if w.state.Load() == spinning {
			continue
		}
		if w.state.Swap(spinning) == exited {
			go p.runWorker(w, i+1)
		} else {
			w.wake <- struct{}{}
		}
	}
}

// park blocks until the worker is woken, or reports false after idleTimeout.
func (w *worker) park(timer *time.Timer) bool {
	w.state.Store(parked)
	timer.Reset(idleTimeout)
	select {
	case <-w.wake:
	case <-timer.C:
		if w.state.CompareAndSwap(parked, exited) {
			return false
		}
		<-w.wake
	}
	return true
}

// runWorker enters each stage that opens, and returns after an idle timeout.
func (p *workerPool) runWorker(w *worker, workerIndex int) {
	var lastGeneration uint64
	enter := func() bool {
		state := p.barrierState.Load()
		if state&openBit == 0 || state/generationUnit == lastGeneration || !p.barrierState.CompareAndSwap(state, state+1) {
			return false
		}
		lastGeneration = state / generationUnit
		needed := workerIndex < p.workerCount
		if needed {
			p.stage.drainQueues(workerIndex)
		}
		if state := p.barrierState.Add(^uint64(0)); state&ownerParkedBit != 0 && state&activeMask == 0 {
			p.allLeft <- struct{}{}
		}
		return needed
	}
	timer := time.NewTimer(idleTimeout)
	for again := true; again; {
		again = spinUntil(enter) || w.park(timer)
	}
}

// spinUntil polls done, and reports whether it returned true within spinTimeout.
func spinUntil(done func() bool) bool {
	const pollsPerClockRead = 4096
	var start time.Time
	for {
		for range pollsPerClockRead {
			if done() {
				return true
			}
		}
		if start.IsZero() {
			start = time.Now()
		} else if time.Since(start) > spinTimeout {
			return false
		}
		runtime.Gosched()
	}
}
