package langevinsampler_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// newGorgoniaModel is V = Σ x⁴ + x², in Gorgonia's own ops.
func newGorgoniaModel() (v, x *node) {
	x = newVector(0.5, 1, 1.5)
	square := gorgonia.Must(gorgonia.Square(x))
	return gorgonia.Must(gorgonia.Sum(gorgonia.Must(gorgonia.Add(gorgonia.Must(gorgonia.Square(square)), square)))), x
}

func newTapeMachine(t *testing.T, v, x *node, options ...gorgonia.VMOpt) gorgonia.VM {
	_, err := gorgonia.Grad(v, x)
	must(t, err)
	return gorgonia.NewTapeMachine(v.Graph(), options...)
}

func runSolverLoop(t *testing.T, vm gorgonia.VM, solver gorgonia.Solver, x *node, steps int) {
	t.Helper()
	for range steps {
		must(t, vm.RunAll())
		must(t, solver.Step(gorgonia.NodesToValueGrads(nodes{x})))
		vm.Reset()
	}
}

func TestStepMatchesRun(t *testing.T) {
	machines := map[string]func(v, x *node) gorgonia.VM{
		"tape":      func(v, x *node) gorgonia.VM { return newTapeMachine(t, v, x) },
		"dual tape": func(v, x *node) gorgonia.VM { return newTapeMachine(t, v, x, gorgonia.BindDualValues(x)) },
		"autodiff": func(v, x *node) gorgonia.VM {
			vm, err := autodiff.NewMachine(v, x)
			must(t, err)
			return vm
		},
	}
	for _, d := range []dynamics{
		{}, {StepSize: 0.1}, {Method: langevinsampler.Euler, StepSize: 0.02}, {Method: langevinsampler.HMC},
	} {
		for _, interval := range []langevinsampler.Interval{{Lower: math.Inf(-1), Upper: math.Inf(1)}, {Upper: 2}} {
			build := func() (v, x *node, s *langevinsampler.Sampler) {
				v, x = newGorgoniaModel()
				bounds := map[*node]langevinsampler.Interval{x: interval}
				return v, x, newSampler(t, v, x, &settings{Dynamics: d, Bounds: bounds})
			}
			_, x, compiled := build()
			must(t, compiled.Run(t.Context(), 20))
			expected := compiled.State(x).Float64s()[:3]
			for name, machine := range machines {
				v, x, s := build()
				vm := machine(v, x)
				runSolverLoop(t, vm, s, x, 20)
				must(t, vm.Close())
				if actual := getElements(x.Value()); !floats.EqualApprox(actual, expected, 1e-9) {
					t.Errorf("%+v in %v on %s: %v, expected %v", d, interval, name, actual, expected)
				}
			}
		}
	}
}

type valueWithGradient struct {
	value, gradient gorgonia.Value
}

func (h valueWithGradient) Value() gorgonia.Value         { return h.value }
func (h valueWithGradient) Grad() (gorgonia.Value, error) { return h.gradient, nil }

// Two Euler steps from zero momentum move ξ by −δ²∇V, plus noise that does not depend on the gradient.
func TestStepUsesSuppliedGradientAndValue(t *testing.T) {
	computeFinalValue := func(gradient, shift float64) float64 {
		x := newVector(1, 1)
		s := newSampler(t, quadratic(x, 1), x, &settings{Dynamics: dynamics{Method: langevinsampler.Euler, StepSize: 0.1}})
		buffer := []float64{gradient, 0}
		model := []gorgonia.ValueGrad{valueWithGradient{x.Value(), tensor.New(tensor.WithBacking(buffer))}}
		must(t, s.Step(model))
		getElements(x.Value())[0] += shift
		must(t, s.Step(model))
		if buffer[0] != gradient {
			t.Error("Step wrote to a gradient that is not a dual value")
		}
		return getElements(x.Value())[0]
	}
	if displacement := computeFinalValue(7, 3) - computeFinalValue(0, 0); math.Abs(displacement-(3-0.07)) > 1e-12 {
		t.Errorf("ξ moved by %v, expected 2.93", displacement)
	}
}

