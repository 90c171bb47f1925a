package solvers

import (
	"math"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
)

// A Set is a closed convex set: a Box, a Ball, a Simplex or a Projection.
type Set interface {
	// project is the point of the set that is nearest to x.
	project(x *ir.Node) *ir.Node
}

// Box keeps each element between two bounds, which may be infinite.
type Box struct{ Lower, Upper float64 }

// Ball keeps the Euclidean norm of a parameter at or below Radius.
type Ball struct{ Radius float64 }

// Simplex keeps the elements of a parameter non-negative, with a sum of 1.
type Simplex struct{}

// Projection is a set of the user's own. It moves the elements of a parameter to the nearest point of the set.
type Projection func(theta []float64)

func (b Box) project(x *ir.Node) *ir.Node {
	if !(b.Lower < b.Upper) {
		ir.Fail("a Box needs Lower below Upper, not %v and %v; use math.Inf for an open side", b.Lower, b.Upper)
	}
	return ir.Min(ir.Max(x, x.Const(b.Lower)), x.Const(b.Upper))
}

func (b Ball) project(x *ir.Node) *ir.Node {
	ir.FailOnError(validate.Positive("Ball.Radius", b.Radius))
	radius := x.Const(b.Radius)
	return ir.Mul(x, ir.Div(radius, ir.Max(ir.Sqrt(ir.SumAll(ir.Square(x))), radius)))
}

// project lowers all the elements by one amount, such that those still positive sum to 1.
func (Simplex) project(x *ir.Node) *ir.Node {
	sorted := make([]float64, x.Shape.Size())
	return Projection(func(theta []float64) {
		copy(sorted, theta)
		slices.Sort(sorted)
		sum, shift := -1.0, math.Inf(-1)
		for i, v := range slices.Backward(sorted) {
			sum += v
			shift = max(shift, sum/float64(len(sorted)-i))
		}
		for i, v := range theta {
			theta[i] = max(v-shift, 0)
		}
	}).project(x)
}

func (p Projection) project(x *ir.Node) *ir.Node {
	if p == nil {
		ir.Fail("the Projection is nil")
	}
	size := x.Shape.Size()
	op := &ir.CustomCall{Do: func(dst unsafe.Pointer, args []unsafe.Pointer) error {
		theta := unsafe.Slice((*float64)(dst), size)
		copy(theta, unsafe.Slice((*float64)(args[0]), size))
		p(theta)
		return nil
	}}
	return ir.Convert(op.Apply(ir.Float64, x.Shape, ir.Convert(x, ir.Float64)), x.Type)
}

// apply is the proximal step: the θ in the set that minimises the penalty plus ‖θ − x‖²/(2·rate).
func (p Proximal) apply(x, rate *ir.Node) *ir.Node {
	if p.L1 > 0 {
		threshold := ir.Scale(rate, p.L1)
		x = ir.Sub(x, ir.Min(ir.Max(x, ir.Neg(threshold)), threshold))
	}
	if p.L2 > 0 {
		x = ir.Div(x, ir.Shift(ir.Scale(rate, p.L2), 1))
	}
	return p.project(x)
}

func (p Proximal) project(x *ir.Node) *ir.Node {
	if p.Set == nil {
		return x
	}
	return p.Set.project(x)
}

// penalty is what p adds to the objective.
func (p Proximal) penalty(x *ir.Node) *ir.Node {
	if p.L1 == 0 && p.L2 == 0 {
		return x.Const(0)
	}
	return ir.Add(ir.Scale(ir.SumAll(ir.Abs(x)), p.L1), ir.Scale(ir.SumAll(ir.Square(x)), p.L2/2))
}

// couplesElements reports whether the projection of some element depends on the others, at random points of several
// magnitudes. A product of intervals projects each element by itself.
func (p Projection) couplesElements(elementCount int) bool {
	random := rand.New(rand.NewPCG(1, 2))
	for _, magnitude := range []float64{1e-3, 1, 1e3, 1e9} {
		for range 4 {
			a, b, same := make([]float64, elementCount), make([]float64, elementCount), make([]bool, elementCount)
			for j := range a {
				a[j], b[j] = magnitude*random.NormFloat64(), magnitude*random.NormFloat64()
				if same[j] = random.IntN(2) == 0; same[j] {
					b[j] = a[j]
				}
			}
			p(a)
			p(b)
			for j := range a {
				if same[j] && math.Abs(a[j]-b[j]) > 0 {
					return true
				}
			}
		}
	}
	return false
}

// checkProjection refuses Adam on a set of the user's that is not a product of intervals.
func (p Proximal) checkProjection(rule Rule, param *ir.Node) {
	_, adam := rule.(Adam)
	if projection, _ := p.Set.(Projection); adam && projection != nil && projection.couplesElements(param.Shape.Size()) {
		ir.Fail("Adam scales each element separately, so it would miss the optimum on the Projection of %s, "+
			"which couples its elements: use another Rule", param.Name)
	}
}

// check refuses the combinations in which the iteration would converge to a point that is not the optimum.
func (p Proximal) check(rule Rule) {
	ir.FailOnError(validate.NonNegative("Proximal.L1", p.L1))
	ir.FailOnError(validate.NonNegative("Proximal.L2", p.L2))
	_, adam := rule.(Adam)
	_, stock := rule.(Stock)
	_, simplex := p.Set.(Simplex)
	_, ball := p.Set.(Ball)
	switch {
	case stock && p.L1+p.L2 > 0:
		ir.Fail("Proximal.L1 and L2 need the step size, which a Stock rule keeps to itself: use another Rule")
	case adam && (ball || simplex):
		ir.Fail("Adam scales each element separately, so it would miss the optimum on a %T: use another Rule", p.Set)
	case simplex && p.L1 > 0:
		ir.Fail("Proximal.L1 is constant on a Simplex: leave it out")
	}
}
