package langevinsampler_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

func ignoreDraw() error { return nil }

// drawMethods calls each method that makes draws, on a new sampler, and reports whether it gave a result.
var drawMethods = map[string]func(t *testing.T, s *langevinsampler.Sampler, draws, thin int) (bool, error){
	"Sample": func(t *testing.T, s *langevinsampler.Sampler, draws, _ int) (bool, error) {
		d, err := s.Sample(t.Context(), draws)
		return d != nil && (err == nil || errors.Is(d.Err(), langevinsampler.ErrNotConverged)), err
	},
	"Average": func(t *testing.T, s *langevinsampler.Sampler, draws, thin int) (bool, error) {
		means, err := s.Average(t.Context(), draws, thin)
		return len(means) == 1, err
	},
	"Visit": func(t *testing.T, s *langevinsampler.Sampler, draws, thin int) (bool, error) {
		count := 0
		err := s.Visit(t.Context(), draws, thin, func() error { count++; return nil })
		return count == draws, err
	},
}

// The ESS of the mean of exp(2x) is about 700, but that of its ranks is the ESS of x: 4000(1 − ρ)/(1 + ρ) = 278.
func TestESSOfHeavyTailIsRankNormalised(t *testing.T) {
	chains := generateAR1(0, 0.87, 1000)
	for _, c := range chains {
		for i, x := range c {
			c[i] = math.Exp(2 * x)
		}
	}
	s := langevinsampler.Summarise(chains)
	assertClose(t, "the bulk ESS", s.ESS, 3*math.Sqrt(278), 278)
	if !(s.ESS < 400 && s.MeanESS > 400) {
		t.Errorf("the summary is %+v, expected ESS < 400 < MeanESS", s)
	}
}

func TestUnmixedChainsGiveTheResultAndErrNotConverged(t *testing.T) {
	for name, c := range map[string]struct {
		build    func() (v, x *node)
		settings settings
		draws    int
		message  string
	}{
		"tiny step": {func() (v, x *node) { x = newZeros(1); return unitQuadratic(x), x },
			settings{Dynamics: dynamics{StepSize: 1e-3}}, 1000, "StepSize"},
		"tiny step, short run": {func() (v, x *node) { x = newZeros(1); return unitQuadratic(x), x },
			settings{Dynamics: dynamics{StepSize: 1e-4}}, 200, "disagree"},
		"log-normal": {func() (v, x *node) { x = newVector(1); return ops.Neg(logpdf.LogNormal(x, 0, 2)), x },
			settings{Dynamics: dynamics{Method: langevinsampler.Metropolis, StepSize: 0.4}}, 1000, "effective sample size"},
		"separate modes": {func() (v, x *node) { x = newZeros(1); return bimodalPotential(x, 10), x },
			settings{Chains: 8}, 100, "separate modes"},
		"missed mode": {func() (v, x *node) { x = newVector(10); return bimodalPotential(x, 10), x },
			settings{}, 1000, "missed a mode"},
		"one slow row of 200": {func() (v, x *node) {
			x = newZeros(200)
			curvature := slices.Repeat([]float64{1}, 200)
			curvature[101] = 1e-6
			return ops.Mul(unitQuadratic(x), ops.Const(x.Graph(), curvature)), x
		}, settings{Dynamics: dynamics{StepSize: 1}}, 1000, "x[101]"},
		"stuck": {func() (v, x *node) { x = newZeros(1); return quadratic(x, 1e12), x },
			settings{Dynamics: dynamics{Method: langevinsampler.Metropolis, StepSize: 1}}, 100, "constant"},
		"improper": {func() (v, x *node) { x = newZeros(2); return unitQuadratic(ops.Sum(x)), x },
			settings{}, 1000, "finite integral"},
	} {
		for method, call := range drawMethods {
			t.Run(name+"/"+method, func(t *testing.T) {
				v, x := c.build()
				config := c.settings
				if config.Averages, config.Thin = (nodes{x}), 1; name == "log-normal" {
					config.Bounds = map[*node]langevinsampler.Interval{x: langevinsampler.Positive()}
				}
				hasResult, err := call(t, newSampler(t, v, x, &config), c.draws, 1)
				if assertNotConverged(t, err, c.message); !hasResult {
					t.Error("there is no result")
				}
				if config.SkipDiagnostics = true; method != "Sample" {
					_, err = call(t, newSampler(t, v, x, &config), c.draws, 1)
					must(t, err)
				}
			})
		}
	}
}

