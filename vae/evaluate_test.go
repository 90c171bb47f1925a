package vae_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/vae"
)

// assertUnbiased checks paired errors against their own standard error, which must be at most precision.
func assertUnbiased(t *testing.T, name string, actual, expected vae.Estimate, precision float64) {
	t.Helper()
	errs := must(actual.Minus(expected))
	assertClose(t, name+"'s error", errs.Mean, 0, 4*errs.StdErr)
	assertClose(t, name+"'s standard error", errs.StdErr, 0, precision)
}

func TestLinearGaussianAtAnyBatchSize(t *testing.T) {
	for _, c := range []struct{ graphRows, batch int }{{1, 1}, {1, 7}, {1, 100}, {5, 7}, {100, 7}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			l := newLinearModel(c.graphRows)
			data := l.drawData(100)
			e := must(vae.Evaluate(t.Context(), l.Model, data, &vae.EvalSettings{
				BatchSize: c.batch, Chains: 8, Temperatures: 100, Samples: 4001,
			}))
			assertUnbiased(t, "AIS", e.AIS, l.exactLogLikelihood(data), 0.02)
			assertUnbiased(t, "importance sampling", e.Importance, l.exactLogLikelihood(data), 0.02)

			// With q the prior, the ELBO is E log N(x; zW, τ²).
			var elbo vae.Estimate
			for x := range slices.Chunk(data.Float64s(), linearWidth) {
				sum := 0.0
				for j, v := range x {
					sum += distuv.Normal{Sigma: 0.5}.LogProb(v) - (l.w[j]*l.w[j]+l.w[3+j]*l.w[3+j])/(2*0.25)
				}
				elbo.Each = append(elbo.Each, sum)
			}
			assertUnbiased(t, "the ELBO", e.ELBO, elbo, 0.06)
		})
	}
}

func TestEvaluateWithAndWithoutEncoder(t *testing.T) {
	l := newLinearModel(1)
	data := l.drawData(200)
	copy(l.a, []float64{0.3, 0, 0, 0.3, -0.4, 0.4})
	copy(l.v, []float64{-0.5, -0.3})
	e := must(vae.Evaluate(t.Context(), l.Model, data, &vae.EvalSettings{Samples: 2000, Chains: 4}))
	assertUnbiased(t, "AIS", e.AIS, l.exactLogLikelihood(data), 0.02)
	assertUnbiased(t, "importance sampling", e.Importance, l.exactLogLikelihood(data), 0.02)

	l.Encoder = nil
	e = must(vae.Evaluate(t.Context(), l.Model, data, &vae.EvalSettings{Chains: 4}))
	assertUnbiased(t, "AIS of a decoder-only model", e.AIS, l.exactLogLikelihood(data), 0.01)
}

func TestBidirectionalBoundsExactLikelihood(t *testing.T) {
	l := newLinearModel(1)
	gap := math.Inf(1)
	for _, temperatures := range []int{5, 50} {
		s := must(vae.Bidirectional(t.Context(), l.Model, 1000, &vae.EvalSettings{Chains: 1, Temperatures: temperatures, Seed: 5}))
		exact := l.exactLogLikelihood(must(l.Sample(1000, 5)))
		below, above := must(exact.Minus(s.Lower)), must(s.Upper.Minus(exact))
		if below.Mean < 3*below.StdErr || above.Mean < 3*above.StdErr || s.Gap.Mean > gap/3 {
			t.Errorf("%d temperatures: %v below the exact value and %v above; the gap was %v", temperatures, below, above, gap)
		}
		gap = s.Gap.Mean
	}
}

// newConstantModel returns a model with 784 logits that ignore z, and q equal to the prior.
func newConstantModel(logit float32) (*vae.Model, *tensor.Dense) {
	data := newMatrix(3, slices.Repeat([]float32{0, 1, 1}, 784)...)
	m := newSmallModel(data, 0)
	for _, p := range slices.Concat(m.Encoder.Params, m.Decoder.Params) {
		clear(p.Value().Data().([]float32))
	}
	copy(m.Decoder.Params[3].Value().Data().([]float32), slices.Repeat([]float32{logit, -logit}, 392))
	return m, data
}

