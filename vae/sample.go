package vae

import (
	"errors"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/validate"
)

// Prior draws n latents. Models whose latents have the same type and shape get the same draws from a seed.
func (m *Model) Prior(n int, seed uint64) (_ *tensor.Dense, err error) {
	defer addPackagePrefix(&err)
	b, err := newBuilder(m)
	if err != nil {
		return nil, err
	}
	if err := validate.Positive("n", n); err != nil {
		return nil, err
	}
	return evaluateNode(b.drawNormal(n, b.latentWidth()), seed, m.Decoder.Latent.Shape()[1:])
}

// Encode returns the mean of q(z|x) for each row of data.
func (m *Model) Encode(data *tensor.Dense) (_ *tensor.Dense, err error) {
	defer addPackagePrefix(&err)
	b, err := newBuilder(m)
	if err != nil {
		return nil, err
	}
	if m.Encoder == nil {
		return nil, errNoEncoder
	}
	if data, err = m.toDataMatrix(data); err != nil {
		return nil, err
	}
	if err := m.checkNetworks(usage{}, m.encoderNetworks()[0]); err != nil {
		return nil, err
	}
	return evaluateNode(b.encode(b.bindMatrix("data", data)).mean, 0, m.Decoder.Latent.Shape()[1:])
}

// Decode returns the mean of p(x|z) for each row of z.
func (m *Model) Decode(z *tensor.Dense) (_ *tensor.Dense, err error) {
	defer addPackagePrefix(&err)
	b, args, err := m.bindLatents(z)
	if err != nil {
		return nil, err
	}
	if err := m.checkNetworks(usage{}, m.Decoder.outputNetwork()); err != nil {
		return nil, err
	}
	mean := m.observation().mean(ops.In(b.graph, m.Decoder.Output))
	return evaluateNode(b.applyBatched(mean, args), 0, m.Decoder.Output.Shape()[1:])
}

// Sample draws n examples, with observation noise. Their latents are those of [Model.Prior].
func (m *Model) Sample(n int, seed uint64) (_ *tensor.Dense, err error) {
	defer addPackagePrefix(&err)
	_, x, err := m.simulate(n, seed)
	return x, err
}

func (m *Model) simulate(n int, seed uint64) (z, x *tensor.Dense, err error) {
	if z, err = m.Prior(n, seed); err != nil {
		return nil, nil, err
	}
	b, args, err := m.bindLatents(z)
	if err != nil {
		return nil, nil, err
	}
	draw, networks := m.observation().draw(b, ops.In(b.graph, m.Decoder.Output))
	if draw == nil {
		return nil, nil, errors.New("x cannot be simulated: Custom.Draw is nil")
	}
	if err := m.checkNetworks(usage{allowsNoise: true}, networks...); err != nil {
		return nil, nil, err
	}
	x, err = evaluateNode(b.applyBatched(draw, args), deriveSeed(seed, observationStream), m.Shape())
	return z, x, err
}

// bindLatents returns the arguments that apply the decoder to z.
func (m *Model) bindLatents(z *tensor.Dense) (*builder, ops.Args, error) {
	b, err := newBuilder(m)
	if err != nil {
		return nil, nil, err
	}
	if z, err = m.toModelMatrix("z", z, m.Decoder.Latent.Shape()[1:], false); err != nil {
		return nil, nil, err
	}
	return b, ops.Args{m.Decoder.Latent: b.bindMatrix("z", z)}, nil
}
