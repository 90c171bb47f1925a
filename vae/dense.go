package vae

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/validate"
	"github.com/sagd-go/sagd/workers"
)

// An Activation is the function between two dense layers.
type Activation string

// The activations. All but ReLU are smooth, as the theory of SAGD assumes.
const (
	SiLU     Activation = "silu"
	ReLU     Activation = "relu"
	Softplus Activation = "softplus"
	Tanh     Activation = "tanh"
)

var activations = map[Activation]func(node) node{
	SiLU:     func(x node) node { return ops.Mul(x, ops.Sigmoid(x)) },
	ReLU:     ops.Relu,
	Softplus: ops.Softplus,
	Tanh:     ops.Tanh,
}

// maxDenseBytes limits the weights of a Dense. A checkpoint takes four times as much, plus the chains.
const maxDenseBytes = 1 << 30

// Dense describes a model of fully connected layers.
//
// Its weights are named and laid out like those of two torch.nn.Sequential modules, encoder and decoder, in which
// Linear layers alternate with activations. The encoder's last layer gives the mean and then the log-variance.
type Dense struct {
	Hidden     []int      `json:"hidden"`     // the encoder's hidden widths, which the decoder mirrors; 400 by default
	Latent     int        `json:"latent"`     // the length of z; 32 by default
	Activation Activation `json:"activation"` // SiLU by default

	// Gaussian observations replace Bernoulli ones. The networks then work on standardised data,
	// (x − shift)/spread, and the model keeps these two as Fixed.
	Gaussian bool `json:"gaussian"`

	// Scale is the standard deviation of Gaussian observations. By default one is learned, as spread·exp(log_scale).
	Scale float64 `json:"scale"`

	Seed uint64 `json:"-"` // of the initial weights; with Workers, that of rank 0 is used

	// Workers, if set, each pass NewDense a shard of the data, and all get the same model, initialised from all shards.
	Workers workers.Group `json:"-"`
}

// NewDense builds a model for data, which have one example per row. The model has their width and element type, and
// its initial output is near their mean.
func NewDense(data *tensor.Dense, d Dense) (_ *Model, err error) {
	defer addPackagePrefix(&err)
	team := collective.NewCommunicator(d.Workers)
	defer team.PropagateOnReturn(&err)
	if data, err = toMatrix("data", data, !d.Gaussian); err != nil {
		return nil, err
	}
	if err := team.CheckEqual("width of the data", fmt.Sprint(data.Shape()[1])); err != nil {
		return nil, err
	}
	if d.Seed, err = collective.Broadcast(team, d.Seed); err != nil {
		return nil, err
	}
	m, err := d.build(data.Dtype(), data.Shape()[1])
	if err != nil {
		return nil, err
	}
	return m, m.initFromData(team, data)
}

// applyDefaults fills in the defaults, and validates the fields.
func (d *Dense) applyDefaults(dt tensor.Dtype, inputWidth int) error {
	if d.Hidden = slices.Clone(d.Hidden); len(d.Hidden) == 0 {
		d.Hidden = []int{400}
	}
	d.Latent, d.Activation = cmp.Or(d.Latent, 32), cmp.Or(d.Activation, SiLU)
	weightCount, fanIn := 0.0, float64(inputWidth)
	for _, size := range slices.Concat(d.Hidden, []int{d.Latent}) {
		weightCount, fanIn = weightCount+2*fanIn*float64(size), float64(size)
	}
	switch {
	case slices.Min(d.Hidden) < 1:
		return fmt.Errorf("Dense.Hidden is %v, but each width must be positive", d.Hidden)
	case activations[d.Activation] == nil:
		return fmt.Errorf("Dense.Activation is %q, but must be silu, relu, softplus or tanh", d.Activation)
	case d.Scale != 0 && !d.Gaussian:
		return fmt.Errorf("Dense.Scale is %v, but Dense.Gaussian is false", d.Scale)
	case weightCount*float64(dt.Size()) > maxDenseBytes:
		return fmt.Errorf("Dense.Hidden %v and Dense.Latent %d need about %.3g weights, which exceed the limit of %d MiB",
			d.Hidden, d.Latent, weightCount, maxDenseBytes>>20)
	}
	return errors.Join(validate.Optional("Dense.Latent", d.Latent), validate.Optional("Dense.Scale", d.Scale))
}

