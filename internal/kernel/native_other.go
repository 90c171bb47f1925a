//go:build purego || !(amd64 || arm64)

package kernel

import "unsafe"

func listSupportedSets() []*instructionSet { return []*instructionSet{&portable} }

// execute is never reached, since the portable instruction set links no instruction.
func execute(code *instruction, _ *Base, _ *PrefetchRange) *instruction { return code }

// Prefetch hints that the given bytes at p will soon be read.
func Prefetch(_ unsafe.Pointer, _ int) {}
