package mcmc

import (
	"fmt"

	"github.com/sagd-go/sagd/internal/independence"
	"github.com/sagd-go/sagd/internal/ir"
)

// rowCheckInterval is the number of steps between two tests with Config.RecheckRows.
// A test costs four gradients of one chain.
const rowCheckInterval = 512

// A rowCheck tests, at the first chain's position, that each term of V depends only on its own row of the latents.
type rowCheck struct {
	*hamiltonian
	checker  *independence.Checker // retained only for RecheckRows
	lastStep int                   // the value of Steps at the last test that passed
}

// runOnce runs the test unless it has passed. Call it after the chain has moved: a coupling may vanish at the start.
func (r *rowCheck) runOnce() error {
	if r.rowsChecked {
		return nil
	}
	return r.run()
}

func (r *rowCheck) repeatIfDue() error {
	if !r.settings.RecheckRows || r.Steps-r.lastStep < rowCheckInterval {
		return nil
	}
	return r.run()
}

func (r *rowCheck) run() (err error) {
	if r.rowCount == 1 {
		return nil
	}
	if r.checker == nil {
		config := independence.Config{RowCount: r.rowCount, Inputs: r.latents}
		for _, term := range r.terms {
			config.Outputs = append(config.Outputs, term.value)
		}
		for i, x := range r.latents {
			config.At = append(config.At, ir.View(r.Position[i], ir.RowMajor(x.Shape)))
		}
		if r.checker, err = independence.NewChecker(config); err != nil {
			return err
		}
	}
	coupling, err := r.checker.FindCoupling()
	if !r.settings.RecheckRows {
		r.checker = nil
	}
	if coupling != nil {
		err = fmt.Errorf("the rows of V are not independent: %s enters the term of another row; sum V to a scalar",
			coupling.Input.ElementName(coupling.Index))
	}
	if r.rowsChecked = err == nil; r.rowsChecked {
		r.lastStep = r.Steps
	}
	return err
}
