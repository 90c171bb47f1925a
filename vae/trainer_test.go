package vae_test

import (
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/vae"
)

var methods = []vae.Method{vae.ELBO{}, vae.IWAE{}, vae.SAGD{}, vae.HMC{}}

// maxLinearLogLikelihood is the maximum mean log-likelihood of a linear model. With one latent fewer than it has
// elements, it can take any covariance, so this is the Gaussian's with the data's second moments.
func maxLinearLogLikelihood(data *tensor.Dense) float64 {
	n := data.Shape()[0]
	var moments mat.SymDense
	moments.SymOuterK(1/float64(n), mat.NewDense(n, linearWidth, data.Float64s()).T())
	return -(linearWidth*(math.Log(2*math.Pi)+1) + math.Log(mat.Det(&moments))) / 2
}

func TestMethodsReachMaximumLikelihood(t *testing.T) {
	euler := langevinsampler.Dynamics{Method: langevinsampler.Euler, StepSize: 0.05}
	for _, c := range []struct {
		method      vae.Method
		decoderOnly bool
	}{
		{vae.ELBO{}, false}, {vae.IWAE{}, false}, {vae.SAGD{}, false}, {vae.HMC{}, false},
		{vae.SAGD{Steps: 20, Dynamics: euler}, false}, {nil, true}, {vae.HMC{}, true},
	} {
		t.Run(fmt.Sprintf("%T decoderOnly=%v", c.method, c.decoderOnly), func(t *testing.T) {
			l := newLinearModel(1)
			data := l.drawData(500)
			copy(l.w, []float64{0.3, 0.1, 0, -0.1, 0.2, 0.4})
			if l.logScale[0] = 0; c.decoderOnly {
				l.Encoder = nil
			}
			mustSucceed(vae.Train(t.Context(), l.Model, data, &vae.Settings{Method: c.method, LearningRate: 0.02}))
			// The true parameters score about 6/(2·500) below the best, so this is within the error of estimation.
			assertClose(t, "the log-likelihood", l.exactLogLikelihood(data).Mean, maxLinearLogLikelihood(data), 0.006)
		})
	}
}

// An encoder that cannot learn biases the ELBO, but only preconditions SAGD.
func TestSAGDRemovesTheBiasOfAPoorEncoder(t *testing.T) {
	l := newLinearModel(1)
	data := l.drawData(500)
	copy(l.a, []float64{0.2, 0, 0, 0.2, 0, 0})
	copy(l.v, []float64{-1, -1})
	l.Encoder.Params = nil
	mustSucceed(vae.Train(t.Context(), l.Model, data, &vae.Settings{LearningRate: 0.02}))
	if loss := maxLinearLogLikelihood(data) - l.exactLogLikelihood(data).Mean; loss < 0.2 {
		t.Fatalf("the ELBO loses only %v", loss)
	}
	mustSucceed(vae.Train(t.Context(), l.Model, data, &vae.Settings{Method: vae.SAGD{}, LearningRate: 0.02}))
	assertClose(t, "the log-likelihood", l.exactLogLikelihood(data).Mean, maxLinearLogLikelihood(data), 0.006)
}

// The model is the true one and its encoder is exact, so even chains that never move should leave it as it is.
func TestFirstEpochOfSAGDPreservesOptimum(t *testing.T) {
	l := newLinearModel(1)
	copy(l.w, []float64{2, 0, 0, 0, 2, 0})
	copy(l.a, []float64{2 / 4.25, 0, 0, 2 / 4.25, 0, 0})
	copy(l.v, []float64{-math.Log(17), -math.Log(17)})
	data := l.drawData(20_000)
	before := l.exactLogLikelihood(data).Mean
	stationary := vae.SAGD{Steps: 1, Dynamics: langevinsampler.Dynamics{Method: langevinsampler.BAOAB}}
	settings := &vae.Settings{Method: stationary, Epochs: 1, BatchSize: 500, LearningRate: 0.02}
	mustSucceed(vae.Train(t.Context(), l.Model, data, settings))
	// The 500 first states give variances to 6%, which costs about 0.06² nats. From the encoder's mean it is 0.24.
	assertClose(t, "the log-likelihood", l.exactLogLikelihood(data).Mean, before, 0.01)
}

