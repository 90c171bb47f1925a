package vae_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/vae"
)

// A layer maps a matrix with one example per row and hiddenWidth columns to another.
type layer func(h *gorgonia.Node) *gorgonia.Node

const hiddenWidth = 4

var (
	layerSites      = []string{"Encoder.Mean", "Decoder.Output", "Custom.LogDensity"}
	quickTrain      = &vae.Settings{Epochs: 1}
	quickEvaluation = &vae.EvalSettings{Samples: 2, Temperatures: 2, Leapfrogs: 1}
)

// newModelWithLayer builds a model of 12 pixels for batches of the given size, with a layer in one of layerSites.
func newModelWithLayer(rows int, site string, l layer) *vae.Model {
	g, random := gorgonia.NewGraph(), rand.New(rand.NewPCG(1, 1))
	x, z := ops.Zeros(g, "x", tensor.Float32, rows, 12), ops.Zeros(g, "z", tensor.Float32, rows, 2)
	m := &vae.Model{Encoder: &vae.Encoder{Input: x}, Decoder: vae.Decoder{Latent: z}}
	linear := func(params *gorgonia.Nodes, h *gorgonia.Node, outputs int) *gorgonia.Node {
		values := make([]float32, h.Shape()[1]*outputs)
		for i := range values {
			values[i] = 0.5 * float32(random.NormFloat64())
		}
		weight := ops.Input(g, fmt.Sprint("w", len(m.Encoder.Params)+len(m.Decoder.Params)), values, h.Shape()[1], outputs)
		*params = append(*params, weight)
		return ops.MatMul(h, weight)
	}
	network := func(name string, params *gorgonia.Nodes, input *gorgonia.Node, outputs int) *gorgonia.Node {
		h := linear(params, input, hiddenWidth)
		if name == site {
			h = l(h)
			mustSucceed(ops.Err(h))
		}
		return linear(params, ops.Tanh(h), outputs)
	}
	encoded := network("Encoder.Mean", &m.Encoder.Params, x, 4)
	m.Encoder.Mean, m.Encoder.LogVariance = ops.Slice(encoded, 1, 0, 2), ops.Slice(encoded, 1, 2, 4)
	m.Decoder.Output = network("Decoder.Output", &m.Decoder.Params, z, 12)
	if site == "Custom.LogDensity" {
		mean := ops.Add(m.Decoder.Output, network(site, &m.Decoder.Params, x, 12))
		m.Decoder.Observation = vae.Custom{X: x, LogDensity: logpdf.Normal(x, mean, 1)}
	}
	return m
}

// runSite calls the cheapest function that runs the network of a site.
func runSite(t *testing.T, m *vae.Model, site string) (err error) {
	switch site {
	case "Encoder.Mean":
		_, err = m.Encode(newGreyscaleData(5))
	case "Decoder.Output":
		_, err = m.Decode(must(m.Prior(5, 1)))
	default:
		_, err = vae.Evaluate(t.Context(), m, newGreyscaleData(5), quickEvaluation)
	}
	return err
}

func newBatchNorm(h *gorgonia.Node) (*gorgonia.Node, *gorgonia.BatchNormOp) {
	scale := ops.Input(h.Graph(), "scale", []float32{1, 2, 3, 4}, 1, hiddenWidth)
	y, _, _, op, err := gorgonia.BatchNorm(h, scale, scale, 0.1, 1e-5)
	mustSucceed(err)
	return y, op
}

