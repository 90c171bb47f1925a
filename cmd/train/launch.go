//go:build !mpi

package main

import (
	"github.com/sagd-go/sagd/internal/launcher"
	"github.com/sagd-go/sagd/workers"
)

// launch runs work in this process, or fails if a launcher started several tasks.
func launch(work func(workers.Group) error) error {
	if err := launcher.CheckSoleTask("this build has no MPI, so rebuild with go build -tags mpi"); err != nil {
		return err
	}
	launcher.LimitThreads(launcher.Node{})
	return work(nil)
}