// In x = wz + e with a small w, nearly all the information is missing, and any bias of the chain shows in w.
func TestSAGDEstimatesWeakSignal(t *testing.T) {
	const n = 2000
	x, w := make([]float64, n), []float64{0.5}
	for i := range x {
		x[i] = distuv.Normal{Sigma: math.Sqrt(1.25)}.Quantile((float64(i) + 0.5) / n)
	}
	g := gorgonia.NewGraph()
	input, z, slope := ops.Zeros(g, "x", tensor.Float64, 1, 1), ops.Zeros(g, "z", tensor.Float64, 1, 1), ops.Input(g, "w", w)
	m := &vae.Model{
		Encoder: &vae.Encoder{Input: input, Mean: ops.Mul(input, 0.4), LogVariance: ops.Full(g, tensor.Float64, -0.2, 1, 1)},
		Decoder: vae.Decoder{Latent: z, Output: ops.Mul(z, slope), Observation: vae.Gaussian{}, Params: gorgonia.Nodes{slope}},
	}
	mustSucceed(vae.Train(t.Context(), m, newMatrix(n, x...), &vae.Settings{Method: vae.SAGD{}, BatchSize: n}))
	// 4 million draws leave w² an error of about 0.002. Its standard error is 0.04.
	assertClose(t, "w²", w[0]*w[0], floats.Dot(x, x)/n-1, 0.01)
}

func TestAnyBatchSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, batch := rapid.IntRange(1, 20).Draw(t, "n"), rapid.IntRange(1, 25).Draw(t, "batch")
		data, epochs := newGreyscaleData(n), 0
		var last vae.Progress
		trainer := must(vae.NewTrainer(newSmallModel(data, 1), data, &vae.Settings{
			Method: rapid.SampledFrom(methods).Draw(t, "method"), Epochs: 3, BatchSize: batch,
			Progress: func(p vae.Progress) error {
				if last = p; p.EndOfEpoch {
					epochs++
				}
				return nil
			},
		}))
		mustSucceed(trainer.Run(t.Context()))
		mustSucceed(trainer.Step())
		updates := int(math.Ceil(3 * float64(n) / float64(min(n, batch))))
		expected := vae.Progress{Update: updates, Updates: updates, Epoch: 3, EndOfEpoch: true}
		if last != expected || epochs != 3 || len(trainer.Curve()) != 3 {
			t.Fatalf("ended at %+v after %d epochs, with the curve %v", last, epochs, trainer.Curve())
		}
	})
}

func TestResultsAreIndependentOfThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	data := newGreyscaleData(600)
	run := func() ([]gorgonia.Value, float64) {
		m := must(vae.NewDense(data, vae.Dense{Hidden: []int{200, 200}}))
		for _, method := range methods[:3] {
			mustSucceed(vae.Train(t.Context(), m, data, &vae.Settings{Method: method, Epochs: 1}))
		}
		return copyWeights(m), must(vae.Evaluate(t.Context(), m, data, &vae.EvalSettings{Samples: 4, Temperatures: 3})).AIS.Mean
	}
	runtime.GOMAXPROCS(1)
	weights, score := run()
	runtime.GOMAXPROCS(2)
	var encoded sync.WaitGroup
	for range 2 {
		encoded.Go(func() {
			if w, s := run(); !areValuesEqual(w, weights) || s != score {
				t.Errorf("the weights or the scores %v and %v differ", s, score)
			}
		})
	}
	encoded.Wait()
}

func TestStepAllocatesNothing(t *testing.T) {
	data := newGreyscaleData(50)
	for _, method := range methods {
		trainer := must(vae.NewTrainer(newSmallModel(data, 1), data, &vae.Settings{Method: method, BatchSize: 16}))
		if n := testing.AllocsPerRun(100, func() { mustSucceed(trainer.Step()) }); n != 0 {
			t.Errorf("a step of %T allocates %v times", method, n)
		}
	}
}

func TestDivergenceKeepsFiniteWeights(t *testing.T) {
	data := newGreyscaleData(50)
	m := newSmallModel(data, 1)
	trainer := must(vae.NewTrainer(m, data, &vae.Settings{LearningRate: 1e6}))
	assertErrorContains(t, trainer.Run(t.Context()), "in epoch")
	assertErrorContains(t, trainer.Save(t.TempDir()+"/checkpoint"), "failed")
	path := t.TempDir() + "/weights"
	mustSucceed(m.Save(path))
	mustSucceed(m.Load(path)) // which rejects NaN
}

// Gaussian data far from zero and of a large scale need no settings of their own.
func TestDenseGaussianLearnsTheScale(t *testing.T) {
	l := newLinearModel(1)
	data := l.drawData(1000)
	expected := l.exactLogLikelihood(data).Mean - linearWidth*math.Log(1000)
	for i, v := range data.Float64s() {
		data.Float64s()[i] = 1e5 + 1000*v
	}
	m := must(vae.NewDense(data, vae.Dense{Hidden: []int{16}, Latent: 2, Gaussian: true}))
	mustSucceed(vae.Train(t.Context(), m, data, nil))
	mustSucceed(vae.Train(t.Context(), m, data, &vae.Settings{Method: vae.SAGD{}})) // the ELBO may drop the weaker latent
	e := must(vae.Evaluate(t.Context(), m, data, &vae.EvalSettings{Chains: 4, Temperatures: 50}))
	assertClose(t, "AIS", e.AIS.Mean, expected, 0.05)
}
