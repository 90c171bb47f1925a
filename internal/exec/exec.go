// Package exec compiles assignments of IR to fused, tiled and threaded plans, and runs them.
//
// The compiler's passes, by file:
//
//	translate, fuse, relayout  each Node becomes statements over strided views
//	in_place                   results are written directly to their variables, after the reads of the old values
//	partition, schedule        row-aligned statements form fusion groups, which run without a barrier
//	tiling, reduction          groups are tiled for the caches, and reductions over rows get partial sums
//	buffer_assignment, arena   buffers local to a group are contracted to one tile, and dead buffers are reused
//	loop_nest, emit            each statement becomes kernel calls
//
// The order of every sum depends on shapes alone, so results do not depend on the number of threads.
package exec

import (
	"errors"
	"fmt"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// An Assign writes Src to the variable Dst, which has the same type and shape.
type Assign struct{ Dst, Src *ir.Node }

// A Plan executes a set of assignments simultaneously: every Src reads the old values. It is not safe for concurrent
// use. Variables that it writes must not alias any others that it uses.
type Plan struct{ loop *Loop }

// Compile compiles the assignments to a Plan.
func Compile(assigns ...Assign) (*Plan, error) {
	loops, err := compile(false, LoopSpec{Bodies: [][]Assign{assigns}})
	if err != nil {
		return nil, err
	}
	return &Plan{loops[0]}, nil
}

// Run executes the assignments, on the memory that each variable now points to. It allocates nothing. After an error,
// some of the variables may have been written.
func (p *Plan) Run() error {
	if err := p.loop.Prepare(); err != nil {
		return err
	}
	return p.loop.Run(0)
}

// A Loop is a set of plans, its bodies, whose loop-invariant computations are hoisted into a shared preheader.
type Loop struct {
	variables []*ir.Node
	bases     []kernel.Base
	preheader routine
	bodies    []routine
	prepared  bool

	// Prefetch is a memory range that a later run will read. The next runs prefetch it while they compute.
	Prefetch kernel.PrefetchRange
}

// A LoopSpec describes a Loop. Between its runs, only the Varying variables and those that it assigns may change.
type LoopSpec struct {
	Varying []*ir.Node
	Bodies  [][]Assign
}

// CompileLoop compiles a Loop, with loop-invariant hoisting.
func CompileLoop(spec LoopSpec) (*Loop, error) {
	loops, err := compile(true, spec)
	if err != nil {
		return nil, err
	}
	return loops[0], nil
}

// CompileNestedLoops compiles two Loops that share memory, so they must not run concurrently. Body 0 of outer
// reuses inner's hoisted invariants, so it may run only while inner is prepared for the current values.
func CompileNestedLoops(inner, outer LoopSpec) (innerLoop, outerLoop *Loop, err error) {
	loops, err := compile(true, inner, outer)
	if err != nil {
		return nil, nil, err
	}
	return loops[0], loops[1], nil
}

// Prepare resolves the address of each variable, and runs the preheader. It must be called again whenever a variable's
// address changes, or the value of one that is not varying.
func (l *Loop) Prepare() error {
	l.prepared = false
	for i, v := range l.variables {
		if v.Data == nil {
			return fmt.Errorf("%s has no value", v.Name)
		}
		l.bases[firstVariableSlot+i].Ptr = v.Data
	}
	err := l.preheader.run(l.bases, &l.Prefetch)
	l.prepared = err == nil
	return err
}

// Run executes the assignments of one body.
func (l *Loop) Run(body int) error {
	if !l.prepared {
		return errors.New("Loop.Run was called without a successful Prepare")
	}
	return l.bodies[body].run(l.bases, &l.Prefetch)
}
