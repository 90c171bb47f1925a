// Package emalgo finds maximum-likelihood estimates, with standard errors, for models with continuous latent variables.
//
// The user writes the complete log-likelihood L(θ; x, u) = log p(x, u; θ) as a Gorgonia graph, names the parameters θ
// and the latent variables u, and calls [Fit]. Langevin chains draw u from p(u | x; θ). The draws give the score by
// Fisher's identity and the observed information by Louis', and Newton steps follow until the Monte Carlo error is
// small beside the standard error. [SAGD] selects the algorithm of Qiu and Wang (2020) instead.
package emalgo
