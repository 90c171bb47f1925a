package emalgo

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/validate"
)

// An iterate is a value of the coordinates u, with the quantities that have been estimated there.
type iterate struct {
	laplaceApproximation
	u           []float64
	logLik      float64 // from fixedSeedDrawCount draws; not finite where the model is undefined
	isTruncated []bool  // the rows whose support has a boundary near the mode

	scale           []float64    // of each coordinate: the square root of its complete-data information
	constrainedMode []float64    // the latent variables at their modes
	moments         [2][]float64 // their mean deviation from it and its mean square, summed over the batches
	batches         []batchEstimate

	divergence *divergence // set if the maximum is at infinity
}

// evaluateIterate computes the Laplace approximation and logLik at u, warm-started at from. It does not run the chains.
func (f *fit) evaluateIterate(u []float64, from *iterate) (*iterate, error) {
	laplace, err := f.modeFinder.findModes(u, from.mode)
	if err != nil {
		return nil, err
	}
	state := &iterate{laplaceApproximation: laplace, u: u, logLik: math.NaN(), scale: make([]float64, len(u))}
	copy(state.scale, from.scale)
	if validate.IsFinite(floats.Sum(laplace.logJointAtMode)) {
		if err := f.importance.estimateWithFixedSeed(state); err != nil {
			return nil, err
		}
	}
	state.logLik, err = f.comm.AllReduceScalar(state.logLik)
	return state, err
}

// estimateQuadraticModel draws until it has at least batchCount batches, and averages them.
func (f *fit) estimateQuadraticModel(state *iterate, batchCount int) (*quadraticModel, error) {
	f.joint.loadIterate(state)
	for len(state.batches) < batchCount {
		if err := f.prepareSampler(state); err != nil {
			return nil, err
		}
		halves, err := f.sampler.drawBatch()
		if err != nil {
			return nil, err
		}
		if err := f.louis.addBatch(state, halves); err != nil {
			return nil, err
		}
		if err := f.allReduceBatch(state.batches[len(state.batches)-1]); err != nil {
			return nil, err
		}
		f.drawCount += f.counts.batchSize
	}
	return newQuadraticModel(state, f.coordinates, nil)
}

// prepareSampler warms the chains up at the loaded iterate, unless it is already currentIterate.
func (f *fit) prepareSampler(state *iterate) error {
	if f.currentIterate == state {
		return nil
	}
	f.currentIterate = state
	if state.constrainedMode == nil {
		if err := f.computeScales(state); err != nil {
			return err
		}
	}
	if err := f.louis.reparameterisation.fitCoefficients(state.isTruncated); err != nil {
		return err
	}
	return f.sampler.warmUp()
}

// computeScales sets it.scale and it.constrainedMode for the loaded iterate, and allocates it.moments.
func (f *fit) computeScales(state *iterate) error {
	x := f.joint.x.data
	floats.AddConst(math.Pi/3, x) // about 1, but irrational, to avoid exact zeros of the curvature
	err := f.diagonalHessian.run()
	if clear(x); err != nil {
		return err
	}
	curvatures := slices.Clone(f.diagonalHessian.getOutput(1))
	if err := f.comm.AllReduce(curvatures); err != nil {
		return err
	}
	for j, curvature := range curvatures {
		// A scale decreases by at most a factor of 4, since the curvature may be passing through zero.
		if state.scale[j] /= 4; validate.IsFinite(curvature) {
			state.scale[j] = max(state.scale[j], math.Sqrt(math.Abs(curvature)))
		}
		if state.scale[j] == 0 {
			state.scale[j] = 1
		}
	}
	if err := f.diagonalHessian.run(); err != nil {
		return err
	}
	state.constrainedMode = slices.Clone(f.diagonalHessian.getOutput(0))
	state.moments = [2][]float64{make([]float64, len(state.constrainedMode)), make([]float64, len(state.constrainedMode))}
	return nil
}

// recordIterate appends an iterate to the trace, and calls Settings.Callback.
func (f *fit) recordIterate(state *iterate, updates [][]float64) error {
	entry := Iterate{Params: f.coordinates.computeParams(state.u), LogLik: state.logLik, Draws: f.drawCount,
		Updates: updates}
	f.trace, f.drawCount = append(f.trace, entry), 0
	if f.settings.Callback != nil {
		return f.settings.Callback(entry)
	}
	return nil
}
