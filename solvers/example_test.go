package solvers_test

import (
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/solvers"
)

// A solver runs by itself, and needs no settings.
func Example() {
	// The least-squares fit of a line to six points, in batches of two. The answer is 1.1 + 1.96·x.
	xs := tensor.New(tensor.WithShape(6, 2), tensor.WithBacking([]float64{1, -2, 1, -1, 1, 0, 1, 0, 1, 1, 1, 2}))
	ys := tensor.New(tensor.WithBacking([]float64{-2.8, -0.9, 0.9, 1.3, 3.1, 5}))
	g := gorgonia.NewGraph()
	w := ops.Zeros(g, "w", tensor.Float64, 2)
	x, y := ops.Zeros(g, "x", tensor.Float64, 2, 2), ops.Zeros(g, "y", tensor.Float64, 2)
	problem := solvers.Problem{
		Cost:   ops.Mean(ops.Square(ops.Sub(ops.MatMul(x, w), y))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: x, Examples: xs}, {Input: y, Examples: ys}},
	}

	solver, err := solvers.NewSAGA(problem, nil)
	if err != nil {
		log.Fatal(err)
	}
	result, err := solver.Solve(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v: %.2f\n", result.Status, w.Value().Data())
	// Output: converged: [1.10 1.96]
}

// The solver binds each batch, so the loop is the one for any Gorgonia solver.
func ExampleNewSGD() {
	// The least-squares fit of a line to six points, in batches of two. The answer is 1.1 + 1.96·x.
	xs := tensor.New(tensor.WithShape(6, 2), tensor.WithBacking([]float64{1, -2, 1, -1, 1, 0, 1, 0, 1, 1, 1, 2}))
	ys := tensor.New(tensor.WithBacking([]float64{-2.8, -0.9, 0.9, 1.3, 3.1, 5}))
	g := gorgonia.NewGraph()
	w := ops.Zeros(g, "w", tensor.Float64, 2)
	x, y := ops.Zeros(g, "x", tensor.Float64, 2, 2), ops.Zeros(g, "y", tensor.Float64, 2)
	problem := solvers.Problem{
		Cost:   ops.Mean(ops.Square(ops.Sub(ops.MatMul(x, w), y))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: x, Examples: xs}, {Input: y, Examples: ys}},
	}

	solver, err := solvers.NewSGD(problem, &solvers.Settings{StepSize: solvers.Inverse(0.5)})
	if err != nil {
		log.Fatal(err)
	}
	_, err = gorgonia.Grad(problem.Cost, problem.Params...)
	if err != nil {
		log.Fatal(err)
	}
	vm := gorgonia.NewTapeMachine(problem.Cost.Graph(), gorgonia.BindDualValues(problem.Params...))

	for range 900 {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(problem.Params)); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
	}
	vm.Close()
	fmt.Printf("%.2f\n", w.Value().Data())
	// Output: [1.10 1.96]
}

func ExampleNewSVRG() {
	// The least-squares fit of a line to six points, in batches of two. The answer is 1.1 + 1.96·x.
	xs := tensor.New(tensor.WithShape(6, 2), tensor.WithBacking([]float64{1, -2, 1, -1, 1, 0, 1, 0, 1, 1, 1, 2}))
	ys := tensor.New(tensor.WithBacking([]float64{-2.8, -0.9, 0.9, 1.3, 3.1, 5}))
	g := gorgonia.NewGraph()
	w := ops.Zeros(g, "w", tensor.Float64, 2)
	x, y := ops.Zeros(g, "x", tensor.Float64, 2, 2), ops.Zeros(g, "y", tensor.Float64, 2)
	problem := solvers.Problem{
		Cost:   ops.Mean(ops.Square(ops.Sub(ops.MatMul(x, w), y))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: x, Examples: xs}, {Input: y, Examples: ys}},
	}

	solver, err := solvers.NewSVRG(problem, &solvers.SVRGSettings{Inner: 20, Anchor: solvers.MeanIterate})
	if err != nil {
		log.Fatal(err)
	}
	vm, err := autodiff.NewMachine(problem.Cost, problem.Params...)
	if err != nil {
		log.Fatal(err)
	}

	for range 200 {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(problem.Params)); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
	}
	vm.Close()
	fmt.Printf("%.4f\n", w.Value().Data())
	// Output: [1.1000 1.9600]
}

func ExampleNewSAGA() {
	// The least-squares fit of a line to six points, in batches of two. The answer is 1.1 + 1.96·x.
	xs := tensor.New(tensor.WithShape(6, 2), tensor.WithBacking([]float64{1, -2, 1, -1, 1, 0, 1, 0, 1, 1, 1, 2}))
	ys := tensor.New(tensor.WithBacking([]float64{-2.8, -0.9, 0.9, 1.3, 3.1, 5}))
	g := gorgonia.NewGraph()
	w := ops.Zeros(g, "w", tensor.Float64, 2)
	x, y := ops.Zeros(g, "x", tensor.Float64, 2, 2), ops.Zeros(g, "y", tensor.Float64, 2)
	problem := solvers.Problem{
		Cost:   ops.Mean(ops.Square(ops.Sub(ops.MatMul(x, w), y))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: x, Examples: xs}, {Input: y, Examples: ys}},
	}

	solver, err := solvers.NewSAGA(problem, nil)
	if err != nil {
		log.Fatal(err)
	}
	vm, err := autodiff.NewMachine(problem.Cost, problem.Params...)
	if err != nil {
		log.Fatal(err)
	}

	for range 200 {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(problem.Params)); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
	}
	vm.Close()
	fmt.Printf("%.4f\n", w.Value().Data())
	// Output: [1.1000 1.9600]
}

