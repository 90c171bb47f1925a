package vae

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/validate"
)

const (
	probeTrialCount    = 4
	noiseProbeRowCount = 64
)

// A networkProbe is a black-box test of a network on synthetic examples, with dropout off. It compares values, unlike
// the Jacobian test of internal/independence, so it also covers ops without derivatives and a dependence on the row
// index. Failed runs and non-finite outputs are ignored, since the examples may be outside the network's domain.
type networkProbe struct {
	function  *autodiff.Func
	rows      int
	arguments gorgonia.Nodes
	random    *rand.Rand
}

// A probeBatch holds the elements of each argument in row-major order.
type probeBatch [][]float64

// newProbe compiles n for the given number of rows, with the given random nodes held constant.
func (m *Model) newProbe(n network, rows int, frozen gorgonia.Nodes, u usage) (_ *networkProbe, err error) {
	b := &builder{Model: m, graph: gorgonia.NewGraph()}
	p := &networkProbe{rows: rows, random: rand.New(rand.NewPCG(0, probeStream))}
	replacements, args := ops.Args{}, ops.Args{}
	for _, noise := range frozen {
		replacements[noise] = ops.Full(b.graph, noise.Dtype(), 0.5, noise.Shape()...)
	}
	if u.changesParams { // weights that start at 0 would mask the ops that they multiply
		for _, param := range m.params() {
			replacements[param] = b.perturb(param, p.random)
		}
	}
	for _, argument := range n.argumentNodes() {
		args[argument] = b.newInput(rows, rowSize(argument.Shape()))
		p.arguments = append(p.arguments, args[argument])
	}
	output := ops.Call(b.applyBatched(n.output.node, args), replacements)
	p.function, err = autodiff.Compile(autodiff.Value(output))
	return p, err
}

// perturb adds fixed noise to a parameter, at a tenth of the scale of a layer's usual initial weights.
func (b *builder) perturb(param node, random *rand.Rand) node {
	size := param.Shape().TotalSize()
	noise, scale := b.newInput(size), 0.1/math.Pow(float64(size), 0.25)
	if ops.Err(noise) != nil {
		return noise
	}
	fillFrom(noise, 0, func() float64 { return scale * random.NormFloat64() })
	return ops.Add(ops.In(b.graph, param), ops.Convert(ops.Reshape(noise, param.Shape()...), param.Dtype()))
}

// drawBatch alternates between uniform values in [0, 1) and binary values. Most densities support one of the two.
func (p *networkProbe) drawBatch(trial int) (batch probeBatch) {
	for _, argument := range p.arguments {
		values := make([]float64, argument.Shape().TotalSize())
		for i := range values {
			if values[i] = p.random.Float64(); trial%2 == 1 {
				values[i] = math.Round(values[i])
			}
		}
		batch = append(batch, values)
	}
	return batch
}

// run returns the outputs in row-major order, or nil if the run fails.
func (p *networkProbe) run(batch probeBatch) []float64 {
	for i, argument := range p.arguments {
		next := -1
		fillFrom(argument, 0, func() float64 { next++; return batch[i][next] })
	}
	if p.function.Run() != nil {
		return nil
	}
	return p.function.Floats(0)
}

// isRandom reports whether two runs on one batch differ.
func (p *networkProbe) isRandom() bool {
	for trial := range probeTrialCount {
		batch := p.drawBatch(trial)
		if maxDifference(p.run(batch), p.run(batch)) > 0 {
			return true
		}
	}
	return false
}

// checkDeterministic rejects a network whose random nodes affect its output.
func (m *Model) checkDeterministic(n network, d lower.Dependencies, u usage) error {
	if len(d.Random) == 0 && !d.HasCustomOp {
		return nil
	}
	p, err := m.newProbe(n, noiseProbeRowCount, nil, u)
	if err != nil || !p.isRandom() {
		return err
	}
	source := "a custom op"
	if len(d.Random) > 0 {
		source = lower.Name(d.Random[0])
	}
	return fmt.Errorf("%s is random, through %s, which only ELBO, IWAE and Sample allow: use gorgonia.Dropout, "+
		"which is switched off here, or a Model with the same Params and no noise", n.output.name, source)
}

// checkIndependent rejects a network in which an example's output depends on the other examples or on its row.
// If the first row ignores the others, and rotating the rows rotates the outputs, then every row passes.
func (m *Model) checkIndependent(n network, d lower.Dependencies, u usage) error {
	rows := n.output.node.Shape()[0]
	if rows == 1 {
		return nil
	}
	p, err := m.newProbe(n, rows, d.Random, u)
	if err != nil || d.HasCustomOp && p.isRandom() {
		return err
	}
	rotate := func(values []float64) []float64 {
		return slices.Concat(values[len(values)/rows:], values[:len(values)/rows])
	}
	for trial := range probeTrialCount {
		batch, others := p.drawBatch(trial), p.drawBatch(trial)
		var rotated probeBatch
		for i, values := range batch {
			copy(others[i], values[:len(values)/rows])
			rotated = append(rotated, rotate(values))
		}
		outputs, withOthers := p.run(batch), p.run(others)
		tolerance := computeTolerance(m.dtype(), outputs, withOthers)
		if maxDifference(outputs[:len(outputs)/rows], withOthers) > tolerance {
			return fmt.Errorf("%s changes for one example when the other %d of its batch change, but examples must not "+
				"interact: look for a softmax, mean or other op along axis 0", n.output.name, rows-1)
		}
		if maxDifference(rotate(outputs), p.run(rotated)) > tolerance {
			return fmt.Errorf("%s depends on an example's row in its batch of %d, but must treat all rows equally: look "+
				"for a weight or input with a row for each example, or an op along axis 0", n.output.name, rows)
		}
	}
	return nil
}

// computeTolerance bounds the rounding error of outputs, from their magnitude and from their variation between inputs.
func computeTolerance(dt tensor.Dtype, outputs, otherOutputs []float64) float64 {
	epsilon := 0x1p-52
	if dt == tensor.Float32 {
		epsilon = 0x1p-23
	}
	magnitude := maxDifference(outputs, make([]float64, len(outputs)))
	return 64*epsilon*magnitude + math.Sqrt(epsilon)*maxDifference(outputs, otherOutputs)
}

// maxDifference returns the largest finite |a[i] − b[i]| over the indices that both have, or 0.
func maxDifference(a, b []float64) (largest float64) {
	for i := range min(len(a), len(b)) {
		if difference := math.Abs(a[i] - b[i]); validate.IsFinite(difference) {
			largest = max(largest, difference)
		}
	}
	return largest
}
