package langevinsampler_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// A target has known means and variances.
type target struct {
	v, x           *node
	mean, variance []float64
}

func newIllScaledGaussianTarget() target {
	x := newZeros(100)
	sd, mean := floats.LogSpan(make([]float64, 100), 0.01, 100), floats.Span(make([]float64, 100), 5, -5)
	v := ops.Neg(ops.Sum(logpdf.Normal(x, ops.Const(x.Graph(), mean), ops.Const(x.Graph(), sd))))
	return target{v, x, mean, floats.MulTo(make([]float64, 100), sd, sd)}
}

// newBananaTarget has x₀ ~ N(0, 10²) and x₁ ~ N(0.03(x₀² − 100), 1).
func newBananaTarget() target {
	x := newZeros(2)
	a, b := ops.Index(x, 0, 0), ops.Index(x, 0, 1)
	v := ops.Add(quadratic(a, 0.01), quadratic(ops.Sub(b, ops.Mul(ops.Sub(ops.Square(a), 100), 0.03)), 1))
	return target{v, x, []float64{0, 0}, []float64{100, 19}}
}

// newLogisticTarget is a posterior of an intercept and a slope, which are correlated. Its moments come from quadrature.
func newLogisticTarget() target {
	const n = 60
	random := rand.New(rand.NewPCG(1, 2))
	var design, labels []float64
	for range n {
		u, label := 2+random.NormFloat64(), 0.0
		if random.Float64() < 1/(1+math.Exp(3-1.5*u)) {
			label = 1
		}
		design, labels = append(design, 1, u), append(labels, label)
	}
	var weights []float64
	var grid [2][]float64
	for a := -14.0; a < 4; a += 0.1 {
		for b := -2.0; b < 7; b += 0.05 {
			v := (a*a + b*b) / 50
			for i, y := range labels {
				logit := a + b*design[2*i+1]
				v += math.Log1p(math.Exp(logit)) - y*logit
			}
			weights, grid[0], grid[1] = append(weights, math.Exp(-v)), append(grid[0], a), append(grid[1], b)
		}
	}
	x := newZeros(2)
	logits := ops.MatMul(ops.Const(x.Graph(), design, n, 2), x)
	v := ops.Sub(ops.Sum(quadratic(x, 1.0/25)), ops.Sum(logpdf.BernoulliLogit(ops.Const(x.Graph(), labels), logits)))
	posterior := target{v: v, x: x}
	for _, values := range grid {
		mean, variance := stat.PopMeanVariance(values, weights)
		posterior.mean, posterior.variance = append(posterior.mean, mean), append(posterior.variance, variance)
	}
	return posterior
}

func newFarStartTarget() target {
	x := newVector(1e4, -1e4)
	return target{ops.Sum(quadratic(x, 1e4)), x, []float64{0, 0}, []float64{1e-4, 1e-4}}
}

// newHighCurvatureStartTarget begins where the curvature is 10²¹ times that at the mode.
func newHighCurvatureStartTarget() target {
	x := newVector(50)
	return target{ops.Sub(ops.Exp(x), x), x, []float64{-0.5772156649}, []float64{math.Pi * math.Pi / 6}}
}

func TestDefaultsRecoverMoments(t *testing.T) {
	for name, build := range map[string]func() target{
		"ill-scaled Gaussian": newIllScaledGaussianTarget, "banana": newBananaTarget,
		"logistic": newLogisticTarget, "far start": newFarStartTarget, "high curvature": newHighCurvatureStartTarget,
	} {
		t.Run(name, func(t *testing.T) {
			p := build()
			d := mustSample(t, newSampler(t, p.v, p.x, nil), 2000)
			must(t, d.Err())
			for j := range p.mean {
				assertMoments(t, d, p.x, j, p.mean[j], p.variance[j])
			}
		})
	}
}

