package ir

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/kernel"
)

// Grad is the gradient of the sum of y's elements with respect to each of the variables wrt.
func Grad(y *Node, wrt ...*Node) []*Node { return Pullback([]*Node{y}, []*Node{y.Full(1)}, wrt) }

// Pullback is the vector-Jacobian product: the gradient of Σ ys[i]·weights[i] with respect to each of the variables
// wrt, with the weights held constant. It is zero for a variable on which no y depends.
func Pullback(ys, weights, wrt []*Node) []*Node {
	p := newReversePass(TopologicalSort(ys...), wrt...)
	for i, y := range ys {
		p.addTerm(y, weights[i], guard{})
	}
	return p.run()
}

// A reversePass propagates adjoints through a topologically sorted list of nodes.
type reversePass struct {
	order, wrt []*Node
	active     map[*Node]bool // the nodes that depend on wrt
	unbounded  map[*Node]bool // the nodes that depend on a logarithm or on an infinite constant
	adjoints   map[*Node]*adjoint
	skipLimits bool // omit the limits at singularities; set in the nested pass that computes one
}

// An adjoint collects the terms that the consumers of one node send to it.
type adjoint struct {
	terms []*Node
	guard guard

	// Views absorb nothing if together they select every element.
	viewLayouts    []Layout
	viewAbsorption absorption // the maximum over the views
}

func newReversePass(order []*Node, wrt ...*Node) *reversePass {
	infinite := slices.DeleteFunc(slices.Clone(order), func(n *Node) bool {
		return !n.Is(kernel.Log) && !n.Is(kernel.Log1p) && !math.IsInf(n.Value, 0)
	})
	return &reversePass{
		order: order, wrt: wrt, adjoints: map[*Node]*adjoint{},
		active: Dependents(order, wrt...), unbounded: Dependents(order, infinite...),
	}
}

func (p *reversePass) addTerm(x, term *Node, s guard) *adjoint {
	a := p.adjoints[x]
	if a == nil {
		a = &adjoint{guard: s}
		p.adjoints[x] = a
	}
	a.terms = append(a.terms, term)
	a.guard = a.guard.merge(s)
	return a
}

// run returns the adjoint of each of p.wrt.
func (p *reversePass) run() []*Node {
	for _, n := range slices.Backward(p.order) {
		a := p.adjoints[n]
		if !p.active[n] || a == nil || len(n.Args) == 0 {
			continue
		}
		s := a.guard
		if coversAll(a.viewLayouts, n.Shape.Size()) {
			s.absorption = min(s.absorption, a.viewAbsorption)
		}
		for i, g := range p.pullback(n, accumulateAdjoints(a.terms), s) {
			if g == nil || g.Equals(0) {
				continue
			}
			if arg := p.addTerm(n.Args[i], g, s.propagate(n, i)); n.Kind == KindView {
				arg.viewLayouts = append(arg.viewLayouts, n.Layouts[0])
				arg.viewAbsorption = max(arg.viewAbsorption, s.absorption)
			}
		}
	}
	grads := make([]*Node, len(p.wrt))
	for i, x := range p.wrt {
		if grads[i] = x.Full(0); p.adjoints[x] != nil {
			grads[i] = accumulateAdjoints(p.adjoints[x].terms)
		}
	}
	return grads
}

// Pushforward is the Jacobian-vector product: the derivative of each of ys as the variables wrt move in the given
// directions. A pullback is linear in its weights, so a second pullback, with respect to those, transposes it. The
// weights then remain only in tests of whether an adjoint is 0, so they are replaced by ones.
func Pushforward(ys, wrt, directions []*Node) []*Node {
	weights := make([]*Node, len(ys))
	ones := map[*Node]*Node{}
	for i, y := range ys {
		weights[i] = y.Graph.Input("", y.Type, y.Shape)
		ones[weights[i]] = y.Full(1)
	}
	return Substitute(ones, Pullback(Pullback(ys, weights, wrt), directions, weights)...)
}

// accumulateAdjoints sums terms of one shape. It merges the Embed nodes among them, such as the adjoints of slices,
// into one.
func accumulateAdjoints(terms []*Node) *Node {
	sum := terms[0].Full(0)
	var parts []*Node
	var layouts []Layout
	for _, t := range terms {
		if t.Kind == KindEmbed {
			parts, layouts = append(parts, t.Args...), append(layouts, t.Layouts...)
		} else {
			sum = Add(sum, t)
		}
	}
	if parts != nil {
		sum = Add(sum, Embed(sum.Shape, parts, layouts))
	}
	return sum
}

