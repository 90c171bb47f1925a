package emalgo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/validate"
)

// drawOverdispersed returns a value of w that is the given number of posterior standard deviations from each mode.
func (f *fit) drawOverdispersed(state *iterate, deviations float64, random *rand.Rand) []float64 {
	w, width := make([]float64, len(state.mode)), f.joint.width
	for r := range f.joint.rowCount {
		row := blas64.Vector{N: width, Inc: 1, Data: w[r*width:][:width]}
		for i := range row.Data {
			row.Data[i] = math.Copysign(deviations*(0.5+random.Float64()), random.NormFloat64())
		}
		blas64.Trmv(blas.NoTrans, f.modeFinder.getRowFactor(state.factor, r), row)
	}
	floats.Add(w, state.mode)
	return w
}

// findMissedMode restarts the search for the modes from overdispersed values. If modes that the chains cannot reach
// would add more than 10·Tolerance to the log-likelihood, it describes the largest. Otherwise it returns "".
func (f *fit) findMissedMode(state *iterate) (string, error) {
	random := rand.New(rand.NewPCG(f.settings.Seed, 3))
	starts := [][]float64{floats.ScaleTo(make([]float64, len(state.mode)), -1, state.mode)}
	for _, deviations := range []float64{8, 30} {
		w := f.drawOverdispersed(state, deviations, random)
		opposite := floats.ScaleTo(make([]float64, len(w)), 2, state.mode)
		floats.Sub(opposite, w)
		starts = append(starts, w, opposite)
	}
	missed, largest, description := make([]float64, f.joint.rowCount), 0.0, "" // the log-likelihood that each row lacks
	for _, start := range starts {
		other, err := f.findModesFrom(state, start)
		if err != nil {
			return "", err
		}
		isSeparated, err := f.findSeparatedRows(state, other)
		if err != nil {
			return "", err
		}
		for r := range missed {
			if isSeparated[r] {
				ratio := math.Exp(f.computeLogMass(other, r) - f.computeLogMass(state.laplaceApproximation, r))
				if missed[r] = max(missed[r], math.Log1p(ratio)); missed[r] > largest {
					largest, description = missed[r], f.describeModes(state.laplaceApproximation, other, r)
				}
			}
		}
	}
	total, err := f.comm.AllReduceScalar(floats.Sum(missed))
	if err != nil || !(total > 10*f.settings.Tolerance) {
		return "", err
	}
	descriptions, err := collective.AllGather(f.comm, description)
	if err != nil {
		return "", err
	}
	return slices.Max(descriptions), nil
}

// findModesFrom calls findModes, with the known mode as the start of each row whose start is outside the support.
func (f *fit) findModesFrom(state *iterate, start []float64) (laplaceApproximation, error) {
	values, err := f.modeFinder.evaluateRows(state.u, start)
	if err != nil {
		return laplaceApproximation{}, err
	}
	width := f.joint.width
	for r, value := range values {
		if !validate.IsFinite(value) {
			copy(start[r*width:][:width], state.mode[r*width:])
		}
	}
	return f.modeFinder.findModes(state.u, start)
}

// findSeparatedRows marks the rows in which the density has a barrier between two modes that the chains rarely cross.
func (f *fit) findSeparatedRows(state *iterate, other laplaceApproximation) ([]bool, error) {
	const minBarrier = 4 // in log density
	isSeparated, w := make([]bool, f.joint.rowCount), make([]float64, len(state.mode))
	for _, fraction := range []float64{0.25, 0.5, 0.75} {
		floats.AddScaledTo(w, state.mode, fraction, floats.SubTo(w, other.mode, state.mode))
		values, err := f.modeFinder.evaluateRows(state.u, w)
		if err != nil {
			return nil, err
		}
		for r, value := range values {
			barrier := min(state.logJointAtMode[r], other.logJointAtMode[r]) - value
			drop := state.logJointAtMode[r] - value
			isSeparated[r] = isSeparated[r] || barrier > minBarrier || drop > 2*minBarrier && barrier > 0.1
		}
	}
	return isSeparated, nil
}

// computeLogMass returns Laplace's approximation to the log integral of one row, up to a constant.
func (f *fit) computeLogMass(modes laplaceApproximation, row int) float64 {
	logMass, root := modes.logJointAtMode[row], f.modeFinder.getRowFactor(modes.factor, row)
	for i := range root.N {
		logMass += math.Log(root.Data[i*root.N+i])
	}
	return logMass
}

// describeModes names the latent variable of a row in which two modes differ most.
func (f *fit) describeModes(first, second laplaceApproximation, row int) string {
	index, largest := 0, 0.0
	for i, slot := range f.joint.slots {
		if distance := math.Abs(first.mode[slot] - second.mode[slot]); f.joint.getRow(i) == row && distance > largest {
			index, largest = i, distance
		}
	}
	bounds, slot := f.latents.getBounds(index), f.joint.slots[index]
	return fmt.Sprintf("%s has modes at %.4g and %.4g", formatFlatElementName(f.latents.nodes, index),
		bounds.Constrain(first.mode[slot]), bounds.Constrain(second.mode[slot]))
}
