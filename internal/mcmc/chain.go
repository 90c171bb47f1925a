// Package mcmc runs underdamped Langevin chains and Hamiltonian Monte Carlo on a potential V that is given as IR.
//
// A Chain and an Annealer are assembled from these parts:
//
//	state                 state.go: position ξ, momentum ρ, step size δ, friction γ and counters
//	Hamiltonian           hamiltonian.go: the state, potential and metric, with the flows that integrators compose
//	transition            transition.go, implemented by baoab.go, euler.go, metropolis.go and hmc.go
//	metric                metric.go, implemented by metric_diagonal.go
//	step-size adaptation  step_size_adaptation.go
//	warm-up               warmup.go, which follows warmup_schedule.go
//	recovery              recovery.go: divergence monitoring, rollback and replay
//
// A step is checked or unchecked. A checked step evaluates V and ∇V at a proposal, which each row accepts or rejects.
// Metropolis methods, adaptation and annealing take checked steps. An unchecked step evaluates only ∇V, at the current
// position, so the observers of that position share its forward pass. Recovery checks the state after many such steps.
//
// Call New, At to build the observers, and Compile. Then call Begin and Run for each value of V's other inputs.
package mcmc

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A Chain is a compiled Markov chain with its state. It is for one goroutine at a time.
type Chain struct {
	*hamiltonian
	transition transition
	warmup     *warmup   // nil if the step size is given
	recovery   *recovery // nil with a Metropolis correction, which rejects divergent steps
	rowCheck   rowCheck

	start, reinitialise, evaluate routine
	step                          stepFunc

	snapshot         ir.Snapshot
	snapshotCounters counters
}

// New validates the configuration and allocates the chain's variables.
func New(config Config) (_ *Chain, err error) {
	defer ir.Catch(&err)
	s := resolveSettings(config)
	h := newHamiltonian(s, s.chooseStepSizeShape(), s.Potential)
	h.metric = newDiagonalMetric(h.state, s.Scale, h.Adapts())
	return &Chain{hamiltonian: h, transition: s.method.newTransition(h), rowCheck: rowCheck{hamiltonian: h}}, nil
}

// At returns the expressions with Position substituted for the latents, behind the chain axis if there is one.
// Like any IR builder it may Fail.
func (c *Chain) At(expressions ...*ir.Node) []*ir.Node {
	return c.substitute(c.Position, expressions...)
}

// AtWithFreshNoise is At for a chain with Config.Chains and Config.ModelKey. The random nodes of the expressions are
// drawn independently for each step and each chain, unless V has random nodes: then all are held fixed.
func (c *Chain) AtWithFreshNoise(expressions ...*ir.Node) []*ir.Node {
	if c.settings.Potential.DependsOn(c.settings.ModelKey) {
		return c.At(expressions...)
	}
	members := c.mapLatents(c.Position)
	members[c.settings.ModelKey] = ir.BatchedKey(c.key, c.chainCount)
	return ir.Batch(c.chainCount, members, expressions...)
}

// StepSizes returns a copy of δ, which has an element for each row of each chain unless they share it.
func (c *Chain) StepSizes() []float64 { return c.transition.readStepSizes() }

// Compile must be called once, before the chain runs. The observers are assignments that read the state through At,
// and that Run executes at the requested steps.
func (c *Chain) Compile(observers []exec.Assign) (err error) {
	defer ir.Catch(&err)
	c.program.loop, err = exec.CompileLoop(c.buildProgram(observers))
	return err
}

// CompileBefore is Compile, and also returns a loop whose first body reuses the chain's hoisted loop invariants.
// That body may run only after Run has taken a step, and before any of V's other inputs changes.
func (c *Chain) CompileBefore(outer exec.LoopSpec, observers []exec.Assign) (outerLoop *exec.Loop, err error) {
	defer ir.Catch(&err)
	c.program.loop, outerLoop, err = exec.CompileNestedLoops(c.buildProgram(observers), outer)
	return outerLoop, err
}

// buildProgram builds the routines. Their order numbers the noise streams, and so determines the draws for a seed.
func (c *Chain) buildProgram(observers []exec.Assign) exec.LoopSpec {
	points := c.buildStartPoints(c.settings.Start)
	c.start, c.reinitialise = c.buildStart(c.transition, points), c.buildReinitialisation(points)
	c.evaluate = c.buildEvaluation(c.transition)
	c.step = c.transition.buildStep(observers)
	if c.Adapts() {
		c.warmup = newWarmup(c.hamiltonian, c.transition.buildAdaptationStep(c.step), c.rowCheck.runOnce)
	}
	if !c.settings.method.corrected {
		c.recovery = newRecovery(c.hamiltonian, c.step, c.evaluate, observers)
	}
	return c.program.spec
}