func TestInteractingExamplesAreRejected(t *testing.T) {
	for name, l := range map[string]layer{
		"BatchNorm":        func(h *gorgonia.Node) *gorgonia.Node { y, _ := newBatchNorm(h); return y },
		"softmax":          func(h *gorgonia.Node) *gorgonia.Node { return ops.Softmax(h, 0) },
		"gorgonia.SoftMax": func(h *gorgonia.Node) *gorgonia.Node { return must(gorgonia.SoftMax(h, 0)) },
		"mean":             func(h *gorgonia.Node) *gorgonia.Node { return ops.Sub(h, ops.Mean(h, 0)) },
		"gorgonia.Mean":    func(h *gorgonia.Node) *gorgonia.Node { return ops.Sub(h, must(gorgonia.Mean(h, 0))) },
		"gorgonia.Max":     func(h *gorgonia.Node) *gorgonia.Node { return ops.Add(h, must(gorgonia.Max(h, 0))) },
		"transposed":       func(h *gorgonia.Node) *gorgonia.Node { return ops.Transpose(ops.Softmax(ops.Transpose(h), 1)) },
		"one column":       func(h *gorgonia.Node) *gorgonia.Node { return ops.Sub(h, ops.Mean(ops.Slice(h, 1, 0, 1), 0)) },
		"channel means": func(h *gorgonia.Node) *gorgonia.Node {
			images := ops.Reshape(h, -1, 2, 2)
			return ops.Reshape(ops.Sub(images, ops.Mean(images, 0, 1)), -1, hiddenWidth)
		},
		"inside Call": func(h *gorgonia.Node) *gorgonia.Node {
			u := ops.Zeros(gorgonia.NewGraph(), "u", tensor.Float32, h.Shape()...)
			return ops.Call(ops.Sub(u, ops.Mean(u, 0)), ops.Args{u: h})
		},
	} {
		for _, rows := range []int{1, 2, 4} {
			for _, site := range layerSites {
				t.Run(fmt.Sprint(name, "/", rows, "/", site), func(t *testing.T) {
					m := newModelWithLayer(rows, site, l)
					assertErrorContains(t, runSite(t, m, site), site, "interact")
					assertErrorContains(t, vae.Train(t.Context(), m, newGreyscaleData(5), quickTrain), site, "interact")
				})
			}
		}
	}
}

