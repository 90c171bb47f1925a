package lower

import (
	"fmt"
	"hash"
	"slices"
	"sync"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// This file implements gorgonia.SDOp for Op, so that it runs on the TapeMachine and under gorgonia.Grad.

var _ gorgonia.SDOp = (*Op)(nil)

// standalonePlan is the plan of a single Op, compiled when Do is first called.
type standalonePlan struct {
	sync.Mutex
	l      *Lowering
	plan   *exec.Plan
	args   []*ir.Node
	result *ir.Node
}

// Do computes the op on the values of its node's children.
func (o *Op) Do(values ...gorgonia.Value) (result gorgonia.Value, err error) {
	if o.err != nil {
		return nil, o.err
	}
	defer ir.Catch(&err)
	r := &o.standalone
	r.Lock()
	defer r.Unlock()
	if r.plan == nil {
		r.l, r.args = New(), nil
		r.l.key.Seed(uint64(o.serial))
		for _, child := range children(o.node) {
			r.args = append(r.args, newPlaceholder(r.l.Graph, child).ZerosLike(Name(child)))
		}
		out := r.l.markUsed(o.lower(r.l.root, r.args))
		r.result = out.ZerosLike(o.name)
		if r.plan, err = exec.Compile(exec.Assign{Dst: r.result, Src: out}); err != nil {
			return nil, err
		}
	}
	for i, v := range r.args {
		if err := Load(v, values[i]); err != nil {
			return nil, fmt.Errorf("%s: %s %w", o.name, v.Name, err)
		}
	}
	if err := r.l.Bind(); err != nil {
		return nil, err
	}
	r.l.key.Advance()
	if err := r.plan.Run(); err != nil {
		return nil, err
	}
	return copyToValue(r.result.Data, r.result), nil
}

// DiffWRT reports which children have a gradient.
func (o *Op) DiffWRT(int) []bool {
	var floats []bool
	for _, child := range children(o.node) {
		floats = append(floats, TypeOf(child) != ir.Int && TypeOf(o.node) != ir.Int)
	}
	return floats
}

// SymDiff creates the gradient node of each child, given the gradient grad of the result.
func (o *Op) SymDiff(inputs gorgonia.Nodes, _, grad *gorgonia.Node) (grads gorgonia.Nodes, err error) {
	defer ir.Catch(&err)
	grads = make(gorgonia.Nodes, len(inputs))
	for i, differentiable := range o.DiffWRT(len(inputs)) {
		if !differentiable {
			continue
		}
		grads[i] = newFunctionNode("∇"+o.name, func(s *Scope, args []*ir.Node) *ir.Node {
			weight, operand := args[len(inputs)], args[i]
			args[i] = operand.Graph.Input("", operand.Type, operand.Shape)
			y := o.lower(s, args[:len(inputs)])
			if weight.Shape.Size() == y.Shape.Size() {
				weight = ir.Reshape(weight, y.Shape)
			}
			g := ir.Pullback([]*ir.Node{y}, []*ir.Node{ir.Expand(weight, y.Shape)}, args[i:i+1])
			return ir.Substitute(map[*ir.Node]*ir.Node{args[i]: operand}, g...)[0]
		}, append(slices.Clone(inputs), grad))
	}
	return grads, nil
}

// Arity is the number of children.
func (o *Op) Arity() int { return len(children(o.node)) }

// Type gives the types of the children and of the result.
func (o *Op) Type() hm.Type {
	var types []hm.Type
	for _, child := range children(o.node) {
		types = append(types, child.Type())
	}
	if types == nil {
		return o.node.Type()
	}
	return hm.NewFnType(append(types, o.node.Type())...)
}

// InferShape is the shape of the result.
func (o *Op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) { return o.node.Shape(), o.err }

// ReturnsPtr is false: a result shares no memory with an argument.
func (o *Op) ReturnsPtr() bool { return false }

// CallsExtern is false.
func (o *Op) CallsExtern() bool { return false }

// OverwritesInput is −1, for none.
func (o *Op) OverwritesInput() int { return -1 }

// WriteHash writes the serial number, which is unique to o.
func (o *Op) WriteHash(h hash.Hash) { fmt.Fprintf(h, "sagd %d", o.serial) }

// Hashcode differs from that of every other Op.
func (o *Op) Hashcode() uint32 { return o.serial }

func (o *Op) String() string { return o.name }
