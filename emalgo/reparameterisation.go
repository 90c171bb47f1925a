package emalgo

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sagd-go/sagd/autodiff/ops"
)

// A reparameterisation makes the latent variables an affine function of θ: x + Σ Δθⱼ(aⱼ + Bⱼx). Louis' identity holds
// under any change of variables. If a and B make the posterior of x locally independent of θ, little information is
// missing, and the identity no longer subtracts two large Monte Carlo estimates. Control variates have the same effect
// in a row of one variable, but a wide row would need too many.
//
// For a standard normal x and a complete-data score bᵀx + xᵀGx/2, the choice is a = b and B = G/2.
type reparameterisation struct {
	*joint
	offset, linearMap variable  // a and B, of the shapes (rows, p, width) and (rows, p·width, width)
	transformed       *ops.Node // x, as a function of u near its present value
	mixedDerivative   program   // the gradient in x of each complete score

	// The log-Jacobian of the change of variables adds these constants to the score and to the information.
	score       *mat.VecDense
	information *mat.Dense
}

func newReparameterisation(b *graphBuilder, j *joint) *reparameterisation {
	n, d, p := j.rowCount, j.width, len(j.u.data)
	r := &reparameterisation{joint: j, transformed: j.x.node}
	r.score, r.information = mat.NewVecDense(p, nil), mat.NewDense(p, p, nil)
	if d == 1 {
		return r
	}
	r.offset, r.linearMap = b.newVariable("offset", n, p, d), b.newVariable("linearMap", n, p*d, d)
	r.mixedDerivative = b.compileValues(ops.Transpose(b.buildJacobian(ops.Grad(j.atX, j.x.node), j.u), 1, 0, 2))
	linear := ops.Reshape(ops.MatMul(r.linearMap.node, ops.Reshape(j.x.node, n, d, 1)), n, p, d)
	derivatives := ops.Add(r.offset.node, linear)
	change := ops.Sub(j.u.node, ops.StopGradient(j.u.node))
	r.transformed = ops.Add(j.x.node, ops.Sum(ops.Mul(derivatives, ops.Reshape(change, p, 1)), 1))
	return r
}

// fitCoefficients sets a and B at the loaded iterate, by central differences of the mixed derivatives at x = ±1 along
// each axis.
func (r *reparameterisation) fitCoefficients(isTruncated []bool) error {
	d := r.width
	if d == 1 {
		return nil
	}
	clear(r.offset.data)
	clear(r.linearMap.data)
	defer clear(r.x.data)
	for k := range 2 * d {
		axis, sign := k/2, float64(1-2*(k%2))
		clear(r.x.data)
		for row := range r.rowCount {
			r.x.data[row*d+axis] = sign
		}
		if err := r.mixedDerivative.run(); err != nil {
			return err
		}
		for i, slope := range r.mixedDerivative.getOutput(0) {
			r.offset.data[i] += slope / float64(2*d)
			r.linearMap.data[i*d+axis] += sign * slope / 8
			r.linearMap.data[(i-i%d+axis)*d+i%d] += sign * slope / 8
		}
	}
	r.sumLogJacobianDerivatives(isTruncated)
	return nil
}

// sumLogJacobianDerivatives sets r.score to tr Bⱼ and r.information to tr BⱼBₖ. It first zeroes a and B in each
// truncated row, whose boundary must not depend on θ.
func (r *reparameterisation) sumLogJacobianDerivatives(isTruncated []bool) {
	d, p := r.width, r.score.Len()
	r.score.Zero()
	r.information.Zero()
	for row := range r.rowCount {
		offset, linearMap := r.offset.data[row*p*d:][:p*d], r.linearMap.data[row*p*d*d:][:p*d*d]
		if isTruncated[row] || slices.ContainsFunc(offset, isNonFinite) {
			clear(offset)
			clear(linearMap)
		}
		for j := range p {
			b := linearMap[j*d*d:][:d*d]
			for i := 0; i < len(b); i += d + 1 {
				r.score.SetVec(j, r.score.AtVec(j)+b[i])
			}
			for k := range p {
				r.information.Set(j, k, r.information.At(j, k)+floats.Dot(b, linearMap[k*d*d:][:d*d]))
			}
		}
	}
}
