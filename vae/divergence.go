package vae

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/convergence"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/solvers"
)

// ErrNotConverged is wrapped by the error of a run that ends far below its initial objective with finite weights.
// The model keeps those weights, and the trainer can be saved.
var ErrNotConverged = convergence.ErrNotConverged

// A divergenceError restates the failure of a solver or a chain in terms of this package's settings.
type divergenceError struct {
	message string
	cause   error
}

func (e divergenceError) Error() string { return e.message }
func (e divergenceError) Unwrap() error { return e.cause }

// explainDivergence replaces the solver's advice, which names a StepSize that Settings does not have.
// It returns any other error unchanged. All ranks call it, since a chain may have diverged on only one of them.
func (t *Trainer) explainDivergence(err error) error {
	var solverError *solvers.DivergenceError
	var chainError *langevinsampler.DivergenceError
	symptom, diverged := err.Error(), true
	switch {
	case errors.As(err, &solverError):
		symptom = fmt.Sprintf("%s is %.3g after update %d", t.nameDivergedValue(solverError), solverError.Value,
			solverError.Step)
	case errors.As(err, &chainError):
		symptom = fmt.Sprintf("in the chains, %s %s", ir.ElementName(chainError.Variable, chainError.Index),
			chainError.Cause)
	default:
		diverged = false
	}
	if diverged, _ = t.team.AllReduceOr(diverged); !diverged {
		return err
	}
	advice := fmt.Sprintf("lower LearningRate from %g", t.config.LearningRate)
	if stepSize := t.methodSettings["StepSize"]; stepSize != 0 && solverError == nil {
		advice += fmt.Sprintf(" or SAGD.Dynamics.StepSize from %g", stepSize)
	}
	return divergenceError{
		message: fmt.Sprintf("training diverged: %s; %s, or check that log p(x|z) is finite for the data", symptom, advice),
		cause:   err,
	}
}

func (t *Trainer) nameDivergedValue(e *solvers.DivergenceError) string {
	for _, p := range t.model.params() {
		if p.Name() == e.Name && e.Index < p.Shape().TotalSize() {
			return formatElement(e.Name, p.Shape(), e.Index)
		}
	}
	return cmp.Or(e.Name, "the cost")
}

// checkOutcome returns t.failure, or detects a finished run that diverged without overflow, as Adam's bounded steps
// allow. It compares the last epochs with the first, and with the first update in case the first epoch had already
// diverged. A decrease is measured in units of the earlier value's magnitude plus a nat for each element of x.
func (t *Trainer) checkOutcome() error {
	const (
		minInitialExamples   = 32   // in the first epochs, whose minimum is used
		minFinalExamples     = 256  // in the last epochs, whose maximum is used
		maxObjectiveDecrease = 4    // between epochs, of the objective
		maxOtherDecrease     = 1000 // from one batch, or of the ELBO while the decoder maximises log p(x)
	)
	curve, window := t.history.Curve, ceilDiv(minFinalExamples, t.config.exampleCount)
	if t.failure != nil || t.history.Update < t.config.totalUpdates() || len(curve) < window {
		return t.failure
	}
	initial := slices.Min(curve[:ceilDiv(minInitialExamples, t.config.exampleCount)])
	final := slices.Max(curve[len(curve)-window:])
	decreasedFrom := func(value, maxDecrease float64) bool {
		return value-final > maxDecrease*(math.Abs(value)+float64(t.data.Shape()[1]))
	}
	switch first := t.history.First; {
	case first != nil && decreasedFrom(*first, maxOtherDecrease):
		initial = *first
	case !decreasedFrom(initial, maxObjectiveDecrease), t.curveMayDecrease && !decreasedFrom(initial, maxOtherDecrease):
		return nil
	}
	return fmt.Errorf(packagePrefix+"%w: training diverged: the curve fell from %.4g to %.4g nats per example; "+
		"lower LearningRate from %g", ErrNotConverged, initial, final, t.config.LearningRate)
}