// Each x is μ plus a hidden z plus noise, both standard normal. With V = f = −log p(x, z; μ), SAGD finds the μ of
// greatest likelihood, which is the mean of x.
func ExampleNewSAGD() {
	g := gorgonia.NewGraph()
	x := ops.Input(g, "x", []float64{1.5, 4.5, 2, 4, 3, 3}, 6)
	z := ops.Zeros(g, "z", tensor.Float64, 6)
	mu := ops.Scalar(g, "mu", 0.0)
	potential := ops.Div(ops.Add(ops.Square(z), ops.Square(ops.Sub(x, ops.Add(mu, z)))), 2) // a term for each z
	cost := ops.Mean(potential)

	problem := solvers.Problem{Cost: cost, Params: gorgonia.Nodes{mu}}
	solver, err := solvers.NewSAGD(problem, solvers.Langevin{Latent: gorgonia.Nodes{z}, Potential: potential}, nil)
	if err != nil {
		log.Fatal(err)
	}
	vm, err := autodiff.NewMachine(cost, mu)
	if err != nil {
		log.Fatal(err)
	}

	for range 2000 {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(problem.Params)); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
	}
	vm.Close()
	average, err := solver.Average(mu)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", average)
	// Output: [3.0]
}

// A penalty of 3·‖w‖₁ takes the intercept to exactly 0.
func ExampleProximal() {
	// The least-squares fit of a line to six points, in batches of two. The answer is 1.1 + 1.96·x.
	xs := tensor.New(tensor.WithShape(6, 2), tensor.WithBacking([]float64{1, -2, 1, -1, 1, 0, 1, 0, 1, 1, 1, 2}))
	ys := tensor.New(tensor.WithBacking([]float64{-2.8, -0.9, 0.9, 1.3, 3.1, 5}))
	g := gorgonia.NewGraph()
	w := ops.Zeros(g, "w", tensor.Float64, 2)
	x, y := ops.Zeros(g, "x", tensor.Float64, 2, 2), ops.Zeros(g, "y", tensor.Float64, 2)
	problem := solvers.Problem{
		Cost:   ops.Mean(ops.Square(ops.Sub(ops.MatMul(x, w), y))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: x, Examples: xs}, {Input: y, Examples: ys}},
	}

	problem.Proximal = []solvers.Proximal{{L1: 3, Set: solvers.Box{Lower: -1, Upper: 1}}}
	solver, err := solvers.NewSVRG(problem, nil)
	if err != nil {
		log.Fatal(err)
	}
	_, err = solver.Solve(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(w.Value().Data())
	// Output: [0 1]
}

func ExampleSolver_MarshalBinary() {
	// The least-squares fit of a line to six points, in batches of two. The answer is 1.1 + 1.96·x.
	xs := tensor.New(tensor.WithShape(6, 2), tensor.WithBacking([]float64{1, -2, 1, -1, 1, 0, 1, 0, 1, 1, 1, 2}))
	ys := tensor.New(tensor.WithBacking([]float64{-2.8, -0.9, 0.9, 1.3, 3.1, 5}))
	g := gorgonia.NewGraph()
	w := ops.Zeros(g, "w", tensor.Float64, 2)
	x, y := ops.Zeros(g, "x", tensor.Float64, 2, 2), ops.Zeros(g, "y", tensor.Float64, 2)
	problem := solvers.Problem{
		Cost:   ops.Mean(ops.Square(ops.Sub(ops.MatMul(x, w), y))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: x, Examples: xs}, {Input: y, Examples: ys}},
	}

	settings := &solvers.Settings{Rule: solvers.Adam{}, StepSize: solvers.Cosine(0.1, 600), MaxSteps: 600}
	solver, err := solvers.NewSGD(problem, settings)
	if err != nil {
		log.Fatal(err)
	}
	_, err = solver.Run(context.Background(), 100)
	if err != nil {
		log.Fatal(err)
	}
	state, err := solver.MarshalBinary()
	if err != nil {
		log.Fatal(err)
	}

	w.Value().(*tensor.Dense).Zero() // as in another process
	solver, err = solvers.NewSGD(problem, settings)
	if err != nil {
		log.Fatal(err)
	}
	if err := solver.UnmarshalBinary(state); err != nil {
		log.Fatal(err)
	}
	result, err := solver.Solve(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v after %d steps: %.2f\n", result.Status, result.Steps, w.Value().Data())
	// Output: step limit reached after 600 steps: [1.10 1.96]
}

func ExampleSettings() {
	// The least-squares fit of a line to six points, in batches of two. The answer is 1.1 + 1.96·x.
	xs := tensor.New(tensor.WithShape(6, 2), tensor.WithBacking([]float64{1, -2, 1, -1, 1, 0, 1, 0, 1, 1, 1, 2}))
	ys := tensor.New(tensor.WithBacking([]float64{-2.8, -0.9, 0.9, 1.3, 3.1, 5}))
	g := gorgonia.NewGraph()
	w := ops.Zeros(g, "w", tensor.Float64, 2)
	x, y := ops.Zeros(g, "x", tensor.Float64, 2, 2), ops.Zeros(g, "y", tensor.Float64, 2)
	problem := solvers.Problem{
		Cost:   ops.Mean(ops.Square(ops.Sub(ops.MatMul(x, w), y))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: x, Examples: xs}, {Input: y, Examples: ys}},
	}

	solver, err := solvers.NewSGD(problem, &solvers.Settings{
		Watch: gorgonia.Nodes{problem.Cost},
		Callback: func(p solvers.Progress) error {
			if p.Means[0] < 0.05 { // the mean cost of the last epoch
				return solvers.Halt
			}
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	result, err := solver.Solve(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Status)
	// Output: halted
}
