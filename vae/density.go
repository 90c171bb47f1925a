package vae

import (
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// A diagonalNormal is q(z|x) for each row of a batch.
type diagonalNormal struct{ mean, logScale node }

// encode returns the encoder's q(z|x), or the prior if there is no encoder.
func (b *builder) encode(x node) diagonalNormal {
	e := b.Encoder
	if e == nil {
		zero := ops.Full(b.graph, b.dtype(), 0, x.Shape()[0], b.latentWidth())
		return diagonalNormal{zero, zero}
	}
	args := ops.Args{e.Input: x}
	return diagonalNormal{b.applyBatched(e.Mean, args), ops.Div(b.applyBatched(e.LogVariance, args), 2)}
}

// reparameterise is z = μ + σε. Under q, ε is standard normal.
func (q diagonalNormal) reparameterise(epsilon node) node {
	return ops.Add(q.mean, ops.Mul(ops.Exp(q.logScale), epsilon))
}

// klDivergence is KL[q(z|x) ‖ p(z)].
func (q diagonalNormal) klDivergence() node {
	secondMomentMinusOne := ops.Add(ops.Square(q.mean), ops.Expm1(ops.Mul(q.logScale, 2)))
	return ops.Sum(ops.Sub(ops.Div(secondMomentMinusOne, 2), q.logScale), 1)
}

// A logLikelihoodFunc builds log p(x|z), with an element for each row.
type logLikelihoodFunc func(x, z node) node

// newLogLikelihood stops the gradient at the frozen parameters.
func (b *builder) newLogLikelihood(frozen ...node) logLikelihoodFunc {
	input, terms := b.observation().logDensity(b, ops.In(b.graph, b.Decoder.Output))
	constants := ops.Args{b.Decoder.Latent: ops.In(b.graph, b.Decoder.Latent)} // it may be computed from a tied weight
	for _, p := range frozen {
		constants[p] = ops.StopGradient(ops.In(b.graph, p))
	}
	terms = ops.Call(terms, constants)
	return func(x, z node) node {
		return ops.Sum(b.applyBatched(terms, ops.Args{input: x, b.Decoder.Latent: z}), 1)
	}
}

// logJoint is log p(x, z) = log p(x|z) + log p(z).
func (b *builder) logJoint(x, z node) node {
	return ops.Add(b.newLogLikelihood()(x, z), ops.Sum(logpdf.Normal(z, 0, 1), 1))
}

// elbo is E_q[log p(x|z)] − KL[q(z|x) ‖ p(z)], from one reparameterised draw of z.
func (b *builder) elbo(l logLikelihoodFunc, x node, q diagonalNormal) node {
	z := q.reparameterise(b.drawNormal(x.Shape()[0], b.latentWidth()))
	return ops.Sub(l(x, z), q.klDivergence())
}

// logWeights is log p(x, z) − log q(z|x) at k draws from q. It has a row for each draw and a column for each example.
func (b *builder) logWeights(x node, q diagonalNormal, k int) node {
	rows, cols := x.Shape()[0], x.Shape()[1]
	epsilon := b.drawNormal(k, rows, b.latentWidth())
	z := q.reparameterise(epsilon)
	logLikelihood := b.newLogLikelihood()(ops.Reshape(ops.Expand(x, k, rows, cols), k*rows, cols), ops.Reshape(z, k*rows, -1))
	logPriorRatio := ops.Add(ops.Div(ops.Sub(ops.Square(epsilon), ops.Square(z)), 2), q.logScale)
	return ops.Add(ops.Reshape(logLikelihood, k, rows), ops.Sum(logPriorRatio, 2))
}
