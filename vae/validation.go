package vae

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/validate"
)

// validate checks that the types and shapes of the model's nodes are consistent.
func (m *Model) validate() error {
	if m == nil {
		return errors.New("the model is nil")
	}
	d := m.Decoder
	if err := validateNodes(d.Latent, d.namedLatent(), d.namedOutput()); err != nil {
		return err
	}
	if _, err := validate.Dereference("Decoder.Observation", d.Observation); err != nil {
		return err
	}
	x, err := m.observation().validate(d)
	if err != nil {
		return err
	}
	for _, p := range slices.Concat(m.params(), m.Fixed) {
		if ops.Err(p) != nil || !p.IsVar() || p.Value() == nil {
			return fmt.Errorf("each of Params and Fixed must be an input with a value, and %s is not", lower.Name(p))
		}
		if v := p.Value(); v.Dtype() != p.Dtype() || v.Shape().TotalSize() != p.Shape().TotalSize() {
			return fmt.Errorf("%s is %v of shape %v, but its value is %v of shape %v",
				lower.Name(p), p.Dtype(), p.Shape(), v.Dtype(), v.Shape())
		}
	}
	e := m.Encoder
	if e == nil {
		return nil
	}
	input, mean := namedNode{"Encoder.Input", e.Input}, namedNode{"Encoder.Mean", e.Mean}
	logVariance := namedNode{"Encoder.LogVariance", e.LogVariance}
	if err := validateNodes(d.Latent, input, mean, logVariance); err != nil {
		return err
	}
	return errors.Join(input.validateRowSize(x), mean.validateRowSize(d.namedLatent()),
		logVariance.validateRowSize(d.namedLatent()))
}

// A namedNode is an input or output of a network, with the name of the field that holds it.
type namedNode struct {
	name string
	node node
}

func (d Decoder) namedLatent() namedNode { return namedNode{"Decoder.Latent", d.Latent} }
func (d Decoder) namedOutput() namedNode { return namedNode{"Decoder.Output", d.Output} }

// validateNodes checks that the nodes of one network have the same batch size, and the element type of latent.
func validateNodes(latent node, nodes ...namedNode) error {
	for _, p := range nodes {
		if p.node == nil {
			return fmt.Errorf("%s is nil", p.name)
		}
		if err := ops.Err(p.node); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		switch first, shape, dt := nodes[0], p.node.Shape(), p.node.Dtype(); {
		case !isFloat(dt):
			return fmt.Errorf("%s is %v, but must be float32 or float64", p.name, dt)
		case dt != latent.Dtype():
			return fmt.Errorf("%s is %v, but Decoder.Latent is %v", p.name, dt, latent.Dtype())
		case len(shape) == 0:
			return fmt.Errorf("%s is a scalar, but needs a first axis that indexes examples", p.name)
		case slices.Min(shape) < 1:
			return fmt.Errorf("%s has shape %v, but needs at least one element", p.name, shape)
		case shape[0] != first.node.Shape()[0]:
			return fmt.Errorf("%s has shape %v and %s %v, but the first axis of both must index examples",
				p.name, shape, first.name, first.node.Shape())
		}
	}
	return nil
}

// validateRowSize checks that an example has as many elements in p as in other.
func (p namedNode) validateRowSize(other namedNode) error {
	if a, b := rowSize(p.node.Shape()), rowSize(other.node.Shape()); a != b {
		return fmt.Errorf("%s has %d elements for each example, but %s has %d", p.name, a, other.name, b)
	}
	return nil
}

// validateConnections checks that each network depends on the input that the model names.
func (m *Model) validateConnections() error {
	latent := m.Decoder.namedLatent()
	err := m.Decoder.namedOutput().validateDependsOn(latent)
	if c, ok := m.observation().(Custom); ok {
		density := namedNode{"Custom.LogDensity", c.LogDensity}
		err = errors.Join(err, density.validateDependsOn(latent), density.validateDependsOn(namedNode{"Custom.X", c.X}))
	}
	if e := m.Encoder; e != nil {
		err = errors.Join(err, namedNode{"Encoder.Mean", e.Mean}.validateDependsOn(namedNode{"Encoder.Input", e.Input}))
	}
	return err
}

func (p namedNode) validateDependsOn(input namedNode) error {
	if ok, err := ops.DependsOn(p.node, input.node); ok || err != nil {
		return err
	}
	return fmt.Errorf("%s is not computed from %s", p.name, input.name)
}
