package emalgo

import (
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/sagd-go/sagd/autodiff/ops"
)

// maxRegressionWidth is the maximum row width for a regression on control variates, whose draws grow with the width.
const maxRegressionWidth = 24

// buildControlVariates stacks the constant 1 and Stein's zero-mean control variates ψ = φ′ + φ·∇L, for monomials φ of
// x. Under a normal posterior they span polynomials, of a lower degree in a wider row. The draws x and the gradients
// have the shape (chunkSize, rowCount, width), and the result (controls, chunkSize, rowCount).
func buildControlVariates(b *graphBuilder, j *joint, x, gradient *ops.Node) *ops.Node {
	d, degree := j.width, 0
	switch {
	case d <= 2:
		degree = 4
	case d <= maxRegressionWidth:
		degree = 2
	}
	x, gradient = ops.Transpose(x, 2, 0, 1), ops.Transpose(gradient, 2, 0, 1)
	parts := []*ops.Node{b.newConstant(1, 1, j.chunkSize, j.rowCount)}
	power, slope := b.newConstant(1), b.newConstant(0)
	for k := range degree {
		parts = append(parts, ops.Add(ops.Mul(power, gradient), slope))
		power, slope = ops.Mul(power, x), ops.Mul(power, k+1)
	}
	for i := 1; i < d && d <= 5; i++ {
		parts = append(parts, ops.Mul(ops.Slice(gradient, 0, i, i+1), ops.Slice(x, 0, 0, i)))
	}
	return ops.Concat(0, parts...)
}

// crossFitCoefficients computes the coefficients λ for one half of the draws. For any function f, adding Σ (λ·ψ)f over
// this half to the other half's mean of f removes the component that a regression on ψ explains. Cross-fitting avoids
// the bias of fitting and applying the regression on the same draws, which grows with the number of rows.
//
// The Gram matrices Σψψᵀ have the shape (q, q, rowCount), and λ has (q, rowCount). Stein's identity does not hold in a
// row whose density is truncated, so λ is zero there.
func crossFitCoefficients(lambda, ownGram, otherGram []float64, isTruncated []bool) {
	rowCount := len(isTruncated)
	q := len(lambda) / rowCount
	gram := blas64.Symmetric{N: q, Stride: q, Uplo: blas.Upper, Data: make([]float64, q*q)}
	means := blas64.Vector{N: q, Inc: 1, Data: make([]float64, q)}
	clear(lambda)
	for r := range rowCount {
		for i := range gram.Data {
			gram.Data[i] = ownGram[i*rowCount+r]
		}
		root, ok := lapack64.Potrf(gram)
		for i := 0; ok && i < q; i++ { // The controls are nearly collinear if a chain has barely moved.
			pivot := root.Data[i*q+i]
			ok = pivot*pivot > 1e-8*ownGram[(i*q+i)*rowCount+r]
		}
		if !ok || isTruncated[r] {
			continue
		}
		means.Data[0] = 0
		for i := 1; i < q; i++ {
			means.Data[i] = -otherGram[i*rowCount+r] / otherGram[r]
		}
		blas64.Trsv(blas.Trans, root, means)
		blas64.Trsv(blas.NoTrans, root, means)
		for i, x := range means.Data {
			lambda[i*rowCount+r] = x
		}
	}
}

// applyGradientControlVariate applies the control variate ∇L to rows wider than maxRegressionWidth. Under a normal
// posterior the optimal coefficient for any f is its gradient at the mode, so the correction is the directional
// derivative of f along the mean of ∇L. Two weighted pseudo-draws give that derivative as a central difference.
func (l *louisEstimator) applyGradientControlVariate(isTruncated []bool) error {
	if l.width <= maxRegressionWidth {
		return nil
	}
	const epsilon = 1e-2
	l.uniformWeight.data[0] = 0
	for _, sign := range []float64{1, -1} {
		for x := range slices.Chunk(l.draws.data, len(l.meanGradient.data)) {
			floats.ScaleTo(x, sign*epsilon/2, l.meanGradient.data)
		}
		for r := range l.lambda.data {
			if !isTruncated[r] {
				l.lambda.data[r] = sign / (2 * epsilon * float64(l.chunkSize))
			}
		}
		if err := l.accumulateMoments.run(); err != nil {
			return err
		}
	}
	return nil
}
