package workers_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sagd-go/sagd/workers"
)

func TestShardsPartitionRowsEvenly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, size := rapid.IntRange(0, 50).Draw(t, "n"), rapid.IntRange(1, 8).Draw(t, "size")
		starts, ends := make([]int, size), make([]int, size)
		_ = workers.Local(size, func(g workers.Group) error {
			starts[g.Rank()], ends[g.Rank()] = workers.Shard(g, n)
			return nil
		})
		next := 0
		for r, start := range starts {
			if length := ends[r] - start; start != next || length < n/size || length > (n+size-1)/size {
				t.Fatalf("shards from %v to %v", starts, ends)
			}
			next = ends[r]
		}
		if next != n {
			t.Fatalf("the shards end at %d", next)
		}
	})
}

func TestLocalSums(t *testing.T) {
	err := workers.Local(3, func(g workers.Group) error {
		for i := range 100 {
			x32, x64 := []float32{float32(g.Rank()), 1}, []float64{float64(i)}
			if err := errors.Join(g.Sum32(x32), g.Sum64(x64)); err != nil {
				return err
			}
			if x32[0] != 3 || x32[1] != 3 || x64[0] != float64(3*i) {
				return fmt.Errorf("iteration %d produced %v and %v", i, x32, x64)
			}
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestLocalDoesNotDeadlock(t *testing.T) {
	for expected, faultyRank := range map[string]func(workers.Group) error{
		"disk full":  func(workers.Group) error { return errors.New("disk full") },
		"has exited": func(workers.Group) error { return nil },
		"mismatched": func(g workers.Group) error { return g.Sum32(make([]float32, 1)) },
	} {
		err := workers.Local(3, func(g workers.Group) error {
			if g.Rank() == 1 {
				return faultyRank(g)
			}
			return g.Sum64(make([]float64, 1))
		})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected %q", err, expected)
		}
	}
}

func TestLocalRejectsInvalidArguments(t *testing.T) {
	work := func(workers.Group) error { return nil }
	for expected, err := range map[string]error{
		"workers: size = 0":          workers.Local(0, work),
		"workers: size = 1000000000": workers.Local(1e9, work),
		"workers: work is nil":       workers.Local(2, nil),
	} {
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected %q", err, expected)
		}
	}
}
