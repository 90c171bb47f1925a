package solvers

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// everySolver makes each solver on a small problem, with its own settings in use.
func everySolver() map[string]func(Settings) (*Solver, Problem) {
	all, r := map[string]func(Settings) (*Solver, Problem){}, newRegression(23, 3, 0.01, true, 12)
	for name, method := range methods {
		all[name] = func(s Settings) (*Solver, Problem) {
			p, _ := r.problem(4)
			return ok(method(p, s)), p
		}
	}
	all["SVRG, option 3"] = func(s Settings) (*Solver, Problem) {
		p := shapedProblem("network")
		p.Weights = []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 0}
		return ok(NewSVRG(p, &SVRGSettings{s, 13, RandomIterate})), p
	}
	for name, batch := range map[string]int{"SAGD": 0, "SAGD in batches": 4} {
		all[name] = func(s Settings) (*Solver, Problem) {
			p, l, _ := hierarchy(10, batch)
			return ok(NewSAGD(p, l, &s)), p
		}
	}
	return all
}

var someSettings = map[string]Settings{
	"defaults": {},
	"momentum": {Rule: Momentum{}, Order: WithReplacement, Seed: 7, Tolerance: 1e-9},
	"Adam":     {Rule: Adam{}, StepSize: InverseSqrt(0.1), AverageFrom: 20},
}

func tapeMachine(p Problem, options ...gorgonia.VMOpt) gorgonia.VM {
	ok(gorgonia.Grad(p.Cost, p.Params...))
	return gorgonia.NewTapeMachine(p.Cost.Graph(), options...)
}

func loop(vm gorgonia.VM, s gorgonia.Solver, p Problem, steps int) {
	for range steps {
		ok(0, vm.RunAll())
		ok(0, s.Step(gorgonia.NodesToValueGrads(p.Params)))
		vm.Reset()
	}
}

func TestTheSameIteratesOnEveryPath(t *testing.T) {
	const steps = 70
	machines := map[string]func(Problem) gorgonia.VM{
		"TapeMachine": func(p Problem) gorgonia.VM { return tapeMachine(p) },
		"with duals":  func(p Problem) gorgonia.VM { return tapeMachine(p, gorgonia.BindDualValues(p.Params...)) },
		"autodiff":    func(p Problem) gorgonia.VM { return ok(autodiff.NewMachine(p.Cost, p.Params...)) },
	}
	for name, build := range everySolver() {
		for kind, settings := range someSettings {
			alone, want := build(settings)
			ok(alone.Run(t.Context(), steps))
			for path, machine := range machines {
				s, p := build(settings)
				vm := machine(p)
				loop(vm, s, p, steps)
				near(t, fmt.Sprint(name, " with ", kind, " on ", path), values(p.Params), values(want.Params), 1e-12)
				vm.Close()
			}
		}
	}
}

func TestResumeGivesTheSameBits(t *testing.T) {
	const steps = 600
	for name, build := range everySolver() {
		for kind, settings := range someSettings {
			var saved []byte
			var whole *Solver
			settings.Every, settings.Callback = 41, func(p Progress) (err error) {
				if p.Steps == 41 {
					saved, err = whole.MarshalBinary()
				}
				return err
			}
			whole, want := build(settings)
			ok(whole.Run(t.Context(), steps))

			settings.Callback = nil
			var p Problem
			var s *Solver
			for _, more := range []int{0, 23, 1, steps - 65} {
				s, p = build(settings)
				ok(0, s.UnmarshalBinary(saved))
				ok(s.Run(t.Context(), more))
				saved = ok(s.MarshalBinary())
			}
			near(t, name+" with "+kind, values(p.Params), values(want.Params), 0)
			if !slices.Equal(saved, ok(whole.MarshalBinary())) {
				t.Errorf("%s with %s: the states differ", name, kind)
			}
		}
	}
}

