package exec

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// translateAssignments adds the statements that perform the assignments, and sorts all statements by their dependences.
func (t *translator) translateAssignments(assigns []Assign) {
	assigned := map[*buffer]bool{}
	for _, a := range assigns {
		assigned[t.memory.variableView(a.Dst).buf] = true
	}
	var last []*statement
	for _, a := range assigns {
		if scatter := matchScatterAdd(a); scatter != nil {
			last = append(last, t.scatterInPlace(scatter, t.memory.variableView(a.Dst), assigned))
		} else if a.Src != a.Dst {
			v := t.translate(a.Src)
			if v.buf.persistent || v.buf.destination != nil || v.buf.size != a.Dst.Shape.Size() || !v.isContiguous(a.Dst.Shape) {
				v = t.addCopy(v, a.Dst.Shape, 0)
			}
			v.buf.destination = t.memory.variableView(a.Dst).buf
		}
	}
	t.statements = append(orderReadsBeforeWrites(t.statements), last...)
	for _, s := range t.statements {
		for i, a := range s.operands {
			if a.buf.destination != nil {
				s.operands[i].buf = a.buf.destination
			}
		}
	}
}

// matchScatterAdd matches an assignment against x = x + Scatter(…), which needs to write only the indexed elements.
func matchScatterAdd(a Assign) *ir.Node {
	if a.Src.Is(kernel.Add) {
		for i, s := range a.Src.Args {
			if s.Kind == ir.KindScatter && a.Src.Args[1-i] == a.Dst && s.Shape.Equal(a.Dst.Shape) {
				return s
			}
		}
	}
	return nil
}

// scatterInPlace returns a statement that is safe to run after every other assignment.
func (t *translator) scatterInPlace(n *ir.Node, dst stridedView, assigned map[*buffer]bool) *statement {
	oldValue := func(arg *ir.Node) stridedView {
		v := t.translate(arg)
		if assigned[v.buf] {
			return t.copyOnce(v, arg.Shape, 0)
		}
		return v
	}
	x := n.Args[0]
	if x.Shape.Equal(n.Shape.WithDim(n.Axis, 1)) {
		if slice, ok := t.asDynamicSlice(n, dst, n.Shape); ok {
			return newStatement(kernel.Add, x.Shape, slice, slice, oldValue(x))
		}
	}
	return newScatterStatement(n, dst, oldValue(x), oldValue(n.Args[1]))
}

// orderReadsBeforeWrites sorts the statements topologically, with all readers of a variable before the writers of the
// buffer that is coalesced with it. On a cycle, as in a swap, that buffer stays separate and is copied at the end.
func orderReadsBeforeWrites(statements []*statement) []*statement {
	readers := map[*buffer][]*statement{}
	for _, s := range statements {
		for _, a := range s.args() {
			readers[a.buf] = append(readers[a.buf], s)
		}
	}
	var order, copies []*statement
	done, onStack := map[*statement]bool{}, map[*statement]bool{}

	// appendInPostOrder appends s by depth-first search. It reports a cycle if s depends on a statement on the stack.
	var appendInPostOrder func(s *statement) bool
	appendInPostOrder = func(s *statement) bool {
		if done[s] || onStack[s] {
			return !done[s]
		}
		onStack[s] = true
		defer delete(onStack, s)
		if slices.ContainsFunc(s.producers, appendInPostOrder) {
			return true
		}
		b := s.dst().buf
		hasAntiDependence := func(r *statement) bool { return r != s && appendInPostOrder(r) }
		if v := b.destination; v != nil && (!s.canOverwrite(v) || slices.ContainsFunc(readers[v], hasAntiDependence)) {
			flatView := func(b *buffer) stridedView { return stridedView{buf: b, strides: []int{1}} }
			copies = append(copies, newStatement(kernel.Copy, ir.Shape{b.size}, flatView(v), flatView(b)))
			b.destination = nil
		}
		done[s], order = true, append(order, s)
		return false
	}
	for _, s := range statements {
		appendInPostOrder(s)
	}
	return append(order, copies...)
}
