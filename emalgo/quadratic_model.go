package emalgo

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/internal/validate"
)

const (
	minBatchesForVariance = 4     // the fewest from which a Monte Carlo error is estimated
	minBatchCount         = 8     // the fewest from which it is reported
	singularCurvature     = 1e-10 // the threshold for a zero eigenvalue, relative to the complete-data information
	boundaryGain          = 0.002 // the remaining gain in log-likelihood below which a bound is active
)

// An eigenpair is an eigenvector and eigenvalue of the information, with the coordinates scaled by iterate.scale.
type eigenpair struct {
	direction                    *mat.VecDense
	slope, curvature             float64 // of the log-likelihood, and of its negative
	slopeStdErr, curvatureStdErr float64 // by Monte Carlo
}

// A quadraticModel is the second-order approximation to the log-likelihood, from the batches of one iterate.
type quadraticModel struct {
	iterate      *iterate
	score        *mat.VecDense
	information  *mat.Dense
	activeBounds []bool          // the coordinates that are at a boundary
	eigenpairs   []eigenpair     // of the other coordinates, by ascending curvature
	nullSpace    []*mat.VecDense // the directions without curvature, in scaled coordinates
}

// newQuadraticModel averages the batches of an iterate. Its active set holds the coordinates in fixedAtZero, and those
// that have reached a bound.
func newQuadraticModel(state *iterate, c *coordinates, fixedAtZero []bool) (*quadraticModel, error) {
	p := len(state.u)
	q := &quadraticModel{iterate: state, score: mat.NewVecDense(p, nil), information: mat.NewDense(p, p, nil)}
	q.activeBounds = make([]bool, p)
	for _, b := range state.batches {
		q.score.AddVec(q.score, b.score)
		q.information.Add(q.information, b.information)
	}
	q.score.ScaleVec(1/float64(len(state.batches)), q.score)
	q.information.Scale(1/float64(len(state.batches)), q.information)
	if !validate.IsFinite(mat.Sum(q.score) + mat.Sum(q.information)) {
		return nil, errors.New("the derivatives of Model.LogJoint are not finite at some draws of the latent variables")
	}

	var active []int
	for j := range p {
		// Near a bound, the slope in a log or logit coordinate is about the log-likelihood that is left to gain.
		gain, curvature := q.score.AtVec(j)*c.bounds[j].BoundDirection(state.u[j]), q.information.At(j, j)
		isAtBound := gain > 0 && gain < boundaryGain && -gain/2 < curvature && curvature < 2*boundaryGain
		q.activeBounds[j] = isAtBound || fixedAtZero != nil && fixedAtZero[j]
		if !q.activeBounds[j] {
			active = append(active, j)
		}
	}
	if active == nil {
		return q, nil
	}
	return q, q.decompose(active)
}

