package langevinsampler_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// linearGaussian has z ~ N(0, I) and x ~ N(zW, σ²I) in each row.
type linearGaussian struct {
	v, z     *node
	prior    langevinsampler.Base
	w        *mat.Dense
	data     []float64
	marginal *distmv.Normal
	random   *rand.Rand
}

const latentSize, dataSize, noiseStdDev = 3, 6, 0.3

func newLinearGaussian(rows int) *linearGaussian {
	m := &linearGaussian{z: newZeros(rows, latentSize), data: make([]float64, rows*dataSize)}
	m.random = rand.New(rand.NewPCG(3, 4))
	m.w = mat.NewDense(latentSize, dataSize, nil)
	m.w.Apply(func(int, int, float64) float64 { return m.random.NormFloat64() }, m.w)
	covariance := &mat.SymDense{}
	covariance.SymOuterK(1, m.w.T())
	for i := range dataSize {
		covariance.SetSym(i, i, covariance.At(i, i)+noiseStdDev*noiseStdDev)
	}
	m.marginal, _ = distmv.NewNormal(make([]float64, dataSize), covariance, nil)

	g := m.z.Graph()
	mean := ops.MatMul(m.z, ops.Const(g, m.w.RawMatrix().Data, latentSize, dataSize))
	m.prior.LogDensity = ops.Sum(logpdf.Normal(m.z, 0, 1), 1)
	m.prior.Draw = nodes{ops.Normal(g, tensor.Float64, rows, latentSize)}
	likelihood := ops.Sum(logpdf.Normal(ops.Input(g, "data", m.data, rows, dataSize), mean, noiseStdDev), 1)
	m.v = ops.Neg(ops.Add(m.prior.LogDensity, likelihood))
	return m
}

// simulate draws new latents and data, and returns log p(x) of each row.
func (m *linearGaussian) simulate() (logZ []float64) {
	z := mat.NewDense(len(m.data)/dataSize, latentSize, getElements(m.z.Value()))
	z.Apply(func(int, int, float64) float64 { return m.random.NormFloat64() }, z)
	mat.NewDense(len(m.data)/dataSize, dataSize, m.data).Mul(z, m.w)
	for i := range m.data {
		m.data[i] += noiseStdDev * m.random.NormFloat64()
	}
	for row := range slices.Chunk(m.data, dataSize) {
		logZ = append(logZ, m.marginal.LogProb(row))
	}
	return logZ
}

func (m *linearGaussian) newAnnealer(t *testing.T, s *langevinsampler.AnnealSettings) *langevinsampler.Annealer {
	a, err := langevinsampler.NewAnnealer(m.v, nodes{m.z}, m.prior, s)
	must(t, err)
	return a
}

func computeMeanAndStdErr(x []float64) (mean, stdErr float64) {
	mean, sd := stat.MeanStdDev(x, nil)
	return mean, sd / math.Sqrt(float64(len(x)))
}

func TestAnnealingMatchesClosedForm(t *testing.T) {
	for _, rows := range []int{1, 7, 100} {
		m := newLinearGaussian(rows)
		a := m.newAnnealer(t, nil)
		var residuals, variances []float64
		for len(residuals) < 40 { // one batch per iteration
			expected := m.simulate()
			actual, err := a.Run(t.Context())
			must(t, err)
			residuals = append(residuals, floats.SubTo(expected, actual.LogZ, expected)...)
			variances = append(variances, floats.MulTo(expected, actual.StdErr, actual.StdErr)...)
		}
		n, reported := float64(len(residuals)), math.Sqrt(stat.Mean(variances, nil))
		mean, sd := stat.MeanStdDev(residuals, nil)
		t.Logf("%d rows: error %.4f, std dev %.4f, reported %.4f", rows, mean, sd, reported)
		assertClose(t, "the mean error", mean, reported/math.Sqrt(n), 0)
		assertClose(t, "the ratio of the actual to the reported error", sd/reported, 1/math.Sqrt(2*n), 1)
		if reported > 0.25 {
			t.Errorf("the standard error is %v", reported)
		}
	}
}

