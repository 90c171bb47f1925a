package exec

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// translateElementwise translates an elementwise op. It fuses an Add or Sub with a single-use Mul into a multiply-add.
func (t *translator) translateElementwise(n *ir.Node) stridedView {
	if sum, ok := t.fuseAccumulation(n); ok {
		return sum
	}
	dst := newTemporary(n.Type, n.Shape)
	s := newStatement(n.Op, n.Shape, dst)
	if i, product := t.findFusibleProduct(n); product != nil {
		s.op = kernel.MulAdd
		if n.Is(kernel.Sub) {
			s.op = [...]kernel.Op{kernel.MulSub, kernel.NegMulAdd}[i]
		}
		t.translateAll([]*ir.Node{product.Args[0], product.Args[1], n.Args[1-i]})
		factors := t.broadcastOperands(product, product.Args...)
		s.operands = slices.Concat(s.operands, factors, t.broadcastOperands(n, n.Args[1-i]))
	} else if tail := t.sigmoidTails[n.Args[0]]; tail != nil && n.Is(kernel.Sigmoid) { // reuse the tail's exponential
		s.op = kernel.SigmoidFromTail
		s.operands = append(s.operands, t.broadcastOperands(n, tail, n.Args[0])...)
	} else {
		s.operands = append(s.operands, t.broadcastOperands(n, n.Args...)...)
	}
	t.relayoutElementwise(s)
	t.add(s)
	return dst
}

// broadcastOperands broadcasts arguments of the elementwise op n over n's dimensions that are longer than 1.
func (t *translator) broadcastOperands(n *ir.Node, args ...*ir.Node) []stridedView {
	return newStatement(n.Op, n.Shape, t.translateAll(args)...).operands
}

// singleUseOperand returns argument i of n, without any reshape, if it is as large as n and has no other use, or nil.
func (t *translator) singleUseOperand(n *ir.Node, i int) *ir.Node {
	arg := n.Args[i]
	if t.uses[arg] == 1 && arg.Kind == ir.KindView && arg.Layouts[0].Contiguous(arg.Args[0].Shape.Size()) {
		arg = arg.Args[0]
	}
	computed := arg.Kind == ir.KindMap || arg.Kind == ir.KindReduce
	if !computed || t.uses[arg] > 1 || t.hoistedBy[arg] != nil || arg.Shape.Size() < n.Shape.Size() {
		return nil
	}
	return arg
}

// findFusibleProduct finds a Mul among the single-use operands of an Add or Sub.
func (t *translator) findFusibleProduct(n *ir.Node) (arg int, product *ir.Node) {
	if n.Type == ir.Int || !n.Is(kernel.Add) && !n.Is(kernel.Sub) {
		return 0, nil
	}
	for i := range n.Args {
		if m := t.singleUseOperand(n, i); m != nil && m.Is(kernel.Mul) && squeezeShape(m.Shape).Equal(squeezeShape(n.Shape)) {
			if sum, _ := matchMean(m); sum == nil {
				return i, m
			}
		}
	}
	return 0, nil
}

// fuseReduction returns the op and arguments of n. It fuses a Sum with a single-use MulNoNaN if a vector kernel suits
// the factors: they have one shape, or both vary along a last axis that is summed.
func (t *translator) fuseReduction(n *ir.Node) (kernel.Op, []*ir.Node) {
	if n.Op != kernel.Sum || !n.Args[0].Is(kernel.MulNoNaN) || t.singleUseOperand(n, 0) == nil {
		return n.Op, n.Args
	}
	factors, rank := n.Args[0].Args, len(n.Shape)
	a, b, last := factors[0].Shape.PadRank(rank), factors[1].Shape.PadRank(rank), rank-1
	if a.Equal(b) || n.Shape[last] == 1 && a[last] > 1 && b[last] > 1 {
		return kernel.DotNoNaN, factors
	}
	return n.Op, n.Args
}

func squeezeShape(s ir.Shape) ir.Shape {
	return slices.DeleteFunc(slices.Clone(s), func(n int) bool { return n == 1 })
}

// fuseAccumulation accumulates a Dot in place into the other operand of an Add, if both operands are single-use.
func (t *translator) fuseAccumulation(n *ir.Node) (sum stridedView, ok bool) {
	if !n.Is(kernel.Add) {
		return sum, false
	}
	terms := []*ir.Node{t.singleUseOperand(n, 0), t.singleUseOperand(n, 1)}
	if slices.Contains(terms, nil) {
		return sum, false
	}
	slices.SortStableFunc(terms, func(a, b *ir.Node) int { return t.depth[a] - t.depth[b] })
	i := slices.IndexFunc(terms, func(m *ir.Node) bool {
		op, _ := t.fuseReduction(m)
		return op == kernel.Dot || op == kernel.DotNoNaN
	})
	if i == none {
		return sum, false
	}
	sum = t.translate(terms[1-i])
	t.translateReduction(terms[i], applyLayout(sum, ir.RowMajor(terms[i].Shape))).accumulate = true
	return applyLayout(sum, ir.RowMajor(n.Shape)), true
}