// pullback returns the adjoint of each active argument of n, or nil, given the adjoint g of n.
func (p *reversePass) pullback(n, g *Node, s guard) []*Node {
	grads := make([]*Node, len(n.Args))
	if n.Type == Int {
		return grads
	}
	if n.Kind == KindCustomCall {
		return n.CustomCall.Pullback(n.Args, n, g)
	}
	for i, x := range n.Args {
		if !p.active[x] || x.Type == Int {
			continue
		}
		if n.IsProduct() && n.Args[0] == n.Args[1] {
			grads[0] = p.pullbackArg(n, Scale(g, 2), 0, s) // a square
			break
		}
		grads[i] = p.pullbackArg(n, g, i, s)
	}
	return grads
}

func (p *reversePass) pullbackArg(n, g *Node, i int, s guard) *Node {
	x := n.Args[i]
	if n.IsProduct() {
		factor := n.Args[1-i]
		if !p.unbounded[factor] && (n.Op == kernel.Dot || factor.Shape.Size() < n.Shape.Size()) {
			s = s.forBounded() // the weights and inputs of a layer, which a guard would slow down
		}
		s.nonFinite = s.nonFinite || s.hasRootSingularity && !p.active[factor]
	}
	switch n.Kind {
	case KindMap:
		if term := p.differentiateElementwise(n, g, i, s); term != nil {
			return SumTo(Expand(term, n.Shape), x.Shape)
		}
	case KindReduce:
		switch n.Op {
		case kernel.Sum:
			return Expand(g, x.Shape)
		case kernel.Dot:
			return s.dot(Expand(g, BroadcastShape(n.Args...)), n.Args[1-i], x.Shape)
		}
		ties := Map(kernel.Equal, x, n) // they share the gradient equally
		count := sumTo(ties, n.Shape)   // 0 if the maximum is NaN
		if s = s.forBounded(); !s.isNeeded() {
			return Mul(ties, Div(g, count))
		}
		return s.mul(g, Mul(ties, Div(count.Const(1), count)))
	case KindView:
		return viewAdjoint(g, n.Layouts[0], x.Shape)
	case KindEmbed:
		return View(g, n.Layouts[i])
	case KindGather:
		return Scatter(g, n.Args[1], n.Axis, x.Shape, n.Name)
	case KindScatter:
		return Expand(Gather(g, n.Args[1], n.Axis, n.Name), x.Shape)
	}
	return nil
}

// viewAdjoint returns a tensor of the given shape in which each element of g is added at the index that l selects.
func viewAdjoint(g *Node, l Layout, shape Shape) *Node {
	l.Shape = l.UnbroadcastShape()
	g = sumTo(g, l.Shape)
	axes := l.sortAxesByStride()
	if !l.permute(axes).Contiguous(shape.Size()) {
		return Embed(shape, []*Node{g}, []Layout{l})
	}
	if g.Kind == KindReduce && g.Op == kernel.Dot && !l.Contiguous(shape.Size()) {
		// A product can be formed in any order of its axes, which saves transposing it afterwards.
		a, b := Transpose(g.Args[0], axes...), Transpose(g.Args[1], axes...)
		return Reshape(dotTo(a, b, l.permute(axes).Shape), shape)
	}
	if l.Contiguous(shape.Size()) {
		return reshapeUnderScale(g, shape)
	}
	return Reshape(Transpose(g, axes...), shape)
}

// reshapeUnderScale is Reshape with a negation or a scalar factor kept outermost, so that a later sum can fold it in.
func reshapeUnderScale(x *Node, shape Shape) *Node {
	switch {
	case x.Is(kernel.Neg):
		return Neg(reshapeUnderScale(x.Args[0], shape))
	case x.Is(kernel.Mul) && len(x.Args[0].Shape) == 0:
		return Mul(x.Args[0], Reshape(x.Args[1], shape))
	case x.Is(kernel.Mul) && len(x.Args[1].Shape) == 0:
		return Mul(Reshape(x.Args[0], shape), x.Args[1])
	}
	return Reshape(x, shape)
}
