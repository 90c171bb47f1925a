// Package convergence holds the error that every package wraps when a convergence criterion is not met.
package convergence

import "errors"

// ErrNotConverged is exported under the same name by solvers, langevinsampler, emalgo and vae,
// so errors.Is matches it whichever package returned the error.
var ErrNotConverged = errors.New("not converged")