// On a short path the logarithm is biased, but the weights must not be, though their step sizes were adapted.
func TestWeightsAreUnbiasedAndBoundsBracketLogZ(t *testing.T) {
	m := newLinearGaussian(4000)
	expected := m.simulate()
	a := m.newAnnealer(t, &langevinsampler.AnnealSettings{Chains: 2, Temperatures: 40, Leapfrogs: 3})
	for sign, run := range map[float64]func(context.Context) (*langevinsampler.Normaliser, error){
		1: a.Run, -1: a.Reverse,
	} {
		a.Seed(1)
		actual, err := run(t.Context())
		must(t, err)
		var ratios, residuals []float64
		for row, logZ := range actual.LogZ {
			residuals = append(residuals, sign*(logZ-expected[row]))
			ratios = append(ratios, math.Exp(residuals[row]))
		}
		mean, stdErr := computeMeanAndStdErr(ratios)
		assertClose(t, "the mean weight over Z", mean, stdErr, 1)
		if bias, stdErr := computeMeanAndStdErr(residuals); bias > -4.5*stdErr {
			t.Errorf("direction %v has a bias of %v ± %v, expected a negative one", sign, bias, stdErr)
		}
	}
}

func TestAnnealingAdaptsStepSizeAtAnyScale(t *testing.T) {
	x := newZeros(3)
	g, sd := x.Graph(), []float64{1e-3, 1, 100}
	base := langevinsampler.Base{
		LogDensity: logpdf.Normal(x, 0, 200), Draw: nodes{ops.Mul(ops.Normal(g, tensor.Float64, 3), 200)},
	}
	a, err := langevinsampler.NewAnnealer(quadratic(ops.Div(x, ops.Const(g, sd)), 1), nodes{x}, base,
		&langevinsampler.AnnealSettings{Chains: 64, Schedule: func(t float64) float64 { return math.Pow(t, 8) }})
	must(t, err)
	actual, err := a.Run(t.Context())
	must(t, err)
	for row, s := range sd {
		assertClose(t, "log Z", actual.LogZ[row], min(actual.StdErr[row], 0.15), math.Log(s*math.Sqrt(2*math.Pi)))
	}
}

func TestAnnealingReportsProgressAndStops(t *testing.T) {
	m := newLinearGaussian(2)
	ctx, cancel := context.WithCancel(t.Context())
	var done, total int
	a := m.newAnnealer(t, &langevinsampler.AnnealSettings{Temperatures: 20, Progress: func(d, n int) {
		if done, total = d, n; d == 5 {
			cancel()
		}
	}})
	if _, err := a.Run(ctx); !errors.Is(err, context.Canceled) || done != 5 {
		t.Errorf("after %d steps the error is %v", done, err)
	}
	var runs [3][]float64
	for i := range runs {
		if i < 2 {
			a.Seed(5)
		}
		actual, err := a.Run(t.Context())
		must(t, err)
		runs[i] = actual.LogZ
	}
	if done != total || !slices.Equal(runs[0], runs[1]) || slices.Equal(runs[1], runs[2]) {
		t.Errorf("%d of %d steps; seeded twice and then not: %v", done, total, runs)
	}
}

func TestErrorNamesInvalidAnnealingArgument(t *testing.T) {
	m := newLinearGaussian(2)
	type (
		base   = langevinsampler.Base
		config = langevinsampler.AnnealSettings
	)
	for _, c := range []struct {
		substring string
		base      base
		config    config
	}{
		{"LogDensity is nil", base{Draw: m.prior.Draw}, config{}},
		{"Draw has 0", base{LogDensity: m.prior.LogDensity}, config{}},
		{"no noise", base{LogDensity: m.prior.LogDensity, Draw: nodes{m.z}}, config{}},
		{"each element", base{LogDensity: m.prior.LogDensity, Draw: nodes{ops.Sum(m.prior.Draw[0])}}, config{}},
		{"the base is", base{LogDensity: ops.Sum(m.prior.LogDensity), Draw: m.prior.Draw}, config{}},
		{"Temperatures", m.prior, config{Temperatures: -1}},
		{"Chains", m.prior, config{Chains: -1}},
		{"Schedule", m.prior, config{Schedule: math.Sin}},
	} {
		_, err := langevinsampler.NewAnnealer(m.v, nodes{m.z}, c.base, &c.config)
		assertErrorContains(t, err, c.substring)
	}
	m.data[dataSize] = math.NaN()
	_, err := m.newAnnealer(t, nil).Run(t.Context())
	assertErrorContains(t, err, "data[1,0] is NaN")
}
