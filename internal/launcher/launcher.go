// Package launcher interprets the environment that mpirun, srun and similar launchers set for a process.
package launcher

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A variable is an environment variable that holds a launcher's task count or this task's rank.
type variable struct {
	name string
	// soleTaskValue is its value when there is one task: 1 for a count, 0 for a rank.
	soleTaskValue int
	// ignoredInPTY marks a count that "srun --pty" also passes to its interactive shell, which is a single process.
	ignoredInPTY bool
}

// variables omits SLURM_NTASKS, which describes the allocation: sbatch sets it for a script that runs only once.
var variables = []variable{
	{name: "OMPI_COMM_WORLD_SIZE", soleTaskValue: 1},                     // Open MPI
	{name: "MV2_COMM_WORLD_SIZE", soleTaskValue: 1},                      // MVAPICH
	{name: "JSM_NAMESPACE_SIZE", soleTaskValue: 1},                       // jsrun
	{name: "PALS_LOCAL_SIZE", soleTaskValue: 1},                          // Cray PALS
	{name: "PMI_SIZE", soleTaskValue: 1, ignoredInPTY: true},             // MPICH, Intel MPI, Flux, srun --mpi=pmi2
	{name: "SLURM_STEP_NUM_TASKS", soleTaskValue: 1, ignoredInPTY: true}, // srun
	{name: "OMPI_COMM_WORLD_RANK"},
	{name: "PMIX_RANK"},
	{name: "PMI_RANK"},
	{name: "SLURM_PROCID"},
	{name: "PALS_RANKID"},
	{name: "ALPS_APP_PE"},
}

// getInt returns the value of an environment variable, or 0 if it is unset or not an integer.
func getInt(name string) int {
	value, _ := strconv.Atoi(strings.TrimSpace(os.Getenv(name)))
	return value
}

// HasProcessManager reports whether the launcher offers an interface through which MPI can find the other ranks.
func HasProcessManager() bool {
	return slices.ContainsFunc([]string{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"},
		func(name string) bool { return os.Getenv(name) != "" })
}

// CheckSoleTask is for a process that is about to do a whole job alone. It returns an error if a launcher started
// several tasks, with remedy as its advice on how to connect them.
func CheckSoleTask(remedy string) error {
	var assignments []string
	for _, v := range variables {
		if getInt(v.name) > v.soleTaskValue && (!v.ignoredInPTY || os.Getenv("SLURM_PTY_PORT") == "") {
			assignments = append(assignments, v.name+"="+os.Getenv(v.name))
		}
	}
	if assignments == nil {
		return nil
	}
	return fmt.Errorf("the launcher started several tasks (%s), but each would run the whole job alone: %s; "+
		"for independent tasks, unset the named variables", strings.Join(assignments, ", "), remedy)
}