func TestZeroLogits(t *testing.T) {
	m, data := newConstantModel(0)
	e := must(vae.Evaluate(t.Context(), m, data, nil))
	trainer := must(vae.NewTrainer(m, data, nil))
	mustSucceed(trainer.Step())
	for _, actual := range []float64{e.ELBO.Mean, e.Importance.Mean, e.AIS.Mean, trainer.Curve()[0]} {
		assertClose(t, "log p(x)", actual, -784*math.Ln2, 1e-3) // float32 sums 784 terms
	}
}

func TestExtremeLogits(t *testing.T) {
	for _, method := range methods {
		m, data := newConstantModel(100)
		assertClose(t, "the ELBO", must(vae.Evaluate(t.Context(), m, data, nil)).ELBO.Mean, -392*100, 0.1)
		trainer := must(vae.NewTrainer(m, data, &vae.Settings{Method: method, Epochs: 20}))
		mustSucceed(trainer.Run(t.Context()))
		if curve := trainer.Curve(); !(curve[19] > curve[0]) {
			t.Errorf("%T went from %v to %v", method, curve[0], curve[19])
		}
	}
}

func TestCustomObservationAgainstQuadrature(t *testing.T) {
	g := gorgonia.NewGraph()
	z, x := ops.Zeros(g, "z", tensor.Float64, 1, 1), ops.Zeros(g, "x", tensor.Float64, 1, 2)
	logRate := ops.Add(ops.Mul(z, ops.Const(g, []float64{1, -0.5})), 1)
	m := &vae.Model{Decoder: vae.Decoder{
		Latent: z, Output: ops.Exp(logRate), Observation: vae.Custom{X: x, LogDensity: logpdf.PoissonLog(x, logRate)},
	}}
	var counts []float64
	var exact vae.Estimate
	for i := range 60 {
		a, b := float64(i%10), float64(i/10)
		counts = append(counts, a, b)
		exact.Each = append(exact.Each, math.Log(quad.Fixed(func(z float64) float64 {
			return distuv.UnitNormal.Prob(z) *
				distuv.Poisson{Lambda: math.Exp(1 + z)}.Prob(a) * distuv.Poisson{Lambda: math.Exp(1 - z/2)}.Prob(b)
		}, -8, 8, 200, nil, 0)))
	}
	e := must(vae.Evaluate(t.Context(), m, newMatrix(60, counts...), &vae.EvalSettings{Chains: 4}))
	assertUnbiased(t, "AIS", e.AIS, exact, 0.01)
	_, err := m.Sample(1, 0)
	assertErrorContains(t, err, "Custom.Draw")
}

func TestGreyDataAreBinarisedBySeedOnly(t *testing.T) {
	m, _ := newConstantModel(1)
	data := newMatrix(9, slices.Repeat([]float32{0.25, 0.5}, 9*392)...)
	score := func(batch int, seed uint64) vae.Estimate {
		return must(vae.Evaluate(t.Context(), m, data, &vae.EvalSettings{BatchSize: batch, Seed: seed, Temperatures: 2})).ELBO
	}
	assertClose(t, "the spread between batch sizes", must(score(2, 1).Minus(score(9, 1))).StdErr, 0, 1e-3)
	if must(score(9, 1).Minus(score(9, 2))).StdErr < 1 {
		t.Error("two seeds give the same binarisation")
	}
	e := score(9, 1)
	assertClose(t, "the ELBO", e.Mean, 392*(0.25-0.5)-392*(math.Log1p(math.E)+math.Log1p(1/math.E)), 4*e.StdErr)
}

func TestEvaluateStopsWithItsContext(t *testing.T) {
	l := newLinearModel(1)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := vae.Evaluate(ctx, l.Model, l.drawData(10), &vae.EvalSettings{BatchSize: 5, Progress: func(int, int) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}
