package mcmc

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A metric is a preconditioner L, whose inverse mass matrix LLᵀ approximates the covariance of the target.
// The chain moves in L⁻¹ξ. L must not couple rows or chains. Slices have a node for each latent; t is a time per row.
type metric interface {
	// drift is the flow A: ξ + tLρ.
	drift(position, momentum []*ir.Node, t *ir.Node) []*ir.Node

	// scaleGradient returns tLᵀ∇V, which a kick subtracts from the momentum.
	scaleGradient(gradient []*ir.Node, t *ir.Node) []*ir.Node

	// buildAdaptation estimates L from the state's Position and from gradient. Sample n of a window has a sampleWeight
	// of 1/n, and an update moves L a fraction updateWeight of the way to the window's estimate.
	buildAdaptation(gradient []*ir.Node, sampleWeight, updateWeight *ir.Node) metricAdaptation

	// checkBounded returns a *DivergenceError if an adapted scale exceeds MaxScale.
	checkBounded() error

	// listStoredVariables returns the adapted variables.
	listStoredVariables() []storedVariable
}

// MaxScale is a standard deviation that only an improper target reaches.
const MaxScale = 1e12

// A metricAdaptation holds the assignments that adapt a metric. They are empty if the metric is fixed.
type metricAdaptation struct {
	accumulate []exec.Assign // adds the current state to the window's statistics
	update     []exec.Assign // sets L from those statistics
	pool       []exec.Assign // averages L over the chains

	maxStdDev        *ir.Node // the largest standard deviation of L⁻¹ξ in each row over the window, and at least 1
	coversAllLatents bool
}
