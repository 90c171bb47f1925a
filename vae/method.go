package vae

import (
	"cmp"
	"errors"
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/validate"
	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/solvers"
)

var errNoEncoder = errors.New("the model has no Encoder; a decoder-only model is trained by SAGD or HMC")

// A Method is a training algorithm: ELBO, IWAE, SAGD or HMC.
type Method interface {
	buildObjective(b *builder, x node) (objective, error)
}

// An objective is a method's graph for one batch. Its nodes have an element for each example.
type objective struct {
	name     string             // of the method, as checkpoints store it
	value    node               // the quantity that is maximised
	metric   node               // the quantity that Trainer.Curve reports
	langevin *solvers.Langevin  // nil if value needs no chain
	settings map[string]float64 // for the fingerprint
}

// ELBO is the usual training of a VAE, on the evidence lower bound.
type ELBO struct{}

func (ELBO) buildObjective(b *builder, x node) (objective, error) {
	if b.Encoder == nil {
		return objective{}, errNoEncoder
	}
	b.keepsDropout = true
	elbo := b.elbo(b.newLogLikelihood(), x, b.encode(x))
	return objective{name: "ELBO", value: elbo, metric: elbo}, nil
}

// IWAE maximises the importance-weighted bound of Burda, Grosse and Salakhutdinov (2016), which tends to log p(x)
// as k grows. An update runs the decoder k times.
type IWAE struct {
	Samples int // k; 5 by default
}

func (m IWAE) buildObjective(b *builder, x node) (objective, error) {
	if b.Encoder == nil {
		return objective{}, errNoEncoder
	}
	if err := validate.Optional("IWAE.Samples", m.Samples); err != nil {
		return objective{}, err
	}
	b.keepsDropout = true
	k := cmp.Or(m.Samples, 5)
	bound := ops.Sub(ops.LogSumExp(b.logWeights(x, b.encode(x), k), 0), math.Log(float64(k)))
	return objective{name: "IWAE", value: bound, metric: bound, settings: map[string]float64{"Samples": float64(k)}}, nil
}

// SAGD moves the decoder along ∂/∂θ E[log p(x, z; θ)], with z drawn from the true posterior by a Langevin chain.
// That is the gradient of log p(x). The encoder is still trained on the ELBO, but only preconditions the chains.
//
// Each example has a persistent chain, stored as ε = (z − μ)/σ with the encoder's μ and σ. In these coordinates
// every posterior has about unit scale, and the stored state tracks it as the networks and the binarisation change,
// so a few steps per update suffice.
//
// Dropout is off: a chain needs a fixed potential, and p(x) is that of the model that [Evaluate] measures.
type SAGD struct {
	// Steps is K, the number of Langevin steps per update. The last state gives the gradient.
	// The default is 4, or 20 for a decoder-only model. On MNIST 6 gained less, in more time.
	Steps int

	// Dynamics selects the integrator. The default is that of solvers.Langevin, but with a friction of only
	// 0.1, since each update resamples the momentum.
	Dynamics langevinsampler.Dynamics
}

func (m SAGD) buildObjective(b *builder, x node) (objective, error) {
	if err := validate.Optional("Steps", m.Steps); err != nil {
		return objective{}, err
	}
	q, epsilon := b.encode(x), b.newLatent(x.Shape()[0])
	frozen := diagonalNormal{ops.StopGradient(q.mean), ops.StopGradient(q.logScale)}
	joint := b.logJoint(x, frozen.reparameterise(epsilon))

	o := objective{name: "SAGD", value: joint, metric: joint}
	steps, d := cmp.Or(m.Steps, 20), m.Dynamics
	if b.Encoder != nil {
		o.metric = b.elbo(b.newLogLikelihood(b.Decoder.Params...), x, q)
		o.value = ops.Add(joint, o.metric)
		steps = cmp.Or(m.Steps, 4)
	}
	if d.Method != langevinsampler.Euler && d.Method != langevinsampler.HMC {
		d.Friction = cmp.Or(d.Friction, 0.1)
	}
	o.langevin = &solvers.Langevin{
		Latent: gorgonia.Nodes{epsilon}, Potential: ops.Neg(joint), Dynamics: d, Length: steps, Burn: steps - 1,
	}
	if b.Encoder != nil {
		o.langevin.Scale = gorgonia.Nodes{ops.Full(b.graph, b.dtype(), 1)} // ε is already standardised by σ
	}
	o.settings = map[string]float64{
		"Steps": float64(steps), "Dynamics.Method": float64(d.Method), "StepSize": d.StepSize, "Friction": d.Friction,
		"Leapfrogs": float64(d.Leapfrogs), "Warmup": float64(d.Warmup),
	}
	return o, nil
}

// HMC is SAGD with Hamiltonian Monte Carlo in place of Langevin dynamics. Its Metropolis test leaves no bias from the
// step size, but a rejected step is wasted.
type HMC struct {
	Steps     int // the trajectories per update; 1 by default, or 4 for a decoder-only model
	Leapfrogs int // the leapfrog steps per trajectory; 5 by default
}

func (m HMC) buildObjective(b *builder, x node) (objective, error) {
	steps := 1
	if b.Encoder == nil {
		steps = 4
	}
	dynamics := langevinsampler.Dynamics{Method: langevinsampler.HMC, Leapfrogs: m.Leapfrogs}
	o, err := SAGD{Steps: cmp.Or(m.Steps, steps), Dynamics: dynamics}.buildObjective(b, x)
	o.name = "HMC"
	return o, err
}