func (d Dense) build(dt tensor.Dtype, inputWidth int) (*Model, error) {
	if err := d.applyDefaults(dt, inputWidth); err != nil {
		return nil, err
	}
	g := gorgonia.NewGraph()
	x, z := ops.Zeros(g, "x", dt, 1, inputWidth), ops.Zeros(g, "z", dt, 1, d.Latent)
	m := &Model{Encoder: &Encoder{Input: x}, Decoder: Decoder{Latent: z}, dense: &d}
	random := rand.New(rand.NewPCG(d.Seed, weightStream))

	mirrored := slices.Clone(d.Hidden)
	slices.Reverse(mirrored)
	m.Decoder.Output, m.Decoder.Params = d.buildLayers("decoder", z, append(mirrored, inputWidth), random)
	if d.Gaussian {
		shift, spread := ops.Zeros(g, "shift", dt, inputWidth), ops.Zeros(g, "spread", dt, 1)
		m.Fixed = gorgonia.Nodes{shift, spread}
		x = ops.Div(ops.Sub(x, shift), spread)
		m.Decoder.Output = ops.Add(shift, ops.Mul(spread, m.Decoder.Output))
		m.Decoder.Observation = Gaussian{Scale: d.Scale}
		if d.Scale == 0 {
			logScale := ops.Zeros(g, "log_scale", dt, 1)
			m.Decoder.Params = append(m.Decoder.Params, logScale)
			m.Decoder.Observation = Gaussian{LogScale: ops.Add(logScale, ops.Log(spread))}
		}
	}
	encoded, params := d.buildLayers("encoder", x, slices.Concat(d.Hidden, []int{2 * d.Latent}), random)
	m.Encoder.Mean, m.Encoder.LogVariance = ops.Slice(encoded, 1, 0, d.Latent), ops.Slice(encoded, 1, d.Latent, 2*d.Latent)
	m.Encoder.Params = params
	initLogVariance(params[len(params)-2], params[len(params)-1])
	return m, nil
}

// initLogVariance initialises the encoder's last layer to a small constant variance. A wide initial q(z|x) causes
// posterior collapse, which cost 7 nats on MNIST with ReLU.
func initLogVariance(weight, bias node) {
	const logVariance = -4
	fillSecondHalf := func(n node, value float64) {
		fillFrom(n, n.Shape().TotalSize()/2, func() float64 { return value })
	}
	fillSecondHalf(weight, 0)
	fillSecondHalf(bias, logVariance)
}

// buildLayers applies a multilayer perceptron to h. Weights and biases are uniform with variance 1/fan-in (LeCun
// initialisation). With less, a deep decoder is initially insensitive to z, which causes posterior collapse.
func (d Dense) buildLayers(network string, h node, sizes []int, random *rand.Rand) (_ node, params gorgonia.Nodes) {
	for i, fanOut := range sizes {
		if i > 0 {
			h = activations[d.Activation](h)
		}
		fanIn, name := h.Shape()[1], fmt.Sprint(network, ".", 2*i)
		weight := ops.Zeros(h.Graph(), name+".weight", h.Dtype(), fanOut, fanIn)
		bias := ops.Zeros(h.Graph(), name+".bias", h.Dtype(), fanOut)
		draw := func() float64 { return (2*random.Float64() - 1) * math.Sqrt(3/float64(fanIn)) }
		fillFrom(weight, 0, draw)
		fillFrom(bias, 0, draw)
		h, params = ops.Add(ops.MatMul(h, ops.Transpose(weight)), bias), append(params, weight, bias)
	}
	return h, params
}

// fillFrom sets the elements of a tensor that ops.Zeros made, starting at the index from.
func fillFrom(n node, from int, element func() float64) {
	t := n.Value().(*tensor.Dense)
	for i := from; i < t.Shape().TotalSize(); i++ {
		if t.Dtype() == tensor.Float32 {
			t.Float32s()[i] = float32(element())
		} else {
			t.Float64s()[i] = element()
		}
	}
}

// initFromData sets a Bernoulli model's output bias, or a Gaussian model's shift and spread, from the data's moments.
func (m *Model) initFromData(team *collective.Communicator, data *tensor.Dense) error {
	b, err := newBuilder(m)
	if err != nil {
		return err
	}
	x := b.bindMatrix("data", data)
	mean, err := allReduceMean(team, ops.Mean(x, 0), data)
	if err != nil {
		return err
	}
	if m.isBernoulli() {
		const minProbability = 1e-3
		p := ops.Clip(mean, minProbability, 1-minProbability)
		return assignValues(ops.Args{m.Decoder.Params[len(m.Decoder.Params)-1]: ops.Log(ops.Div(p, ops.Sub(1, p)))})
	}
	variance, err := allReduceMean(team, ops.Mean(ops.Square(ops.Sub(x, mean))), data)
	if err != nil {
		return err
	}
	spread := ops.Reshape(ops.Sqrt(variance), 1)
	return assignValues(ops.Args{m.Fixed[0]: mean, m.Fixed[1]: ops.Where(ops.Greater(spread, 0), spread, 1)})
}
