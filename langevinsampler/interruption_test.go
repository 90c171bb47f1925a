package langevinsampler_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// A countdownContext passes its deadline after a number of calls of Err.
type countdownContext struct {
	context.Context
	remaining atomic.Int64
}

func newCountdownContext(t *testing.T, calls int) *countdownContext {
	c := &countdownContext{Context: t.Context()}
	c.remaining.Store(int64(calls))
	return c
}

func (c *countdownContext) Err() error {
	if c.remaining.Add(-1) < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func assertDeadlineExceeded(t *testing.T, name string, err error) {
	t.Helper()
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%s: the error is %v, expected the context's", name, err)
	}
}

func TestInterruptedSampleReturnsTheDrawsSoFar(t *testing.T) {
	x := newZeros(3)
	v, config := unitQuadratic(x), &settings{Thin: 5}
	expected := mustSample(t, newSampler(t, v, x, config), 500).Values(x).Float64s()
	// The deadline falls among the draws, in the diagnostics, and in the search for a missed mode.
	for calls, count := range map[int]int{0: 0, 120: 120, 502: 500, 600: 500} {
		s := newSampler(t, v, x, config)
		must(t, s.Run(t.Context(), 0))
		d, err := s.Sample(newCountdownContext(t, calls), 500)
		if assertDeadlineExceeded(t, "Sample", err); (d == nil) != (count == 0) {
			t.Fatalf("after %d calls the draws are %v", calls, d)
		} else if d == nil {
			continue
		}
		var prefixes, first []float64
		for chain := range slices.Chunk(expected, 500*3) {
			prefixes = append(prefixes, chain[:count*3]...)
		}
		if values := d.Values(x); values.Shape()[1] != count || !slices.Equal(values.Float64s(), prefixes) {
			t.Errorf("the draws of shape %v are not the first %d of each chain", values.Shape(), count)
		}
		for draw := range slices.Chunk(prefixes, 3) {
			first = append(first, draw[0])
		}
		assertClose(t, "the mean", d.Summary(x)[0].Mean, 1e-12, stat.Mean(first, nil))
		assertNotConverged(t, d.Err(), "interrupted")
	}
}

func TestInterruptedAverageReturnsTheMeansSoFar(t *testing.T) {
	for _, d := range []dynamics{{}, {Method: langevinsampler.BAOAB}, {StepSize: 0.5}} {
		x := newZeros(2)
		one := ops.Less(ops.Square(x), 1e6)
		s := newSampler(t, unitQuadratic(ops.Sub(x, 3)), x, &settings{Dynamics: d, Averages: nodes{x, one}})
		means, err := s.Average(newCountdownContext(t, 2000), math.MaxInt/3, 3)
		if assertDeadlineExceeded(t, "Average", err); len(means) != 2 {
			t.Fatalf("%+v: there are %d means", d, len(means))
		}
		assertClose(t, "the mean", means[0].Float64s()[0], math.Sqrt(10.0/8000), 3) // at least 8000 steps, 10 to a draw
		if ones := means[1].Float64s(); floats.Min(ones) != 1 || floats.Max(ones) != 1 {
			t.Errorf("%+v: the mean of 1 is %v", d, ones)
		}
	}
}

func TestEveryLongLoopStopsAtTheDeadline(t *testing.T) {
	const long = math.MaxInt32
	x := newZeros(2)
	v := unitQuadratic(x)
	for name, config := range map[string]*settings{
		"Warmup": {Dynamics: dynamics{Warmup: math.MaxInt}}, "Thin": {Thin: long},
		"Warmup with a given step": {Dynamics: dynamics{StepSize: 0.1, Warmup: math.MaxInt}},
		"Leapfrogs":                {Dynamics: dynamics{Method: langevinsampler.HMC, Leapfrogs: math.MaxInt}},
	} {
		_, err := newSampler(t, v, x, config).Sample(newCountdownContext(t, 1500), 10)
		assertDeadlineExceeded(t, name, err)
	}
	for _, chains := range []int{1, 4, 1000} {
		s := newSampler(t, v, x, &settings{Chains: chains, Dynamics: dynamics{Warmup: 10}})
		assertDeadlineExceeded(t, "Visit", s.Visit(newCountdownContext(t, 20), math.MaxInt, 2, ignoreDraw))
		assertDeadlineExceeded(t, "Run", s.Run(newCountdownContext(t, 20), math.MaxInt))
	}
	m := newLinearGaussian(2)
	for name, config := range map[string]*langevinsampler.AnnealSettings{
		"Temperatures": {Temperatures: 1e10}, "Temperatures with a given step": {Temperatures: 1e10, StepSize: 0.1},
		"Leapfrogs of an Annealer": {Leapfrogs: 1e10},
	} {
		_, err := m.newAnnealer(t, config).Run(newCountdownContext(t, 100))
		assertDeadlineExceeded(t, name, err)
	}
	_, err := langevinsampler.Probe(newCountdownContext(t, 5), v, nodes{x}, nil)
	assertDeadlineExceeded(t, "Probe", err)
}
