package mcmc

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A program collects the assignments of all the parts, and compiles them to one loop with shared loop invariants.
type program struct {
	spec     exec.LoopSpec
	loop     *exec.Loop
	prepared bool // whether the loop invariants are up to date
}

// A routine runs compiled code. It may be called once the program is compiled.
type routine func() error

// add returns a routine that makes the assignments simultaneously, after updating the loop invariants if necessary.
func (p *program) add(body ...exec.Assign) routine {
	if len(body) == 0 {
		return func() error { return nil }
	}
	index := len(p.spec.Bodies)
	p.spec.Bodies = append(p.spec.Bodies, body)
	return func() error {
		if !p.prepared {
			if err := p.loop.Prepare(); err != nil {
				return err
			}
			p.prepared = true
		}
		return p.loop.Run(index)
	}
}

// markVarying declares that Go code writes v between routines, so that nothing computed from v is hoisted.
func (p *program) markVarying(v *ir.Node) *ir.Node {
	p.spec.Varying = append(p.spec.Varying, v)
	return v
}

// runInOrder stops at the first error.
func runInOrder(routines ...routine) error {
	for _, run := range routines {
		if err := run(); err != nil {
			return err
		}
	}
	return nil
}

func assign(dst, src *ir.Node) exec.Assign {
	return exec.Assign{Dst: dst, Src: ir.Expand(src, dst.Shape)}
}

func assignEach(dst, src []*ir.Node) []exec.Assign {
	return mapIndexed(dst, func(i int, v *ir.Node) exec.Assign { return assign(v, src[i]) })
}

// assignRows writes the rows of dst where mask is not 0.
func assignRows(mask *ir.Node, dst, src []*ir.Node) []exec.Assign {
	return assignEach(dst, selectRows(mask, src, dst))
}

func mapIndexed[T any](nodes []*ir.Node, f func(i int, n *ir.Node) T) []T {
	results := make([]T, len(nodes))
	for i, n := range nodes {
		results[i] = f(i, n)
	}
	return results
}
