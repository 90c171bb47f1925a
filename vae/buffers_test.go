package vae_test

import (
	"encoding/json"
	"math"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/tensorfile"
	"github.com/sagd-go/sagd/vae"
)

const batchNormPath = "testdata/batchnorm.safetensors"

// newBatchNormDecoder mirrors the decoder of testdata/batchnorm.py.
func newBatchNormDecoder() *vae.Model {
	g := gorgonia.NewGraph()
	model := &vae.Model{Decoder: vae.Decoder{Latent: ops.Zeros(g, "z", tensor.Float32, 1, 2)}}
	param := func(name string, shape ...int) *gorgonia.Node {
		p := ops.Zeros(g, name, tensor.Float32, shape...)
		model.Decoder.Params = append(model.Decoder.Params, p)
		return p
	}
	h := ops.Add(ops.MatMul(model.Decoder.Latent, ops.Transpose(param("0.weight", 4, 2))), param("0.bias", 4))
	h, _, _, op, err := gorgonia.BatchNorm(
		h, ops.Reshape(param("1.weight", 4), 1, 4), ops.Reshape(param("1.bias", 4), 1, 4), 0.1, 1e-5)
	mustSucceed(err)
	mustSucceed(op.SetTraining(false))
	mean, variance := op.Stats()
	model.Fixed = gorgonia.Nodes{
		gorgonia.NodeFromAny(g, mean, gorgonia.WithName("1.running_mean")),
		gorgonia.NodeFromAny(g, variance, gorgonia.WithName("1.running_var")),
	}
	mask := ops.Zeros(g, "mask", tensor.Float32, 3)
	model.Fixed = append(model.Fixed, mask)
	h = ops.Add(ops.MatMul(ops.Tanh(h), ops.Transpose(param("3.weight", 3, 4))), param("3.bias", 3))
	model.Decoder.Output = ops.Mul(h, mask)
	return model
}

func TestStateDictWithIntegerBuffersRoundTrips(t *testing.T) {
	m, original := newBatchNormDecoder(), must(tensorfile.Read(batchNormPath))
	mustSucceed(m.Load(batchNormPath))
	var expected []float64
	mustSucceed(json.Unmarshal([]byte(original.Metadata["decoded"]), &expected))
	for i, actual := range must(m.Decode(newMatrix[float32](3, 0, 0, 1, -0.5, -0.3, 2))).Float32s() {
		assertClose(t, "a pixel", float64(actual), expected[i], 1e-6)
	}

	// The buffers pass through a checkpoint too.
	data, settings, path := newMatrix[float32](2, 1, 0, 1, 0, 1, 1), &vae.Settings{Epochs: 1}, newTempPath(t)
	mustSucceed(must(vae.NewTrainer(m, data, settings)).Save(path))
	restored := newBatchNormDecoder()
	mustSucceed(restored.Load(path))
	mustSucceed(restored.Save(path))
	saved := must(tensorfile.Read(path))
	original.Metadata, original.Tensors["mask"] = saved.Metadata, tensor.New(tensor.WithBacking([]float32{1, 0, 1}))
	assertFilesEqual(t, saved, original)
}

func TestIntegerAndBoolNodesLoad(t *testing.T) {
	m, g := newBatchNormDecoder(), gorgonia.NewGraph()
	count, order := ops.Scalar(g, "1.num_batches_tracked", 0), ops.Zeros(g, "order", tensor.Int, 3)
	newInput := func(name string, dt tensor.Dtype, shape ...int) *gorgonia.Node {
		return gorgonia.NodeFromAny(g, tensor.New(tensor.Of(dt), tensor.WithShape(shape...)), gorgonia.WithName(name))
	}
	palette, mask := newInput("palette", tensor.Int64, 1, 2), newInput("mask", tensor.Bool, 3)
	m.Fixed = append(m.Fixed[:2], count, order, palette, mask)
	mustSucceed(m.Load(batchNormPath))
	path := newTempPath(t)
	mustSucceed(m.Save(path))
	mustSucceed(m.Load(path))
	values := must(json.Marshal([]any{
		count.Value().Data(), order.Value().Data(), palette.Value().Data(), mask.Value().Data(),
	}))
	if expected := "[7,[2,0,1],[0,255],[true,false,true]]"; string(values) != expected {
		t.Errorf("the nodes hold %s, expected %s", values, expected)
	}

	for name, c := range map[string]struct {
		values any
		cause  string
	}{
		"order":  {[]float32{0, 1.5, 2}, "order[1] is 1.5"},
		"mask":   {[]uint8{0, 1, 2}, "mask[2] is 2"},
		"3.bias": {[]int8{1, 2, 3}, "Params need floats"},
		"0.bias": {[]float64{0, 0, 0, 1e300}, "float32 cannot represent"},
		"1.bias": {[]float32{0, 0, 0, float32(math.Inf(1))}, "1.bias[3] is +Inf"},
	} {
		invalid := writeEditedCopy(t, path, func(f tensorfile.File) { f.Tensors[name] = tensor.New(tensor.WithBacking(c.values)) })
		assertErrorContains(t, m.Load(invalid), name, c.cause)
	}
}
