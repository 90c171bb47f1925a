//go:build mpi

package main

import "github.com/sagd-go/sagd/mpi"

// launch runs a function on the ranks that mpirun started.
var launch = mpi.Run
