//go:build mpi

// Package mpi provides a workers.Group of the MPI ranks that mpirun starts.
//
// It needs cgo, Open MPI and the build tag mpi. See docs/mpi.md.
package mpi

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sagd-go/sagd/internal/launcher"
	"github.com/sagd-go/sagd/workers"
)

var hasRun atomic.Bool

// Run calls work with the group of all the ranks. A process can do that once. If no launcher started the process,
// the group has one rank, and MPI is not initialised. If a launcher started several tasks that MPI does not connect, as
// srun does without PMIx, Run returns an error and does not call work.
//
// After an error Run does not wait for the other ranks, which may be waiting for this one. Print the error and exit:
// mpirun then terminates them all.
//
// Unless the variable GOMAXPROCS is set, Run limits Go's threads to this rank's share of the job's CPUs, as
// given by the affinity masks, the cgroup's quota and Slurm's variables.
func Run(work func(workers.Group) error) error {
	switch {
	case work == nil:
		return errors.New("mpi: work is nil")
	case hasRun.Swap(true):
		return errors.New("mpi: Run can be called only once in a process")
	case !launcher.HasProcessManager():
		if err := checkSoleTask(); err != nil {
			return err
		}
		launcher.LimitThreads(launcher.Node{})
		return workers.Local(1, work)
	}
	runtime.LockOSThread() // MPI must be finalised on the thread that initialised it.
	defer runtime.UnlockOSThread()
	topology, err := initialise()
	if err != nil {
		return err
	}
	w := &world{topology: topology}
	if err := checkSoleTask(); w.size == 1 && err != nil {
		return errors.Join(err, w.close())
	}
	launcher.LimitThreads(w.node)
	if err := work(w); err != nil {
		return err
	}
	return w.close()
}

func checkSoleTask() error {
	if err := launcher.CheckSoleTask("start them with Open MPI's mpirun, or with srun --mpi=pmix"); err != nil {
		return fmt.Errorf("mpi: MPI_COMM_WORLD has 1 rank: %w", err)
	}
	return nil
}

// A world is the group of all the ranks. It serialises its MPI calls, so any goroutine may use it.
type world struct {
	topology
	mutex sync.Mutex
	err   error // the first failure, which all later calls return
}

func (w *world) Rank() int               { return w.rank }
func (w *world) Size() int               { return w.size }
func (w *world) Sum32(x []float32) error { return sumOverWorld(w, x) }
func (w *world) Sum64(x []float64) error { return sumOverWorld(w, x) }

func sumOverWorld[T float32 | float64](w *world, x []T) error {
	return w.callLocked(func() error { return allReduce(x, allRanks) })
}

// AllGather copies data[offsets[r]:offsets[r+1]] from each rank r to all the others.
func (w *world) AllGather(data []byte, offsets []int) error {
	return w.callLocked(func() error { return allGather(data, offsets, w.rank) })
}

func (w *world) callLocked(operation func() error) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.err == nil {
		w.err = operation()
	}
	return w.err
}

func (w *world) close() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.err != nil {
		return w.err
	}
	w.err = errors.New("mpi: the group was used after Run had returned")
	return finalise()
}