func TestEveryMethodAdaptsToScale(t *testing.T) {
	for _, method := range []langevinsampler.Method{langevinsampler.BAOAB, langevinsampler.Euler, langevinsampler.HMC} {
		t.Run(method.String(), func(t *testing.T) {
			x := newZeros(2)
			v := ops.Sum(ops.Mul(quadratic(ops.Sub(x, 1), 1), ops.Const(x.Graph(), []float64{1e4, 1e-4})))
			d := mustSample(t, newSampler(t, v, x, &settings{Dynamics: dynamics{Method: method}}), 1000)
			must(t, d.Err())
			assertMoments(t, d, x, 0, 1, 1e-4)
			assertMoments(t, d, x, 1, 1, 1e4)
		})
	}
}

// Over independent rows, the errors in units of MCSE must have a standard deviation of 1.
// The autocorrelations of unthinned draws oscillate, and their sum stops at the first negative pair,
// so MCSE may be conservative.
func TestMCSEIsCalibrated(t *testing.T) {
	const rows = 300
	for _, thin := range []int{0, 1} {
		x := newZeros(rows)
		d := mustSample(t, newSampler(t, ops.Sub(ops.Exp(x), ops.Mul(x, 2)), x, &settings{Thin: thin}), 500)
		var scores []float64
		for _, s := range d.Summary(x) {
			scores = append(scores, (s.Mean-0.4227843351)/s.MCSE) // ψ(2)
		}
		mean, sd := stat.MeanStdDev(scores, nil)
		t.Logf("Thin %d: the scores are %.2f ± %.2f", d.Thin, mean, sd)
		assertClose(t, "the mean score", mean, 1/math.Sqrt(rows), 0)
		if thin == 0 || sd > 1 {
			assertClose(t, "the standard deviation of the scores", sd, 1/math.Sqrt(2*rows), 1)
		}
	}
}

// A third of the variance of a banana's curved coordinate comes from 2% of its mass, where it is also stiffest.
func TestMCSEIsCalibratedOnAHeavyStiffTail(t *testing.T) {
	const rows = 256
	g := gorgonia.NewGraph()
	a, b := ops.Zeros(g, "a", tensor.Float32, rows), ops.Zeros(g, "b", tensor.Float32, rows)
	v := ops.Add(quadratic(a, 0.01), quadratic(ops.Sub(b, ops.Mul(ops.Sub(ops.Square(a), 100), 0.03)), 1))
	s, err := langevinsampler.New(v, nodes{a, b}, nil)
	must(t, err)
	d := mustSample(t, s, 250)
	var scores, variances []float64
	for j := range rows {
		second := summariseFunction(d, b, func(b []float64) float64 { return b[j] * b[j] })
		scores, variances = append(scores, (second.Mean-19)/second.MCSE), append(variances, second.Mean)
	}
	rms := floats.Norm(scores, 2) / math.Sqrt(rows)
	t.Logf("Thin %d: the variance is off by %.2f reported errors, in root mean square", d.Thin, rms)
	assertClose(t, "the size of the scores", max(rms, 1), 1/math.Sqrt(2*rows), 1) // the error may be conservative
	mean, sd := stat.MeanStdDev(variances, nil)
	assertClose(t, "the variance", mean, sd/math.Sqrt(rows), 19)
}

func newFunnel() (v, x *node) {
	x = newZeros(10)
	logVariance := ops.Index(x, 0, 0)
	prior := quadratic(logVariance, 1.0/9)
	return ops.Sub(prior, ops.Sum(logpdf.NormalLog(ops.Slice(x, 0, 1, 10), 0, ops.Div(logVariance, 2)))), x
}

func TestFunnelIsCorrectOrReported(t *testing.T) {
	for seed := range uint64(2) {
		v, x := newFunnel()
		if d := sampleAllowingNonConvergence(t, newSampler(t, v, x, &settings{Seed: seed}), 1000); d.Err() == nil {
			assertMoments(t, d, x, 0, 0, 9)
		}
	}
}

func bimodalPotential(x *node, distance float64) *node {
	logComponent := func(centre float64) *node { return ops.Neg(ops.Sum(quadratic(ops.Sub(x, centre), 1))) }
	return ops.Neg(ops.LogAddExp(logComponent(distance), logComponent(-distance)))
}

