// The test changes an index while a Program reads it, on purpose.

//go:build !race

package kernel

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"
)

// The Program takes seconds, unless a stop-the-world pause preempts it and an index out of range then ends it.
func TestProgramIsPreemptible(t *testing.T) {
	forEachNativeSet(t, func(t *testing.T, s *instructionSet) {
		var index, started atomic.Int64
		x := make([]float64, preemptionBudget/2)
		bases := []Base{baseOf(x), {Ptr: unsafe.Pointer(&index)}, {Ptr: unsafe.Pointer(&started)}}
		p := s.link(slices.Repeat([]Call{
			{Op: Exp, Type: Float64, Rows: 1, Cols: 1, Dst: Operand{Slot: 2}},
			{Op: Lgamma, Type: Float64, Rows: 1, Cols: len(x) / 2, Dst: Operand{Offset: 8, Col: 16}},
			{Op: Gather, Type: Float64, Rows: 1, Cols: 1, Depth: 1, B: Operand{Slot: 1}},
		}, 20_000))
		go func() {
			for started.Load() == 0 {
				runtime.Gosched()
			}
			runtime.ReadMemStats(new(runtime.MemStats)) // stops the world
			index.Store(1)
		}()
		if p.Run(bases, new(PrefetchRange)) == nil {
			t.Error("the runtime waited for the whole Program")
		}
	})
}
