package emalgo

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/validate"
)

// A laplaceApproximation is the normal approximation to each row's posterior at its mode. It only preconditions the
// chains and the importance sampler, so its error affects the cost of a fit and not its accuracy.
type laplaceApproximation struct {
	mode           []float64 // of each row, in w
	factor         []float64 // for each row, an upper triangular square root of the covariance
	logJointAtMode []float64 // the log joint of each row at its mode
	logDetFactor   float64   // the sum of the log determinants of the factors
}

// A modeFinder computes Laplace approximations by a damped Newton's method on all the rows at once.
type modeFinder struct {
	*joint
	direction                variable
	gradient, hessianProduct program
	hessian                  []float64 // of one row
}

func newModeFinder(b *graphBuilder, j *joint) *modeFinder {
	m := &modeFinder{joint: j, direction: b.newVariable("direction", j.width)}
	m.hessian = make([]float64, j.width*j.width)
	gradient := ops.Grad(j.atW, j.w.node)
	m.gradient = b.compileValues(j.atW, gradient)
	tangent := ops.Expand(m.direction.node, j.rowCount, j.width)
	m.hessianProduct = b.compileValues(ops.Neg(ops.JVP(gradient, j.w.node, tangent)))
	return m
}

// findModes returns the Laplace approximation at u, starting from w = start. Its logJointAtMode is not finite if the
// log joint is not finite at start.
func (m *modeFinder) findModes(u, start []float64) (laplaceApproximation, error) {
	const maxSteps, decrementTolerance = 100, 1e-10
	d := m.width
	values, err := m.evaluateRows(u, start)
	if err != nil {
		return laplaceApproximation{}, err
	}
	a := laplaceApproximation{mode: slices.Clone(start), logJointAtMode: values}
	a.factor = make([]float64, m.rowCount*d*d)
	if !validate.IsFinite(floats.Sum(a.logJointAtMode)) {
		return a, nil
	}

	step, hasFailed := make([]float64, len(start)), make([]bool, m.rowCount)
	for iteration := 0; ; iteration++ {
		if err := m.updateFactors(&a); err != nil {
			return laplaceApproximation{}, err
		}
		copy(step, m.gradient.getOutput(1))
		var unconverged []int
		for r := range m.rowCount {
			s := blas64.Vector{N: d, Inc: 1, Data: step[r*d:]}
			blas64.Trmv(blas.Trans, m.getRowFactor(a.factor, r), s)
			if !hasFailed[r] && blas64.Dot(s, s) > decrementTolerance {
				unconverged = append(unconverged, r)
			}
			blas64.Trmv(blas.NoTrans, m.getRowFactor(a.factor, r), s)
		}
		if unconverged == nil || iteration == maxSteps {
			return a, nil
		}
		failed, err := m.searchLine(&a, step, unconverged)
		if err != nil {
			return laplaceApproximation{}, err
		}
		for _, r := range failed {
			hasFailed[r] = true
		}
	}
}

// evaluateRows returns the log joint of each row.
func (m *modeFinder) evaluateRows(u, w []float64) ([]float64, error) {
	copy(m.u.data, u)
	copy(m.w.data, w)
	if err := m.gradient.run(); err != nil {
		return nil, err
	}
	return slices.Clone(m.gradient.getOutput(0)), nil
}

// searchLine runs a backtracking line search in each of rows, halving the step until the log joint rises. It returns
// the rows in which the search fails, and leaves m.gradient evaluated at the new modes.
func (m *modeFinder) searchLine(a *laplaceApproximation, step []float64, rows []int) (failed []int, err error) {
	d := m.width
	for length := 1.0; length > 1e-9 && len(rows) > 0; length /= 2 {
		for _, r := range rows {
			floats.AddScaledTo(m.w.data[r*d:][:d], a.mode[r*d:][:d], length, step[r*d:][:d])
		}
		if err := m.gradient.run(); err != nil {
			return nil, err
		}
		values := m.gradient.getOutput(0)
		rows = slices.DeleteFunc(rows, func(r int) bool {
			increases := values[r] > a.logJointAtMode[r] && validate.IsFinite(values[r])
			if increases {
				a.logJointAtMode[r] = values[r]
				copy(a.mode[r*d:][:d], m.w.data[r*d:])
			}
			return increases
		})
	}
	if len(rows) == 0 {
		return nil, nil
	}
	copy(m.w.data, a.mode)
	return rows, m.gradient.run()
}

// updateFactors sets a.factor to the inverse Cholesky factor of each row's negative Hessian at w.
func (m *modeFinder) updateFactors(a *laplaceApproximation) error {
	d := m.width
	for i := range d {
		clear(m.direction.data)
		m.direction.data[i] = 1
		if err := m.hessianProduct.run(); err != nil {
			return err
		}
		columns := m.hessianProduct.getOutput(0)
		for r := range m.rowCount {
			copy(a.factor[(r*d+i)*d:][:d], columns[r*d:])
		}
	}
	a.logDetFactor = 0
	for r := range m.rowCount {
		root := m.getRowFactor(a.factor, r)
		m.factoriseWithDamping(root.Data)
		lapack64.Trtri(root)
		for i := range d {
			clear(root.Data[i*d:][:i])
			a.logDetFactor += math.Log(root.Data[i*d+i])
		}
	}
	return nil
}

// factoriseWithDamping computes a Cholesky factor in place, with Levenberg–Marquardt damping of the diagonal if a is
// not positive definite.
func (m *modeFinder) factoriseWithDamping(a []float64) {
	d := m.width
	if !validate.IsFinite(floats.Sum(a)) {
		clear(a)
	}
	copy(m.hessian, a)
	for damping := 0.02; ; damping *= 10 {
		if _, ok := lapack64.Potrf(blas64.Symmetric{N: d, Stride: d, Uplo: blas.Upper, Data: a}); ok {
			return
		}
		copy(a, m.hessian)
		if damping > 1e12 {
			clear(a)
		}
		for i := 0; i < len(a); i += d + 1 {
			if a[i] += damping * math.Abs(a[i]); a[i] == 0 {
				a[i] = 1
			}
		}
	}
}

func (m *modeFinder) getRowFactor(factors []float64, row int) blas64.Triangular {
	d := m.width
	return blas64.Triangular{N: d, Stride: d, Uplo: blas.Upper, Diag: blas.NonUnit, Data: factors[row*d*d:][:d*d]}
}

// computeLogLik returns Laplace's approximation to the log-likelihood.
func (a laplaceApproximation) computeLogLik() float64 {
	return floats.Sum(a.logJointAtMode) + a.logDetFactor + float64(len(a.mode))*logRoot2Pi
}
