package vae

import (
	"cmp"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/validate"
)

type node = *gorgonia.Node

// A Model is a decoder p(x|z) with the prior z ~ N(0, I), and optionally an encoder q(z|x).
//
// The first axis of each network's input and outputs runs over examples, and may have any length; 1 is best.
// The graphs are applied to batches of other sizes, and are never modified. A network whose examples interact, as under
// BatchNorm in training mode, is rejected. Dropout is on only while ELBO or IWAE trains, and other random nodes are
// allowed only there and in [Model.Sample].
type Model struct {
	Encoder *Encoder // nil for a decoder-only model
	Decoder Decoder

	// Fixed are inputs that are saved and loaded with the parameters, but not trained. A network may also read
	// other inputs as constants, unless they are unbound or hold a batch of zeros.
	Fixed gorgonia.Nodes

	dense   *Dense                   // the architecture, from which LoadDense and Clone rebuild the graphs
	buffers map[string]*tensor.Dense // the integer and bool tensors of the last file loaded that match no node
}

// An Encoder is q(z|x), a normal distribution with diagonal covariance.
type Encoder struct {
	Input       *gorgonia.Node // x, which needs no value
	Mean        *gorgonia.Node // μ
	LogVariance *gorgonia.Node // log σ²
	Params      gorgonia.Nodes // φ, trained in place
}

// A Decoder is p(x|z).
type Decoder struct {
	Latent      *gorgonia.Node // z, which needs no value
	Output      *gorgonia.Node // the parameters of Observation's distribution
	Observation Observation    // Bernoulli by default
	Params      gorgonia.Nodes // θ, trained in place
}

// Shape returns the shape of one example, or nil if the model is incomplete.
func (m *Model) Shape() tensor.Shape {
	if m.validate() != nil {
		return nil
	}
	if c, ok := m.observation().(Custom); ok {
		return c.X.Shape()[1:].Clone()
	}
	return m.Decoder.Output.Shape()[1:].Clone()
}

func (m *Model) dtype() tensor.Dtype { return m.Decoder.Latent.Dtype() }

// observation returns the value form of Decoder.Observation, or the default.
func (m *Model) observation() Observation {
	o, _ := validate.Dereference("", m.Decoder.Observation) // Model.validate reports a nil pointer
	return cmp.Or[Observation](o, Bernoulli{})
}

// params lists φ and θ. A tied weight appears once.
func (m *Model) params() (all gorgonia.Nodes) {
	if m.Encoder != nil {
		all = m.Encoder.Params
	}
	return removeDuplicates(slices.Concat(all, m.Decoder.Params))
}

func removeDuplicates(nodes gorgonia.Nodes) (distinct gorgonia.Nodes) {
	for _, n := range nodes {
		if !slices.Contains(distinct, n) {
			distinct = append(distinct, n)
		}
	}
	return distinct
}

// rowSize returns the number of elements per example in a tensor of shape s.
func rowSize(s tensor.Shape) int { return s.TotalSize() / s[0] }
