package ir

import (
	"slices"

	"github.com/sagd-go/sagd/internal/kernel"
)

// A function of r = √x or r = |x| is often smooth in x at r = 0 although r is not: r², cos r, exp(−r²). Its adjoint
// g is then 0 there, and the chain rule gives 0·∞ or loses the second derivative. L'Hôpital's rule restores the limit
// from ∂g/∂r.

// maxLimitNodes bounds the search for ∂g/∂r, which would otherwise make the gradient of a recurrence quadratic.
const maxLimitNodes = 64

// differentiateSqrt is g/(2r) for r = √x, with the limit ½·∂g/∂r where both are 0.
func (p *reversePass) differentiateSqrt(r, g *Node) *Node {
	term := divNoNaN(Scale(g, 0.5), r)
	if slope := p.differentiateAdjoint(g, r); slope != nil {
		return Select(Add(r, Abs(g)), term, Scale(slope, 0.5))
	}
	return term
}

// normRoot is √x for a sum of squares x. Unlike Sqrt it has a finite derivative at 0, which makes the gradient of a
// norm 0 there.
func normRoot(x *Node) *Node { return Select(x, Sqrt(x), x.Const(0)) }

func isNormRoot(n *Node) bool {
	return n.Is(kernel.Select) && n.Args[1].Is(kernel.Sqrt) && n.Args[1].Args[0] == n.Args[0] && n.Args[2].Equals(0)
}

// differentiateNormRoot is g/(2r) for r = normRoot(x), and its finite part ½·∂g/∂r where r is 0.
func (p *reversePass) differentiateNormRoot(r, g *Node) *Node {
	limit := r.Const(0)
	if slope := p.differentiateAdjoint(g, r); slope != nil {
		limit = Scale(slope, 0.5)
	}
	return Select(r, divNoNaN(Scale(g, 0.5), r), limit)
}

// differentiateAbs is g·sign x for r = |x|. Where x is 0 it adds x·∂g/∂r, which only the next derivative sees.
func (p *reversePass) differentiateAbs(r, g *Node, s guard) *Node {
	x := r.Args[0]
	term := s.mul(g, Map(kernel.Sign, x))
	if slope := p.differentiateAdjoint(g, r); slope != nil {
		return Add(term, Select(x, x.Const(0), mulNoNaN(x, slope)))
	}
	return term
}

// differentiateAdjoint is ∂g/∂r, element by element. It is nil if that is zero, or if g has a pole at r = 0.
func (p *reversePass) differentiateAdjoint(g, r *Node) *Node {
	if p.skipLimits {
		return nil
	}
	order := collectLocalAncestors(g, r)
	dividesByR := func(n *Node) bool {
		return (n.Is(kernel.Div) || n.Is(kernel.DivNoNaN)) && isMultipleOf(n.Args[1], r)
	}
	if !slices.Contains(order, r) || slices.ContainsFunc(order, dividesByR) {
		return nil
	}
	inner := newReversePass(order, r)
	inner.skipLimits = true
	inner.addTerm(g, g.Full(1), guard{absorption: absorbsAll})
	if slope := inner.run()[0]; !slope.Equals(0) {
		return slope
	}
	return nil
}

// collectLocalAncestors lists, in topological order, the nodes nearest to g that may lie on a path from r through
// elementwise ops, views, broadcasts and the sums that undo them. It stops at matrix products.
func collectLocalAncestors(g, r *Node) (order []*Node) {
	visit := func(n *Node) {
		local := n.Kind == KindMap || n.Kind == KindView || n.Kind == KindReduce &&
			slices.ContainsFunc(n.Args, func(a *Node) bool { return a.Shape.Size() == BroadcastShape(n.Args...).Size() })
		if local && n.ID >= r.ID && n.Shape.Size() >= r.Shape.Size() &&
			len(order) < maxLimitNodes && !slices.Contains(order, n) {
			order = append(order, n)
		}
	}
	visit(g)
	for i := 0; i < len(order); i++ {
		for _, a := range order[i].Args {
			visit(a)
		}
	}
	slices.SortFunc(order, func(a, b *Node) int { return a.ID - b.ID })
	return order
}

// isMultipleOf reports whether x is a view of r, or of a product that has r as a factor.
func isMultipleOf(x, r *Node) bool {
	x = stripViews(x)
	return x == r || x.Is(kernel.Mul) && (stripViews(x.Args[0]) == r || stripViews(x.Args[1]) == r)
}
