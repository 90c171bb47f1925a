package solvers

import (
	"cmp"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
	"github.com/sagd-go/sagd/langevinsampler"
)

// Langevin says how SAGD draws ξ. Only Latent and Potential are required.
type Langevin struct {
	// Latent are ξ: inputs that hold the first start, and are left at the last state of each chain.
	Latent gorgonia.Nodes

	// Potential is V(ξ), minus the log-density up to a constant: a scalar, or a term for each independent row of ξ.
	// It may depend on θ and on the data, and may be the cost itself if that is a sum. A mean is refused.
	Potential *gorgonia.Node

	// Dynamics is the integrator, with δ and γ. The default is BAOAB, with an adapted step size and scale.
	// If V can be undefined, as with a logarithm of ξ or a division by it, the default is Metropolis.
	Dynamics langevinsampler.Dynamics

	// Chains says where each chain starts. The default is Warm, or Restart if there is a Start.
	Chains Chains

	// Start and Scale, if set, hold an expression for each latent, such as an encoder's mean and standard deviation.
	// Each chain starts at the first, and moves in ξ over the second.
	Start, Scale gorgonia.Nodes

	// Length is K, the number of states ξ₀ … ξ_{K−1} of each chain, and the first Burn of them are left out of the mean.
	// By default 10 are retained. If neither is set, a burn-in of 10 steps or more runs until V stops falling.
	Length, Burn int

	// Thin retains only every Thin-th of the other states, ending with the last. The default is 1.
	Thin int

	// Exponent is c of Qiu and Wang (2020). At step t the chain has Length·t^2c states, and a fixed δ is divided by t^c.
	// Their convex schedule has c = 1/2. By default neither changes.
	Exponent float64
}

// Chains says where the chain of each step starts.
type Chains int

// The starting points.
const (
	// Warm is where the last chain ended. If there are Data and each latent has a row for each example of the batch,
	// each example keeps its own ξ.
	Warm Chains = iota

	// Restart is at Start, or else at the values that the latents had at the first step, as in the paper.
	Restart

	// Given is at the values that the latents have now, for a caller who writes them before each step.
	Given
)

func (l Langevin) withDefaults() Langevin {
	ir.FailOnError(validate.Optional("Langevin.Length", l.Length))
	ir.FailOnError(validate.NonNegative("Langevin.Burn", l.Burn))
	ir.FailOnError(validate.Optional("Langevin.Thin", l.Thin))
	ir.FailOnError(validate.NonNegative("Langevin.Exponent", l.Exponent))
	if l.Thin = cmp.Or(l.Thin, 1); l.Length == 0 {
		l.Length = l.Burn + 10*l.Thin
	}
	switch {
	case l.Length-l.Burn < l.Thin:
		ir.Fail("Langevin.Length (%d) − Burn (%d) must be at least Thin (%d), or no state is retained",
			l.Length, l.Burn, l.Thin)
	case l.Chains < Warm || l.Chains > Given:
		ir.Fail("Langevin.Chains is %d, which is none of Warm, Restart and Given", l.Chains)
	case l.Start != nil && l.Chains == Given:
		ir.Fail("Langevin.Start and Chains: Given both say where a chain starts: choose one")
	case l.Start != nil && len(l.Start) != len(l.Latent), l.Scale != nil && len(l.Scale) != len(l.Latent):
		ir.Fail("Langevin.Start and Scale need a node for each of the %d latents", len(l.Latent))
	case l.Start != nil:
		l.Chains = Restart
	}
	return l
}
