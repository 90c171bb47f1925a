//go:build !linux

package launcher

// readAffinity returns nil, since affinity masks are read only on Linux.
func readAffinity() func(cpu int) bool { return nil }
