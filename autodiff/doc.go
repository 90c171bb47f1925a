// Package autodiff compiles Gorgonia graphs, with their derivatives, to fused vector code.
//
// NewMachine replaces gorgonia.Grad and gorgonia.NewTapeMachine in an existing program.
// Compile is the functional form: any values, gradients and Hessian-vector products in one run.
// Both read the graph and never change it, so any number of them can share one.
//
// Importing the package replaces two of Gorgonia's build-time rewrites that corrupt the operand of Log, so that a
// SoftMax or a 1 + x can be used beside its logarithm. That holds for every graph of the process, on any machine.
//
// Package ops has the graph ops that Gorgonia lacks or gets wrong, and package logpdf has log-densities.
package autodiff
