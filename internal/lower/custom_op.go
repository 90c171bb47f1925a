package lower

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// lowerCustomOp is the fallback rule. It emits a custom call that runs the op's Do on copies of the arguments, and is
// differentiated through the op's SymDiff.
func lowerCustomOp(s opContext, args []*ir.Node) *ir.Node {
	result := newPlaceholder(s.l.Graph, s.node)
	if s.forward != nil {
		u := newCustomOp(s.Scope, s.node, args)
		return s.forward.applyAfter(ir.CustomCall{Do: u.computeOutput, Pullback: u.pullback}, result, args...)
	}
	f := s.l.customCalls[s.node]
	if f == nil {
		u := newCustomOp(s.Scope, s.node, args)
		f = &ir.CustomCall{Do: u.computeOutput, Pullback: u.pullback}
		s.l.customCalls[s.node] = f
	}
	if len(args) == 0 {
		args = append(args, s.l.key)
	}
	return f.Apply(result.Type, result.Shape, args...)
}

// A customOp is an op that is known only through Gorgonia's interfaces. Only the types and shapes of args and result
// are used.
type customOp struct {
	l      *Lowering
	op     gorgonia.Op
	name   string
	args   []*ir.Node
	result *ir.Node

	readOnly []int // the indices of the arguments that Do must not write to

	lastArgs []byte // the concatenated arguments of the latest call of Do
}

func newCustomOp(s *Scope, n *gorgonia.Node, args []*ir.Node) *customOp {
	u := &customOp{l: s.l, op: n.Op(), name: Name(n), args: slices.Clone(args), result: newPlaceholder(s.l.Graph, n)}
	for i, child := range children(n) {
		if s.forward == nil && gorgoniaOpType(child.Op()) == "Iop" && u.op.OverwritesInput() != i {
			u.readOnly = append(u.readOnly, i)
		}
	}
	return u
}

// callWithRecover converts a panic in a method of the op to an error, and prefixes any error with the node and the
// method.
func (u *customOp) callWithRecover(method string, call func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s: panic in %s: %v", u.name, method, r)
		}
	}()
	if err := call(); err != nil {
		return fmt.Errorf("%s: %s: %w", u.name, method, err)
	}
	return nil
}

// callDo runs Do on copies of the arguments, and passes its result and those copies to collect.
func (u *customOp) callDo(data []unsafe.Pointer, collect func(gorgonia.Value, []gorgonia.Value) error) error {
	values := make([]gorgonia.Value, len(u.args))
	u.lastArgs = u.lastArgs[:0]
	for i, prototype := range u.args {
		values[i] = copyToValue(data[i], prototype)
		u.lastArgs = append(u.lastArgs, viewAt(data[i], prototype).Bytes()...)
	}
	return u.callWithRecover("Do", func() error {
		result, err := u.op.Do(values...)
		if err != nil {
			return err
		}
		return collect(result, values)
	})
}

func (u *customOp) computeOutput(dst unsafe.Pointer, data []unsafe.Pointer) error {
	return u.callDo(data, func(result gorgonia.Value, args []gorgonia.Value) error {
		for _, i := range u.readOnly {
			current, _, err := locateElements(args[i], u.args[i])
			if err != nil || !bytes.Equal(viewAt(current, u.args[i]).Bytes(), viewAt(data[i], u.args[i]).Bytes()) {
				return fmt.Errorf("it wrote to argument %d, a gorgonia.Iop, which only an op built by SymDiff may do: "+
					"compute each result with an op of its own", i)
			}
		}
		if err := Load(viewAt(dst, u.result), result); err != nil {
			return fmt.Errorf("its result %w", err)
		}
		return nil
	})
}

// viewAt returns a variable on the memory at data, with the type and shape of like.
func viewAt(data unsafe.Pointer, prototype *ir.Node) *ir.Node {
	return &ir.Node{Type: prototype.Type, Shape: prototype.Shape, Data: data}
}

