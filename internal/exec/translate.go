package exec

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A translator turns Nodes into the statements of one routine.
type translator struct {
	memory       *memory
	uses         map[*ir.Node]int
	depth        map[*ir.Node]int
	sigmoidTails map[*ir.Node]*ir.Node // maps x to SigmoidTail(x), if the routine computes that

	hoistedBy map[*ir.Node]*translator // maps each loop-invariant Node to its preheader's translator

	statements    []*statement
	dynamicSlices []*dynamicSlice
	views         map[*ir.Node]stridedView
	copies        map[copyKey]stridedView
	writers       map[*buffer]*statement // the latest writer of each buffer
}

func newTranslator(m *memory, roots []*ir.Node) *translator {
	t := &translator{
		memory: m, uses: map[*ir.Node]int{}, depth: map[*ir.Node]int{}, sigmoidTails: map[*ir.Node]*ir.Node{},
		views: map[*ir.Node]stridedView{}, copies: map[copyKey]stridedView{}, writers: map[*buffer]*statement{},
	}
	for _, n := range ir.TopologicalSort(roots...) {
		if n.Is(kernel.SigmoidTail) {
			t.sigmoidTails[n.Args[0]] = n
		}
		for _, a := range n.Args {
			t.uses[a]++
			t.depth[n] = max(t.depth[n], t.depth[a]+1)
		}
	}
	for _, r := range roots {
		t.uses[r]++
	}
	return t
}

func (t *translator) add(s *statement) *statement {
	for _, a := range s.operands {
		if w := t.writers[a.buf]; w != nil {
			s.producers = append(s.producers, w)
		}
	}
	t.writers[s.dst().buf] = s
	t.statements = append(t.statements, s)
	return s
}

func newTemporary(typ ir.Type, shape ir.Shape) stridedView {
	return stridedView{buf: &buffer{typ: typ, size: shape.Size()}, strides: shape.Strides()}
}

// markHoisted makes a result of the preheader persistent, so that the bodies can read it.
func (t *translator) markHoisted(a stridedView) stridedView {
	t.memory.makePersistent(a.buf)
	a.hoistedBy = t
	return a
}

// translate adds the statements that compute n, unless it already has, and returns the view of the result.
func (t *translator) translate(n *ir.Node) stridedView {
	if preheader := t.hoistedBy[n]; preheader != nil {
		return preheader.markHoisted(preheader.translate(n))
	}
	a, ok := t.views[n]
	if !ok {
		a = t.translateNode(n)
		t.views[n] = a
	}
	return a
}

func (t *translator) translateNode(n *ir.Node) stridedView {
	switch n.Kind {
	case ir.KindConst:
		if n.Type == ir.Int {
			return t.memory.internConstant(constant{ir.Int, uint64(n.Integer)})
		}
		return t.memory.internScalar(n.Type, n.Value)
	case ir.KindVar:
		return t.memory.variableView(n)
	case ir.KindStopGradient:
		return t.translate(n.Args[0])
	case ir.KindView:
		return applyLayout(t.translateContiguous(n.Args[0]), n.Layouts[0])
	case ir.KindMap:
		return t.guardMeanOverflow(n, t.translateElementwise(n))
	case ir.KindGather:
		if slice, ok := t.asDynamicSlice(n, t.translate(n.Args[0]), n.Args[0].Shape); ok {
			return slice
		}
	}
	dst := newTemporary(n.Type, n.Shape)
	switch n.Kind {
	case ir.KindReduce:
		t.translateReduction(n, dst)
	case ir.KindEmbed:
		t.translateEmbed(n, dst)
	case ir.KindGather:
		table := indexAlong(t.translate(n.Args[0]), n.Axis, n.Args[0].Shape)
		t.add(newStatement(kernel.Gather, n.Shape, dst, table, t.translate(n.Args[1]))).node = n
	case ir.KindScatter:
		s := newScatterStatement(n, dst, t.translate(n.Args[0]), t.translate(n.Args[1]))
		t.fillZero(dst, n.Shape)
		t.add(s)
	case ir.KindNoise:
		counters := stridedView{buf: &buffer{isCounter: true, persistent: true}, strides: dst.strides}
		key := t.translate(n.Args[0])
		key.strides = nil
		t.add(newStatement(n.Op, n.Shape, dst, counters, key)).node = n
	default:
		s := &statement{node: n, operands: []stridedView{dst}}
		for _, a := range n.Args {
			s.operands = append(s.operands, t.translateContiguous(a))
		}
		t.add(s)
	}
	return dst
}

