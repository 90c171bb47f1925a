package vae_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/vae"
)

func must[T any](value T, err error) T {
	mustSucceed(err)
	return value
}

func mustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}

func assertErrorContains(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, expected one with %q", err, part)
		}
	}
}

func assertClose(t *testing.T, name string, actual, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(actual-expected) <= tolerance) {
		t.Errorf("%s is %v, expected %v ± %.3g", name, actual, expected, tolerance)
	}
}

func newMatrix[T float32 | float64 | int](rows int, values ...T) *tensor.Dense {
	return tensor.New(tensor.WithShape(rows, len(values)/rows), tensor.WithBacking(values))
}

// newGreyscaleData returns n noisy copies of two patterns of 12 pixels.
func newGreyscaleData(n int) *tensor.Dense {
	random := rand.New(rand.NewPCG(1, 2))
	pixels := make([]float32, n*12)
	for i := range pixels {
		pixels[i] = 0.1*random.Float32() + 0.9*float32((i+i/12)%2)
	}
	return newMatrix(n, pixels...)
}

func newSmallModel(data *tensor.Dense, seed uint64) *vae.Model {
	return must(vae.NewDense(data, vae.Dense{Hidden: []int{8}, Latent: 2, Seed: seed}))
}

func copyWeights(m *vae.Model) (values []gorgonia.Value) {
	nodes := slices.Concat(m.Decoder.Params, m.Fixed)
	if m.Encoder != nil {
		nodes = append(nodes, m.Encoder.Params...)
	}
	for _, n := range nodes {
		values = append(values, must(gorgonia.CloneValue(n.Value())))
	}
	return values
}

func areValuesEqual(a, b []gorgonia.Value) bool {
	return slices.EqualFunc(a, b, func(a, b gorgonia.Value) bool { return reflect.DeepEqual(a.Data(), b.Data()) })
}

// linearModel is x = zW + τe, whose distribution is N(0, WᵀW + τ²I). Its encoder is q(z|x) = N(xA, exp v), and starts
// as the prior.
type linearModel struct {
	*vae.Model
	w, a, v, logScale []float64
}

const linearLatent, linearWidth = 2, 3

// newLinearModel builds the graphs for the given number of rows. The rows of W are far from orthogonal, so the
// posterior is correlated and no encoder matches it.
func newLinearModel(rows int) linearModel {
	l := linearModel{
		w: []float64{1.5, 1, -0.5, 1, 1.2, 0.3}, a: make([]float64, 6), v: make([]float64, 2),
		logScale: []float64{math.Log(0.5)},
	}
	g := gorgonia.NewGraph()
	x, z := ops.Zeros(g, "x", tensor.Float64, rows, linearWidth), ops.Zeros(g, "z", tensor.Float64, rows, linearLatent)
	w, logScale := ops.Input(g, "w", l.w, linearLatent, linearWidth), ops.Input(g, "log_scale", l.logScale)
	a, v := ops.Input(g, "a", l.a, linearWidth, linearLatent), ops.Input(g, "v", l.v)
	l.Model = &vae.Model{
		Encoder: &vae.Encoder{
			Input: x, Mean: ops.MatMul(x, a), LogVariance: ops.Expand(v, rows, linearLatent), Params: gorgonia.Nodes{a, v},
		},
		Decoder: vae.Decoder{
			Latent: z, Output: ops.MatMul(z, w), Observation: vae.Gaussian{LogScale: logScale},
			Params: gorgonia.Nodes{w, logScale},
		},
	}
	return l
}

func (l linearModel) covariance() *mat.SymDense {
	var c mat.SymDense
	c.SymOuterK(1, mat.NewDense(linearLatent, linearWidth, l.w).T())
	for i := range linearWidth {
		c.SetSym(i, i, c.At(i, i)+math.Exp(2*l.logScale[0]))
	}
	return &c
}

func (l linearModel) marginal() *distmv.Normal {
	distribution, _ := distmv.NewNormal(make([]float64, linearWidth), l.covariance(), rand.NewPCG(3, 4))
	return distribution
}

// drawData draws n examples without the package under test.
func (l linearModel) drawData(n int) *tensor.Dense {
	var values []float64
	for distribution := l.marginal(); len(values) < n*linearWidth; {
		values = append(values, distribution.Rand(nil)...)
	}
	return newMatrix(n, values...)
}

// exactLogLikelihood is log p(x) in closed form.
func (l linearModel) exactLogLikelihood(data *tensor.Dense) (e vae.Estimate) {
	distribution := l.marginal()
	for x := range slices.Chunk(data.Float64s(), linearWidth) {
		e.Each = append(e.Each, distribution.LogProb(x))
		e.Mean += distribution.LogProb(x) / float64(data.Shape()[0])
	}
	return e
}
