package vae_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/vae"
)

func TestInvalidData(t *testing.T) {
	m := newSmallModel(newGreyscaleData(4), 1)
	withValue := func(v float32) *tensor.Dense {
		data := newGreyscaleData(4)
		data.Float32s()[2*12+5] = v
		return data
	}
	for expected, data := range map[string]*tensor.Dense{
		"data[2,5] is 255, but Bernoulli": withValue(255),
		"data[2,5] is NaN":                withValue(float32(math.NaN())),
		"nil":                             nil,
		"must have shape (12)":            newMatrix[float32](2, 0, 1, 1, 0),
		"but the model is float32":        newMatrix(1, make([]float64, 12)...),
		"float32 or float64":              newMatrix(1, make([]int, 12)...),
		"at least one row":                tensor.New(tensor.FromScalar(float32(1))),
	} {
		assertErrorContains(t, vae.Train(t.Context(), m, data, nil), expected)
		_, err := vae.Evaluate(t.Context(), m, data, nil)
		assertErrorContains(t, err, expected)
	}
	_, err := vae.NewDense(withValue(255), vae.Dense{})
	assertErrorContains(t, err, "divide pixels by 255")
}

func TestInvalidSettings(t *testing.T) {
	data := newGreyscaleData(4)
	m := newSmallModel(data, 1)
	for expected, s := range map[string]vae.Settings{
		"Epochs": {Epochs: -1}, "at most": {Epochs: math.MaxInt}, "BatchSize": {BatchSize: -1},
		"LearningRate": {LearningRate: math.NaN()}, "Samples": {Method: vae.IWAE{Samples: -1}},
		"Steps": {Method: vae.SAGD{Steps: -1}}, "Leapfrogs": {Method: vae.HMC{Leapfrogs: -1}},
	} {
		assertErrorContains(t, vae.Train(t.Context(), m, data, &s), expected)
	}
	for expected, d := range map[string]vae.Dense{
		"Hidden": {Hidden: []int{4, 0}}, "Latent": {Latent: -1}, "gelu": {Activation: "gelu"}, "Gaussian": {Scale: 1},
		"Scale": {Gaussian: true, Scale: -1}, "weights": {Hidden: []int{1 << 30, 1 << 30}},
	} {
		_, err := vae.NewDense(data, d)
		assertErrorContains(t, err, expected)
	}
	_, err := vae.Evaluate(t.Context(), m, data, &vae.EvalSettings{Chains: -1, Samples: -1})
	assertErrorContains(t, err, "Chains", "Samples")
	_, err = m.Prior(0, 1)
	assertErrorContains(t, err, "positive")
}

func TestInvalidModels(t *testing.T) {
	data := newLinearModel(1).drawData(4)
	zeros := func(dt tensor.Dtype, shape ...int) *gorgonia.Node {
		return ops.Zeros(gorgonia.NewGraph(), "n", dt, shape...)
	}
	pair := zeros(tensor.Float64, 2)
	for expected, invalidate := range map[string]func(*vae.Model){
		"Decoder.Latent is nil":    func(m *vae.Model) { m.Decoder.Latent = nil },
		"Encoder.Mean is nil":      func(m *vae.Model) { m.Encoder.Mean = nil },
		"Encoder.Mean has 5":       func(m *vae.Model) { m.Encoder.Mean = zeros(tensor.Float64, 1, 5) },
		"Encoder.Input is float32": func(m *vae.Model) { m.Encoder.Input = zeros(tensor.Float32, 1, 3) },
		"first axis":               func(m *vae.Model) { m.Decoder.Output = zeros(tensor.Float64, 3) },
		"Decoder.Output: ":         func(m *vae.Model) { m.Decoder.Output = ops.MatMul(m.Decoder.Latent, m.Decoder.Latent) },
		"input with a value":       func(m *vae.Model) { m.Decoder.Params[0] = nil },
		"no Encoder":               func(m *vae.Model) { m.Encoder = nil },
		"no Params":                func(m *vae.Model) { m.Encoder.Params, m.Decoder.Params = nil, nil },
		"Custom.X is nil":          func(m *vae.Model) { m.Decoder.Observation = vae.Custom{} },
		"must broadcast":           func(m *vae.Model) { m.Decoder.Observation = vae.Gaussian{LogScale: pair} },
		"not computed from":        func(m *vae.Model) { m.Decoder.Latent = zeros(tensor.Float64, 1, 2) },
		"is a nil *vae.Bernoulli":  func(m *vae.Model) { m.Decoder.Observation = (*vae.Bernoulli)(nil) },
	} {
		m := newLinearModel(1).Model
		invalidate(m)
		assertErrorContains(t, vae.Train(t.Context(), m, data, &vae.Settings{Method: vae.ELBO{}}), expected)
	}
	assertErrorContains(t, vae.Train(t.Context(), nil, data, nil), "nil")
}

func TestPointerOptionsEqualValueOptions(t *testing.T) {
	train := func(method vae.Method, observation vae.Observation) []gorgonia.Value {
		l := newLinearModel(1)
		l.Decoder.Params, l.Decoder.Observation = l.Decoder.Params[:1], observation
		mustSucceed(vae.Train(t.Context(), l.Model, l.drawData(8), &vae.Settings{Method: method, Epochs: 2}))
		return copyWeights(l.Model)
	}
	expected := train(vae.SAGD{}, vae.Gaussian{Scale: 2})
	actual := train(&vae.SAGD{}, &vae.Gaussian{Scale: 2})
	if !areValuesEqual(actual, expected) {
		t.Errorf("weights = %v, expected %v", actual, expected)
	}
}

func TestViewsAreReadInRowMajorOrder(t *testing.T) {
	l := newLinearModel(1)
	copy(l.a, []float64{1, 0, 0, 1, 10, 100})
	columns := must(newMatrix[float64](2, 0, 1, 2, 3, 0, 4, 5, 6).Slice(nil, gorgonia.S(1, 4)))
	rows := must(newMatrix[float64](3, 0, 0, 0, 1, 2, 3, 4, 5, 6).Slice(gorgonia.S(1, 3)))
	transposed := newMatrix[float64](3, 1, 4, 2, 5, 3, 6)
	mustSucceed(transposed.T())
	byColumns := tensor.New(tensor.WithShape(2, 3), tensor.AsFortran([]float64{1, 2, 3, 4, 5, 6}))
	for i, data := range []tensor.Tensor{columns, rows, transposed, byColumns} {
		if actual := must(l.Encode(data.(*tensor.Dense))); !actual.Eq(newMatrix[float64](2, 31, 302, 64, 605)) {
			t.Errorf("view %d gives %v", i, actual)
		}
	}
}

func TestSampleHasTheModelsCovariance(t *testing.T) {
	const n = 20001
	l := newLinearModel(4)
	var actual mat.SymDense
	stat.CovarianceMatrix(&actual, mat.NewDense(n, linearWidth, must(l.Sample(n, 1)).Float64s()), nil)
	expected := l.covariance()
	for i := range linearWidth {
		for j := range linearWidth {
			stdErr := math.Sqrt((expected.At(i, i)*expected.At(j, j) + expected.At(i, j)*expected.At(i, j)) / n)
			assertClose(t, "a covariance", actual.At(i, j), expected.At(i, j), 4*stdErr)
		}
	}
}
