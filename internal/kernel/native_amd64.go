//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// listSupportedSets lists the instruction sets of this processor, best first.
func listSupportedSets() (sets []*instructionSet) {
	if x := &cpu.X86; x.HasAVX2 && x.HasFMA {
		if x.HasAVX512F && x.HasAVX512DQ && x.HasBMI2 {
			sets = append(sets, &avx512)
		}
		sets = append(sets, &avx2)
	}
	return append(sets, &portable)
}
