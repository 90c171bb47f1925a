package langevinsampler_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

type (
	node     = gorgonia.Node
	nodes    = gorgonia.Nodes
	settings = langevinsampler.Settings
	dynamics = langevinsampler.Dynamics
)

// newVector returns an input x of a new graph.
func newVector(values ...float64) *node { return ops.Input(gorgonia.NewGraph(), "x", values) }

func newZeros(shape ...int) *node {
	return ops.Zeros(gorgonia.NewGraph(), "x", tensor.Float64, shape...)
}

// quadratic returns λx²/2, for each element.
func quadratic(x *node, lambda float64) *node { return ops.Mul(ops.Square(x), lambda/2) }

func getElements(v gorgonia.Value) []float64 {
	if x, ok := v.Data().(float64); ok {
		return []float64{x}
	}
	return v.Data().([]float64)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSampler(t testing.TB, v, x *node, s *settings) *langevinsampler.Sampler {
	t.Helper()
	created, err := langevinsampler.New(v, nodes{x}, s)
	must(t, err)
	return created
}

func mustSample(t *testing.T, s *langevinsampler.Sampler, draws int) *langevinsampler.Draws {
	t.Helper()
	d, err := s.Sample(t.Context(), draws)
	must(t, err)
	return d
}

// sampleAllowingNonConvergence is mustSample for a target on which the diagnostics may fail.
func sampleAllowingNonConvergence(t *testing.T, s *langevinsampler.Sampler, draws int) *langevinsampler.Draws {
	t.Helper()
	d, err := s.Sample(t.Context(), draws)
	if err != nil && (!errors.Is(err, langevinsampler.ErrNotConverged) || d == nil || d.Err() == nil ||
		errors.As(err, new(*langevinsampler.DivergenceError))) {
		t.Fatal(err)
	}
	return d
}

// summariseFunction describes a function of each draw of x.
func summariseFunction(d *langevinsampler.Draws, x *node, f func(x []float64) float64) langevinsampler.Summary {
	values := d.Values(x)
	chains, draws := make([][]float64, values.Shape()[0]), values.Shape()[1]
	size := values.Size() / len(chains) / draws
	for k := range len(chains) * draws {
		chains[k/draws] = append(chains[k/draws], f(values.Float64s()[k*size:(k+1)*size]))
	}
	return langevinsampler.Summarise(chains)
}

// assertClose fails unless actual is within 4.5 standard errors of expected: a false-positive rate of 1 in 150,000.
func assertClose(t *testing.T, name string, actual, stdErr, expected float64) {
	t.Helper()
	if !(math.Abs(actual-expected) <= 4.5*stdErr) {
		t.Errorf("%s is %.6g ± %.2g, expected %.6g", name, actual, stdErr, expected)
	}
}

// assertMoments checks the mean and the variance of element j to within their reported MCSE.
func assertMoments(t *testing.T, d *langevinsampler.Draws, x *node, j int, mean, variance float64) {
	t.Helper()
	first := d.Summary(x)[j]
	assertClose(t, "the mean", first.Mean, first.MCSE, mean)
	second := summariseFunction(d, x, func(x []float64) float64 { return (x[j] - mean) * (x[j] - mean) })
	assertClose(t, "the variance", second.Mean, second.MCSE, variance)
}

func assertErrorContains(t *testing.T, err error, substrings ...string) {
	t.Helper()
	for _, w := range substrings {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Errorf("the error is %q, expected it to contain %q", fmt.Sprint(err), w)
		}
	}
}

func assertNotConverged(t *testing.T, err error, substrings ...string) {
	t.Helper()
	if !errors.Is(err, langevinsampler.ErrNotConverged) {
		t.Errorf("the error is %v, expected ErrNotConverged", err)
	}
	if text := fmt.Sprint(err); strings.LastIndex(text, "langevinsampler: ") != 0 {
		t.Errorf("the error is %q, expected it to name the package once, at its start", text)
	}
	assertErrorContains(t, err, substrings...)
}
