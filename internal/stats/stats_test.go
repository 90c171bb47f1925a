package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"
)

// generateAR1 returns stationary chains of variance 1, end to end, whose autocorrelation at lag k is ρᵏ.
func generateAR1(seed uint64, rho float64, chainCount, drawCount int) (draws []float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range chainCount {
		x := random.NormFloat64()
		for range drawCount {
			x = rho*x + math.Sqrt(1-rho*rho)*random.NormFloat64()
			draws = append(draws, x)
		}
	}
	return draws
}

func assertClose(t *testing.T, name string, actual, expected, relativeTolerance float64) {
	t.Helper()
	if !(math.Abs(actual-expected) <= relativeTolerance*math.Abs(expected)) {
		t.Errorf("%s is %.10g, expected %.10g", name, actual, expected)
	}
}

// The expected values are ess(method="mean", "bulk" and "tail") and rhat(method="rank") of ArviZ 1.3.0.
var arvizCases = []struct {
	name                   string
	rho                    float64
	drawCount              int
	transform              func(x float64, chain int) float64
	mean, bulk, tail, rHat float64
}{
	{"log-normal", 0.87, 1000, func(x float64, _ int) float64 { return math.Exp(2 * x) },
		698.88426, 271.00332, 485.30589, 1.0049553},
	{"antithetic", -0.3, 500, func(x float64, _ int) float64 { return x },
		3936.4621, 3963.3112, 2123.381, 0.99986154},
	{"odd length", 0.5, 301, func(x float64, _ int) float64 { return 1e6 + x },
		472.63466, 473.22731, 792.2747, 1.0044081},
	{"ties", 0.6, 400, func(x float64, _ int) float64 { return math.Round(2 * x) },
		395.32323, 394.79026, 907.12036, 1.0111152},
	{"unequal scales", 0.3, 500, func(x float64, c int) float64 { return x * float64(1+c) },
		1256.6953, 1239.5015, 166.39301, 1.1529403},
	{"shifted", 0.3, 2000, func(x float64, c int) float64 { return x + float64(c) },
		6.7668242, 6.9466676, 42.280238, 1.560884},
	{"slow", 0.997, 8000, func(x float64, _ int) float64 { return x },
		53.091297, 53.308869, 167.62104, 1.076981},
}

func generateCase(index int) []float64 {
	c := arvizCases[index]
	draws := generateAR1(uint64(index), c.rho, 4, c.drawCount)
	for i, x := range draws {
		draws[i] = c.transform(x, i/c.drawCount)
	}
	return draws
}

func TestDiagnosticsMatchArviZ(t *testing.T) {
	for index, c := range arvizCases {
		d := NewAnalyser(4, c.drawCount).Analyse(generateCase(index))
		// Where chains disagree the autocorrelations never turn negative, and ArviZ stops their sum a few lags earlier.
		// It also takes its quantiles before it drops the middle draw of a chain of odd length.
		tolerance := 1e-6
		if c.rHat > 1.1 || c.drawCount%2 == 1 {
			tolerance = 0.02
		}
		assertClose(t, c.name+": mean ESS", d.MeanESS, c.mean, tolerance)
		assertClose(t, c.name+": bulk ESS", d.BulkESS, c.bulk, tolerance)
		assertClose(t, c.name+": tail ESS", d.TailESS, c.tail, tolerance)
		assertClose(t, c.name+": R-hat", d.RHat, c.rHat, 1e-6)
	}
}

// The autocorrelation of exp(2x) at lag k is (exp(4ρᵏ) − 1)/(exp(4) − 1), and that of its normal scores is ρᵏ.
// The indicator of a quantile has the autocorrelation of Plackett's integral of the bivariate normal density.
func TestESSMatchesClosedForms(t *testing.T) {
	const rho, drawCount, quantile = 0.87, 100000, 1.6448536269514722
	draws := generateAR1(1, rho, 4, drawCount)
	for i, x := range draws {
		draws[i] = math.Exp(2 * x)
	}
	tailTime := 1.0
	for r := rho; r > 1e-9; r *= rho {
		const nodeCount = 1000
		for k := range nodeCount {
			s := r * (float64(k) + 0.5) / nodeCount
			density := math.Exp(-quantile*quantile/(1+s)) / (2 * math.Pi * math.Sqrt(1-s*s))
			tailTime += 2 * density * r / nodeCount / (0.05 * 0.95)
		}
	}
	d := NewAnalyser(4, drawCount).Analyse(draws)
	tolerance := 4.5 * 3 / math.Sqrt(d.BulkESS)
	assertClose(t, "bulk ESS", d.BulkESS, 4*drawCount*(1-rho)/(1+rho), tolerance)
	assertClose(t, "tail ESS", d.TailESS, 4*drawCount/tailTime, tolerance)
}

