package langevinsampler_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// generateAR1 returns four stationary chains of variance 1 whose autocorrelation at lag k is φᵏ.
func generateAR1(seed uint64, phi float64, n int) [][]float64 {
	random := rand.New(rand.NewPCG(seed, 0))
	chains := make([][]float64, 4)
	for c := range chains {
		x := random.NormFloat64()
		for range n {
			x = phi*x + math.Sqrt(1-phi*phi)*random.NormFloat64()
			chains[c] = append(chains[c], x)
		}
	}
	return chains
}

func TestESSOfAR1(t *testing.T) {
	const n = 20000
	for _, phi := range []float64{-0.3, 0, 0.5, 0.9} {
		s := langevinsampler.Summarise(generateAR1(1, phi, n))
		autocorrelationTime := (1 + phi) / (1 - phi)
		window := 5 * (1 + math.Abs(phi)) / (1 - math.Abs(phi))
		stdErr := autocorrelationTime * math.Sqrt(2*(2*window+1)/(4*n)) // Sokal's formula
		assertClose(t, "the autocorrelation time", 4*n/s.ESS, stdErr, autocorrelationTime)
		if s.RHat > 1.005 {
			t.Errorf("at φ = %v R-hat is %v", phi, s.RHat)
		}
	}
}

func TestRHatDetectsDisagreement(t *testing.T) {
	for name, perturb := range map[string]func([][]float64){
		"shifted": func(c [][]float64) { floats.AddConst(1, c[0]) },
		"wider":   func(c [][]float64) { floats.Scale(3, c[0]) },
		"stuck":   func(c [][]float64) { clear(c[0]) },
		"drifting": func(chains [][]float64) {
			for _, c := range chains {
				floats.Add(c, floats.Span(make([]float64, len(c)), 0, 2))
			}
		},
	} {
		chains := generateAR1(2, 0, 1000)
		perturb(chains)
		if r := langevinsampler.Summarise(chains).RHat; !(r > 1.05) {
			t.Errorf("%s chains have an R-hat of %v", name, r)
		}
	}
}

func TestDiagnosticsAreScaleInvariant(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		chains := generateAR1(rapid.Uint64().Draw(r, "seed"), 0.5, rapid.IntRange(4, 200).Draw(r, "length"))
		expected, factor := langevinsampler.Summarise(chains), math.Ldexp(-1, rapid.IntRange(-40, 40).Draw(r, "exponent"))
		for _, c := range chains {
			floats.Scale(factor, c)
		}
		actual := langevinsampler.Summarise(chains)
		rescaled := []float64{actual.ESS, actual.RHat, -actual.MCSE / factor}
		if !floats.EqualApprox(rescaled, []float64{expected.ESS, expected.RHat, expected.MCSE}, 1e-9) {
			r.Fatalf("%+v became %+v", expected, actual)
		}
	})
}

func TestDegenerateDrawsGiveNaN(t *testing.T) {
	for _, chains := range [][][]float64{
		nil, {{}}, {{1, 2, 3}}, {{1, 1, 1, 1}}, {{1, 2, math.NaN(), 4}}, {{1, 2, 3, 4}, {1}},
	} {
		if s := langevinsampler.Summarise(chains); !math.IsNaN(s.ESS) || !math.IsNaN(s.RHat) || !math.IsNaN(s.MCSE) {
			t.Errorf("%v gives %+v", chains, s)
		}
	}
	x := newZeros(1)
	assertErrorContains(t, mustSample(t, newSampler(t, quadratic(x, 1), x, nil), 2).Err(), "more draws")
}

func TestProbe(t *testing.T) {
	for _, c := range []struct {
		name, refuted string
		v             func(*node) *node
	}{
		{"Gaussian", "", func(x *node) *node { return quadratic(x, 3) }},
		{"softplus network", "", func(x *node) *node {
			return ops.Add(quadratic(x, 1), quadratic(ops.Sub(ops.Softplus(x), 2), 4))
		}},
		{"quartic", "curvature is not bounded", func(x *node) *node { return ops.Pow(x, 4) }},
		{"Cauchy", "violates the drift condition", func(x *node) *node { return ops.Log1p(ops.Square(x)) }},
		{"linear", "not bounded below", func(x *node) *node { return ops.Add(x, 1) }},
		{"exponential", "polynomial growth", logGammaPotential},
	} {
		x := newZeros(3)
		actual, err := langevinsampler.Probe(t.Context(), c.v(x), nodes{x}, nil)
		must(t, err)
		refuted := strings.Join(actual.Refuted, " ")
		if !strings.Contains(refuted, c.refuted) || c.refuted == "" && refuted != "" ||
			!strings.Contains(actual.String(), "cannot prove") {
			t.Errorf("%s:\n%v", c.name, actual)
		}
		// For λx²/2 the drift condition is λ(1 − β)/2 ≥ γ²Cᵦ, which at λ = 3 and γ = 2 is β ≤ 1/2.
		if c.name == "Gaussian" && (math.Abs(actual.Curvature-3) > 1e-9 || actual.Beta > 0.5 || actual.Beta < 0.45) {
			t.Errorf("the curvature is %v and β is %v", actual.Curvature, actual.Beta)
		}
	}
}
