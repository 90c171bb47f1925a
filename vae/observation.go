package vae

import (
	"cmp"
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/validate"
)

// An Observation is the distribution of x given the decoder's output: Bernoulli, Gaussian or Custom.
type Observation interface {
	// validate checks the settings, and returns the node that has the shape of x.
	validate(d Decoder) (namedNode, error)
	// logDensity returns an input for x, and the terms of log p(x|z) at it.
	logDensity(b *builder, output node) (x, terms node)
	// densityNetworks lists the user's networks that logDensity runs.
	densityNetworks(d Decoder) []network
	mean(output node) node
	// draw returns a random x and the networks that it runs, or nil if x cannot be simulated.
	draw(b *builder, output node) (node, []network)
}

// Bernoulli interprets the output as the logits of independent binary variables.
// The data may be anywhere in [0, 1], like grey pixels: each is then the probability of a 1, resampled at every
// use (dynamic binarisation).
type Bernoulli struct{}

func (Bernoulli) validate(d Decoder) (namedNode, error) {
	return d.namedOutput(), nil
}

func (Bernoulli) logDensity(b *builder, logits node) (x, terms node) {
	x = b.newInput(logits.Shape()...)
	return x, logpdf.BernoulliLogit(x, logits)
}

func (Bernoulli) densityNetworks(d Decoder) []network { return []network{d.outputNetwork()} }

func (Bernoulli) mean(logits node) node { return ops.Sigmoid(logits) }

func (o Bernoulli) draw(b *builder, logits node) (node, []network) {
	return b.drawBernoulli(ops.Sigmoid(logits)), o.densityNetworks(b.Decoder)
}

// Gaussian interprets the output as the mean of independent normal variables.
type Gaussian struct {
	// Scale is τ, a fixed standard deviation. The default is 1.
	Scale float64

	// LogScale is log τ, in place of Scale. It broadcasts to the output, and may be a parameter or depend on z.
	LogScale *gorgonia.Node
}

func (o Gaussian) validate(d Decoder) (namedNode, error) {
	output := d.namedOutput()
	if o.LogScale == nil {
		return output, validate.Optional("Gaussian.Scale", o.Scale)
	}
	if o.Scale != 0 {
		return output, fmt.Errorf("Gaussian.Scale is %v and Gaussian.LogScale is set; set only one", o.Scale)
	}
	if err := ops.Err(o.expandLogScale(d)); err != nil {
		return output, fmt.Errorf("Gaussian.LogScale must broadcast to Decoder.Output: %w", err)
	}
	return output, nil
}

func (o Gaussian) logDensity(b *builder, mean node) (x, terms node) {
	x = b.newInput(mean.Shape()...)
	return x, logpdf.NormalLog(x, mean, o.logScale(b))
}

func (o Gaussian) densityNetworks(d Decoder) []network {
	if o.LogScale == nil {
		return []network{d.outputNetwork()}
	}
	return []network{d.outputNetwork(), d.newLatentNetwork("Gaussian.LogScale", o.expandLogScale(d))}
}

func (o Gaussian) expandLogScale(d Decoder) node {
	return ops.Expand(ops.In(gorgonia.NewGraph(), o.LogScale), d.Output.Shape()...)
}

func (Gaussian) mean(mean node) node { return mean }

func (o Gaussian) draw(b *builder, mean node) (node, []network) {
	return ops.Add(mean, ops.Mul(ops.Exp(o.logScale(b)), b.drawNormal(mean.Shape()...))), o.densityNetworks(b.Decoder)
}

func (o Gaussian) logScale(b *builder) node {
	if o.LogScale != nil {
		return ops.In(b.graph, o.LogScale)
	}
	return ops.Log(ops.Full(b.graph, b.dtype(), cmp.Or(o.Scale, 1)))
}

// Custom is a user-defined distribution. The decoder's output is then only what [Model.Decode] returns,
// and Decode rejects one that depends on X.
type Custom struct {
	X          *gorgonia.Node // an input for x, which needs no value
	LogDensity *gorgonia.Node // log p(x|z), from X and the latent; the terms of each example are summed
	Draw       *gorgonia.Node // a random x, from the latent; only Model.Sample and Bidirectional need it
}

func (o Custom) validate(d Decoder) (namedNode, error) {
	x := namedNode{"Custom.X", o.X}
	err := validateNodes(d.Latent, d.namedLatent(), x, namedNode{"Custom.LogDensity", o.LogDensity})
	if err != nil || o.Draw == nil {
		return x, err
	}
	draw := namedNode{"Custom.Draw", o.Draw}
	if err := validateNodes(d.Latent, x, draw); err != nil {
		return x, err
	}
	return x, draw.validateRowSize(x)
}

func (o Custom) logDensity(b *builder, _ node) (x, terms node) {
	return o.X, ops.In(b.graph, o.LogDensity)
}

func (o Custom) densityNetworks(d Decoder) []network {
	arguments := []namedNode{d.namedLatent(), {"Custom.X", o.X}}
	return []network{{namedNode{"Custom.LogDensity", o.LogDensity}, arguments}}
}

func (Custom) mean(output node) node { return output }

func (o Custom) draw(b *builder, _ node) (node, []network) {
	if o.Draw == nil {
		return nil, nil
	}
	return ops.In(b.graph, o.Draw), []network{b.Decoder.newLatentNetwork("Custom.Draw", o.Draw)}
}
