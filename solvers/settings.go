package solvers

import (
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
	"github.com/sagd-go/sagd/workers"
)

// Settings are those that all the solvers share. A nil *Settings, like the zero value, gives the defaults.
type Settings struct {
	// StepSize is α. The default for Adam is 0.001. Otherwise it comes from the measured curvature of the cost:
	// SGD and SAGD let it decay, while SVRG and SAGA raise it as long as that helps, and go back when it does not.
	StepSize Schedule

	// Rule turns a gradient estimate into an update. The default is θ ← θ − αg.
	Rule Rule

	// AverageFrom is the first step whose result enters the average of θ; 1 gives Polyak and Ruppert's.
	// By default there is none, except that SGD and SAGD with their own step size average the last half of MaxSteps.
	AverageFrom int

	// Order is how examples are drawn. The default is Shuffled.
	Order Order

	// Seed fixes the order of the examples and all noise.
	Seed uint64

	// Tolerance ends Solve once the estimated distance from θ to its limit is at most Tolerance·‖θ‖,
	// and a Newton step finds no better point further away.
	// The default is 0.001 for SVRG and SAGA. SGD and SAGD have none by default, and run for MaxSteps.
	Tolerance float64

	// MaxSteps ends Solve once so many steps have been taken in all. The default is 1000 epochs for SVRG and SAGA,
	// and 100 for SGD and SAGD, but never under 2000 steps. Reaching the default before θ has converged gives
	// ErrNotConverged; reaching a limit that is set here is no error.
	MaxSteps int

	// Watch lists nodes, such as the cost, whose means over the steps Progress reports. A tensor stands for the
	// sum of its elements. They share their work with the gradient. By default a step computes no value at all.
	Watch gorgonia.Nodes

	// Callback, if set, is called after every Every steps. It may read and write the parameters, and save the
	// solver. To end the run it returns Halt, or an error of its own, which is passed on.
	Callback func(Progress) error

	// Every is the number of steps between callbacks. The default is one epoch, or 100 steps if there are no Data.
	Every int

	// BFloat16 rounds the factors of large float32 matrix products to bfloat16, which keeps under 3 decimal digits.
	// Sums, θ and all else stay in float32. It acts only on processors with AVX-512 BF16.
	BFloat16 bool

	// Workers, if set, solve one problem together. Each has its own shard in Problem.Data, and its own latents.
	// The objective is the mean of their costs, each weighted by its share of the examples or of the Weights, so
	// a cost should be a mean over its batch. All make the same calls, and take θ and the Seed from the first.
	// An error, a Halt or the end of a context on one of them stops all at the same step.
	Workers workers.Group
}

// Order is a way to draw examples. Batches are always full: one that straddles two epochs takes from both.
type Order int

// The orders.
const (
	Shuffled        Order = iota // without replacement, in a new order for each epoch
	WithReplacement              // independently, as the convergence theorems assume
	InOrder                      // first to last in each epoch
)

func (s *Settings) check() {
	s.Rule = mustValue(validate.Dereference("Settings.Rule", s.Rule))
	ir.FailOnError(validate.Optional("Settings.AverageFrom", s.AverageFrom))
	ir.FailOnError(validate.Optional("Settings.Tolerance", s.Tolerance))
	ir.FailOnError(validate.Optional("Settings.MaxSteps", s.MaxSteps))
	ir.FailOnError(validate.Optional("Settings.Every", s.Every))
	if _, stock := s.Rule.(Stock); stock && s.StepSize != nil {
		ir.Fail("a Stock rule has its own step size: leave Settings.StepSize out, and use gorgonia.WithLearnRate")
	}
	if s.Order < Shuffled || s.Order > InOrder {
		ir.Fail("Settings.Order is %d, which is none of Shuffled, WithReplacement and InOrder", s.Order)
	}
}

// hasAutomaticStep reports whether the step size is left to the solver.
func (s *Settings) hasAutomaticStep() bool {
	_, momentum := s.Rule.(Momentum)
	return s.StepSize == nil && (s.Rule == nil || momentum)
}

// schedule returns the step size, if it is not automatic.
func (s *Settings) schedule() Schedule {
	if s.StepSize != nil {
		return s.StepSize
	} else if _, adam := s.Rule.(Adam); adam {
		return Constant(1e-3)
	}
	return Constant(1) // a Stock rule applies its own
}

func valueOrZero[T any](settings *T) (value T) {
	if settings != nil {
		value = *settings
	}
	return value
}

func isFiniteNonNegative(x float64) bool { return x >= 0 && validate.IsFinite(x) }
