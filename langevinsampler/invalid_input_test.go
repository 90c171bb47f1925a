package langevinsampler_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

func getError[T any](_ T, err error) error { return err }

func TestOversizedSettingsAreRejected(t *testing.T) {
	x := newZeros(1000, 3)
	v, m := ops.Sum(unitQuadratic(x), 1), newLinearGaussian(1000)
	for _, chains := range []int{1e9, 1 << 62, math.MaxInt} {
		_, err := langevinsampler.New(v, nodes{x}, &settings{Chains: chains})
		assertErrorContains(t, err, "langevinsampler: ", fmt.Sprint("Chains = ", chains), "(1000, 3)", "bytes", "limit")
		_, err = langevinsampler.NewAnnealer(m.v, nodes{m.z}, m.prior, &langevinsampler.AnnealSettings{Chains: chains})
		assertErrorContains(t, err, "(1000, 3)", "bytes", "limit")
	}
	s := newSampler(t, v, x, &settings{Averages: nodes{x}, Thin: math.MaxInt})
	assertErrorContains(t, getError(s.Sample(t.Context(), 1e10)), "(1000, 3)", "960000000000000 bytes", "limit")
	assertErrorContains(t, getError(s.Sample(t.Context(), 2)), "steps", "limit")
	assertErrorContains(t, getError(s.Average(t.Context(), 1<<32, 1<<32)), "steps", "limit")
	assertErrorContains(t, getError(langevinsampler.NewAnnealer(m.v, nodes{m.z}, m.prior,
		&langevinsampler.AnnealSettings{Temperatures: math.MaxInt})), "Temperatures", "limit")
}

func TestNilAndZeroValuesGiveErrors(t *testing.T) {
	x, m := newZeros(2), newLinearGaussian(2)
	v := unitQuadratic(x)
	assertMethodsFail := func(ctx context.Context, s *langevinsampler.Sampler, a *langevinsampler.Annealer, text string) {
		for _, err := range []error{
			s.Run(ctx, 1), s.Warmup(ctx, 1), s.Visit(ctx, 1, 1, ignoreDraw), getError(s.Sample(ctx, 1)),
			getError(s.Average(ctx, 1, 1)), getError(a.Run(ctx)), getError(a.Reverse(ctx)),
		} {
			assertErrorContains(t, err, "langevinsampler: ", text)
		}
	}
	var nilContext context.Context
	valid := newSampler(t, v, x, &settings{Averages: nodes{x}})
	assertMethodsFail(nilContext, valid, m.newAnnealer(t, nil), "ctx is nil")
	assertErrorContains(t, getError(langevinsampler.Probe(nilContext, v, nodes{x}, nil)), "ctx is nil")
	for s, a := range map[*langevinsampler.Sampler]*langevinsampler.Annealer{nil: nil, {}: {}} {
		assertMethodsFail(t.Context(), s, a, "made by New")
		for _, err := range []error{s.Step(nil), s.UnmarshalBinary(nil), getError(s.MarshalBinary())} {
			assertErrorContains(t, err, "made by New")
		}
		s.Restart()
		a.Seed(1)
		if s.State(x) != nil || s.StepSizes() != nil || s.Stats() != (langevinsampler.Stats{}) {
			t.Error("a zero Sampler has a state")
		}
	}
	for _, d := range []*langevinsampler.Draws{nil, {}} {
		assertErrorContains(t, d.Err(), "made by Sample")
		if d.Values(x) != nil || d.Summary(nil) != nil || d.String() == "" {
			t.Error("zero Draws have values")
		}
	}

	assertErrorContains(t, valid.Visit(t.Context(), 1, 1, nil), "nil")
	for _, model := range []gorgonia.ValueGrad{
		nil, (*node)(nil), (*valueWithGradient)(nil), valueWithGradient{},
		valueWithGradient{x.Value(), nil}, valueWithGradient{x.Value(), (*tensor.Dense)(nil)},
	} {
		assertErrorContains(t, valid.Step([]gorgonia.ValueGrad{model}), "langevinsampler: ")
	}
	for _, n := range []*node{nil, {}} {
		for _, err := range []error{
			getError(langevinsampler.New(n, nodes{x}, nil)), getError(langevinsampler.New(v, nodes{n}, nil)),
			getError(langevinsampler.New(v, nodes{x}, &settings{Bounds: map[*node]langevinsampler.Interval{n: {}}})),
			getError(langevinsampler.Probe(t.Context(), n, nodes{x}, nil)),
			getError(langevinsampler.NewAnnealer(v, nodes{x}, langevinsampler.Base{LogDensity: v, Draw: nodes{n}}, nil)),
		} {
			assertErrorContains(t, err, "langevinsampler: ")
		}
	}
}

// With ε fixed, x is N(ε, 1). With any other ε in V or in the average, the mean of (x − ε)² would exceed 1.
func TestRandomNodesOfPotentialAreFixed(t *testing.T) {
	x := newZeros(1)
	offset := ops.Sub(x, ops.Normal(x.Graph(), tensor.Float64, 1))
	s := newSampler(t, unitQuadratic(offset), x, &settings{Chains: 20, Averages: nodes{ops.Square(offset)}})
	means, err := s.Average(t.Context(), 1000, 2)
	must(t, err)
	mean, stdErr := computeMeanAndStdErr(means[0].Float64s())
	assertClose(t, "the mean of (x − ε)²", mean, stdErr, 1)
}