func TestSeparatedModesAreReported(t *testing.T) {
	for _, c := range []struct {
		distance, start float64
		size, chains    int
	}{{10, 0, 1, 0}, {10, 10, 1, 0}, {50, 50, 1, 0}, {10, 10, 5, 0}, {10, 10, 1, 1}} {
		x := newVector(slices.Repeat([]float64{c.start}, c.size)...)
		d, err := newSampler(t, bimodalPotential(x, c.distance), x, &settings{Chains: c.chains}).Sample(t.Context(), 2000)
		assertNotConverged(t, err, "mode")
		assertNotConverged(t, d.Err(), "mode")
	}
}

func TestBoundsAndSeveralLatents(t *testing.T) {
	g := gorgonia.NewGraph()
	rate, bounded := ops.Scalar(g, "rate", 1.0), ops.Input(g, "share", []float64{2.5, 2.5})
	upperBounded, unbounded := ops.Scalar(g, "debt", -1.0), ops.Zeros(g, "free", tensor.Float64, 2, 3)
	logDensity := ops.Add(
		ops.Add(logpdf.Gamma(rate, 3, 2), ops.Sum(logpdf.Beta(ops.Div(ops.Sub(bounded, 2), 4), 2, 3))),
		ops.Add(upperBounded, ops.Sum(logpdf.Normal(unbounded, rate, 1))))
	s, err := langevinsampler.New(ops.Neg(logDensity), nodes{rate, bounded, upperBounded, unbounded}, &settings{
		Bounds: map[*node]langevinsampler.Interval{
			rate: langevinsampler.Positive(), bounded: {Lower: 2, Upper: 6}, upperBounded: {Lower: math.Inf(-1), Upper: 1},
		},
	})
	must(t, err)
	d := mustSample(t, s, 2000)
	must(t, d.Err())
	assertMoments(t, d, rate, 0, 1.5, 0.75)
	assertMoments(t, d, bounded, 1, 3.6, 0.64)
	assertMoments(t, d, upperBounded, 0, 0, 1)
	assertMoments(t, d, unbounded, 5, 1.5, 1.75)
}

func TestStepSizeIsAdaptedPerRowInFloat32(t *testing.T) {
	const rows = 7
	g := gorgonia.NewGraph()
	x, y := ops.Zeros(g, "x", tensor.Float32, rows, 2), ops.Zeros(g, "y", tensor.Float32, rows)
	curvature := ops.Const(g, []float32{1, 1, 1, 1, 1, 1, 100})
	v := ops.Add(ops.Sum(quadratic(x, 1), 1), ops.Mul(curvature, quadratic(ops.Sub(y, ops.Index(x, 1, 0)), 1)))
	s, err := langevinsampler.New(v, nodes{x, y}, nil)
	must(t, err)
	d := mustSample(t, s, 2000)
	assertMoments(t, d, y, 0, 0, 2)
	assertMoments(t, d, y, rows-1, 0, 1.01)
	if steps := s.StepSizes(); len(steps) != 4*rows || steps[rows-1] >= steps[0] {
		t.Errorf("the stiff last row should have a shorter step than the first: %v", steps)
	}
}

func TestAveragesTrackParameterChanges(t *testing.T) {
	const rows, chains = 500, 8
	x, theta := newZeros(rows), []float64{2}
	v := ops.Sub(ops.Exp(x), ops.Mul(x, ops.Input(x.Graph(), "θ", theta))) // exp x ~ Gamma(θ)
	s := newSampler(t, v, x, &settings{Chains: chains, Dynamics: dynamics{Warmup: 100}, Averages: nodes{ops.Exp(x)}})
	for _, theta[0] = range []float64{2, 3, 10} {
		means, err := s.Average(t.Context(), 1, 1)
		must(t, err)
		if !means[0].Shape().Eq(tensor.Shape{chains, rows}) {
			t.Fatalf("the means have shape %v", means[0].Shape())
		}
		must(t, s.Warmup(t.Context(), 40))
		means, err = s.Average(t.Context(), 50, 2)
		must(t, err)
		mean, sd := stat.MeanStdDev(means[0].Float64s(), nil)
		assertClose(t, "the mean of exp x", mean, sd/math.Sqrt(rows*chains), theta[0])
		if a := s.Stats().Acceptance; a < 0.95 || a > 0.995 {
			t.Errorf("at θ = %v the acceptance is %.3f, expected about 0.98", theta[0], a)
		}
	}
}
