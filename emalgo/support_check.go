package emalgo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/validate"
)

// checkFixedSupport rejects a model in which a parameter moves a boundary of the support of the latent variables.
// Fisher's identity then lacks a boundary term, so the score would be wrong.
func (f *fit) checkFixedSupport(state *iterate) error {
	if !slices.Contains(state.isTruncated, true) {
		return nil
	}
	random := rand.New(rand.NewPCG(f.settings.Seed, 4))
	const directionCount = 4
	for range directionCount {
		outside := f.drawOverdispersed(state, 4, random)
		inside, err := f.bracketBoundary(state, outside)
		if err != nil {
			return err
		}
		for _, e := range f.coordinates.elements {
			if e.coordinate < 0 {
				continue
			}
			isMoved, err := f.isBoundaryMovedBy(state, e.coordinate, inside, outside)
			if err != nil {
				return err
			}
			if isMoved {
				return fmt.Errorf("the support of the latent variables depends on the parameter %s: "+
					"write them as functions of latent variables with fixed bounds", e.name)
			}
		}
	}
	return nil
}

// bracketBoundary bisects each row between its mode and outside, which it updates in place. It returns the ends of the
// brackets that are inside the support.
func (f *fit) bracketBoundary(state *iterate, outside []float64) ([]float64, error) {
	inside, middle, width := slices.Clone(state.mode), make([]float64, len(outside)), f.joint.width
	for range 30 {
		floats.Scale(0.5, floats.AddTo(middle, inside, outside))
		values, err := f.modeFinder.evaluateRows(state.u, middle)
		if err != nil {
			return nil, err
		}
		for r, value := range values {
			end := outside
			if validate.IsFinite(value) {
				end = inside
			}
			copy(end[r*width:][:width], middle[r*width:])
		}
	}
	return inside, nil
}

// isBoundaryMovedBy reports whether a small change of coordinate j moves the boundary between inside and outside, in a
// row whose density there is not negligible. Where the density is zero at the boundary, the boundary term vanishes.
func (f *fit) isBoundaryMovedBy(state *iterate, j int, inside, outside []float64) (bool, error) {
	const negligibleDrop = 10 // in log density
	for _, sign := range []float64{1, -1} {
		var values [2][]float64
		for k, w := range [][]float64{inside, outside} {
			u := slices.Clone(state.u)
			u[j] += sign * float64(2*k-1) * 1e-5 * max(f.coordinates.units[j], math.Abs(u[j]))
			var err error
			if values[k], err = f.modeFinder.evaluateRows(u, w); err != nil {
				return false, err
			}
		}
		for r, maximum := range state.logJointAtMode {
			if !validate.IsFinite(values[0][r]) && values[1][r] > maximum-negligibleDrop && validate.IsFinite(values[1][r]) {
				return true, nil
			}
		}
	}
	return false, nil
}
