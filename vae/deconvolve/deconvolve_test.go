package deconvolve

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/vae"
)

// simulateNormal returns observations of Z + e, for Z ~ N(1, 1) and e ~ N(0, noise²).
func simulateNormal(count int, noise float64) []float64 {
	x, rng := make([]float64, count), rand.New(rand.NewPCG(1, 0))
	for index := range x {
		x[index] = 1 + rng.NormFloat64() + noise*rng.NormFloat64()
	}
	return x
}

func mustFit(t *testing.T, x []float64, noise float64, settings Settings) *Result {
	t.Helper()
	result, err := Fit(t.Context(), x, noise, &settings)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// For a normal Z, the maximum-likelihood estimates are the mean of x and its variance less that of the noise.
func TestFitMatchesTheNormalMaximumLikelihoodEstimate(t *testing.T) {
	for _, noise := range []float64{1, 1e-4} {
		x := simulateNormal(1000, noise)
		original := slices.Clone(x)
		mean, variance := stat.PopMeanVariance(x, nil)
		stdDev := math.Sqrt(variance - noise*noise)
		actual := mustFit(t, x, noise, Settings{Updates: 400})
		if !(math.Abs(actual.Mean-mean) < 0.04 && math.Abs(actual.StdDev-stdDev) < 0.04) { // about one standard error
			t.Errorf("noise %v: Mean = %v, StdDev = %v; expected %v and %v", noise, actual.Mean, actual.StdDev, mean, stdDev)
		}
		if !slices.IsSorted(actual.Quantiles) || !slices.Equal(x, original) {
			t.Errorf("noise %v: Quantiles is not sorted, or x was modified", noise)
		}
	}
}

func TestStartReplacesTheFirstStage(t *testing.T) {
	x := simulateNormal(100, 1)
	for _, firstMethod := range []vae.Method{vae.ELBO{}, &vae.ELBO{}} {
		start := mustFit(t, x, 1, Settings{Method: firstMethod, Updates: 20, Seed: 3})
		for _, method := range []vae.Method{nil, vae.IWAE{}} { // The second fit fails if the first modifies start.
			expected := mustFit(t, x, 1, Settings{Method: method, Updates: 20, Seed: 3})
			actual := mustFit(t, x, 1, Settings{Method: method, Updates: 20, Seed: 3, Start: start})
			if !slices.Equal(actual.Quantiles, expected.Quantiles) || slices.Equal(actual.Quantiles, start.Quantiles) {
				t.Errorf("%T: Mean = %v from a Start with %v, expected %v", method, actual.Mean, start.Mean, expected.Mean)
			}
		}
	}
}

func TestInvalidInputIsRefused(t *testing.T) {
	valid := []float64{1, 2, 4}
	for _, c := range []struct {
		x        []float64
		noise    float64
		settings Settings
		expected string
	}{
		{nil, 1, Settings{}, "x (length 0)"},
		{[]float64{3}, 1, Settings{}, "two different values"},
		{[]float64{3, 3}, 1, Settings{}, "two different values"},
		{[]float64{1, math.NaN()}, 1, Settings{}, "x[1] is NaN"},
		{[]float64{math.Inf(-1), 1}, 1, Settings{}, "x[0] is -Inf"},
		{[]float64{-1e300, 1e300}, 1, Settings{}, "rescale x"},
		{[]float64{1e-300, 2e-300}, 1, Settings{}, "rescale x"},
		{valid, 0, Settings{}, "noise is 0"},
		{valid, -1, Settings{}, "noise is -1"},
		{valid, math.NaN(), Settings{}, "noise is NaN"},
		{valid, math.Inf(1), Settings{}, "noise is +Inf"},
		{valid, 1e300, Settings{}, "noise is 1e+300"},
		{valid, 1, Settings{Updates: -1}, "Settings.Updates is -1"},
		{valid, 1, Settings{Updates: math.MaxInt}, "Settings.Updates"},
		{valid, 1, Settings{Start: &Result{}}, "Settings.Start"},
		{valid, 1, Settings{Updates: 1, Method: (*vae.SAGD)(nil)}, "Method"},
		{valid, 1, Settings{Updates: 1, Method: vae.IWAE{Samples: -1}}, "Samples"},
	} {
		result, err := Fit(t.Context(), c.x, c.noise, &c.settings)
		if result != nil || err == nil || !strings.HasPrefix(err.Error(), "deconvolve: ") ||
			!strings.Contains(err.Error(), c.expected) {
			t.Errorf("x = %v, noise = %v: error = %v, expected %q", c.x, c.noise, err, c.expected)
		}
	}
	_, err := Fit(nil, valid, 1, nil) //nolint:staticcheck // The nil context is the input under test.
	if err == nil || !strings.Contains(err.Error(), "nil") {
		t.Errorf("nil context: error = %v", err)
	}
}

func TestCancellationAndCallbackErrorsAreMatchable(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	errCallback := errors.New("callback failed")
	for _, c := range []struct {
		progress func(vae.Progress) error
		expected error
	}{
		{func(vae.Progress) error { return errCallback }, errCallback},
		{func(vae.Progress) error { cancel(); return nil }, context.Canceled},
	} {
		if _, err := Fit(ctx, simulateNormal(100, 1), 1, &Settings{Progress: c.progress}); !errors.Is(err, c.expected) {
			t.Errorf("error = %v, expected %v", err, c.expected)
		}
	}
}
