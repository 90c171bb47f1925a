package langevinsampler_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// estimateExpectation is the mean of f(x) under the dynamics on each of many independent rows, and its standard error.
func estimateExpectation(t *testing.T, v, f func(*node) *node, d dynamics, draws, thin int) (mean, stdErr float64) {
	t.Helper()
	const rows = 2000
	x := newZeros(rows)
	means, err := newSampler(t, v(x), x, &settings{Dynamics: d, Chains: 1, Averages: nodes{f(x)}}).
		Average(t.Context(), draws, thin)
	must(t, err)
	mean, sd := stat.MeanStdDev(means[0].Float64s(), nil)
	return mean, sd / math.Sqrt(rows)
}

func unitQuadratic(x *node) *node { return quadratic(x, 1) }

func TestEulerHasItsExactVariance(t *testing.T) {
	for _, c := range []struct {
		step, variance float64
		thin           int
	}{{0.1, 1.0555, 10}, {0.01, 1.0051, 100}} {
		d := dynamics{Method: langevinsampler.Euler, StepSize: c.step, Friction: 2}
		actual, stdErr := estimateExpectation(t, unitQuadratic, ops.Square, d, 500, c.thin)
		assertClose(t, "the variance", actual, stdErr, c.variance)
		t.Logf("δ = %v: %.4f ± %.4f", c.step, actual, stdErr)
	}
}

func TestBAOABIsExactOnAGaussian(t *testing.T) {
	actual, stdErr := estimateExpectation(t, unitQuadratic, ops.Square, dynamics{StepSize: 1.8}, 1000, 1)
	assertClose(t, "the variance", actual, stdErr, 1)
}

func TestMetropolisRemovesTheBias(t *testing.T) {
	v := func(x *node) *node { return ops.Softplus(ops.Mul(ops.Abs(x), 2)) }
	var mass, moment float64
	for x := 0.0005; x < 30; x += 0.001 {
		density := 1 / (1 + math.Exp(2*x))
		mass, moment = mass+density, moment+x*x*density
	}
	actual, stdErr := estimateExpectation(t, v, ops.Square, dynamics{StepSize: 1.2}, 1000, 1)
	if actual-moment/mass < 10*stdErr {
		t.Errorf("BAOAB should be biased at this step, but gives %v for %v", actual, moment/mass)
	}
	for _, method := range []langevinsampler.Method{langevinsampler.Metropolis, langevinsampler.HMC} {
		actual, stdErr := estimateExpectation(t, v, ops.Square, dynamics{Method: method, StepSize: 1.2}, 1000, 1)
		assertClose(t, method.String(), actual, stdErr, moment/mass)
	}
}

func sampleUntilDivergence(t *testing.T, v, x *node, d dynamics) *langevinsampler.DivergenceError {
	t.Helper()
	before := slices.Clone(getElements(x.Value()))
	_, err := newSampler(t, v, x, &settings{Dynamics: d}).Sample(t.Context(), 1000)
	var divergence *langevinsampler.DivergenceError
	if !errors.As(err, &divergence) {
		t.Fatalf("expected a divergence, got %v", err)
	}
	t.Log(err)
	if !slices.Equal(getElements(x.Value()), before) {
		t.Error("the latent was changed")
	}
	return divergence
}

func TestUnstableEulerIsAnError(t *testing.T) {
	x := newZeros(1)
	euler := dynamics{Method: langevinsampler.Euler, StepSize: 0.1, Friction: 2}
	err := sampleUntilDivergence(t, quadratic(x, 21), x, euler)
	assertErrorContains(t, err, "diverged at step", "x[0]", "lower StepSize from 0.1")
	assertMoments(t, mustSample(t, newSampler(t, quadratic(x, 21), x, nil), 1000), x, 0, 0, 1.0/21)
}

func TestStableDescentIsNotADivergence(t *testing.T) {
	for _, method := range []langevinsampler.Method{langevinsampler.Euler, langevinsampler.BAOAB} {
		x := newVector(1e6)
		s := newSampler(t, unitQuadratic(x), x, &settings{Dynamics: dynamics{Method: method, StepSize: 0.1}})
		d := mustSample(t, s, 10)
		if mean := d.Summary(x)[0].Mean; math.Abs(mean) > 5 || d.Divergences > 0 {
			t.Errorf("%v ends at %v, with %d divergences", method, mean, d.Divergences)
		}
	}
}