// pullback calls SymDiff on a scratch graph, and lowers what it builds there.
func (u *customOp) pullback(args []*ir.Node, result, grad *ir.Node) []*ir.Node {
	op, ok := u.op.(gorgonia.SDOp)
	if !ok {
		ir.Fail("%s has no gradient: its op lacks DiffWRT and SymDiff", u.name)
	}
	scratch, count := gorgonia.NewGraph(), len(u.args)
	values := append(slices.Clone(args[:count]), grad, result)
	nodes := make(gorgonia.Nodes, len(values))
	for i, x := range values {
		options := []gorgonia.NodeConsOpt{gorgonia.In(scratch), gorgonia.WithType(nodeType(x.Type, x.Shape)),
			gorgonia.WithShape(x.Shape...), gorgonia.WithName(fmt.Sprint("argument ", i))}
		if i == count+1 {
			options = append(options, gorgonia.WithOp(op), gorgonia.WithChildren(slices.Clone(nodes[:count])))
		}
		nodes[i] = gorgonia.NewUniqueNode(options...)
	}
	var built gorgonia.Nodes
	var differentiable []bool
	err := u.callWithRecover("SymDiff", func() (err error) {
		if differentiable = op.DiffWRT(count); slices.Contains(differentiable, true) {
			built, err = op.SymDiff(slices.Clone(nodes[:count]), nodes[count+1], nodes[count])
		}
		return err
	})
	ir.FailOnError(err)
	s := u.l.root.With(nodes, values)
	s.forward = &forwardCall{op: u, args: values[:count], result: result}
	s.bindOutputBuffers(scratch)
	grads := make([]*ir.Node, len(args))
	for i, x := range u.args {
		switch {
		case x.Type == ir.Int:
			continue
		case i >= len(differentiable):
			grads[i] = failOnUse(x, grad, fmt.Errorf("%s: DiffWRT(%d) has no element for argument %d", u.name, count, i))
			continue
		case !differentiable[i]:
			continue
		case i >= len(built) || built[i] == nil:
			ir.Fail("%s: SymDiff gave no gradient for argument %d", u.name, i)
		}
		g := s.Node(built[i])
		if g.Type != x.Type || !equalIgnoringUnitAxes(g.Shape, x.Shape) {
			ir.Fail("%s: SymDiff gave %v of shape %v for argument %d, which is %v of shape %v",
				u.name, g.Type, g.Shape, i, x.Type, x.Shape)
		}
		grads[i] = ir.Reshape(g, x.Shape)
	}
	return grads
}

// failOnUse returns a node of the type and shape of like, computed from operand, whose evaluation returns err.
func failOnUse(prototype, operand *ir.Node, err error) *ir.Node {
	f := &ir.CustomCall{
		Do:       func(unsafe.Pointer, []unsafe.Pointer) error { return err },
		Pullback: func([]*ir.Node, *ir.Node, *ir.Node) []*ir.Node { ir.Fail("%w", err); return nil },
	}
	return f.Apply(prototype.Type, prototype.Shape, operand)
}

// CheckDifferentiable Fails if y depends on one of wrt only through arguments for which a custom op's DiffWRT is
// false. The gradient would be zero, and gorgonia.Grad refuses it too.
func CheckDifferentiable(y *gorgonia.Node, wrt gorgonia.Nodes) {
	// blockedBy has an entry for each node below y: nil if a differentiable path reaches it, and otherwise a custom op.
	blockedBy := map[*gorgonia.Node]*gorgonia.Node{}
	var visit func(n, blocker *gorgonia.Node)
	visit = func(n, blocker *gorgonia.Node) {
		if previous, isVisited := blockedBy[n]; isVisited && (previous == nil || blocker != nil) {
			return
		}
		blockedBy[n] = blocker
		differentiable := queryDiffWRT(n)
		for i, operand := range operands(n) {
			if i < len(differentiable) && !differentiable[i] {
				visit(operand, n)
			} else {
				visit(operand, blocker)
			}
		}
	}
	visit(y, nil)
	for _, x := range wrt {
		if blocker := blockedBy[x]; blocker != nil {
			ir.Fail("the cost depends on %s only through %s, whose DiffWRT is false for that argument",
				Name(x), Name(blocker))
		}
	}
}

// queryDiffWRT returns DiffWRT of a custom op. It is nil for any other op, and after a panic, which pullback reports.
func queryDiffWRT(n *gorgonia.Node) []bool {
	op, ok := n.Op().(gorgonia.SDOp)
	if !ok || !isCustomOp(op) {
		return nil
	}
	defer func() { _ = recover() }()
	return op.DiffWRT(len(children(n)))
}
