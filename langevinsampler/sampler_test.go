package langevinsampler_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

func logGammaPotential(x *node) *node { return ops.Sub(ops.Exp(x), ops.Mul(x, 3)) }

func TestResumeIsBitwiseIdentical(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		config := &settings{
			Dynamics: dynamics{
				Method:   langevinsampler.Method(rapid.IntRange(0, 4).Draw(r, "method")),
				StepSize: rapid.SampledFrom([]float64{0, 0.05}).Draw(r, "step"), Warmup: 30,
			},
			Chains: rapid.IntRange(1, 3).Draw(r, "chains"), Seed: rapid.Uint64().Draw(r, "seed"),
		}
		x := newZeros(rapid.IntRange(1, 9).Draw(r, "rows"))
		first, second := rapid.IntRange(0, 300).Draw(r, "first"), rapid.IntRange(0, 50).Draw(r, "second")
		v := logGammaPotential(x)
		uninterrupted := newSampler(t, v, x, config)
		stopped, resumed := newSampler(t, v, x, config), newSampler(t, v, x, config)
		must(t, uninterrupted.Run(t.Context(), first+second))
		must(t, stopped.Run(t.Context(), first))
		saved, err := stopped.MarshalBinary()
		must(t, err)
		must(t, resumed.UnmarshalBinary(saved))
		must(t, resumed.Run(t.Context(), second))
		must(t, errors.Join(uninterrupted.Warmup(t.Context(), 10), resumed.Warmup(t.Context(), 10)))
		expected, actual := uninterrupted.State(x).Float64s(), resumed.State(x).Float64s()
		if !slices.Equal(actual, expected) {
			r.Fatalf("resumed at %v, expected %v", actual, expected)
		}
	})
}

func TestMismatchedStateIsRejected(t *testing.T) {
	x, y := newZeros(3), newZeros(4)
	s := newSampler(t, logGammaPotential(x), x, nil)
	saved, err := s.MarshalBinary()
	must(t, err)
	assertErrorContains(t, newSampler(t, logGammaPotential(y), y, nil).UnmarshalBinary(saved), "another chain")
	assertErrorContains(t, s.UnmarshalBinary(saved[:len(saved)/2]), "damaged")
	highFriction := newSampler(t, logGammaPotential(x), x, &settings{Dynamics: dynamics{Friction: 3}})
	assertErrorContains(t, highFriction.UnmarshalBinary(saved), "Friction 3")
	assertErrorContains(t, s.UnmarshalBinary(nil), "empty")
	bounded := newSampler(t, logGammaPotential(x), x, &settings{Bounds: map[*node]langevinsampler.Interval{x: {Upper: 1}}})
	assertErrorContains(t, bounded.UnmarshalBinary(saved), "Bounds", "[0 1]")
	saved[len("sagd sampler ")]++
	assertErrorContains(t, s.UnmarshalBinary(saved), "version 3")
}

func TestDiagnosticsDoNotModifyChains(t *testing.T) {
	x := newZeros(2)
	v := ops.Sum(quadratic(x, 1))
	sampled, run := newSampler(t, v, x, nil), newSampler(t, v, x, nil)
	d := mustSample(t, sampled, 1000)
	must(t, d.Err())
	must(t, run.Run(t.Context(), 1000*d.Thin))
	if actual, expected := sampled.State(x).Float64s(), run.State(x).Float64s(); !slices.Equal(actual, expected) {
		t.Errorf("Sample ends at %v, and Run at %v", actual, expected)
	}
}

func TestResultIsIndependentOfThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var finalStates [2][]float64
	for i := range finalStates {
		runtime.GOMAXPROCS(i + 1)
		x := newZeros(20000)
		s := newSampler(t, ops.Sum(logGammaPotential(x)), x, &settings{Dynamics: dynamics{Warmup: 20}})
		must(t, s.Run(t.Context(), 5))
		finalStates[i] = s.State(x).Float64s()
	}
	if !slices.Equal(finalStates[0], finalStates[1]) {
		t.Error("the chains differ")
	}
}

func TestStepsAllocateNothing(t *testing.T) {
	for method := range langevinsampler.HMC + 1 {
		x := newVector(1, 2, 3)
		s := newSampler(t, quadratic(x, 1), x, &settings{
			Dynamics: dynamics{Method: method},
			Bounds:   map[*node]langevinsampler.Interval{x: langevinsampler.Positive()},
		})
		visit := func() error { return nil }
		if n := testing.AllocsPerRun(5, func() { must(t, s.Visit(t.Context(), 3, 100, visit)) }); n > 0 {
			t.Errorf("%v allocates %v times", method, n)
		}
	}
}

func TestCancellation(t *testing.T) {
	x := newZeros(3)
	s := newSampler(t, logGammaPotential(x), x, nil)
	ctx, cancel := context.WithCancel(t.Context())
	visits := 0
	err := s.Visit(ctx, 100, 1, func() error { visits++; cancel(); return nil })
	if !errors.Is(err, context.Canceled) || visits != 1 {
		t.Errorf("after %d visits the error is %v", visits, err)
	}
	must(t, s.Run(t.Context(), 1))
}

func TestRandomStartDiffersBetweenChains(t *testing.T) {
	x := newZeros(1)
	s := newSampler(t, logGammaPotential(x), x, &settings{
		Dynamics: dynamics{StepSize: 0.1}, Start: nodes{ops.Uniform(x.Graph(), tensor.Float64, 1)},
	})
	must(t, s.Run(t.Context(), 0))
	starts := slices.Sorted(slices.Values(s.State(x).Float64s()))
	if len(slices.Compact(starts)) != 4 || starts[0] <= 0 || starts[3] >= 1 {
		t.Errorf("the chains start at %v", starts)
	}
}

