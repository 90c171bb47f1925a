package langevinsampler

import (
	"context"
	"errors"
	"fmt"

	"github.com/sagd-go/sagd/internal/convergence"
)

// ErrNotConverged is wrapped by the error that accompanies a result which failed its diagnostics.
// It is the same value as the ErrNotConverged of the packages solvers, emalgo and vae.
var ErrNotConverged = convergence.ErrNotConverged

var (
	errUninitialised = errors.New("a Sampler must be made by New")
	errNilContext    = errors.New("ctx is nil; pass context.Background() for no deadline")
)

// prefixError starts the message of err with the package name. Only exported functions call it. It leaves unchanged
// nil, and the errors that callers may compare or type-assert directly: those of a context, and a *DivergenceError.
func prefixError(err error) error {
	_, isDivergence := err.(*DivergenceError) //nolint:errorlint // a wrapped one cannot be type-asserted anyway
	if err == nil || isDivergence || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fmt.Errorf("langevinsampler: %w", err)
}

// isInterruption reports whether err is the error of ctx.
func isInterruption(ctx context.Context, err error) bool {
	return err != nil && errors.Is(err, ctx.Err())
}

// newConvergenceError returns an error that wraps ErrNotConverged and the problems, or nil if there are none.
func newConvergenceError(problems ...error) error {
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrNotConverged, errors.Join(problems...))
}
