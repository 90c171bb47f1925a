package logistic

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
)

// Accuracy bounds the error of [Problem.Minimise].
const Accuracy = 1e-12

// Objective returns the mean loss plus the penalty.
func (p *Problem) Objective(w []float64) float64 {
	var loss float64
	for _, e := range p.examples {
		m := e.margin(w)
		loss += max(-m, 0) + math.Log1p(math.Exp(-math.Abs(m)))
	}
	return loss/float64(len(p.examples)) + Penalty/2*floats.Dot(w, w)
}

func (p *Problem) gradient(g, w []float64) {
	floats.ScaleTo(g, Penalty, w)
	for _, e := range p.examples {
		slope := -e.label / (1 + math.Exp(e.margin(w))) / float64(len(p.examples)) / maxPixelValue
		for _, nonzero := range e.nonzeroPixels {
			g[nonzero.index] += slope * float64(nonzero.value)
		}
	}
}

func (p *Problem) hessian(h *mat.SymDense, w []float64) {
	h.Zero()
	upper := h.RawSymmetric()
	for _, e := range p.examples {
		curvature := 1 / (2 + 2*math.Cosh(e.margin(w))) / float64(len(p.examples)) / (maxPixelValue * maxPixelValue)
		for i, a := range e.nonzeroPixels {
			row, scale := upper.Data[int(a.index)*upper.Stride:], curvature*float64(a.value)
			for _, b := range e.nonzeroPixels[i:] {
				row[b.index] += scale * float64(b.value)
			}
		}
	}
	for i := range w {
		h.SetSym(i, i, h.At(i, i)+Penalty)
	}
}

// Minimise returns the minimum of the objective, by Newton's method from start.
func (p *Problem) Minimise(ctx context.Context, start []float64) (float64, error) {
	problem := optimize.Problem{
		Func: p.Objective, Grad: p.gradient, Hess: p.hessian,
		Status: func() (optimize.Status, error) { return optimize.NotTerminated, ctx.Err() },
	}
	// By strong convexity, the gap is at most |∇F|²/2λ.
	settings := optimize.Settings{GradientThreshold: math.Sqrt(2 * Penalty * Accuracy / float64(len(start)))}
	result, err := optimize.Minimize(problem, start, &settings, &optimize.Newton{})
	// The line search may fail once the remaining decrease is below the rounding error.
	if err != nil &&
		(result == nil || floats.Dot(result.Gradient, result.Gradient) > 2*Penalty*Accuracy || ctx.Err() != nil) {
		return 0, fmt.Errorf("finding the optimum: %w", err)
	}
	return result.F, nil
}
