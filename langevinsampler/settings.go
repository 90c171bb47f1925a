package langevinsampler

import (
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/mcmc"
	"github.com/sagd-go/sagd/internal/validate"
)

// Method selects the transition kernel of a chain.
type Method = mcmc.Method

// The methods. Each step costs one gradient of V, except in HMC.
const (
	// Auto is Metropolis in a Sampler that adapts its step size. It is BAOAB if StepSize is set,
	// and in SAGD if V is defined everywhere.
	Auto = mcmc.Auto

	// BAOAB is the splitting integrator of Leimkuhler and Matthews. It is exact on a Gaussian at any stable step size,
	// δ²λ < 4 for curvature λ, and otherwise has a bias of order δ².
	BAOAB = mcmc.BAOAB

	// Euler is the discretisation of Qiu and Wang (2020). For curvature λ it inflates the variance by about
	// 1/(1 − δλ/γ), and diverges if δλ ≥ γ.
	Euler = mcmc.Euler

	// Metropolis is a Langevin step followed by an acceptance test in each row, which removes the bias. It evaluates V
	// as well as its gradient. The step size is jittered between 0.3δ and 1.3δ.
	Metropolis = mcmc.Metropolis

	// HMC is Hamiltonian Monte Carlo: each step resamples the momentum, takes Leapfrogs leapfrog steps and applies an
	// acceptance test. The step size is jittered too.
	HMC = mcmc.HMC
)

// Dynamics configures the transitions of a chain, in a Sampler or in SAGD. The zero value needs no tuning.
type Dynamics struct {
	// Method is the transition kernel. The default is Auto.
	Method Method

	// StepSize is δ. By default it is adapted for each row, together with a scale for each element.
	// If it is set, nothing is adapted.
	StepSize float64

	// Friction is γ, the decay rate of the momentum. The default is 2 for Euler.
	// Otherwise it is 0.5, which adaptation lowers if the elements are correlated.
	Friction float64

	// Leapfrogs is the number of leapfrog steps in a step of HMC. The default is 5.
	Leapfrogs int

	// Warmup is the number of steps before the first draw. The default is 1000 in a Sampler.
	// In SAGD it is 200, or 0 if StepSize is set.
	Warmup int
}

// Settings configures a Sampler. The zero value selects the defaults.
type Settings struct {
	Dynamics

	// Chains is the number of independent chains, which run as one batch. The default is 4.
	Chains int

	// Thin is the number of steps between the draws of Sample. By default it starts at 3/δ, at most 50, and is doubled
	// up to five times until the effective sample size is a quarter of the number of draws, or more for a heavy-tailed
	// target. If StepSize is set, the default is 1.
	Thin int

	// Bounds constrains latents to intervals. The chains then sample a log or logit transform of the latent.
	// An initial value on a bound is moved to the midpoint, or to a distance of 1 from the only bound.
	Bounds map[*gorgonia.Node]Interval

	// Start has a node for each latent, whose value initialises the chains. A random node is drawn for each chain.
	// The default, also for a nil entry, is the latent's own value.
	Start gorgonia.Nodes

	// Scale is the diagonal metric. It has a node for each latent, with approximate standard deviations of its elements
	// after any transform for Bounds. By default, also for a nil entry, it is adapted, or 1 if StepSize is set.
	Scale gorgonia.Nodes

	// Averages are the functions of the latents whose means Average estimates. Their random nodes are resampled for
	// each draw, unless V has random nodes too.
	Averages gorgonia.Nodes

	// SkipRowCheck disables the test that the terms of a vector V are independent.
	// The test costs four gradients after the first steps, and again every 512 steps.
	SkipRowCheck bool

	// SkipDiagnostics disables the convergence diagnostics of Average and Visit. It is for a caller that measures the
	// Monte Carlo error itself, or whose V changes faster than the chains mix.
	SkipDiagnostics bool

	// Seed determines all random numbers.
	Seed uint64
}

// setDefaults fills in and validates the settings that package mcmc does not.
func (s *Settings) setDefaults() error {
	if s.Method == Auto && s.StepSize == 0 {
		s.Method = Metropolis
	}
	return errors.Join(validate.Optional("Thin", s.Thin),
		validate.SetDefault("Chains", &s.Chains, 4), validate.SetDefault("Warmup", &s.Warmup, 1000))
}

// A DivergenceError reports the step and the element at which a chain failed, and what to change.
type DivergenceError = mcmc.DivergenceError

// Stats has the mean Acceptance probability of a run, and its number of Divergences: steps of one row that ended at a
// non-finite V or with a very large energy error. Such a step is rejected, and never becomes a draw.
type Stats = mcmc.Stats
