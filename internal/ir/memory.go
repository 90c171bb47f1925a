package ir

import (
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// CacheLine is the alignment, in bytes, of the memory that Alloc returns.
const CacheLine = 64

// maxElements bounds the size of every shape, so that element counts, byte offsets and their sums fit in an int.
const maxElements = min(1<<48, math.MaxInt/8)

// minCheckedBytes is the smallest request that CheckMemory compares with the limit. Smaller ones are not worth a
// reading of the heap's statistics.
const minCheckedBytes = 1 << 20

// MemoryLimit is the number of bytes that the heap may reach: the machine's memory, or the limit of the process's
// control group or address space if that is lower.
var MemoryLimit = sync.OnceValue(func() float64 { return min(readMemoryLimit(), math.MaxInt/2) })

// CheckMemory returns an error if allocating the given number of bytes would take the live heap past MemoryLimit.
// The count is a float so that a product of lengths cannot overflow. The error starts with "needs", for the caller to
// prefix with the subject.
func CheckMemory(bytes float64) error {
	if bytes < minCheckedBytes {
		return nil
	}
	limit := MemoryLimit()
	if bytes <= limit && bytes+readHeapBytes() > limit {
		runtime.GC() // the reading includes garbage
	}
	if used := readHeapBytes(); bytes+used > limit {
		return fmt.Errorf("needs %s, but the memory limit of this process is %s, of which %s are in use",
			formatBytes(bytes), formatBytes(limit), formatBytes(used))
	}
	return nil
}

func readHeapBytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

func formatBytes(bytes float64) string { return fmt.Sprintf("%.0f bytes (%.4g GB)", bytes, bytes/1e9) }

// Alloc returns zeroed memory that starts on a cache line. It Fails if CheckMemory refuses the size.
func Alloc(bytes int) unsafe.Pointer {
	if err := CheckMemory(float64(bytes)); err != nil {
		Fail("a buffer %w", err)
	}
	block := make([]byte, bytes+2*CacheLine)
	start := -uintptr(unsafe.Pointer(&block[0])) % CacheLine
	return unsafe.Pointer(&block[start])
}

// CheckSize Fails if s has a negative length, or so many elements that Size could overflow.
func (s Shape) CheckSize() {
	size := 1.0
	for _, length := range s {
		if size *= float64(length); length < 0 {
			Fail("shape %v has a negative length", s)
		}
	}
	if size > maxElements {
		Fail("shape %v has too many elements: %.3g, and the limit is %.3g", s, size, float64(maxElements))
	}
}

// Describe gives the type and shape of n for an error about its size. If that size comes from broadcasting smaller
// operands against each other, it gives their shapes too.
func (n *Node) Describe() string {
	description := fmt.Sprintf("%v of shape %v", n.Type, n.Shape)
	for origin := n; origin.Kind == KindMap; {
		i := slices.IndexFunc(origin.Args, func(a *Node) bool { return a.Shape.Size() == n.Shape.Size() })
		if i >= 0 {
			origin = origin.Args[i]
			continue
		}
		var shapes []string
		for _, a := range origin.Args {
			shapes = append(shapes, a.Shape.String())
		}
		return description + ", broadcast from shapes " + strings.Join(shapes, " and ")
	}
	return description
}
