package main

import (
	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/workers"
)

// isRoot reports whether this is rank 0, which prints and writes files. A single process is the root.
func (j *job) isRoot() bool { return j.comm.Rank() == 0 }

// getShardRange returns this rank's index range [from, to) of n items.
func (j *job) getShardRange(n int, itemName string) (from, to int, err error) {
	if n < j.comm.Size() {
		return 0, 0, newUsageError("%d %s cannot be shared among %d ranks", n, itemName, j.comm.Size())
	}
	from, to = workers.Shard(j.ranks, n)
	return from, to, nil
}

// hasFile reports to every rank whether the root rank finds the named file in the output directory.
func (j *job) hasFile(name string) (bool, error) {
	return collective.Broadcast(j.comm, j.isRoot() && j.directory.Has(name))
}

// setUpOutputDirectory calls setUp on the root rank, and broadcasts the resulting j.directory.
func (j *job) setUpOutputDirectory(setUp func() error) (err error) {
	if err = j.comm.RunOnRoot(setUp); err == nil {
		j.directory, err = collective.Broadcast(j.comm, j.directory)
	}
	return err
}
