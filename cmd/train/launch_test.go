//go:build !mpi

package main

import "testing"

func TestPlainBuildRefusesSeveralRanks(t *testing.T) {
	for _, assignment := range []string{"OMPI_COMM_WORLD_SIZE=2", "SLURM_STEP_NUM_TASKS=4", "PMI_SIZE=4"} {
		cmd := newProcess(t, "em", "--out", t.TempDir())
		cmd.Env = append(cmd.Env, assignment)
		text, err := cmd.CombinedOutput()
		if assertContains(t, string(text), assignment, "go build -tags mpi"); err == nil {
			t.Errorf("%s: the exit code is 0", assignment)
		}
	}
}