func TestInteractionsWithinLargerBatchesAreRejected(t *testing.T) {
	for name, l := range map[string]layer{
		"attention":   func(h *gorgonia.Node) *gorgonia.Node { return ops.MatMul(ops.MatMul(h, ops.Transpose(h)), h) },
		"global mean": func(h *gorgonia.Node) *gorgonia.Node { return ops.Sub(h, ops.Mean(h)) },
		"first row":   func(h *gorgonia.Node) *gorgonia.Node { return ops.Add(h, ops.Slice(h, 0, 0, 1)) },
		"reshape for a transpose": func(h *gorgonia.Node) *gorgonia.Node {
			return ops.Transpose(ops.Reshape(h, hiddenWidth, -1))
		},
		"constant for each row": func(h *gorgonia.Node) *gorgonia.Node {
			return ops.Add(h, ops.Const(h.Graph(), []float32{0, 0, 1}, 3, 1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			assertErrorContains(t, runSite(t, newModelWithLayer(3, "Encoder.Mean", l), "Encoder.Mean"), "Encoder.Mean", "axis 0")
		})
	}
}

func TestTrainingChecksOpsMaskedByZeroWeights(t *testing.T) {
	for cause, shape := range map[string][]int{"interact": nil, "row in its batch": {3, hiddenWidth}} {
		var weight *gorgonia.Node
		m := newModelWithLayer(3, "Decoder.Output", func(h *gorgonia.Node) *gorgonia.Node {
			if weight = ops.Zeros(h.Graph(), "zero", tensor.Float32, shape...); shape != nil {
				return ops.Add(h, weight)
			}
			return ops.Add(h, ops.Mul(weight, ops.Mean(h, 0)))
		})
		m.Decoder.Params = append(m.Decoder.Params, weight)
		mustSucceed(runSite(t, m, "Decoder.Output"))
		assertErrorContains(t, vae.Train(t.Context(), m, newGreyscaleData(5), quickTrain), cause)
	}
}

func TestIndependentExamplesAreAccepted(t *testing.T) {
	for name, l := range map[string]layer{
		"GroupNorm": func(h *gorgonia.Node) *gorgonia.Node {
			scale := ops.Input(h.Graph(), "scale", []float32{1, 2}, 1, 2, 1, 1)
			y := must(gorgonia.GroupNorm(ops.Reshape(h, -1, 2, 2, 1), scale, scale, 1, 2, 1e-5))
			return ops.Reshape(y, -1, hiddenWidth)
		},
		"layer normalisation": func(h *gorgonia.Node) *gorgonia.Node {
			centred := ops.Sub(h, ops.Reshape(ops.Mean(h, 1), -1, 1))
			return ops.Div(centred, ops.Reshape(ops.Sqrt(ops.Add(ops.Mean(ops.Square(centred), 1), 1e-5)), -1, 1))
		},
		"frozen BatchNorm": func(h *gorgonia.Node) *gorgonia.Node {
			y, op := newBatchNorm(h)
			statistics := func() tensor.Tensor { return tensor.New(tensor.WithBacking([]float32{4, 3, 2, 1})) }
			mustSucceed(op.SetStats(statistics(), statistics()))
			mustSucceed(op.SetTraining(false))
			return y
		},
		"gorgonia.SoftMax": func(h *gorgonia.Node) *gorgonia.Node { return must(gorgonia.SoftMax(h)) },
		"transposed":       func(h *gorgonia.Node) *gorgonia.Node { return ops.Transpose(ops.Softmax(ops.Transpose(h), 0)) },
		"merged axes": func(h *gorgonia.Node) *gorgonia.Node {
			return ops.Reshape(ops.Softmax(ops.Reshape(h, -1, 2), 1), -1, hiddenWidth)
		},
		"loop over rows": func(h *gorgonia.Node) *gorgonia.Node {
			var rows gorgonia.Nodes
			for i := range h.Shape()[0] {
				row := ops.Slice(h, 0, i, i+1)
				rows = append(rows, ops.Sub(row, ops.Mean(row)))
			}
			return ops.Concat(0, rows...)
		},
		"shift that cancels": func(h *gorgonia.Node) *gorgonia.Node { return ops.Softmax(ops.Sub(h, ops.Mean(h)), 1) },
		"weights summed over axis 0": func(h *gorgonia.Node) *gorgonia.Node {
			return ops.Mul(h, ops.Sum(ops.Input(h.Graph(), "frozen", []float32{1, 2, 3, 4}, 1, hiddenWidth), 0))
		},
	} {
		for i, site := range layerSites {
			t.Run(name+"/"+site, func(t *testing.T) {
				for _, rows := range []int{1, 2 + i} {
					m := newModelWithLayer(rows, site, l)
					mustSucceed(runSite(t, m, site))
					mustSucceed(vae.Train(t.Context(), m, newGreyscaleData(5), quickTrain))
				}
			})
		}
	}
}

func TestBatchNormWithoutStatisticsIsRejected(t *testing.T) {
	assertErrorContains(t, runSite(t, newBatchNormDecoder(), "Decoder.Output"), "running variance is 0")
}

func TestDropoutIsOnOnlyWhileELBOOrIWAETrains(t *testing.T) {
	var dropouts gorgonia.Nodes
	dropout := func(h *gorgonia.Node) *gorgonia.Node {
		u := ops.Zeros(gorgonia.NewGraph(), "u", tensor.Float32, hiddenWidth)
		dropouts = gorgonia.Nodes{must(gorgonia.Dropout(u, 0.2)), must(gorgonia.Dropout(h, 0.5))}
		return ops.Batch(dropouts[0], ops.Args{u: dropouts[1]})
	}
	infer := func(m *vae.Model) []any {
		return []any{must(m.Encode(newGreyscaleData(5))).Data(), must(m.Decode(must(m.Prior(5, 1)))).Data()}
	}
	simulate := func(m *vae.Model) []any {
		return []any{
			must(m.Sample(5, 1)).Data(), must(vae.Evaluate(t.Context(), m, newGreyscaleData(5), quickEvaluation)),
			must(vae.Bidirectional(t.Context(), m, 5, quickEvaluation)),
		}
	}
	for _, site := range layerSites[:2] {
		plain := newModelWithLayer(2, site, func(h *gorgonia.Node) *gorgonia.Node { return h })
		actual, expected := infer(newModelWithLayer(2, site, dropout)), infer(plain)
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("with dropout in %s the results are %v, expected %v", site, actual, expected)
		}
		// Dropout takes a noise stream, so random results are compared with those of ops that are switched off.
		for i, method := range methods {
			on, off := newModelWithLayer(2, site, dropout), newModelWithLayer(2, site, dropout)
			for _, n := range dropouts {
				mustSucceed(n.Op().(gorgonia.TrainModeOp).SetTraining(false))
			}
			if i == 0 && !reflect.DeepEqual(simulate(on), simulate(off)) {
				t.Errorf("dropout in %s changes Sample, Evaluate or Bidirectional", site)
			}
			for _, m := range []*vae.Model{on, off} {
				mustSucceed(vae.Train(t.Context(), m, newGreyscaleData(5), &vae.Settings{Method: method, Epochs: 3}))
			}
			if isOn, expected := !areValuesEqual(copyWeights(on), copyWeights(off)), i < 2; isOn != expected {
				t.Errorf("under %T dropout in %s is on: %v, expected %v", method, site, isOn, expected)
			}
		}
	}
}

