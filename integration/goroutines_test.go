package integration

import (
	"slices"
	"sync"
	"testing"
)

// This is meant for the race detector too. The machine's layer is large enough to be shared among threads.
func TestSeparateModelsOnSeparateGoroutines(t *testing.T) {
	const rows, copies = 192, 2
	type job struct {
		name   string
		seed   uint64
		result []float64
	}
	var jobs []*job
	var group sync.WaitGroup
	for name, run := range scenarios {
		for seed := range uint64(copies) {
			j := &job{name: name, seed: seed}
			jobs = append(jobs, j)
			group.Go(func() {
				var err error
				if j.result, err = run(t.Context(), rows, seed); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
	}
	group.Wait()
	for _, j := range jobs {
		alone, err := scenarios[j.name](t.Context(), rows, j.seed)
		if err != nil || len(alone) == 0 || !slices.Equal(j.result, alone) {
			t.Errorf("%s with seed %d has another result alone than among others; the error is %v", j.name, j.seed, err)
		}
	}
}