func TestBadStateIsRefused(t *testing.T) {
	all := everySolver()
	s, p := all["SAGA"](Settings{})
	ok(s.Run(t.Context(), 10))
	good := ok(s.MarshalBinary())
	ok(s.Run(t.Context(), 10))
	theta := values(p.Params)

	newer, flipped := slices.Clone(good), slices.Clone(good)
	newer[len("sagd solver ")]++
	flipped[len(good)-20] ^= 1
	refuses(t, s.UnmarshalBinary(newer), "version 2")
	refuses(t, s.UnmarshalBinary(flipped), "damaged")
	for cut := range good {
		refuses(t, s.UnmarshalBinary(good[:cut]), "saved state")
	}
	other, _ := all["SVRG"](Settings{})
	refuses(t, s.UnmarshalBinary(ok(other.MarshalBinary())), "SVRG", "SAGA")
	other, _ = all["SAGA"](Settings{Seed: 5})
	refuses(t, s.UnmarshalBinary(ok(other.MarshalBinary())), "seed 5")
	near(t, "θ", values(p.Params), theta, 0)
}

func TestStepsAllocateNothing(t *testing.T) {
	for name, build := range everySolver() {
		for kind, settings := range someSettings {
			s, _ := build(settings)
			ctx := t.Context()
			if n := testing.AllocsPerRun(3, func() { ok(s.Run(ctx, 600)) }); n > 0 {
				t.Errorf("%s with %s: %v allocations", name, kind, n)
			}
		}
	}
}

func TestRebindingTheDataFails(t *testing.T) {
	for _, method := range methods {
		p, _ := newRegression(12, 2, 0, false, 13).problem(3)
		s, vm := ok(method(p, Settings{})), tapeMachine(p)
		loop(vm, s, p, 2)
		ok(0, gorgonia.Let(p.Data[0].Input, dense(make([]float64, 6), 3, 2)))
		ok(0, vm.RunAll())
		refuses(t, s.Step(gorgonia.NodesToValueGrads(p.Params)), "x was rebound")
		vm.Reset()
		loop(vm, s, p, 2)
	}
}

// A TapeMachine doubles x in place when it computes 2·Ravel(x).
func TestAMachineCannotSpoilTheExamples(t *testing.T) {
	for name, method := range methods {
		g, examples := gorgonia.NewGraph(), []float64{1, 2, 3, 4}
		w, x := ops.Scalar(g, "w", 0.0), ops.Zeros(g, "x", tensor.Float64, 4, 1)
		twice := ok(gorgonia.Mul(gorgonia.NewConstant(2.0), ok(gorgonia.Ravel(x))))
		p := Problem{
			Cost: ops.Mean(ops.Square(ops.Sub(twice, w))), Params: gorgonia.Nodes{w}, Data: []Feed{{x, dense(examples, 4, 1)}},
		}
		loop(tapeMachine(p), ok(method(p, Settings{StepSize: Constant(0.5)})), p, 3)
		near(t, name, append(values(p.Params), examples...), []float64{5, 1, 2, 3, 4}, 1e-14)
	}
}

// Without dual values, a and b share one gradient, and c's is Gorgonia's own constant 1.
func TestStepSparesSharedGradients(t *testing.T) {
	g := gorgonia.NewGraph()
	a, b, c := ops.Input(g, "a", []float64{1, 1}, 2), ops.Input(g, "b", []float64{1, 1}, 2), ops.Scalar(g, "c", 0.0)
	squares := ok(gorgonia.Sum(ok(gorgonia.Square(ok(gorgonia.Add(a, b))))))
	p := Problem{Cost: ok(gorgonia.Add(squares, c)), Params: gorgonia.Nodes{a, b, c}}
	s, vm := ok(NewSGD(p, &Settings{StepSize: Constant(0.125)})), tapeMachine(p)
	refuses(t, s.Step(gorgonia.NodesToValueGrads(p.Params)), "RunAll")
	loop(vm, s, p, 2)
	near(t, "θ", values(p.Params), []float64{0.25, 0.25, 0.25, 0.25, -0.25}, 0)
	refuses(t, s.Step(gorgonia.NodesToValueGrads(p.Params[:2])), "2 values", "3 Params")
	refuses(t, s.Step(gorgonia.NodesToValueGrads(gorgonia.Nodes{b, a, c})), "is not a")
}

