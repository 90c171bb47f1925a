package integration

import (
	"runtime"
	"testing"
	"time"
)

func liveBytes() int64 {
	for range 3 { // Pools are emptied by the second collection, and what has a finaliser may wait for a third.
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// assertNoLeak fails if many calls of build leave goroutines behind, or more memory than a few models would take.
func assertNoLeak(t *testing.T, times int, build func() ([]float64, error)) {
	t.Helper()
	repeat := func(times int) {
		for range times {
			if _, err := build(); err != nil {
				t.Fatal(err)
			}
		}
	}
	goroutines := runtime.NumGoroutine()
	repeat(5) // for what is made once
	before := liveBytes()
	repeat(times)
	if grown := liveBytes() - before; grown > 64<<10 {
		t.Errorf("%d models left %d bytes behind", times, grown)
	}
	for tries := 0; runtime.NumGoroutine() > goroutines; tries++ { // Idle workers end by themselves.
		if tries == 1000 {
			t.Fatalf("%d models left %d goroutines behind", times, runtime.NumGoroutine()-goroutines)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestClosedMachinesDoNotLeak(t *testing.T) {
	t.Run("each on its own graph", func(t *testing.T) {
		assertNoLeak(t, 10000, func() ([]float64, error) { return runGradientDescent(buildLayer(2, 0)) })
	})
	t.Run("all on one graph", func(t *testing.T) {
		cost, w := buildLayer(2, 0)
		assertNoLeak(t, 10000, func() ([]float64, error) { return runGradientDescent(cost, w) })
		runtime.KeepAlive(cost)
	})
	t.Run("with helper threads", func(t *testing.T) {
		assertNoLeak(t, 20, func() ([]float64, error) { return runGradientDescent(buildLayer(192, 0)) })
	})
}

// These have no Close, so dropping them must be enough.
func TestDroppedModelsDoNotLeak(t *testing.T) {
	for name, run := range scenarios {
		t.Run(name, func(t *testing.T) {
			assertNoLeak(t, 40, func() ([]float64, error) { return run(t.Context(), 8, 0) })
		})
	}
}
