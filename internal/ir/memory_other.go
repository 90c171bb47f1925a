//go:build !linux

package ir

import (
	"cmp"

	"github.com/pbnjay/memory"
)

// readMemoryLimit is the machine's physical memory, or 1 TiB where the operating system does not report it.
func readMemoryLimit() float64 { return float64(cmp.Or(memory.TotalMemory(), 1<<40)) }
