// Package integration tests what holds for the library as a whole: that models are independent of each other, that
// they leave nothing behind, and what importing it costs.
package integration

import (
	"context"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/solvers"
	"github.com/sagd-go/sagd/vae"
)

// A scenario builds a model of n rows of data on a graph of its own, runs it, and returns numbers that the seed
// decides.
type scenario func(ctx context.Context, n int, seed uint64) ([]float64, error)

var scenarios = map[string]scenario{
	"machine": runMachine,
	"sampler": runSampler,
	"SGD":     newRegressionScenario(func(p solvers.Problem) (*solvers.Solver, error) { return solvers.NewSGD(p, nil) }),
	"SVRG":    newRegressionScenario(func(p solvers.Problem) (*solvers.Solver, error) { return solvers.NewSVRG(p, nil) }),
	"SAGA":    newRegressionScenario(func(p solvers.Problem) (*solvers.Solver, error) { return solvers.NewSAGA(p, nil) }),
	"SAGD":    runSAGD,
	"EM":      runEM,
	"VAE":     runVAE,
}

func drawNormals(n int, seed uint64) []float64 {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]float64, n)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

func drawMatrix(rows, columns int, seed uint64) *tensor.Dense {
	return tensor.New(tensor.WithShape(rows, columns), tensor.WithBacking(drawNormals(rows*columns, seed)))
}

// buildLayer is the cost of one layer in Gorgonia's own ops, and its weights.
func buildLayer(n int, seed uint64) (cost, w *gorgonia.Node) {
	g := gorgonia.NewGraph()
	x := gorgonia.NodeFromAny(g, drawMatrix(n, n, seed), gorgonia.WithName("x"))
	w = gorgonia.NodeFromAny(g, drawMatrix(n, n, ^seed), gorgonia.WithName("w"))
	return gorgonia.Must(gorgonia.Mean(gorgonia.Must(gorgonia.Tanh(gorgonia.Must(gorgonia.Mul(x, w)))))), w
}

// runGradientDescent takes a few steps on a new machine, closes it, and returns the weights.
func runGradientDescent(cost, w *gorgonia.Node) ([]float64, error) {
	vm, err := autodiff.NewMachine(cost, w)
	if err != nil {
		return nil, err
	}
	solver := gorgonia.NewVanillaSolver()
	for range 3 {
		if err := vm.RunAll(); err != nil {
			return nil, err
		}
		if err := solver.Step([]gorgonia.ValueGrad{w}); err != nil {
			return nil, err
		}
		vm.Reset()
	}
	return w.Value().Data().([]float64), vm.Close()
}

func runMachine(_ context.Context, n int, seed uint64) ([]float64, error) {
	return runGradientDescent(buildLayer(n, seed))
}

// buildLatentModel is log p(x, z; μ) for each x, which is μ plus z plus noise.
func buildLatentModel(n int, seed uint64) (logJoint, mu, z *gorgonia.Node) {
	g := gorgonia.NewGraph()
	mu, z = ops.Scalar(g, "mu", 0.0), ops.Zeros(g, "z", gorgonia.Float64, n)
	return ops.Add(logpdf.Normal(z, 0, 1), logpdf.Normal(ops.Const(g, drawNormals(n, seed)), ops.Add(mu, z), 1)), mu, z
}

func runSampler(ctx context.Context, n int, seed uint64) ([]float64, error) {
	logJoint, _, z := buildLatentModel(n, seed)
	settings := &langevinsampler.Settings{Dynamics: langevinsampler.Dynamics{Warmup: 50}, Thin: 1}
	sampler, err := langevinsampler.New(ops.Neg(logJoint), gorgonia.Nodes{z}, settings)
	if err != nil {
		return nil, err
	}
	draws, err := sampler.Sample(ctx, 8)
	if err != nil {
		return nil, err
	}
	return draws.Values(z).Float64s(), nil
}

func newRegressionScenario(newSolver func(solvers.Problem) (*solvers.Solver, error)) scenario {
	return func(ctx context.Context, n int, seed uint64) ([]float64, error) {
		g, weights := gorgonia.NewGraph(), make([]float64, 3)
		w, x := ops.Input(g, "w", weights), ops.Zeros(g, "x", gorgonia.Float64, 3)
		solver, err := newSolver(solvers.Problem{
			Cost:   ops.Square(ops.Sub(ops.MatMul(x, w), 1)),
			Params: gorgonia.Nodes{w},
			Data:   []solvers.Feed{{Input: x, Examples: drawMatrix(n, 3, seed)}},
		})
		if err != nil {
			return nil, err
		}
		_, err = solver.Run(ctx, 3*n)
		return weights, err
	}
}

func runSAGD(ctx context.Context, n int, seed uint64) ([]float64, error) {
	logJoint, mu, z := buildLatentModel(n, seed)
	energy := ops.Neg(logJoint)
	solver, err := solvers.NewSAGD(solvers.Problem{Cost: ops.Mean(energy), Params: gorgonia.Nodes{mu}},
		solvers.Langevin{Latent: gorgonia.Nodes{z}, Potential: energy}, nil)
	if err != nil {
		return nil, err
	}
	if _, err := solver.Run(ctx, 10); err != nil {
		return nil, err
	}
	return solver.Average(mu)
}

func runEM(ctx context.Context, n int, seed uint64) ([]float64, error) {
	logJoint, mu, z := buildLatentModel(n, seed)
	model := emalgo.Model{LogJoint: logJoint, Params: gorgonia.Nodes{mu}, Latent: gorgonia.Nodes{z}}
	res, err := emalgo.Fit(ctx, model, nil)
	if err != nil {
		return nil, err
	}
	return []float64{res.Estimates[0].Value, res.Estimates[0].StdErr, res.LogLik}, nil
}

func runVAE(ctx context.Context, n int, seed uint64) ([]float64, error) {
	data := drawMatrix(n, 4, seed)
	model, err := vae.NewDense(data, vae.Dense{Hidden: []int{8}, Latent: 2, Gaussian: true})
	if err != nil {
		return nil, err
	}
	if err := vae.Train(ctx, model, data, &vae.Settings{Method: vae.SAGD{}, Epochs: 2}); err != nil {
		return nil, err
	}
	score, err := vae.Evaluate(ctx, model, data, &vae.EvalSettings{Samples: 2, Temperatures: 4, Leapfrogs: 2})
	if err != nil {
		return nil, err
	}
	return slices.Concat(score.ELBO.Each, score.AIS.Each), nil
}