func (q *quadraticModel) decompose(active []int) error {
	scale := q.iterate.scale
	scaled := mat.NewSymDense(len(active), nil)
	for a, j := range active {
		for b, k := range active {
			scaled.SetSym(a, b, q.information.At(j, k)/scale[j]/scale[k])
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(scaled, true) {
		return errors.New("the eigendecomposition of the observed information did not converge")
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)

	for k, curvature := range eigen.Values(nil) {
		v := mat.Col(nil, k, &vectors)
		sign := math.Copysign(1, floats.Max(v)+floats.Min(v)) // makes the largest element positive
		unit, direction := mat.NewVecDense(len(scale), nil), mat.NewVecDense(len(scale), nil)
		for a, j := range active {
			unit.SetVec(j, sign*v[a])
			direction.SetVec(j, sign*v[a]/scale[j])
		}
		a := eigenpair{direction: direction, slope: mat.Dot(direction, q.score), curvature: curvature}
		if math.Abs(curvature) < singularCurvature && a.slope*a.slope < 1e-4*max(math.Abs(curvature), 1e-16) {
			q.nullSpace = append(q.nullSpace, unit)
			continue
		}
		a.slopeStdErr = q.computeBatchStdErr(func(b batchEstimate) float64 { return mat.Dot(direction, b.score) })
		a.curvatureStdErr = q.computeBatchStdErr(func(b batchEstimate) float64 {
			return mat.Inner(direction, b.information, direction)
		})
		if count := len(q.iterate.batches); count < minBatchesForVariance {
			variance := mat.Inner(direction, q.iterate.batches[0].scoreCovariance, direction)
			a.slopeStdErr = math.Sqrt(max(0, variance) / float64(count))
		}
		q.eigenpairs = append(q.eigenpairs, a)
	}
	return nil
}

// computeBatchStdErr returns the batch-means standard error of f, or 0 with fewer than minBatchesForVariance batches.
func (q *quadraticModel) computeBatchStdErr(f func(batchEstimate) float64) float64 {
	if len(q.iterate.batches) < minBatchesForVariance {
		return 0
	}
	values := convertSlice(q.iterate.batches, f)
	return stat.StdErr(stat.StdDev(values, nil), float64(len(values)))
}

// computeCovariance returns the pseudo-inverse of the information, with the absolute values of its eigenvalues.
func (q *quadraticModel) computeCovariance() *mat.SymDense {
	cov := mat.NewSymDense(q.score.Len(), nil)
	for _, a := range q.eigenpairs {
		cov.SymRankOne(cov, 1/math.Abs(a.curvature), a.direction)
	}
	return cov
}

// computeStdErrs returns the square roots of the covariance's diagonal.
func (q *quadraticModel) computeStdErrs() []float64 {
	cov, se := q.computeCovariance(), make([]float64, q.score.Len())
	for j := range se {
		se[j] = math.Sqrt(cov.At(j, j))
	}
	return se
}

// computeNewtonStep returns the covariance times the score.
func (q *quadraticModel) computeNewtonStep() *mat.VecDense {
	var step mat.VecDense
	step.MulVec(q.computeCovariance(), q.score)
	return &step
}

// computeStepCovariance returns the Monte Carlo covariance of Newton's step.
func (q *quadraticModel) computeStepCovariance() *mat.SymDense {
	cov, step, count := q.computeCovariance(), q.computeNewtonStep(), float64(len(q.iterate.batches))
	sum := mat.NewSymDense(step.Len(), nil)
	var residual, stepError mat.VecDense
	for _, b := range q.iterate.batches {
		residual.MulVec(b.information, step)
		residual.SubVec(b.score, &residual) // this batch's predicted score after the step
		stepError.MulVec(cov, &residual)
		sum.SymRankOne(sum, 1/(count*max(1, count-1)), &stepError)
	}
	return sum
}

// computeRelativeMCError returns the largest Monte Carlo error of any estimate or standard error, as a fraction of that
// standard error. The latter is inflated, because the information has a skewed distribution whose variance a few
// batches tend to underestimate.
func (q *quadraticModel) computeRelativeMCError() float64 {
	inflation := 1 + 4/math.Sqrt(float64(len(q.iterate.batches)))
	cov, stepCov, maxError := q.computeCovariance(), q.computeStepCovariance(), 0.0
	for j := range q.score.Len() {
		if variance := cov.At(j, j); variance > 0 && !q.iterate.divergence.includesCoordinate(j) {
			column := mat.NewVecDense(q.score.Len(), mat.Col(nil, j, cov))
			mcError := q.computeBatchStdErr(func(b batchEstimate) float64 {
				return mat.Inner(column, b.information, column)
			})
			maxError = max(maxError, math.Sqrt(stepCov.At(j, j)/variance), inflation*mcError/variance/2)
		}
	}
	return maxError
}

// isFlatIn reports whether coordinate j lies in the null space of the information.
func (q *quadraticModel) isFlatIn(j int) bool {
	squaredNorm := 0.0
	for _, v := range q.nullSpace {
		squaredNorm += v.AtVec(j) * v.AtVec(j)
	}
	return squaredNorm > 0.99
}

// isImprovable reports whether the iterate is a saddle point, or Newton's step is both significant and longer than
// stdErrCount standard errors.
func (q *quadraticModel) isImprovable(stdErrCount float64) bool {
	return q.hasNegativeCurvature() || q.isScoreSignificant() && !q.isStepWithin(stdErrCount)
}

// hasNegativeCurvature reports whether the information has a significantly negative eigenvalue, as at a saddle point.
func (q *quadraticModel) hasNegativeCurvature() bool {
	return len(q.eigenpairs) > 0 && q.eigenpairs[0].curvature < -3*q.eigenpairs[0].curvatureStdErr
}

// isScoreSignificant reports whether the squared norm of the score exceeds 6 times its Monte Carlo variance.
func (q *quadraticModel) isScoreSignificant() bool {
	signal, noise := 0.0, 0.0
	for _, a := range q.eigenpairs {
		signal += a.slope * a.slope / math.Abs(a.curvature)
		noise += a.slopeStdErr * a.slopeStdErr / math.Abs(a.curvature)
	}
	return signal > 6*noise
}

// isStepWithin reports whether Newton's step changes no coordinate by more than stdErrCount standard errors.
func (q *quadraticModel) isStepWithin(stdErrCount float64) bool {
	step := q.computeNewtonStep()
	for j, se := range q.computeStdErrs() {
		if math.Abs(step.AtVec(j)) > stdErrCount*se && !q.iterate.divergence.includesCoordinate(j) {
			return false
		}
	}
	return true
}

// computeTrustRegionStep returns the optimal step within radius, with its length and its predicted gain.
func (q *quadraticModel) computeTrustRegionStep(radius float64) (step *mat.VecDense, length, gain float64) {
	slopes, curvatures := make([]float64, len(q.eigenpairs)), make([]float64, len(q.eigenpairs))
	for k, a := range q.eigenpairs {
		slopes[k], curvatures[k] = a.slope, a.curvature
		if a.curvature < 0 && math.Abs(a.slope) < 3*a.slopeStdErr+1e-9 {
			slopes[k] = 0 // so that Monte Carlo error does not choose the direction out of a saddle point
		}
	}
	step = mat.NewVecDense(q.score.Len(), nil)
	coefficients := solveTrustRegion(slopes, curvatures, radius)
	for k, t := range coefficients {
		step.AddScaledVec(step, t, q.eigenpairs[k].direction)
		gain += slopes[k]*t - curvatures[k]*t*t/2
	}
	return step, floats.Norm(coefficients, 2), gain
}
