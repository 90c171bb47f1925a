//go:build !purego && (amd64 || arm64)

package kernel

import "unsafe"

// execute runs instructions until one stops, and returns that one. Its stack check is a preemption point.
//
//go:noescape
func execute(code *instruction, bases *Base, prefetch *PrefetchRange) *instruction

// Prefetch hints that the given bytes at p will soon be read.
//
//go:noescape
func Prefetch(p unsafe.Pointer, bytes int)
