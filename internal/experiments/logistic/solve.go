package logistic

import (
	"context"
	"slices"
	"time"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/solvers"
)

// A Method is a named solver with its default settings.
type Method struct {
	Name      string
	newSolver func(solvers.Problem, solvers.Settings) (*solvers.Solver, error)
}

// Methods holds the three solvers that the experiment compares.
var Methods = []Method{
	{"SGD", func(p solvers.Problem, s solvers.Settings) (*solvers.Solver, error) { return solvers.NewSGD(p, &s) }},
	{"SVRG", func(p solvers.Problem, s solvers.Settings) (*solvers.Solver, error) {
		return solvers.NewSVRG(p, &solvers.SVRGSettings{Settings: s})
	}},
	{"SAGA", func(p solvers.Problem, s solvers.Settings) (*solvers.Solver, error) {
		return solvers.NewSAGA(p, &solvers.SAGASettings{Settings: s})
	}},
}

// A Point is the state of a solver after an epoch.
type Point struct {
	Passes, Seconds float64
	Weights         []float64
}

// A Path is a solver's trajectory from zero weights.
type Path struct {
	Points    []Point
	Converged bool
}

// Last returns the final iterate.
func (p Path) Last() Point { return p.Points[len(p.Points)-1] }

// Solve runs a method on single examples, until it converges or has made the given number of passes. Its time includes
// compiling and choosing the step size.
func (p *Problem) Solve(
	ctx context.Context, m Method, passes int, seed uint64, progress func(done, total int),
) (Path, error) {
	pixels := p.images.Shape()[1]
	g, weights := gorgonia.NewGraph(), make([]float64, pixels)
	w := ops.Input(g, "w", weights)
	x, y := ops.Zeros(g, "x", tensor.Float64, 1, pixels), ops.Zeros(g, "y", tensor.Float64, 1)
	loss := ops.Softplus(ops.Neg(ops.Mul(y, ops.MatMul(x, w))))
	problem := solvers.Problem{
		Cost:   ops.Add(ops.Mean(loss), ops.Mul(Penalty/2, ops.Sum(ops.Square(w)))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: x, Examples: p.images}, {Input: y, Examples: p.labels}},
	}

	path, startTime := Path{Points: []Point{{Weights: make([]float64, pixels)}}}, time.Now()
	record := func(state solvers.Progress) error {
		path.Points = append(path.Points, Point{state.Passes, time.Since(startTime).Seconds(), slices.Clone(weights)})
		if progress(min(int(state.Passes), passes), passes); state.Passes >= float64(passes) {
			return solvers.Halt
		}
		return nil
	}
	solver, err := m.newSolver(problem, solvers.Settings{Seed: seed, MaxSteps: passes * len(p.examples), Callback: record})
	if err != nil {
		return Path{}, err
	}
	result, err := solver.Solve(ctx)
	if err != nil {
		return Path{}, err
	}
	if result.Passes > path.Last().Passes {
		_ = record(result.Progress) // The run is over, so there is nothing to halt.
	}
	progress(passes, passes)
	path.Converged = result.Status == solvers.Converged
	return path, nil
}
