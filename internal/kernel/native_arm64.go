//go:build !purego

package kernel

// listSupportedSets lists the instruction sets of this processor, best first. Go requires NEON of every arm64.
func listSupportedSets() []*instructionSet { return []*instructionSet{&neon, &portable} }
