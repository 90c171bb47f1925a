// Package benchmarks times the library through its public API. See docs/performance.md.
package benchmarks

import (
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/solvers"
)

// A workload builds a solver, and says how many units of work one of its steps does.
// A unit of many steps, such as an epoch, is a fraction.
type workload func(b *testing.B) (s *solvers.Solver, unitsPerStep float64, err error)

// BenchmarkWorkload times the work that the scripts in peers do too. Its ns/op is for one unit.
func BenchmarkWorkload(b *testing.B) {
	for _, w := range []struct {
		name  string
		build workload
	}{
		{"gamma-100", gamma(100, 10_000)},
		{"gamma-100k", gamma(100_000, 30)},
		{"deconvolve", deconvolve},
		{"vae-train", vaeTrain(false)},
		{"vae-refine", vaeRefine(false)},
		{"vae-train-bf16", vaeTrain(true)},
		{"vae-refine-bf16", vaeRefine(true)},
		{"saga", saga},
		{"svrg", svrg},
	} {
		b.Run(w.name, w.build.time)
	}
}

func (w workload) time(b *testing.B) {
	const minSteps = 50 // in a call of Run, as a training loop would make it
	s, unitsPerStep, err := w(b)
	requireNoError(b, err)
	steps := int(1/unitsPerStep + 0.5)
	if steps <= 1 {
		steps = minSteps
	}
	_, err = s.Run(b.Context(), steps)
	requireNoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		_, err = s.Run(b.Context(), steps)
		requireNoError(b, err)
	}
	b.ReportMetric(float64(b.Elapsed())/(float64(b.N*steps)*unitsPerStep), "ns/op")
}

func euler(delta, gamma float64) langevinsampler.Dynamics {
	return langevinsampler.Dynamics{Method: langevinsampler.Euler, StepSize: delta, Friction: gamma}
}

// chainSteps makes the unit one Euler step from 0, with ∇V and the sum of ∇θ f. θ barely moves, so the work stays
// alike.
func chainSteps(potential, latent *gorgonia.Node, theta gorgonia.Nodes, length int) (*solvers.Solver, float64, error) {
	s, err := solvers.NewSAGD(
		solvers.Problem{Cost: potential, Params: theta},
		solvers.Langevin{
			Potential: potential, Latent: gorgonia.Nodes{latent},
			Chains: solvers.Restart, Length: length, Dynamics: euler(0.05, 2),
		},
		&solvers.Settings{StepSize: solvers.Constant(1e-9)})
	return s, float64(length), err
}

func gamma(n, length int) workload {
	return func(*testing.B) (*solvers.Solver, float64, error) {
		g := gorgonia.NewGraph()
		a, b := ops.Scalar(g, "a", 2.0), ops.Scalar(g, "b", 0.5)
		x, z := ops.Input(g, "x", gammaSample(n)), ops.Zeros(g, "z", tensor.Float64, n)
		shape := ops.Mul(10, ops.Sigmoid(ops.Add(a, ops.Mul(b, z))))
		logJoint := ops.Sum(ops.Add(logpdf.Normal(z, 0, 1), logpdf.Gamma(x, shape, 1)))
		return chainSteps(ops.Neg(logJoint), z, gorgonia.Nodes{a, b}, length)
	}
}

func deconvolve(*testing.B) (*solvers.Solver, float64, error) {
	const n = 1000
	g := gorgonia.NewGraph()
	decoder := newNetwork[float32](g, "decoder", 1, 64, 64, 1)
	x, u := ops.Add(newNormalInput[float32](g, "x", 1.1, n, 1), 1), ops.Zeros(g, "u", tensor.Float32, n, 1)
	potential := ops.Mul(0.5, ops.Sum(ops.Add(ops.Square(ops.Sub(x, decoder.apply(u))), ops.Square(u))))
	return chainSteps(potential, u, decoder.params(), 200)
}

const pixels, hidden, latent, batch = 784, 400, 20, 128

// An autoencoder is what both of its workloads start from.
type autoencoder struct {
	x, mean, logVariance *gorgonia.Node
	encoder, decoder     network
	data                 []solvers.Feed
}

