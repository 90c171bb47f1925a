//go:build mpi

// Package mpitest starts a test's own binary under mpirun, on the local machine only.
package mpitest

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// localFlags restrict a job to shared memory and loopback, and let it run in a container that has fewer cores than
// ranks.
const localFlags = `--allow-run-as-root --oversubscribe --bind-to none
	--mca plm isolated --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo
	--mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1`

// timeout is the time after which a job is considered deadlocked.
const timeout = 2 * time.Minute

// Ranks is the part of mpirun's command line that starts n ranks. Several parts are joined by ":".
func Ranks(n int, args ...string) []string {
	return append([]string{"-n", strconv.Itoa(n), os.Args[0]}, args...)
}

// Command returns an mpirun command for [Ranks] of one thread each, with the environment variable role set to 1.
func Command(t testing.TB, role string, ranks []string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "mpirun", append(strings.Fields(localFlags), ranks...)...)
	cmd.Env = append(os.Environ(), role+"=1", "GOMAXPROCS=1")
	cmd.Cancel = func() error {
		if ctx.Err() == context.DeadlineExceeded {
			t.Error("mpirun timed out after", timeout)
		}
		return cmd.Process.Signal(syscall.SIGTERM) // so that mpirun terminates its ranks
	}
	cmd.WaitDelay = 5 * time.Second
	return cmd
}
