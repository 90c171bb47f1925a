package ir

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// readMemoryLimit is the least of RAM plus swap, the address-space limit, and the control groups' limits plus swap.
func readMemoryLimit() float64 {
	limit, swap := math.Inf(1), 0.0
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		limit, swap = float64(info.Totalram)*float64(info.Unit), float64(info.Totalswap)*float64(info.Unit)
	}
	limit = min(limit, readCgroupLimit(os.DirFS("/"))) + swap
	var addressSpace unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &addressSpace) == nil {
		limit = min(limit, float64(addressSpace.Cur))
	}
	return limit
}

// readCgroupLimit is the lowest memory limit of the process's control group and its ancestors, in cgroup v1 or v2.
// It is +Inf if there is none.
func readCgroupLimit(root fs.FS) float64 {
	limit := math.Inf(1)
	membership, _ := fs.ReadFile(root, "proc/self/cgroup") // if it is unreadable, no limit is known
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // hierarchy ID, controllers, path
		if len(fields) < 3 {
			continue
		}
		name := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[fields[1]]
		for group := path.Join("/", fields[2]); name != ""; group = path.Dir(group) {
			text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", fields[1], group, name))
			if bytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil {
				limit = min(limit, bytes)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}
