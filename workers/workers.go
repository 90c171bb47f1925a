// Package workers lets one fit run on several processes, each of which holds a shard of the rows.
//
// Every process, or rank, runs the same program on its own rows, and passes the same [Group] in the settings of
// solvers, emalgo or vae. Package mpi provides a Group on a cluster, and [Local] one within a process.
package workers

import "github.com/sagd-go/sagd/internal/groupcheck"

// A Group performs all-reduce sums. A nil Group, like one of size 1, is a single process.
// A nil pointer in a Group is invalid, and so is a Group whose Rank is outside [0, Size).
//
// All ranks call the sums in the same order and with slices of the same length. A call replaces each element
// by its sum over the ranks, which must be bit-identical on all of them.
type Group interface {
	Rank() int // the index of this process, from 0
	Size() int // the number of ranks
	Sum32(x []float32) error
	Sum64(x []float64) error
}

// Shard returns this rank's range [from, to) in a contiguous partition of n rows, whose sizes differ by at most 1.
// It returns all rows if g is nil, or is invalid: the function that takes g as its Workers then returns the error.
func Shard(g Group, n int) (from, to int) {
	n = max(n, 0)
	if g == nil || groupcheck.Validate(g) != nil {
		return 0, n
	}
	start := func(rank int) int { return rank*(n/g.Size()) + min(rank, n%g.Size()) }
	return start(g.Rank()), start(g.Rank() + 1)
}