// With x and ε standard normal, the mean of (x + ε)² is 2. With ε fixed at one draw it would be 1 + ε².
func TestRandomNodesOfAveragesAreResampled(t *testing.T) {
	const chains, draws = 20, 1000
	x := newZeros(1)
	noise := ops.Normal(x.Graph(), tensor.Float64, 1)
	averages := nodes{ops.Square(ops.Add(x, noise)), noise}
	s := newSampler(t, unitQuadratic(x), x, &settings{Chains: chains, Averages: averages})
	means, err := s.Average(t.Context(), draws, 2)
	must(t, err)
	mean, stdErr := computeMeanAndStdErr(means[0].Float64s())
	assertClose(t, "the mean of (x + ε)²", mean, stdErr, 2)
	assertClose(t, "the standard deviation of the chains' means of ε",
		stat.StdDev(means[1].Float64s(), nil)*math.Sqrt(draws), 1/math.Sqrt(2*chains), 1)
}

func TestRowsThatBecomeCoupledAreRejected(t *testing.T) {
	x, coupling := newZeros(5), []float64{0}
	v := ops.Add(unitQuadratic(x), ops.Mul(ops.Input(x.Graph(), "coupling", coupling), unitQuadratic(ops.Sum(x))))
	s := newSampler(t, v, x, nil)
	mustSample(t, s, 200)
	coupling[0] = 0.1
	assertErrorContains(t, getError(s.Sample(t.Context(), 200)), "not independent")
}

func TestRunRejectsInsufficientPrecision(t *testing.T) {
	g := gorgonia.NewGraph()
	x := ops.Scalar(g, "x", float32(0))
	v := ops.Add(unitQuadratic(x), ops.Scalar(g, "offset", float32(1e8)))
	assertErrorContains(t, newSampler(t, v, x, nil).Run(t.Context(), 1), "too coarse")
}

func TestBaseWithInsufficientSupportIsRejected(t *testing.T) {
	for _, c := range []struct {
		size         int
		lower, upper float64
		isRejected   bool
	}{{1, 0, 6, true}, {1, -1, 1, true}, {10, -1.5, 6, true}, {1, -6, 6, false}, {10, -6, 6, false}} {
		x := newVector(slices.Repeat([]float64{0.5}, c.size)...)
		draw := ops.Add(ops.Mul(ops.Uniform(x.Graph(), tensor.Float64, c.size), c.upper-c.lower), c.lower)
		uniform := ops.Sub(logpdf.Beta(ops.Div(ops.Sub(x, c.lower), c.upper-c.lower), 1, 1), math.Log(c.upper-c.lower))
		base := langevinsampler.Base{LogDensity: ops.Sum(uniform), Draw: nodes{draw}}
		a, err := langevinsampler.NewAnnealer(ops.Neg(ops.Sum(logpdf.Normal(x, 0, 1))), nodes{x}, base, nil)
		must(t, err)
		estimate, err := a.Run(t.Context())
		if c.isRejected {
			assertErrorContains(t, err, "Base.LogDensity is -Inf", "mass")
			continue
		}
		must(t, err)
		assertClose(t, "log Z", estimate.LogZ[0], estimate.StdErr[0], 0)
		must(t, getError(a.Reverse(t.Context())))
	}
	x := newVector(1)
	draw := ops.Neg(ops.Log(ops.Uniform(x.Graph(), tensor.Float64, 1)))
	exponential := langevinsampler.Base{LogDensity: logpdf.Exponential(x, 1), Draw: nodes{draw}}
	a, err := langevinsampler.NewAnnealer(unitQuadratic(x), nodes{x}, exponential, nil)
	must(t, err)
	assertErrorContains(t, getError(a.Run(t.Context())), "mass")
	a, err = langevinsampler.NewAnnealer(ops.Sub(unitQuadratic(x), exponential.LogDensity), nodes{x}, exponential, nil)
	must(t, err)
	must(t, getError(a.Run(t.Context())))
}

func TestDefaultPathThatIsTooShortGivesErrNotConverged(t *testing.T) {
	x := newZeros(10)
	v := ops.Neg(ops.Sum(logpdf.Normal(x, 1, 0.003)))
	base := langevinsampler.Base{
		LogDensity: ops.Sum(logpdf.Normal(x, 0, 1)), Draw: nodes{ops.Normal(x.Graph(), tensor.Float64, 10)},
	}
	var estimates []float64
	for _, temperatures := range []int{0, 500} {
		config := &langevinsampler.AnnealSettings{Temperatures: temperatures}
		a, err := langevinsampler.NewAnnealer(v, nodes{x}, base, config)
		must(t, err)
		estimate, err := a.Run(t.Context())
		if estimates = append(estimates, estimate.LogZ...); temperatures == 0 {
			assertNotConverged(t, err, "raise Temperatures")
		} else {
			must(t, err)
		}
	}
	if estimates[0] != estimates[1] || estimates[0] > -5 {
		t.Errorf("the estimates are %v, expected equal and far below the true 0", estimates)
	}
}