func TestRandomNodesAreAllowedOnlyWhereResultsAreRandom(t *testing.T) {
	for _, draw := range []func(g *gorgonia.ExprGraph, shape ...int) *gorgonia.Node{
		func(g *gorgonia.ExprGraph, shape ...int) *gorgonia.Node {
			return ops.Normal(g, tensor.Float32, shape...)
		},
		func(g *gorgonia.ExprGraph, shape ...int) *gorgonia.Node {
			return gorgonia.UniformRandomNode(g, tensor.Float32, 0, 1, shape...)
		},
	} {
		for i, site := range layerSites[:2] {
			var scale, noise *gorgonia.Node
			m := newModelWithLayer(1+i, site, func(h *gorgonia.Node) *gorgonia.Node {
				scale, noise = ops.Scalar(h.Graph(), "scale", float32(0.1)), draw(h.Graph(), h.Shape()...)
				return ops.Add(h, ops.Mul(scale, noise))
			})
			mustSucceed(vae.Train(t.Context(), m, newGreyscaleData(5), quickTrain))
			must(m.Sample(3, 1))
			assertErrorContains(t, runSite(t, m, site), site, "is random", noise.Name())
			assertErrorContains(t, runSite(t, m, "Custom.LogDensity"), site, "is random")
			assertErrorContains(t, vae.Train(t.Context(), m, newGreyscaleData(5), &vae.Settings{Method: vae.SAGD{}}), site, "is random")
			mustSucceed(gorgonia.Let(scale, float32(0)))
			mustSucceed(runSite(t, m, site))
		}
	}
}

// A customOp edits the elements of its operand in Go. It takes its type and shape from the embedded elementwise op.
type customOp struct {
	gorgonia.Op
	edit func(values []float32)
}

func (o customOp) Do(values ...gorgonia.Value) (gorgonia.Value, error) {
	o.edit(values[0].Data().([]float32))
	return values[0], nil
}

func TestCustomOpsAreProbed(t *testing.T) {
	encode := func(edit func([]float32)) error {
		return runSite(t, newModelWithLayer(2, "Encoder.Mean", func(h *gorgonia.Node) *gorgonia.Node {
			negated := must(gorgonia.Neg(h))
			return must(gorgonia.ApplyOp(customOp{negated.Op(), edit}, negated))
		}), "Encoder.Mean")
	}
	mustSucceed(encode(func(h []float32) { slices.Reverse(h[:hiddenWidth]); slices.Reverse(h[hiddenWidth:]) }))
	assertErrorContains(t, encode(slices.Reverse), "interact")
	random := rand.New(rand.NewPCG(1, 1))
	assertErrorContains(t, encode(func(h []float32) { h[0] += random.Float32() }), "is random", "custom op")
}

