package solvers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sagd-go/sagd/internal/convergence"
	"github.com/sagd-go/sagd/internal/ir"
)

const packagePrefix = "solvers: "

// ErrNotConverged is wrapped by the error that Solve returns, beside its Result, when it reaches the default MaxSteps
// before the Tolerance, or with θ still drifting. It is the same value in langevinsampler, emalgo and vae.
var ErrNotConverged = convergence.ErrNotConverged

// Halt is what a callback returns to end a run without an error. Step, which has no run to end, passes it on.
var Halt = errors.New("halted by the callback") //nolint:revive,staticcheck // not a failure, like fs.SkipAll

// A DivergenceError reports that a parameter or the cost became NaN or grew without bound.
// The parameters and their average are back at their values after step Good, and momentum is cleared.
// With the automatic step a solver first tries shorter steps by itself.
type DivergenceError struct {
	Name       string  // of the parameter, or "" for the cost
	Index      int     // of the parameter's first NaN or largest element, in row-major order
	Value      float64 // of that element, or of the cost
	Good, Step int     // θ was valid after step Good, and no longer after step Step
	StepSize   float64 // α at step Step

	element string // Name, with the coordinates of Index
}

func (e *DivergenceError) Error() string {
	return fmt.Sprintf(packagePrefix+"%s is %.3g after step %d, so the parameters are back at their values after "+
		"step %d: set a StepSize below %.3g, or keep the parameters where the cost is defined",
		cmp.Or(e.element, e.Name, "the cost"), e.Value, e.Step, e.Good, e.StepSize)
}

// A callbackError marks the error of Settings.Callback, which is passed on unchanged.
type callbackError struct{ error }

func (e callbackError) Unwrap() error { return e.error }

// addPackagePrefix prepares an error for an exported function to return. Callers may compare the errors of their
// callback and their context with ==, so those are not wrapped.
func addPackagePrefix(err error) error {
	if callback, ok := err.(callbackError); ok { //nolint:errorlint // among workers it is wrapped, and stays so
		return callback.error
	}
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		strings.Contains(err.Error(), packagePrefix) {
		return err
	}
	return fmt.Errorf(packagePrefix+"%w", err)
}

// mustValue is ir.FailOnError for a call that also returns a value. Only construction calls it, under ir.Try.
func mustValue[T any](value T, err error) T {
	ir.FailOnError(err)
	return value
}