func applyLayout(dense stridedView, l ir.Layout) stridedView {
	dense.offset += l.Offset
	dense.strides = l.Strides
	return dense
}

func (t *translator) fillZero(dst stridedView, shape ir.Shape) {
	t.add(newStatement(kernel.Copy, shape, dst, t.memory.internScalar(dst.buf.typ, 0)))
}

// translateAll translates the deepest node first, which shortens the live ranges of the other results.
func (t *translator) translateAll(nodes []*ir.Node) (values []stridedView) {
	t.translate(slices.MaxFunc(nodes, func(a, b *ir.Node) int { return t.depth[a] - t.depth[b] }))
	for _, n := range nodes {
		values = append(values, t.translate(n))
	}
	return values
}

func (t *translator) translateReduction(n *ir.Node, dst stridedView) *statement {
	op, args := t.fuseReduction(n)
	s := newStatement(op, ir.BroadcastShape(args...), append([]stridedView{dst}, t.translateAll(args)...)...)
	if n.Op == kernel.Dot {
		if n.Graph.BFloat16 && kernel.HasBFloat16() {
			t.packBFloat16(s)
		}
		t.relayoutProduct(s)
	}
	return t.add(s)
}

func (t *translator) translateEmbed(n *ir.Node, dst stridedView) {
	parts, op, covered := t.translateAll(n.Args), kernel.Add, 0
	if ir.AllDisjoint(n.Layouts) {
		op = kernel.Copy
		for _, l := range n.Layouts {
			covered += l.Shape.Size()
		}
	}
	if covered < n.Shape.Size() {
		t.fillZero(dst, n.Shape)
	}
	for i, l := range n.Layouts {
		at := applyLayout(dst, l)
		t.add(newStatement(op, l.Shape, []stridedView{at, parts[i], at}[:1+op.Arity()]...)).overlaps = !l.Injective()
	}
}

// indexAlong makes an index, instead of a stride, address one axis of a view of a tensor with the given shape.
func indexAlong(a stridedView, axis int, shape ir.Shape) stridedView {
	a.step, a.length = a.strides[axis], shape[axis]
	a.strides = ir.Shape(a.strides).WithDim(axis, 0)
	return a
}

func newScatterStatement(n *ir.Node, dst, x, index stridedView) *statement {
	s := newStatement(kernel.Scatter, n.Args[0].Shape, indexAlong(dst, n.Axis, n.Shape), x, index)
	s.accumulate, s.node = true, n
	return s
}

// asDynamicSlice returns the slice of table that the Gather or Scatter n accesses, if its index is a scalar variable.
func (t *translator) asDynamicSlice(n *ir.Node, table stridedView, shape ir.Shape) (stridedView, bool) {
	index := t.translate(n.Args[1])
	if n.Args[1].Shape.Size() > 1 || !t.memory.isVariable(index.buf) || index.slice != nil ||
		!table.buf.persistent || table.slice != nil {
		return stridedView{}, false
	}
	slice := indexAlong(table, n.Axis, shape)
	slice.slice = &dynamicSlice{
		slot: t.memory.newSlot(), tableSlot: table.buf.slot, label: n.Name,
		index: kernel.Operand{Slot: index.buf.slot, Offset: index.offset * index.buf.elementSize()},
		step:  slice.step * table.buf.elementSize(), length: slice.length,
	}
	slice.step, slice.length, slice.hoistedBy = 0, 0, nil
	t.dynamicSlices = append(t.dynamicSlices, slice.slice)
	return slice, true
}