func TestStepMatchesEntriesToLatents(t *testing.T) {
	type model = []gorgonia.ValueGrad
	step := func(buildModel func(x, y *node, dx, dy gorgonia.Value) model) ([]float64, error) {
		x := newVector(1, 2)
		y := ops.Input(x.Graph(), "y", []float64{3, 4})
		v := ops.Sum(ops.Add(quadratic(x, 1), quadratic(y, 2)))
		vm, err := autodiff.NewMachine(v, x, y)
		must(t, err)
		defer vm.Close()
		must(t, vm.RunAll())
		s, err := langevinsampler.New(v, nodes{x, y}, &settings{Dynamics: dynamics{StepSize: 0.1}})
		must(t, err)
		err = s.Step(buildModel(x, y, newVector(1, 2).Value(), newVector(6, 8).Value()))
		return slices.Concat(getElements(x.Value()), getElements(y.Value())), err
	}
	expected, err := step(func(x, y *node, _, _ gorgonia.Value) model { return model{x, y} })
	must(t, err)
	for name, buildModel := range map[string]func(x, y *node, dx, dy gorgonia.Value) model{
		"reversed nodes": func(x, y *node, _, _ gorgonia.Value) model { return model{y, x} },
		"by position": func(_, _ *node, dx, dy gorgonia.Value) model {
			return model{valueWithGradient{nil, dx}, valueWithGradient{nil, dy}}
		},
		"reversed values": func(x, y *node, dx, dy gorgonia.Value) model {
			return model{valueWithGradient{y.Value(), dy}, valueWithGradient{x.Value(), dx}}
		},
	} {
		if actual, err := step(buildModel); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%s: %v with error %v, expected %v", name, actual, err, expected)
		}
	}
	_, err = step(func(x, _ *node, _, _ gorgonia.Value) model { return model{x, x} })
	assertErrorContains(t, err, "value 1", "repeats")
}

// Without dual values, the gradient of a scalar in a sum is Gorgonia's own constant 1.
func TestStepDoesNotZeroSharedGradients(t *testing.T) {
	x := ops.Scalar(gorgonia.NewGraph(), "x", 1.0)
	v := gorgonia.Must(gorgonia.Add(x, ops.Scalar(x.Graph(), "c", 2.0)))
	runSolverLoop(t, newTapeMachine(t, v, x), newSampler(t, v, x, &settings{Dynamics: dynamics{StepSize: 0.1}}), x, 2)

	y := ops.Scalar(gorgonia.NewGraph(), "y", 3.0)
	must(t, newTapeMachine(t, gorgonia.Must(gorgonia.Square(y)), y).RunAll())
	if g, err := y.Grad(); err != nil || g.Data() != 6.0 {
		t.Errorf("afterwards d(y²)/dy at 3 is %v, %v", g, err)
	}
}

func TestStepRejectsInvalidModel(t *testing.T) {
	v, x := newGorgoniaModel()
	s := newSampler(t, v, x, &settings{Dynamics: dynamics{StepSize: 0.1}})
	assertErrorContains(t, s.Step(nil), "1 latents")
	assertErrorContains(t, s.Step([]gorgonia.ValueGrad{v}), "not among")
	assertErrorContains(t, s.Step([]gorgonia.ValueGrad{x}), "no gradient")
	stepWithGradient := func(gradient ...float64) error {
		return s.Step([]gorgonia.ValueGrad{valueWithGradient{x.Value(), newVector(gradient...).Value()}})
	}
	assertErrorContains(t, stepWithGradient(1, 2), "gradient of x")
	assertErrorContains(t, stepWithGradient(1, math.NaN(), 1), "x[1]", "NaN")
	if actual := getElements(x.Value()); !slices.Equal(actual, []float64{0.5, 1, 1.5}) {
		t.Errorf("x became %v", actual)
	}
}