func TestWellMixingChainsPassAtEveryRunSize(t *testing.T) {
	for _, method := range []langevinsampler.Method{langevinsampler.Auto, langevinsampler.BAOAB, langevinsampler.HMC} {
		for _, chains := range []int{1, 4, 50} {
			x := newZeros(2)
			s := newSampler(t, ops.Sum(logGammaPotential(x)), x, &settings{
				Dynamics: dynamics{Method: method}, Chains: chains, Averages: nodes{x},
			})
			for _, size := range [][2]int{{1, 1}, {3, 100}, {10, 10}, {100, 1}, {200, 1}, {500, 3}} {
				for name, call := range drawMethods {
					if hasResult, err := call(t, s, size[0], size[1]); err != nil || !hasResult {
						t.Errorf("%s%v of %d chains by %v: %v", name, size, chains, method, err)
					}
				}
			}
		}
	}
}

func TestALoopOfShortCallsNeitherFailsNorAllocates(t *testing.T) {
	x := newZeros(3)
	s := newSampler(t, logGammaPotential(x), x, nil)
	for _, draws := range []int{5, 100} {
		if n := testing.AllocsPerRun(300, func() { must(t, s.Visit(t.Context(), draws, 1, ignoreDraw)) }); n > 0 {
			t.Errorf("a Visit of %d draws allocates %v times", draws, n)
		}
	}
}

func TestTooFewDrawsAreReportedByErrAlone(t *testing.T) {
	x := newZeros(1)
	assertNotConverged(t, mustSample(t, newSampler(t, unitQuadratic(x), x, nil), 50).Err(), "under 400", "more draws")
}

// The cost of Sample is linear in the rows if their number does not raise Thin.
func TestRowCountDoesNotIncreaseThin(t *testing.T) {
	var thins []int
	for _, rows := range []int{20, 2000} {
		x := newZeros(rows)
		s := newSampler(t, unitQuadratic(x), x, &settings{Averages: nodes{x}})
		d := mustSample(t, s, 400)
		must(t, d.Err())
		_, err := s.Average(t.Context(), 1000, 1)
		must(t, err)
		thins = append(thins, d.Thin)
	}
	if thins[1] > thins[0]+1 {
		t.Errorf("Thin is %d for 20 rows and %d for 2000", thins[0], thins[1])
	}
}

func TestMemoryOfAverageDoesNotGrowWithTheDraws(t *testing.T) {
	var bytes []uint64
	for _, draws := range []int{2048, 32768} {
		x := newZeros(20)
		s := newSampler(t, unitQuadratic(x), x, &settings{Averages: nodes{x}})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := s.Average(t.Context(), draws, 1)
		runtime.ReadMemStats(&after)
		must(t, err)
		bytes = append(bytes, after.TotalAlloc-before.TotalAlloc)
	}
	if bytes[1] > bytes[0]*3/2 {
		t.Errorf("16 times the draws take %d bytes, against %d", bytes[1], bytes[0])
	}
}

func TestDiagnosticsLeaveAverageUnchanged(t *testing.T) {
	for _, method := range []langevinsampler.Method{langevinsampler.Auto, langevinsampler.BAOAB} {
		results := map[bool]string{}
		for _, skip := range []bool{false, true} {
			x := newZeros(2)
			s := newSampler(t, logGammaPotential(x), x, &settings{
				Dynamics: dynamics{Method: method}, Averages: nodes{x}, SkipDiagnostics: skip,
			})
			means, err := s.Average(t.Context(), 1001, 3)
			must(t, err)
			results[skip] = fmt.Sprint(means[0].Float64s(), s.State(x).Float64s(), s.Stats()) +
				string(marshalState(t, s))
		}
		if results[false] != results[true] {
			t.Errorf("%v: the diagnostics changed the means or the state", method)
		}
	}
}