func newAutoencoder(b *testing.B) autoencoder {
	g := gorgonia.NewGraph()
	a := autoencoder{
		x:       ops.Zeros(g, "x", tensor.Float32, batch, pixels),
		encoder: newNetwork[float32](g, "encoder", pixels, hidden, 2*latent),
		decoder: newNetwork[float32](g, "decoder", latent, hidden, pixels),
	}
	code := a.encoder.apply(a.x)
	a.mean, a.logVariance = ops.Slice(code, 1, 0, latent), ops.Slice(code, 1, latent, 2*latent)
	a.data = []solvers.Feed{{Input: a.x, Examples: binaryImages(b, 100*batch)}}
	return a
}

// negativeLogLikelihood is −log p(x | z), for each pixel.
func (a autoencoder) negativeLogLikelihood(z *gorgonia.Node) *gorgonia.Node {
	logits := a.decoder.apply(z)
	return ops.Sub(ops.Softplus(logits), ops.Mul(a.x, logits))
}

func vaeTrain(bfloat16 bool) workload {
	return func(b *testing.B) (*solvers.Solver, float64, error) {
		a := newAutoencoder(b)
		noise := ops.Normal(a.x.Graph(), tensor.Float32, batch, latent)
		z := ops.Add(a.mean, ops.Mul(ops.Exp(ops.Div(a.logVariance, 2)), noise))
		twiceKL := ops.Sub(ops.Add(ops.Square(a.mean), ops.Exp(a.logVariance)), ops.Add(a.logVariance, 1))
		cost := ops.Div(ops.Add(ops.Sum(a.negativeLogLikelihood(z)), ops.Div(ops.Sum(twiceKL), 2)), batch)
		s, err := solvers.NewSGD(
			solvers.Problem{Cost: cost, Params: append(a.encoder.params(), a.decoder.params()...), Data: a.data},
			&solvers.Settings{Rule: solvers.Adam{}, BFloat16: bfloat16})
		return s, 1, err
	}
}

func vaeRefine(bfloat16 bool) workload {
	return func(b *testing.B) (*solvers.Solver, float64, error) {
		a := newAutoencoder(b)
		z := ops.Zeros(a.x.Graph(), "z", tensor.Float32, batch, latent)
		potential := ops.Add(ops.Sum(a.negativeLogLikelihood(z)), ops.Div(ops.Sum(ops.Square(z)), 2))
		s, err := solvers.NewSAGD(
			solvers.Problem{Cost: potential, Params: a.decoder.params(), Data: a.data},
			solvers.Langevin{
				Potential: potential, Latent: gorgonia.Nodes{z},
				Start: gorgonia.Nodes{a.mean}, Length: 20, Thin: 5, Dynamics: euler(0.02, 5),
			},
			&solvers.Settings{Rule: solvers.Adam{}, BFloat16: bfloat16})
		return s, 1, err
	}
}

// logistic is the regression of digits 5 to 9 against the rest, one example at a time.
func logistic(b *testing.B) (p solvers.Problem, epochsPerStep float64) {
	images, labels := labelledImages(b)
	g := gorgonia.NewGraph()
	x, y := ops.Zeros(g, "x", tensor.Float64, pixels), ops.Scalar(g, "y", 0.0)
	w := ops.Zeros(g, "w", tensor.Float64, pixels)
	loss := ops.Softplus(ops.Neg(ops.Mul(y, ops.MatMul(x, w))))
	return solvers.Problem{
		Cost: ops.Add(loss, ops.Mul(0.5e-4, ops.Sum(ops.Square(w)))), Params: gorgonia.Nodes{w},
		Data: []solvers.Feed{{Input: x, Examples: images}, {Input: y, Examples: labels}},
	}, 1 / float64(labels.Size())
}

var fixedSteps = solvers.Settings{StepSize: solvers.Constant(0.005), Order: solvers.WithReplacement}

func saga(b *testing.B) (*solvers.Solver, float64, error) {
	p, epochsPerStep := logistic(b)
	s, err := solvers.NewSAGA(p, &solvers.SAGASettings{Settings: fixedSteps})
	return s, epochsPerStep, err
}

func svrg(b *testing.B) (*solvers.Solver, float64, error) {
	p, epochsPerStep := logistic(b)
	s, err := solvers.NewSVRG(p, &solvers.SVRGSettings{Settings: fixedSteps})
	return s, epochsPerStep, err
}
