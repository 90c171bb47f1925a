package emalgo

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sagd-go/sagd/autodiff/ops"
)

// A batchEstimate is one estimate of the derivatives of the log-likelihood. Each field is a sum over the rows.
type batchEstimate struct {
	score           *mat.VecDense
	information     *mat.Dense // the observed information
	scoreCovariance *mat.Dense // the Monte Carlo covariance of the score, from the difference of the halves
}

// A louisEstimator estimates the score and the observed information from draws of the latent variables. With s and H
// the gradient and Hessian in θ of a row's log joint, and expectations over the row's posterior:
//
//	score       = E s                         (Fisher's identity)
//	information = (E s)(E s)ᵀ − E[H + s·sᵀ]   (Louis' identity)
//
// The draws come in two independent halves, and the control variates act through a weight on each draw.
type louisEstimator struct {
	*joint
	reparameterisation *reparameterisation
	halfSize           int // the draws in a half

	draws                             variable     // one chunk of x
	gram                              variable     // Σ ψψᵀ of each row
	firstGram                         []float64    // that of the first half
	meanGradient                      variable     // the sum of the two halves' mean gradients in x
	uniformWeight                     variable     // of a draw, before the control variates
	lambda                            variable     // see crossFitCoefficients
	scoreSum, crossFitCorrection      variable     // one half's terms of its own meanScores, and of the other's
	meanScores                        [2][]float64 // E s of each row, by each half
	secondMoment                      variable     // E[H + s·sᵀ], over all the rows
	constrainedMode                   variable     // the constrained latent variables at their modes
	moments                           [2]variable  // their mean deviation from it, and its mean square
	accumulateGram, accumulateMoments program
}

// applyLouisIdentity sums Fisher's and Louis' identities over the rows. (E s)(E s)ᵀ is the product of the two halves'
// means, since the square of one Monte Carlo mean is biased.
func (l *louisEstimator) applyLouisIdentity() batchEstimate {
	p, r := len(l.u.data), l.reparameterisation
	b := batchEstimate{mat.VecDenseCopyOf(r.score), mat.DenseCopyOf(r.information), mat.NewDense(p, p, nil)}
	firstMeans := mat.NewDense(p, l.rowCount, l.meanScores[0])
	secondMeans := mat.NewDense(p, l.rowCount, l.meanScores[1])
	secondMoment := mat.NewDense(p, p, l.secondMoment.data)
	for j := range p {
		sum := floats.Sum(firstMeans.RawRowView(j)) + floats.Sum(secondMeans.RawRowView(j))
		b.score.SetVec(j, b.score.AtVec(j)+sum/2)
	}

	var info mat.Dense
	info.Mul(firstMeans, secondMeans.T())
	info.Sub(&info, secondMoment)
	addSymmetrised := func(j, k int, x float64) float64 { return x + (info.At(j, k)+info.At(k, j))/2 }
	b.information.Apply(addSymmetrised, b.information)

	firstMeans.Sub(firstMeans, secondMeans)
	b.scoreCovariance.Mul(firstMeans, firstMeans.T())
	b.scoreCovariance.Scale(0.25, b.scoreCovariance)
	return b
}

