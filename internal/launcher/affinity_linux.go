package launcher

import "golang.org/x/sys/unix"

// readAffinity returns the membership test of the calling thread's affinity mask, or nil if that is unavailable.
func readAffinity() func(cpu int) bool {
	var mask unix.CPUSet
	if unix.SchedGetaffinity(0, &mask) != nil {
		return nil
	}
	return mask.IsSet
}