func TestImproperTargetIsAnError(t *testing.T) {
	for name, v := range map[string]func(*node) *node{
		"concave":    func(x *node) *node { return ops.Sum(quadratic(x, -1)) },
		"linear":     func(x *node) *node { return ops.Sum(x) },
		"flat":       func(x *node) *node { return quadratic(ops.Index(x, 0, 0), 1) },
		"separation": func(x *node) *node { return ops.Sum(ops.Softplus(x)) },
		"ridge":      func(x *node) *node { return quadratic(ops.Sum(x), 1) },
		"bounded":    func(x *node) *node { return ops.Neg(ops.Sum(ops.Exp(quadratic(x, -2)))) },
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				x := newZeros(2)
				_, err := newSampler(t, v(x), x, &settings{Seed: seed}).Sample(t.Context(), 20)
				if e := new(langevinsampler.DivergenceError); !errors.As(err, &e) {
					t.Fatalf("seed %d gives %v, expected a DivergenceError", seed, err)
				}
				assertErrorContains(t, err, "at step", "finite integral")
			}
		})
	}
	x := newZeros(1)
	euler := dynamics{Method: langevinsampler.Euler, StepSize: 0.1}
	assertErrorContains(t, sampleUntilDivergence(t, quadratic(x, -1), x, euler), "finite integral")
}

// Runs this short fail their diagnostics, which triggers the test for an improper target.
func TestHeavyTailsAndWeakPriorsAreNotImproper(t *testing.T) {
	for seed := range uint64(10) {
		x := newZeros(2)
		cauchy := ops.Sum(ops.Log1p(ops.Square(x)))
		weakPrior := ops.Add(quadratic(ops.Sum(x), 1), ops.Sum(quadratic(x, 1e-12)))
		for _, v := range []*node{cauchy, weakPrior, bimodalPotential(x, 50)} {
			if sampleAllowingNonConvergence(t, newSampler(t, v, x, &settings{Seed: seed}), 20).Err() == nil {
				t.Error("80 draws passed the diagnostics")
			}
		}
	}
}

func TestStepsOutsideDomainAreRejected(t *testing.T) {
	for _, d := range []dynamics{{StepSize: 1.5}, {Method: langevinsampler.Euler, StepSize: 0.5}, {}} {
		x := newVector(1)
		s := newSampler(t, ops.Sub(x, ops.Log(x)), x, &settings{Dynamics: d})
		must(t, s.Warmup(t.Context(), 300))
		if s.Stats().Divergences == 0 {
			t.Errorf("%+v: no divergence was counted", d)
		}
		if d.StepSize > 0 && slices.Max(s.StepSizes()) >= d.StepSize {
			t.Errorf("%+v: the steps are still %v", d, s.StepSizes())
		}
		draws := sampleAllowingNonConvergence(t, s, 4000)
		if minDraw := slices.Min(draws.Values(x).Float64s()); !(minDraw > 0) {
			t.Errorf("%+v: %v was returned as a draw", d, minDraw)
		}
		if d.StepSize == 0 {
			assertMoments(t, draws, x, 0, 2, 2)
		}
	}
}

func TestUndefinedGradientAtTheStart(t *testing.T) {
	start := []float64{1, 2, 0}
	x := newVector(start...)
	v := ops.Sum(ops.Sqrt(ops.Square(x)))
	err := sampleUntilDivergence(t, v, x, dynamics{})
	if err.Step != 0 || err.Variable != "x" || !slices.Equal(err.Index, []int{2}) {
		t.Errorf("the error is %+v", *err)
	}
	s := newSampler(t, v, x, nil)
	assertErrorContains(t, s.Run(t.Context(), 1), "cannot start", "x[2]")
	start[2] = 1
	assertMoments(t, mustSample(t, s, 1000), x, 2, 0, 2)
}

func TestRowOutsideDomainIsReinitialised(t *testing.T) {
	x, boundary := newVector(50, 50), []float64{0, 0}
	distance := ops.Sub(x, ops.Input(x.Graph(), "boundary", boundary))
	s := newSampler(t, ops.Sub(distance, ops.Mul(ops.Log(distance), 4)), x, nil)
	must(t, s.Run(t.Context(), 1))
	before := slices.Clone(s.State(x).Float64s())
	boundary[1] = 45
	must(t, s.Run(t.Context(), 0))
	if after := s.State(x).Float64s(); after[0] != before[0] || after[1] != 50 || s.Stats().Divergences != 4 {
		t.Errorf("the chains went from %v to %v, with %+v", before, after, s.Stats())
	}
}