func TestInputsWithoutValuesAreRejectedByName(t *testing.T) {
	for _, newLabel := range []layer{
		func(h *gorgonia.Node) *gorgonia.Node {
			return ops.Zeros(h.Graph(), "label", tensor.Float32, h.Shape()...)
		},
		func(h *gorgonia.Node) *gorgonia.Node {
			row := append(make([]float32, hiddenWidth-1), 1)
			return ops.Input(h.Graph(), "label", slices.Repeat(row, h.Shape()[0]), h.Shape()...)
		},
		func(h *gorgonia.Node) *gorgonia.Node {
			return gorgonia.NewVector(h.Graph(), tensor.Float32, gorgonia.WithShape(hiddenWidth), gorgonia.WithName("label"))
		},
		func(h *gorgonia.Node) *gorgonia.Node {
			label := ops.Zeros(h.Graph(), "label", tensor.Int, h.Shape()[0])
			return ops.Take(ops.Eye(h.Graph(), tensor.Float32, hiddenWidth), label, 0)
		},
	} {
		for i, site := range layerSites {
			m := newModelWithLayer(1+i%2, site, func(h *gorgonia.Node) *gorgonia.Node { return ops.Add(h, newLabel(h)) })
			assertErrorContains(t, runSite(t, m, site), site, `"label"`, "Fixed")
			assertErrorContains(t, vae.Train(t.Context(), m, newGreyscaleData(5), quickTrain), site, `"label"`)
			if label := m.Decoder.Latent.Graph().ByName("label")[0]; label.Value() != nil {
				m.Fixed = gorgonia.Nodes{label}
				mustSucceed(runSite(t, m, site))
			}
		}
	}
}

func TestNetworkThatReadsAnotherInputIsRejectedWhereItHasNoValue(t *testing.T) {
	l := newLinearModel(1)
	data, x := l.drawData(5), l.Encoder.Input
	shifted := ops.Concat(1, ops.Full(x.Graph(), tensor.Float64, 0, 1, 1), ops.Slice(x, 1, 0, 2))
	l.Decoder.Output = ops.Add(l.Decoder.Output, shifted)
	assertErrorContains(t, vae.Train(t.Context(), l.Model, data, quickTrain), "Decoder.Output depends on Encoder.Input")

	// As a Custom density, this autoregressive decoder is valid.
	l.Decoder.Params = l.Decoder.Params[:1]
	l.Decoder.Observation = vae.Custom{X: x, LogDensity: logpdf.Normal(x, l.Decoder.Output, 1), Draw: l.Decoder.Output}
	mustSucceed(vae.Train(t.Context(), l.Model, data, quickTrain))
	must(vae.Evaluate(t.Context(), l.Model, data, quickEvaluation))
	_, err := l.Decode(must(l.Prior(2, 1)))
	assertErrorContains(t, err, "Decoder.Output depends on Custom.X")
	_, err = l.Sample(2, 1)
	assertErrorContains(t, err, "Custom.Draw depends on Custom.X")

	l.Encoder.Mean = ops.Add(l.Encoder.Mean, l.Decoder.Latent)
	_, err = l.Encode(data)
	assertErrorContains(t, err, "Encoder.Mean depends on Decoder.Latent")
}

// A graph from another VAE program computes z from the encoder, with noise.
func TestLatentMayBeComputedFromOtherNodes(t *testing.T) {
	l := newLinearModel(2)
	z := ops.Add(l.Encoder.Mean, ops.Normal(l.Encoder.Input.Graph(), tensor.Float64, 2, linearLatent))
	l.Decoder.Latent, l.Decoder.Output = z, ops.MatMul(z, l.Decoder.Params[0])
	if decoded := must(l.Decode(newMatrix[float64](1, 1, 0))).Float64s(); !slices.Equal(decoded, l.w[:linearWidth]) {
		t.Errorf("z = (1, 0) gives %v, expected %v", decoded, l.w[:linearWidth])
	}
	mustSucceed(vae.Train(t.Context(), l.Model, l.drawData(5), &vae.Settings{Method: vae.SAGD{}, Epochs: 1}))
}
