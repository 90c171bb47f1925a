package emalgo

import (
	"cmp"

	"github.com/sagd-go/sagd/internal/validate"
	"github.com/sagd-go/sagd/workers"
)

// Settings control a fit. A nil *Settings, like the zero value, gives the defaults.
type Settings struct {
	// Seed determines all random numbers. With Workers, each rank derives its own from the Seed of rank 0.
	Seed uint64

	// Tolerance is the Monte Carlo error allowed in each estimate and in each standard error, as a fraction of that
	// standard error. The log-likelihood is allowed twice this number. The default is 0.01.
	Tolerance float64

	// MaxIterations is the maximum number of Newton steps, accepted or rejected; 100 by default.
	MaxIterations int

	// MaxDraws is the maximum number of draws of the latent variables at any one θ; 500,000 by default.
	MaxDraws int

	// SAGD, if set, replaces Newton's method by the EM algorithm of Qiu and Wang (2020).
	SAGD *SAGD

	// Callback, if set, is given each entry of the trace as it is made. An error from it ends the fit.
	Callback func(Iterate) error

	// Workers, if set, fit one model together, whose log joint is the sum of their Model.LogJoint. Each holds whole
	// groups, with their latent variables. Fit rejects a group that is split across workers if they share one numbering of
	// the groups, but cannot detect one if each numbers its own from 0. A term that belongs to no group, such as a prior
	// on θ, must be given to one worker only. All start from the Params of rank 0, and get the same Result, apart from
	// Result.Latent.
	Workers workers.Group
}

// SAGD is the automated EM algorithm of Qiu and Wang (2020). Each M-step maximises Q(θ; θₖ) by T updates of SAGD, whose
// Euler chain draws from V(ξ) = −L(θₖ; x, ξ), and returns their average. It takes a fixed number of M-steps, and is
// slow when most of the information is missing. If θ has not converged after the default number, Fit returns an error
// that wraps ErrNotConverged. If MSteps is set, only Result.Status reports it.
//
// In update t of an M-step, the step size is α₀/√t, and the chain takes C₂·t steps of length C₁/√t. The objective is −Q
// divided by the number of independent groups, so that α₀ does not depend on the sample size.
type SAGD struct {
	MSteps    int     // 10 by default
	Updates   int     // T; 100 by default
	StepSize  float64 // α₀; 1 by default
	ChainStep float64 // C₁; 0.3 by default
	ChainGain int     // C₂; 10 by default
	Friction  float64 // γ; 2 by default
}

// withDefaults returns a validated copy of s with every default filled in.
func (s Settings) withDefaults() (*Settings, error) {
	var sagd SAGD
	if s.SAGD != nil {
		sagd, s.SAGD = *s.SAGD, &sagd
	}
	return &s, cmp.Or(
		validate.SetDefault("Settings.Tolerance", &s.Tolerance, 0.01),
		validate.SetDefault("Settings.MaxIterations", &s.MaxIterations, 100),
		validate.SetDefault("Settings.MaxDraws", &s.MaxDraws, 500_000),
		validate.SetDefault("SAGD.MSteps", &sagd.MSteps, 10),
		validate.SetDefault("SAGD.Updates", &sagd.Updates, 100),
		validate.SetDefault("SAGD.StepSize", &sagd.StepSize, 1),
		validate.SetDefault("SAGD.ChainStep", &sagd.ChainStep, 0.3),
		validate.SetDefault("SAGD.ChainGain", &sagd.ChainGain, 10),
		validate.SetDefault("SAGD.Friction", &sagd.Friction, 2),
	)
}