func TestWhyARunStops(t *testing.T) {
	mine := errors.New("mine")
	for _, c := range []struct {
		callback func(cancel func()) error
		status   Status
		steps    int
		err      error
	}{
		{func(func()) error { return nil }, StepLimit, 10, nil},
		{func(func()) error { return Halt }, Halted, 4, nil},
		{func(func()) error { return mine }, Failed, 4, mine},
		{func(cancel func()) error { cancel(); return nil }, Cancelled, 4, context.Canceled},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		p, theta := bowl(1)
		s := ok(NewSGD(p, &Settings{
			StepSize: Constant(0.5), MaxSteps: 10, Every: 4, Callback: func(Progress) error { return c.callback(cancel) },
		}))
		result, err := s.Solve(ctx)
		if result.Status != c.status || result.Steps != c.steps || !errors.Is(err, c.err) {
			t.Errorf("%v after %d steps with the error %v, want %v", result.Status, result.Steps, err, c.status)
		}
		near(t, "θ", theta, []float64{1 - math.Ldexp(1, -c.steps)}, 0)
		cancel()
	}

	p, theta := bowl(1, 2)
	if result := ok(ok(NewSGD(p, &Settings{Tolerance: 1e-6})).Solve(t.Context())); result.Status != Converged {
		t.Errorf("gradient descent: %v", result.Status)
	}
	near(t, "θ", theta, []float64{1, 2}, 1e-6)
}

func TestWatchAndAverage(t *testing.T) {
	p, theta := bowl(8)
	var means []float64
	s := ok(NewSGD(p, &Settings{
		StepSize: Constant(0.5), AverageFrom: 2, Watch: gorgonia.Nodes{p.Cost, p.Params[0]}, Every: 2,
		Callback: func(p Progress) error { means = append(means, p.Means...); return nil },
	}))
	result := ok(s.Run(t.Context(), 3)) // θ is 0, 4, 6 and 7
	near(t, "the means", append(means, result.Means...), []float64{20, 2, 2, 6}, 0)
	near(t, "θ and its average", append(ok(s.Average(p.Params[0])), theta...), []float64{6.5, 7}, 0)
}

func TestDivergenceKeepsTheLastGoodValue(t *testing.T) {
	for name, method := range methods {
		p, theta := newRegression(30, 3, 0, false, 14).problem(1)
		s := ok(method(p, Settings{StepSize: Constant(5)}))
		result, err := s.Run(t.Context(), 10_000)
		var e *DivergenceError
		if !errors.As(err, &e) || result.Status != Failed || e.Name != "w" || e.Step > 64 {
			t.Fatalf("%s: %v, %v", name, result.Status, err)
		}
		refuses(t, err, "w[", "StepSize below 5")
		again, want := newRegression(30, 3, 0, false, 14).problem(1)
		ok(ok(method(again, Settings{StepSize: Constant(5)})).Run(t.Context(), e.Good))
		near(t, name, theta, want, 0)
	}
}

func TestNaNIsAnError(t *testing.T) {
	r := newRegression(600, 3, 0, false, 15)
	r.row(400)[1] = math.NaN()
	for name, method := range methods {
		for _, settings := range []Settings{{Order: InOrder}, {Order: InOrder, Rule: Adam{}, AverageFrom: 1}} {
			p, theta := r.problem(1)
			s := ok(method(p, settings))
			_, err := s.Solve(t.Context())
			if refuses(t, err, "x[400,1] is NaN"); floats.HasNaN(theta) || floats.HasNaN(ok(s.Average(p.Params[0]))) {
				t.Errorf("%s left θ at %v", name, theta)
			}
			if name == "SGD" { // it can go on past the bad example
				ok(s.Run(t.Context(), 100))
			}
		}
	}

	// The gradient of θ − log θ stays finite where the cost is not defined.
	p, theta := bowl(0)
	p.Cost, theta[0] = ops.Sub(p.Params[0], ops.Log(p.Params[0])), 2
	_, err := ok(NewSGD(p, &Settings{StepSize: Constant(10)})).Run(t.Context(), 10)
	refuses(t, err, "the cost is NaN after step 1")
	near(t, "θ", theta, []float64{2}, 0)
	theta[0] = 50
	ok(ok(NewSGD(p, nil)).Solve(t.Context()))
	near(t, "θ with the default step", theta, []float64{1}, 1e-3)
}
