package mcmc

import (
	"fmt"
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// A DivergenceError says where a chain failed, and what to change.
type DivergenceError struct {
	Step     int    // the number of steps that the chain had taken, warm-up included
	Chain    int    // the index of the chain
	Variable string // the name of the latent, or "V" for the potential
	Index    []int  // the coordinates of the element of that variable
	Cause    string
	Advice   string
}

func (e *DivergenceError) Error() string {
	if e == nil {
		return "<nil>"
	}
	event := fmt.Sprintf("diverged at step %d", e.Step)
	if e.Step == 0 {
		event = "cannot start"
	}
	return fmt.Sprintf("the chain %s: %s %s; %s", event, ir.ElementName(e.Variable, e.Index), e.Cause, e.Advice)
}

// newDivergenceError describes an element of a variable v that is shaped like a position, or like the rows.
func (s *state) newDivergenceError(name string, v *ir.Node, index int, cause, advice string) error {
	e := &DivergenceError{Step: s.Steps, Variable: name, Index: v.Shape.Unravel(index), Cause: cause, Advice: advice}
	if s.chainCount > 0 {
		e.Chain, e.Index = e.Index[0], e.Index[1:]
	}
	return e
}

// checkFinite returns a *DivergenceError if the position, or the cached V or ∇V, is not finite.
func (h *hamiltonian) checkFinite() error {
	advice := "start inside any bounds, where V and its gradient are finite, and check V's other inputs"
	if h.Steps > 0 && !h.Adapts() {
		advice += ", or lower StepSize"
	}
	for _, x := range h.Position {
		if j := findNonFinite(x); j >= 0 {
			return h.newDivergenceError(x.Name, x, j, fmt.Sprint("is ", x.At(j)), advice)
		}
	}
	for i, g := range h.Gradient() {
		if x, j := h.Position[i], findNonFinite(g); j >= 0 {
			cause := fmt.Sprintf("is %.4g, where the gradient of V is %v", x.At(j), g.At(j))
			return h.newDivergenceError(x.Name, x, j, cause, advice)
		}
	}
	return h.checkFinitePotential(advice)
}

func (h *hamiltonian) checkFinitePotential(advice string) error {
	if j := findNonFinite(h.Potential()); j >= 0 {
		return h.newDivergenceError("V", h.Potential(), j, fmt.Sprint("is ", h.Potential().At(j)), advice)
	}
	return nil
}

// describeMaxMomentum returns the largest |ρ| or the first NaN, and a *DivergenceError that names its element.
func (s *state) describeMaxMomentum(advice string) (magnitude float64, err error) {
	var latent, index int
	for i, rho := range s.momentum {
		for j := 0; j < rho.Shape.Size() && !math.IsNaN(magnitude); j++ {
			if m := math.Abs(rho.At(j)); !(m <= magnitude) {
				latent, index, magnitude = i, j, m
			}
		}
	}
	x := s.Position[latent]
	cause := fmt.Sprintf("is %.4g, with a momentum of %.4g where about 1 is expected",
		x.At(index), s.momentum[latent].At(index))
	return magnitude, s.newDivergenceError(x.Name, x, index, cause, advice)
}

// findNonFinite returns the index of the first element of a variable that is infinite or NaN, or −1.
func findNonFinite(v *ir.Node) int {
	if v.Type == ir.Float32 {
		return slices.IndexFunc(ir.Elements[float32](v), func(x float32) bool { return x*0 != 0 })
	}
	return slices.IndexFunc(ir.Elements[float64](v), func(x float64) bool { return x*0 != 0 })
}
