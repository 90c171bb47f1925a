package solvers

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// An activeSet holds the constraints and L1 penalties that are active at θ. They define the directions in which θ
// can move while the objective stays smooth.
type activeSet struct {
	fixed    []bool // for each element: it is at a bound, or at 0 under L1, and the gradient keeps it there
	l1, l2   []float64
	tangents []tangentPlane
}

// A tangentPlane keeps the step of the elements from start on orthogonal to normal.
type tangentPlane struct {
	start  int
	normal []float64
}

// findActiveSet finds the active set at theta, and adds the derivative of Proximal's penalties on it to gradient.
func findActiveSet(o *sampledObjective, theta, gradient []float64) *activeSet {
	f := &activeSet{fixed: make([]bool, len(theta))}
	for i, param := range o.params {
		for range param.Shape.Size() {
			f.l1, f.l2 = append(f.l1, o.proximal[i].L1), append(f.l2, o.proximal[i].L2)
		}
	}
	// An element is at a bound if projection undoes a short move down its gradient.
	moved, move := make([]float64, len(theta)), 0x1p-10*max(floats.Norm(theta, math.Inf(1)), 0x1p-20)
	for j, x := range theta {
		if x == 0 {
			f.fixed[j] = f.l1[j] > 0 && math.Abs(gradient[j]) <= f.l1[j]
			gradient[j] -= math.Copysign(f.l1[j], gradient[j])
		} else {
			gradient[j] += math.Copysign(f.l1[j], x) + f.l2[j]*x
		}
		moved[j] = x - math.Copysign(move, gradient[j])
	}
	o.projectPoint(moved)
	for j, x := range theta {
		f.fixed[j] = f.fixed[j] || moved[j] == x
	}
	start := 0
	for i, param := range o.params {
		end := start + param.Shape.Size()
		f.addTangentPlane(o.proximal[i].Set, start, theta[start:end], gradient[start:end])
		start = end
	}
	return f
}

// addTangentPlane handles the sets whose boundaries couple the elements of a parameter.
func (f *activeSet) addTangentPlane(set Set, start int, theta, gradient []float64) {
	const boundaryTolerance = 1e-5
	switch set := set.(type) {
	case Simplex:
		normal := make([]float64, len(theta))
		for j, x := range theta {
			f.fixed[start+j], normal[j] = x == 0, 1
		}
		f.tangents = append(f.tangents, tangentPlane{start, normal})
	case Ball:
		if floats.Norm(theta, 2) > set.Radius*(1-boundaryTolerance) && floats.Dot(theta, gradient) < 0 {
			f.tangents = append(f.tangents, tangentPlane{start, theta})
		}
	}
}

// restrict removes from residual the part that the constraints balance, in the metric of the squared scales.
func (f *activeSet) restrict(residual, scales []float64) {
	for j, scale := range scales {
		if scale == 0 {
			residual[j] = 0
		}
	}
	for _, t := range f.tangents {
		part, along, length := residual[t.start:][:len(t.normal)], 0.0, 0.0
		for j, n := range t.normal {
			weight := n * scales[t.start+j] * scales[t.start+j]
			along, length = along+weight*part[j], length+weight*n
		}
		if length > 0 {
			floats.AddScaled(part, -along/length, t.normal)
		}
	}
}

// move returns theta + fraction·step, in which an element under L1 stops at 0.
func (f *activeSet) move(theta, step []float64, fraction float64) []float64 {
	point := floats.AddScaledTo(make([]float64, len(theta)), theta, fraction, step)
	for j, x := range theta {
		if f.l1[j] > 0 && x*point[j] < 0 {
			point[j] = 0
		}
	}
	return point
}
