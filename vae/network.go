package vae

import (
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// A network is one output of a model, with the arguments for which a call supplies values.
type network struct {
	output    namedNode
	arguments []namedNode
}

func (n network) argumentNodes() (nodes gorgonia.Nodes) {
	for _, argument := range n.arguments {
		nodes = append(nodes, argument.node)
	}
	return nodes
}

func (m *Model) encoderNetworks() []network {
	e := m.Encoder
	if e == nil {
		return nil
	}
	input := []namedNode{{"Encoder.Input", e.Input}}
	return []network{{namedNode{"Encoder.Mean", e.Mean}, input}, {namedNode{"Encoder.LogVariance", e.LogVariance}, input}}
}

// newLatentNetwork returns a network whose only argument is z.
func (d Decoder) newLatentNetwork(name string, output node) network {
	return network{namedNode{name, output}, []namedNode{d.namedLatent()}}
}

func (d Decoder) outputNetwork() network { return d.newLatentNetwork("Decoder.Output", d.Output) }

// elboNetworks lists the networks that training and evaluation run.
func (m *Model) elboNetworks() []network {
	return append(m.encoderNetworks(), m.observation().densityNetworks(m.Decoder)...)
}

// A usage describes how a call uses a network.
type usage struct {
	changesParams bool // the checks must hold for other values of Params too
	allowsNoise   bool // the result is itself random, so random nodes are valid
}

// checkNetworks checks that each network is a function of one example at a time, and of values that are known.
func (m *Model) checkNetworks(u usage, networks ...network) error {
	for _, n := range networks {
		var dependencies lower.Dependencies
		err := ir.Try(func() { dependencies = lower.InspectNetwork(n.output.node, n.argumentNodes()) })
		if err != nil {
			return fmt.Errorf("%s: %w", n.output.name, err)
		}
		if err := m.checkInputs(n, dependencies.Inputs); err != nil {
			return err
		}
		if !u.allowsNoise {
			if err := m.checkDeterministic(n, dependencies, u); err != nil {
				return err
			}
		}
		if err := m.checkIndependent(n, dependencies, u); err != nil {
			return err
		}
	}
	return nil
}

// checkInputs rejects a network that reads an input for which there is no value.
func (m *Model) checkInputs(n network, inputs gorgonia.Nodes) error {
	otherInputs := map[node]string{m.Decoder.Latent: "Decoder.Latent"}
	if m.Encoder != nil {
		otherInputs[m.Encoder.Input] = "Encoder.Input"
	}
	if c, ok := m.observation().(Custom); ok {
		otherInputs[c.X] = "Custom.X"
	}
	declared := slices.Concat(m.params(), m.Fixed)
	for _, input := range inputs {
		if name, ok := otherInputs[input]; ok {
			var supplied []string
			for _, argument := range n.arguments {
				supplied = append(supplied, argument.name)
			}
			return fmt.Errorf("%s depends on %s (%s), which has no value here: it is computed from %s alone",
				n.output.name, name, lower.Name(input), strings.Join(supplied, " and "))
		}
		if !slices.Contains(declared, input) && isPlaceholder(input, n.output.node.Shape()[0]) {
			return fmt.Errorf("%s depends on %s, which is in neither Params nor Fixed and has no value (it is unbound, or "+
				"a batch of zeros or one-hot labels); examples supply only x and z, so list it in Fixed if it is a constant",
				n.output.name, lower.Name(input))
		}
	}
	return nil
}

// isPlaceholder distinguishes an input that expects a batch, such as labels, from a frozen weight. A placeholder is
// unbound, or has a row for each example that is zero or one-hot. One float in a vector counts as a weight.
func isPlaceholder(input node, batchSize int) bool {
	if input.Value() == nil {
		return true
	}
	shape := input.Shape()
	if len(shape) == 0 || shape[0] != batchSize || len(shape) == 1 && batchSize == 1 && isFloat(input.Dtype()) {
		return false
	}
	elements, err := autodiff.Compile(autodiff.Value(input))
	if err != nil || elements.Run() != nil {
		return false // the caller's own compilation reports the error
	}
	for row := range slices.Chunk(elements.Floats(0), shape.TotalSize()/batchSize) {
		nonzero := slices.DeleteFunc(row, func(x float64) bool { return x == 0 })
		if len(nonzero) > 0 && (len(row) == 1 || !slices.Equal(nonzero, []float64{1})) {
			return false
		}
	}
	return true
}