func TestRadixSortMatchesComparisonSort(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		x := rapid.SliceOfN(rapid.Float64Range(-1e300, 1e300), 1, 200).Draw(r, "x")
		ranker, expected := newRanker(len(x)), slices.Sorted(slices.Values(x))
		for i, s := range ranker.sortValues(x, rapid.Float64Range(1e-300, 1e300).Draw(r, "scale")) {
			if s.value != expected[i] || x[s.index] != s.value {
				r.Fatalf("element %d is %+v, expected %v", i, s, expected[i])
			}
		}
	})
}

func TestDiagnosticsHoldAtExtremeScales(t *testing.T) {
	draws, analyser := generateAR1(1, 0.5, 4, 100), NewAnalyser(4, 100)
	expected := analyser.Analyse(draws)
	for _, scale := range []float64{0x1p-800, 0x1p800} {
		d := analyser.Analyse(floats.ScaleTo(make([]float64, len(draws)), scale, draws))
		if d.Mean, d.StdDev = d.Mean/scale, d.StdDev/scale; d != expected {
			t.Errorf("at scale %v: %+v, expected %+v", scale, d, expected)
		}
	}
}

func TestSplitMomentsMatchStoredDraws(t *testing.T) {
	const chainCount, drawCount = 3, 40
	series := [][]float64{generateAR1(1, 0.9, chainCount, drawCount), generateAR1(2, 0, chainCount, drawCount)}
	floats.AddConst(1e7, series[1])
	moments := NewSplitMoments(chainCount, len(series))
	AddDraw(moments, 1, make([]float64, chainCount*len(series)))
	moments.Reset()
	for k := range drawCount {
		var draw []float64
		for c := range chainCount {
			draw = append(draw, series[0][c*drawCount+k], series[1][c*drawCount+k])
		}
		AddDraw(moments, 2*k/drawCount, draw)
	}
	for j, x := range series {
		m := moments.ComputeMarginal(j)
		expected := []float64{
			stat.Mean(x, nil), stat.PopStdDev(x, nil), floats.Min(x), floats.Max(x),
			NewAnalyser(chainCount, drawCount).Analyse(x).VarianceRatio,
		}
		actual := []float64{m.Mean, m.StdDev, m.Min, m.Max, moments.ComputeVarianceRatio(j)}
		if !floats.EqualApprox(actual, expected, 1e-8) {
			t.Errorf("element %d has %v, expected %v", j, actual, expected)
		}
	}
}

// Each bound is compared with the share of simulated runs that exceed it.
func TestNullModelQuantilesMatchSimulation(t *testing.T) {
	const runCount, probability = 500, 0.05
	for _, r := range []NullModel{{4, 400, 4}, {1, 100, 10}, {4, 100, 50}} {
		analyser, exceeded := NewAnalyser(r.ChainCount, r.DrawCount), 0.0
		limit, minEstimate := r.ComputeMaxVarianceRatio(probability), math.Inf(1)
		for seed := range uint64(runCount) {
			d := analyser.Analyse(generateAR1(seed, r.computeLag1Correlation(), r.ChainCount, r.DrawCount))
			if minEstimate = min(minEstimate, d.BulkESS, d.TailESS); d.VarianceRatio > limit {
				exceeded++
			}
		}
		assertClose(t, "the share of ratios over the bound", exceeded/runCount, probability,
			4.5/math.Sqrt(runCount*probability))
		if bound := r.ComputeESS() * ComputeMinESSRatio(r.ComputeESS(), runCount); minEstimate < bound {
			t.Errorf("%+v: the least ESS is %.0f, under the bound %.0f", r, minEstimate, bound)
		}
	}
	assertClose(t, "P(Poisson(2) ≥ 3)", ComputePoissonTail(2, 3), 1-5*math.Exp(-2), 1e-12)
}
