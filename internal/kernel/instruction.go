package kernel

import (
	"sync"

	"golang.org/x/sys/cpu"
)

// An instruction is one invocation of an assembly kernel, which reads these fields and then jumps to the kernel of the
// next instruction (direct threading). The Slot of each Operand is in bytes.
type instruction struct {
	kernel       uintptr
	rows, cols   int
	dst, a, b, c Operand
	depth, step  int
	accumulate   int
	indexingCall *Call // for Gather and Scatter, the Call that reports an index out of range
}

// scratchBytes is the stack space that execute reserves for the packed panel of a matrix product. It leaves room for
// the other factor in an L1 cache of 32 KB.
const scratchBytes = 24 << 10

// A kernelID names a kernel. The generator, in _asm, describes the variants.
type kernelID struct {
	op      Op
	typ     Type
	variant string
}

// stopKernel is the kernel that returns from execute.
var stopKernel = kernelID{Copy, Float32, "stop"}

// An instructionSet is the generated kernels for one kind of processor.
type instructionSet struct {
	name                  string
	vectorBytes           int
	tileRows, tileVectors int // the shape of the default register tile of a matrix product
	shortTileVectors      int // the width of a tile of one or two rows
	kernels               []kernelID
	addresses             []uintptr

	indexOnce sync.Once
	index     map[kernelID]uintptr
}

// portable has no kernels, so every Call runs in Go.
var portable = instructionSet{name: "portable"}

// selectedSet is the best instruction set of this processor.
var selectedSet = listSupportedSets()[0]

// lookupKernel returns the address of a kernel, or 0 if there is none.
func (s *instructionSet) lookupKernel(id kernelID) uintptr {
	s.indexOnce.Do(func() {
		s.index = make(map[kernelID]uintptr, len(s.kernels))
		for i, k := range s.kernels {
			if isSupported(k.op) {
				s.index[k] = s.addresses[i]
			}
		}
	})
	return s.index[id]
}

// isSupported reports whether the processor has the extensions that op's kernels need beyond their instruction set.
func isSupported(op Op) bool {
	return op != PackBFloat16 && op != GemmBFloat16 || cpu.X86.HasAVX512BF16
}

func (s *instructionSet) laneCount(t Type) int { return s.vectorBytes / t.Size() }
