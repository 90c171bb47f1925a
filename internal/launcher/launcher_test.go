package launcher

import (
	"runtime"
	"slices"
	"strings"
	"testing"
)

// setEnvironment clears the variables that the package reads, and applies space-separated NAME=value assignments.
func setEnvironment(t *testing.T, assignments string) {
	for _, v := range variables {
		t.Setenv(v.name, "")
	}
	for assignment := range strings.FieldsSeq(
		"GOMAXPROCS= SLURM_PTY_PORT= SLURM_CPUS_ON_NODE= SLURM_CPUS_PER_TASK= " + assignments,
	) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func TestCheckSoleTask(t *testing.T) {
	for environment, expected := range map[string]string{
		"": "",
		"SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0":           "", // an sbatch script
		"SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0":   "", // srun -n 1 in that script
		"SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=9 SLURM_PROCID=0": "", // srun -n 4 --pty bash
		"OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0":                     "",
		"SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=9 SLURM_PROCID=2": "(SLURM_PROCID=2)",
		"OMPI_COMM_WORLD_SIZE=2 SLURM_PTY_PORT=9":                "(OMPI_COMM_WORLD_SIZE=2)",
		"SLURM_STEP_NUM_TASKS=4":                                 "(SLURM_STEP_NUM_TASKS=4)",
		"PMI_SIZE=4 PMI_RANK=3":                                  "(PMI_SIZE=4, PMI_RANK=3)",
		"PMIX_RANK=1":                                            "(PMIX_RANK=1)",
	} {
		setEnvironment(t, environment)
		err := CheckSoleTask("use mpirun")
		if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error = %v, expected %q", environment, err, expected)
		}
	}
}

func TestCountThreads(t *testing.T) {
	const machineCPUs = 128
	newNode := func(rankCount, maskSize, ranksPerCPU int) Node {
		return Node{rankCount, slices.Repeat([]int{ranksPerCPU}, maskSize)}
	}
	for _, c := range []struct {
		name, environment string
		node              Node
		quota, expected   int
	}{
		{"single process", "", Node{}, 0, machineCPUs},
		{"whole machine", "", newNode(4, machineCPUs, 4), 0, 32},
		{"shared cpuset", "", newNode(4, 16, 4), 0, 4},
		{"inexact reciprocals", "", newNode(10, 10*3, 10), 0, 3},
		{"disjoint masks", "", newNode(4, 8, 1), 0, 8},
		{"two ranks on each socket", "", newNode(4, 64, 2), 0, 32},
		{"oversubscribed", "", newNode(3, 2, 3), 0, 1},
		{"cgroup quota", "", newNode(4, machineCPUs, 4), 8, 2},
		{"unconfined allocation", "SLURM_CPUS_ON_NODE=12", newNode(4, machineCPUs, 4), 0, 3},
		{"CPUs per task", "SLURM_CPUS_ON_NODE=64 SLURM_CPUS_PER_TASK=6", newNode(4, machineCPUs, 4), 0, 6},
		{"sbatch script", "SLURM_CPUS_ON_NODE=12", Node{}, 0, 12},
		{"malformed variable", "SLURM_CPUS_ON_NODE=many", Node{}, 0, machineCPUs},
	} {
		setEnvironment(t, c.environment)
		if actual := c.node.countThreads(machineCPUs, c.quota); actual != c.expected {
			t.Errorf("%s: %d threads, expected %d", c.name, actual, c.expected)
		}
	}
}

func TestLimitThreadsDefersToGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for environment, expected := range map[string]int{
		"": 8, "SLURM_CPUS_ON_NODE=3": 3, "SLURM_CPUS_ON_NODE=3 GOMAXPROCS=8": 8,
	} {
		setEnvironment(t, environment)
		runtime.GOMAXPROCS(8)
		if LimitThreads(Node{}); runtime.GOMAXPROCS(0) != expected {
			t.Errorf("%s: GOMAXPROCS = %d, expected %d", environment, runtime.GOMAXPROCS(0), expected)
		}
	}
}

func TestListCPUsAgreesWithTheRuntime(t *testing.T) {
	if cpus := ListCPUs(); len(cpus) != runtime.NumCPU() {
		t.Errorf("CPUs = %v, expected %d of them", cpus, runtime.NumCPU())
	}
}