func newLouisEstimator(b *graphBuilder, j *joint) *louisEstimator {
	n, p := j.rowCount, len(j.u.data)
	l := &louisEstimator{joint: j, reparameterisation: newReparameterisation(b, j)}
	l.draws = b.newVariable("draws", j.chunkSize, n, j.width)
	atDraws := func(y *ops.Node) *ops.Node { return ops.Batch(y, ops.Args{j.x.node: l.draws.node}) }
	atTransformedDraws := func(y *ops.Node) *ops.Node {
		return atDraws(ops.Call(y, ops.Args{j.x.node: l.reparameterisation.transformed}))
	}
	gradient := ops.Grad(j.atX, j.x.node)

	psi := buildControlVariates(b, j, l.draws.node, atDraws(gradient))
	q := getSize(psi) / j.chunkSize / n
	const drawsPerControl = 8
	l.halfSize = roundUp(max(drawsPerControl*q, 32, 8*j.chunkSize), j.chunkSize)
	l.gram, l.firstGram = b.newVariable("gram", q, q, n), make([]float64, q*q*n)
	l.lambda = b.newVariable("lambda", q, 1, n)
	l.meanGradient, l.uniformWeight = b.newVariable("meanGradient", n, j.width), b.newVariable("uniformWeight", 1)
	l.accumulateGram = b.compile(
		l.gram.accumulate(ops.Sum(ops.Mul(ops.ExpandDims(psi, 1), psi), 2)),
		l.meanGradient.accumulate(ops.Div(ops.Sum(atDraws(gradient), 0), l.halfSize)),
	)

	psi = buildControlVariates(b, j, l.draws.node, atTransformedDraws(gradient))
	correction := ops.StopGradient(ops.Sum(ops.Mul(psi, l.lambda.node), 0))
	weight := ops.Mul(ops.Add(correction, l.uniformWeight.node), 0.5)
	complete := atTransformedDraws(j.atX)
	scores := b.buildJacobian(complete, j.u)
	hessian := b.buildJacobian(ops.Grad(ops.Mul(weight, complete), j.u.node), j.u)
	outer := ops.MatMul(ops.Reshape(ops.Mul(scores, weight), p, -1), ops.Transpose(ops.Reshape(scores, p, -1)))
	l.scoreSum, l.crossFitCorrection = b.newVariable("scoreSum", p, n), b.newVariable("crossFitCorrection", p, n)
	l.secondMoment = b.newVariable("secondMoment", p, p)
	l.meanScores = [2][]float64{make([]float64, p*n), make([]float64, p*n)}

	count, rows := len(j.slots), convertSlice(j.slots, func(slot int) int { return slot / j.width })
	latentWeight := weight
	if count != n || !isBlockIndex(rows, n) {
		latentWeight = ops.Take(weight, ops.Const(b.g, rows), 1)
	}
	l.constrainedMode = b.newVariable("constrainedMode", count)
	l.moments = [2]variable{b.newVariable("deviation", count), b.newVariable("squaredDeviation", count)}
	deviation := ops.Sub(atDraws(j.constrained), l.constrainedMode.node)

	l.accumulateMoments = b.compile(
		l.scoreSum.accumulate(ops.Mul(ops.Sum(scores, 1), l.uniformWeight.node)),
		l.crossFitCorrection.accumulate(ops.Sum(ops.Mul(scores, correction), 1)),
		l.secondMoment.accumulate(ops.Add(hessian, outer)),
		l.moments[0].accumulate(ops.Sum(ops.Mul(latentWeight, deviation), 0)),
		l.moments[1].accumulate(ops.Sum(ops.Mul(ops.Mul(latentWeight, deviation), deviation), 0)),
	)
	return l
}

// addBatch computes a batchEstimate from two halves of draws at the loaded iterate, and appends it to it.batches. The
// first pass accumulates the Gram matrices of the control variates, and the second the weighted moments.
func (l *louisEstimator) addBatch(state *iterate, halves [2][]float32) error {
	clear(l.meanGradient.data)
	for h, draws := range halves {
		copy(l.firstGram, l.gram.data)
		clear(l.gram.data)
		clear(l.meanScores[h])
		clear(l.moments[h].data)
		if err := l.runOverChunks(l.accumulateGram, draws); err != nil {
			return err
		}
	}
	clear(l.secondMoment.data)
	copy(l.constrainedMode.data, state.constrainedMode)
	grams := [2][]float64{l.firstGram, l.gram.data}
	for h, draws := range halves {
		crossFitCoefficients(l.lambda.data, grams[h], grams[1-h], state.isTruncated)
		clear(l.scoreSum.data)
		clear(l.crossFitCorrection.data)
		l.uniformWeight.data[0] = 1 / float64(l.halfSize)
		if err := l.runOverChunks(l.accumulateMoments, draws); err != nil {
			return err
		}
		if err := l.applyGradientControlVariate(state.isTruncated); err != nil {
			return err
		}
		floats.Add(l.meanScores[h], l.scoreSum.data)
		floats.Add(l.meanScores[1-h], l.crossFitCorrection.data)
	}
	for k, moment := range l.moments {
		floats.Add(state.moments[k], moment.data)
	}
	state.batches = append(state.batches, l.applyLouisIdentity())
	return nil
}

// runOverChunks runs a program on each chunk of the draws.
func (l *louisEstimator) runOverChunks(p program, draws []float32) error {
	for chunk := l.draws.data; len(draws) > 0; draws = draws[len(chunk):] {
		for i, x := range draws[:len(chunk)] {
			chunk[i] = float64(x)
		}
		if err := p.run(); err != nil {
			return err
		}
	}
	return nil
}
