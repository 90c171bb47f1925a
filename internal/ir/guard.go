package ir

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/kernel"
)

// A zero adjoint times an infinite or NaN derivative is 0: the result does not depend on that element. The guarded
// products that ensure this cost more than plain ones, so a dataflow analysis in the reverse pass finds the nodes at
// which a non-finite value can coexist with a finite result, and only those are guarded.

// An absorption classifies which non-finite values of a node can coexist with a finite result.
type absorption uint8

const (
	absorbsNone     absorption = iota // a non-finite value makes the result non-finite
	absorbsInfinity                   // an activation function may saturate on it
	absorbsAll                        // it may be masked, not indexed, or the logarithm of a zero weight
)

// classifyAbsorption is the absorption by n alone of the values of its ith argument. A view is classified
// as if it were the only one; see adjoint.
func classifyAbsorption(n *Node, i int) absorption {
	switch {
	case n.Kind == KindView, n.Kind == KindGather, n.Is(kernel.Select), n.Is(kernel.Exp), n.Is(kernel.Expm1),
		i == 1 && (n.Is(kernel.MulNoNaN) || n.Is(kernel.DivNoNaN)),
		n.Is(kernel.Min), n.Is(kernel.Max) && !n.Args[1].Equals(0):
		return absorbsAll
	case n.Is(kernel.Max), n.Is(kernel.Sigmoid), n.Is(kernel.SigmoidTail), n.Is(kernel.Softplus), n.Is(kernel.Tanh),
		n.Is(kernel.Pow), n.Is(kernel.Div) && i == 1, n.Kind == KindReduce && n.Op == kernel.ReduceMax:
		return absorbsInfinity
	}
	return absorbsNone
}

// A guard is the dataflow state of one node's adjoint. Its methods build the products with that adjoint.
type guard struct {
	absorption         absorption // the minimum over all paths to the result
	nonFinite          bool       // the adjoint may be non-finite for a finite result, so a zero derivative must absorb it
	hasRootSingularity bool       // the adjoint may be infinite from a root at 0; only a constant 0 absorbs it
}

// merge is the guard of the sum of two adjoints.
func (s guard) merge(t guard) guard {
	return guard{min(s.absorption, t.absorption), s.nonFinite || t.nonFinite, s.hasRootSingularity || t.hasRootSingularity}
}

// propagate is the guard that n, whose own guard is s, passes to its ith argument.
func (s guard) propagate(n *Node, i int) guard {
	return guard{
		absorption:         max(s.absorption, classifyAbsorption(n, i)),
		nonFinite:          s.nonFinite || n.Is(kernel.MulNoNaN) || n.Is(kernel.DivNoNaN),
		hasRootSingularity: s.hasRootSingularity || n.Is(kernel.Sqrt) || n.Is(kernel.Pow),
	}
}

// isNeeded reports whether the product with a factor that may be non-finite must be guarded.
func (s guard) isNeeded() bool { return s.nonFinite || s.absorption != absorbsNone }

// mul is the adjoint g times a derivative that is finite wherever the op's arguments are.
func (s guard) mul(g, factor *Node) *Node {
	if isBounded(factor) {
		s = s.forBounded()
	}
	if s.isNeeded() {
		return mulNoNaN(g, factor)
	}
	return Mul(g, factor)
}

// forBounded is the guard for a factor that is finite unless it is NaN, or is assumed to be.
func (s guard) forBounded() guard {
	if s.absorption == absorbsInfinity {
		s.absorption = absorbsNone
	}
	return s
}

func isBounded(x *Node) bool {
	return x.Kind == KindNoise ||
		slices.ContainsFunc([]kernel.Op{kernel.Sigmoid, kernel.Tanh, kernel.Sin, kernel.Cos, kernel.Sign}, x.Is)
}

// dot is dotTo for an adjoint g, which has the shape of the whole product.
func (s guard) dot(g, factor *Node, to Shape) *Node {
	if !s.isNeeded() || isFiniteNonZero(g) || isFiniteNonZero(factor) {
		return dotTo(g, factor, to)
	}
	full, rank := g.Shape, len(to)
	g, factor = stripToRank(g, rank), stripToRank(factor, rank)
	product := BroadcastShape(g, factor)
	switch kept := product.clampShape(to); {
	case kept.Equal(product) && kept.Equal(factor.Shape), g.Shape.clampShape(kept).Equal(kept): // not a matrix product
		return sumTo(Expand(mulNoNaN(g, factor), full), to)
	case s.nonFinite && stripViews(factor).Is(kernel.MulNoNaN): // the factor is the adjoint of an earlier pass
		factor, g = sanitiseFactor(factor, g)
	case s.absorption != absorbsNone:
		g, factor = sanitiseFactor(g, factor)
	}
	return dotTo(Expand(g, full), factor, to)
}

// sanitiseFactor prepares a guarded matrix product for the plain kernels. Each slice of factor that multiplies one
// element of g is replaced by ones if it has a non-finite element, and that element of g becomes NaN unless it is 0.
// The new factor does not depend on g, so it can be hoisted out of a loop and shared by a batch.
func sanitiseFactor(g, factor *Node) (poisoned, finite *Node) {
	invalid := Scale(sumTo(StopGradient(factor), factor.Shape.clampShape(g.Shape)), 0) // 0 or NaN
	return mulNoNaN(g, Shift(invalid, 1)), Select(invalid, factor.Const(1), factor)
}

func mulNoNaN(g, factor *Node) *Node  { return Map(kernel.MulNoNaN, g, factor) }
func divNoNaN(g, divisor *Node) *Node { return Map(kernel.DivNoNaN, g, divisor) }

func isFiniteNonZero(x *Node) bool {
	x = stripBroadcast(x)
	return x.Kind == KindConst && math.Abs(x.Value) > 0 && !math.IsInf(x.Value, 0)
}

func stripViews(x *Node) *Node {
	for x.Kind == KindView {
		x = x.Args[0]
	}
	return x
}
