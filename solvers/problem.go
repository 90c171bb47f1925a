package solvers

import (
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// A Problem says what to minimise.
type Problem struct {
	// Cost is f(θ; ξ): as a rule, the mean loss of one minibatch plus any smooth penalty. A tensor stands for the
	// sum of its elements. Random nodes are drawn afresh for each step.
	Cost *gorgonia.Node

	// Params are θ: inputs that hold the starting values, and are updated in place.
	Params gorgonia.Nodes

	// Data are the examples from which the solver draws minibatches. SVRG and SAGA need them.
	// Inputs that are not listed keep whatever values they have when Step, Run or Solve is called.
	Data []Feed

	// Weights holds a number for each example, which counts as if it were repeated so many times.
	// By default all count alike.
	Weights []float64

	// Proximal holds constraints and penalties that are applied exactly, after each update.
	// A parameter may appear in one entry at most.
	Proximal []Proximal
}

// A Feed supplies one input with minibatches. The feeds of a Problem are aligned: row i of each is example i.
type Feed struct {
	// Input has the shape (m, …) for batches of m examples, or the shape (…) of a single example.
	Input *gorgonia.Node

	// Examples has the shape (n, …) and the input's type. It is read in place and never changed.
	// Only a view with gaps, or a transposed one, is copied.
	Examples *tensor.Dense
}

// A Proximal holds parameters to a set, penalises them, or both. Unlike a term of the cost, L1 gives exact zeros
// in each iterate.
type Proximal struct {
	Params gorgonia.Nodes // by default, all of them
	L1     float64        // adds L1·‖θ‖₁ to the objective
	L2     float64        // adds L2·‖θ‖²/2 to the objective
	Set    Set            // Θ, in which each of Params must lie; by default there is none
}
