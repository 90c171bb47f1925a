package exec

import (
	"unsafe"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A routine is a compiled body or preheader of a Loop.
type routine struct {
	dynamicSlices []*dynamicSlice
	stages        []stage
}

// A stage is a kernel.Program, a customCallStage or a parallelStage.
type stage interface {
	Run(bases []kernel.Base, prefetch *kernel.PrefetchRange) error
}

func resolvePointer(bases []kernel.Base, o kernel.Operand) unsafe.Pointer {
	return unsafe.Add(bases[o.Slot].Ptr, bases[o.Slot].Shift+o.Offset)
}

func (r *routine) run(bases []kernel.Base, prefetch *kernel.PrefetchRange) error {
	for _, a := range r.dynamicSlices {
		index := *(*int)(resolvePointer(bases, a.index))
		if uint(index) >= uint(a.length) {
			return &kernel.IndexError{Label: a.label, Index: index, Len: a.length}
		}
		bases[a.slot] = kernel.Base{Ptr: bases[a.tableSlot].Ptr, Shift: index * a.step}
	}
	for _, s := range r.stages {
		if err := s.Run(bases, prefetch); err != nil {
			return err
		}
	}
	return nil
}

type customCallStage struct {
	op        *ir.CustomCall
	addresses []operandAddress // of the result, and then the arguments
	pointers  []unsafe.Pointer
}

func (s *customCallStage) Run(bases []kernel.Base, _ *kernel.PrefetchRange) error {
	for i, p := range s.addresses {
		s.pointers[i] = resolvePointer(bases, kernel.Operand{Slot: p.slot, Offset: p.offset})
	}
	return s.op.Do(s.pointers[0], s.pointers[1:])
}