func TestCoupledRowsAreRejected(t *testing.T) {
	x := newZeros(50)
	neighbours := ops.Mul(ops.Index(x, 0, 17), ops.Index(x, 0, 18)) // its gradient vanishes at the start
	one := make([]float64, 50)
	one[17] = 0.1
	v := ops.Add(quadratic(x, 1), ops.Mul(ops.Const(x.Graph(), one), neighbours))
	for _, d := range []dynamics{{}, {StepSize: 0.1}} {
		_, err := newSampler(t, v, x, &settings{Dynamics: d}).Sample(t.Context(), 10)
		assertErrorContains(t, err, "not independent", "x[18]")
	}
}

func TestStartOnABoundIsMovedInside(t *testing.T) {
	for expected, b := range map[float64]langevinsampler.Interval{
		1: langevinsampler.Positive(), 2: {Lower: 0, Upper: 4}, -1: {Lower: math.Inf(-1), Upper: 0},
	} {
		x := newVector(0, expected/2)
		s := newSampler(t, ops.Sum(quadratic(x, 1)), x, &settings{
			Dynamics: dynamics{StepSize: 0.1}, Chains: 1, Bounds: map[*node]langevinsampler.Interval{x: b},
		})
		must(t, s.Run(t.Context(), 0))
		if actual := s.State(x).Float64s(); !(math.Abs(actual[0]-expected)+math.Abs(actual[1]-expected/2) < 1e-12) {
			t.Errorf("within %v the chain starts at %v, expected %v and %v", b, actual, expected, expected/2)
		}
	}
}

func TestSampleRejectsInsufficientPrecision(t *testing.T) {
	g, offset := gorgonia.NewGraph(), []float32{1e8}
	x := ops.Scalar(g, "x", float32(0))
	v := ops.Add(quadratic(x, 1), ops.Sum(ops.Input(g, "offset", offset)))
	_, err := newSampler(t, v, x, nil).Sample(t.Context(), 1000)
	assertErrorContains(t, err, "1e+08", "float64")

	offset[0] = 1e6
	assertMoments(t, mustSample(t, newSampler(t, v, x, nil), 1000), x, 0, 0, 1)
}

func TestErrorNamesInvalidArgument(t *testing.T) {
	x := newZeros(3, 2)
	g, v := x.Graph(), ops.Sum(quadratic(x, 1))
	other, float32Node := ops.Zeros(g, "other", tensor.Float64, 5), ops.Zeros(g, "single", tensor.Float32, 2)
	type bounds = map[*node]langevinsampler.Interval
	for _, c := range []struct {
		substring string
		v         *node
		latent    nodes
		config    settings
	}{
		{"V is nil", nil, nodes{x}, settings{}},
		{"no latent", v, nil, settings{}},
		{"Latent[0] is nil", v, nodes{nil}, settings{}},
		{"listed once", v, nodes{x, x}, settings{}},
		{"must be an input", v, nodes{ops.Exp(x)}, settings{}},
		{"does not depend on the latent other", v, nodes{x, other}, settings{}},
		{"one term for each row", quadratic(x, 1), nodes{x}, settings{}},
		{"sum V", ops.Sum(quadratic(x, 1), 0), nodes{x}, settings{}},
		{"StepSize", v, nodes{x}, settings{Dynamics: dynamics{StepSize: math.NaN()}}},
		{"Friction", v, nodes{x}, settings{Dynamics: dynamics{Friction: -1}}},
		{"Leapfrogs", v, nodes{x}, settings{Dynamics: dynamics{Leapfrogs: 3}}},
		{"Warmup", v, nodes{x}, settings{Dynamics: dynamics{Warmup: -1}}},
		{"Method(9)", v, nodes{x}, settings{Dynamics: dynamics{Method: 9}}},
		{"Chains", v, nodes{x}, settings{Chains: -1}},
		{"Thin", v, nodes{x}, settings{Thin: -1}},
		{"empty interval", v, nodes{x}, settings{Bounds: bounds{x: {}}}},
		{"not among the latents", v, nodes{x}, settings{Bounds: bounds{other: langevinsampler.Positive()}}},
		{"does not fit", v, nodes{x}, settings{Start: nodes{other}}},
		{"does not fit", v, nodes{x}, settings{Scale: nodes{float32Node}}},
		{"must not depend", v, nodes{x}, settings{Scale: nodes{ops.Exp(x)}}},
		{"Averages[0] is nil", v, nodes{x}, settings{Averages: nodes{nil}}},
	} {
		_, err := langevinsampler.New(c.v, c.latent, &c.config)
		assertErrorContains(t, err, c.substring)
	}

	assertErrorContains(t, new(langevinsampler.Sampler).Run(t.Context(), 1), "New")
	outside := bounds{x: {Lower: 1, Upper: 2}}
	assertErrorContains(t, newSampler(t, v, x, &settings{Bounds: outside}).Run(t.Context(), 1),
		"x[0,0] is 0", "bounds, 1 and 2")
	assertErrorContains(t, newSampler(t, v, x, &settings{Scale: nodes{ops.Scalar(g, "none", 0.0)}}).Run(t.Context(), 1),
		"scale of x")
	empty := gorgonia.NewVector(g, tensor.Float64, gorgonia.WithShape(2), gorgonia.WithName("empty"))
	assertErrorContains(t, newSampler(t, quadratic(empty, 1), empty, nil).Run(t.Context(), 1), "empty")
	s := newSampler(t, v, x, nil)
	_, err := s.Sample(t.Context(), math.MaxInt)
	assertErrorContains(t, err, "GiB")
	_, err = s.Sample(t.Context(), 0)
	assertErrorContains(t, err, "positive")
	_, err = s.Average(t.Context(), 1, 1)
	assertErrorContains(t, err, "Averages")
}
