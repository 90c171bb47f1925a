// Package kernel runs loops over strided matrices: elementwise functions, noise, reductions, matrix products and
// indexing. A list of Calls is linked once into a Program, which then runs without allocating.
//
// Each Call runs in generated assembly if there is a kernel for it, and otherwise in the portable Go implementation.
// The purego build tag selects the portable implementation alone.
package kernel

import "unsafe"

//go:generate go run -C _asm .

// A Program is a list of Calls, each resolved to its kernels. It is immutable, so goroutines may share it.
type Program struct {
	steps []step
}

// A step is a sequence of assembly instructions, or else one Call for a Go function.
type step struct {
	code *instruction // the first of an array that ends with the stop kernel
	loop loop
	call *Call
}

// Link resolves each Call to its kernels.
func Link(calls []Call) Program { return selectedSet.link(calls) }

// A PrefetchRange is a memory range to prefetch. Its zero value is the empty range.
type PrefetchRange struct {
	next, end uintptr // prefetched, never dereferenced
}

// Set selects the given number of bytes at p.
func (a *PrefetchRange) Set(p unsafe.Pointer, bytes int) {
	a.next, a.end = uintptr(p), uintptr(p)+uintptr(bytes)
}

// Run executes the Calls in order. It stops at the first index out of range, with an *IndexError.
//
// Each loop iteration prefetches a few bytes of the PrefetchRange and advances its start, so the transfer overlaps
// the arithmetic. In contrast, a Prefetch of more than about 1 KB stalls on main memory.
func (p *Program) Run(bases []Base, prefetch *PrefetchRange) error {
	for i := range p.steps {
		s := &p.steps[i]
		if s.code == nil {
			if err := s.loop(s.call, bases); err != nil {
				return err
			}
		} else if last := execute(s.code, unsafe.SliceData(bases), prefetch); last.indexingCall != nil {
			return last.indexingCall.findIndexError(bases)
		}
	}
	return nil
}

// HasBFloat16 reports whether there are kernels for PackBFloat16 and GemmBFloat16.
func HasBFloat16() bool {
	return selectedSet.lookupKernel(kernelID{PackBFloat16, Float32, strided}) != 0
}
