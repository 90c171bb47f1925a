// Package solvers minimises an expectation F(θ) = E[f(θ; ξ)], where f is a Gorgonia graph.
//
// There is one loop. It estimates the gradient, applies an update rule, takes a proximal step or projects, and
// averages. The four solvers differ only in the gradient estimator:
//
//   - [NewSGD] takes the gradient of one minibatch.
//   - [NewSVRG] and [NewSAGA] correct that by a control variate, and converge linearly on a fixed data set.
//   - [NewSAGD] averages the gradient along a Langevin chain, for a ξ that cannot be drawn directly.
//
// Each is a gorgonia.Solver and fits the usual loop of RunAll, Step and Reset. Each also runs with no machine,
// through [Solver.Solve] or [Solver.Run], which is much faster and gives the same iterates.
package solvers
