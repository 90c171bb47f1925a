package launcher

import (
	"os"
	"runtime"
)

// MaxCPUs is the capacity of a CPU affinity mask.
const MaxCPUs = 1024

// A Node describes the ranks that share one machine. The zero Node is a single process.
type Node struct {
	RankCount int
	// RanksPerCPU counts, for each CPU in this rank's affinity mask, the ranks whose masks include that CPU.
	RanksPerCPU []int
}

// LimitThreads lowers GOMAXPROCS to this rank's share of the job's CPUs, unless the environment sets GOMAXPROCS.
func LimitThreads(node Node) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	current, quota := runtime.GOMAXPROCS(0), 0
	if node.RankCount > 1 {
		// Go's default is the smaller of the affinity mask and the cgroup's CPU quota.
		if runtime.SetDefaultGOMAXPROCS(); runtime.GOMAXPROCS(0) < runtime.NumCPU() {
			quota = runtime.GOMAXPROCS(0)
		}
	}
	if count := node.countThreads(current, quota); count != runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(count)
	}
}

// countThreads returns the smallest of limit and this rank's shares of its affinity mask, of the cgroup's quota in CPUs
// (0 if there is none) and of Slurm's allocation. It is at least 1.
func (n Node) countThreads(limit, quota int) int {
	if len(n.RanksPerCPU) > 0 {
		share := 1e-9 // absorbs the rounding error of the sum
		for _, rankCount := range n.RanksPerCPU {
			share += 1 / float64(rankCount)
		}
		limit = min(limit, int(share))
	}
	for _, nodeCPUs := range []int{quota, getInt("SLURM_CPUS_ON_NODE")} {
		if nodeCPUs > 0 {
			limit = min(limit, nodeCPUs/max(n.RankCount, 1))
		}
	}
	if taskCPUs := getInt("SLURM_CPUS_PER_TASK"); taskCPUs > 0 {
		limit = min(limit, taskCPUs)
	}
	return max(limit, 1)
}

// ListCPUs returns the indices, all below MaxCPUs, of the CPUs on which the calling thread may run.
func ListCPUs() (indices []int) {
	isAllowed := readAffinity()
	for index := range MaxCPUs {
		if isAllowed != nil && isAllowed(index) || isAllowed == nil && index < runtime.NumCPU() {
			indices = append(indices, index)
		}
	}
	return indices
}
