package deconvolve

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/vae"
)

// newMonotoneDecoder returns a decoder for Z = h(u). h is the sum of a smoothed linear spline with one knot, for skew;
// three tanh steps, which separate up to four modes; and a softplus ramp for each heavy tail. It starts nearly linear.
//
// Deconvolution is ill-posed, so h needs regularising: wherever a dense network is flat, the density has a spike. This
// h is strictly increasing, and a penalty keeps each non-linear term small unless the log-likelihood of all rowCount
// observations gains several nats by it.
func newMonotoneDecoder(noise float64, rowCount int) vae.Decoder {
	const sharpness, softplusOfZero = 1.5, 0.69
	g := gorgonia.NewGraph()
	u, params := ops.Zeros(g, "u", tensor.Float32, 1, 1), gorgonia.Nodes{}
	// Adam's steps have about the same size for every parameter, so a factor on one scales its learning rate.
	addParam := func(name string, learningRateScale float64, initial ...float32) *gorgonia.Node {
		param := ops.Input(g, name, initial)
		params = append(params, param)
		return ops.Mul(param, learningRateScale)
	}

	logSlope, skew := addParam("log slope", 1, -1), addParam("skew", 5, 0)
	knotOffset := ops.Mul(ops.Sub(u, addParam("knot", 0.6, 0)), sharpness)
	ramp := func(logSlope, v *gorgonia.Node) *gorgonia.Node {
		return ops.Mul(ops.Exp(logSlope), ops.Div(ops.Sub(ops.Softplus(v), softplusOfZero), sharpness))
	}
	spline := ops.Sub(ramp(ops.Add(logSlope, skew), knotOffset), ramp(ops.Sub(logSlope, skew), ops.Neg(knotOffset)))

	height, logSteepness := ops.Exp(addParam("log height", 1, -3, -3, -3)), addParam("log steepness", 1, 0, 0, 0)
	steps := ops.Mul(height, ops.Tanh(ops.Mul(ops.Exp(logSteepness), ops.Sub(u, addParam("centre", 1, -1, 0, 1)))))

	sign := ops.Const(g, []float32{-1, 1})
	excess := ops.Softplus(ops.Mul(ops.Sub(ops.Mul(sign, u), addParam("tail threshold", 0.5, 4, 4)), 3))
	tailSlope := ops.Exp(addParam("log tail slope", 1, -4, -4))
	tails := ops.Mul(ops.Mul(sign, tailSlope), excess)

	z := ops.Add(ops.Add(addParam("intercept", 1, 0), spline), ops.Add(ops.Sum(steps, 1), ops.Sum(tails, 1)))

	penalty := ops.Add(
		ops.Add(gemanMcClurePenalty(skew, 0.5), ops.Div(ops.Sum(ops.Square(logSteepness)), 2)),
		ops.Add(ops.Mul(2, cauchyPenalty(height, 0.03)), cauchyPenalty(tailSlope, 0.03)))
	x := ops.Zeros(g, "x", tensor.Float32, 1, 1)
	observation := vae.Custom{X: x, LogDensity: ops.Sub(logpdf.Normal(x, z, noise), ops.Div(penalty, rowCount))}
	return vae.Decoder{Latent: u, Output: z, Observation: observation, Params: params}
}

// cauchyPenalty shrinks small values towards 0, and barely affects large ones.
func cauchyPenalty(x *gorgonia.Node, scale float64) *gorgonia.Node {
	return ops.Sum(ops.Log1p(ops.Square(ops.Div(x, scale))))
}

// gemanMcClurePenalty is bounded by 2 nats, since a distribution whose support has a boundary needs unbounded skew.
func gemanMcClurePenalty(x *gorgonia.Node, scale float64) *gorgonia.Node {
	square := ops.Square(ops.Div(x, scale))
	return ops.Sum(ops.Div(ops.Mul(2, square), ops.Add(square, 1)))
}
