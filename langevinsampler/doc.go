// Package langevinsampler draws MCMC samples from a density proportional to exp(−V(ξ)), by underdamped Langevin
// dynamics. The potential V is a Gorgonia graph, and is differentiated automatically. Its inputs ξ are the latents.
//
// By default a [Sampler] runs four chains, adapts the step size and a diagonal metric, removes the discretisation bias
// by a Metropolis correction, and computes convergence diagnostics of its [Draws]. A result that fails them is returned
// with an error that wraps [ErrNotConverged]. A Sampler is also a [gorgonia.Solver].
//
// V is a scalar, or a vector with one term for each row of the latents. The rows must then be independent, which is
// checked. Each row has its own step size and acceptance test, so the number of rows does not slow the mixing.
//
// An [Annealer] estimates the normalising constant of exp(−V) by annealed importance sampling. [Probe] tests V against
// the assumptions of the error bound of Qiu and Wang (2020).
package langevinsampler
