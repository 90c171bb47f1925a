package solvers

import (
	"fmt"

	"github.com/sagd-go/sagd/internal/independence"
	"github.com/sagd-go/sagd/internal/ir"
)

const cannotShard = "the latent variables cannot be split by rows among workers"

// checkRowShapes refuses a latent that the rows have in common, since each worker would draw its own.
func (e *langevinEstimator) checkRowShapes() {
	for _, x := range e.latent {
		switch {
		case e.data != nil && e.data.lacksRows(x):
			ir.Fail("%s: %s has the shape %v, with no row for each of the %d examples of a batch",
				cannotShard, x.Name, x.Shape, e.data.batchSize)
		case e.data == nil && (len(x.Shape) == 0 || x.Shape[0] != e.latent[0].Shape[0]):
			ir.Fail("%s: %s has the shape %v, but all need a first axis of the same length", cannotShard, x.Name, x.Shape)
		}
	}
}

// checkRowIndependence refuses a V that couples rows, at the chain's current state. It runs once, and only for Workers.
func (e *langevinEstimator) checkRowIndependence() error {
	if e.uncheckedPotential == nil || e.data != nil && e.data.batchSize == 1 {
		return nil
	}
	var checker *independence.Checker
	if err := ir.Try(func() {
		checker = mustValue(independence.NewChecker(independence.Config{
			RowCount: e.latent[0].Shape[0], Outputs: ir.Grad(ir.SumAll(e.uncheckedPotential), e.latent...),
			Inputs: e.latent, At: e.chain.Position,
		}))
	}); err != nil {
		return err
	}
	coupling, err := checker.FindCoupling()
	if coupling != nil {
		return fmt.Errorf("%s: V ties row %d of %s to another", cannotShard, coupling.Row, coupling.Input.Name)
	}
	e.uncheckedPotential = nil
	return err
}
