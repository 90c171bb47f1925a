package solvers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
)

// A finiteSumEstimator is the common part of SVRG and SAGA.
type finiteSumEstimator struct {
	estimate
	variate     *controlVariate
	roundLength int
	projection  *exec.Plan // moves the starting θ into its sets
}

// newFiniteSumEstimator completes e, which has a name and may have extra work and state.
func newFiniteSumEstimator(v *controlVariate, e estimate, roundLength int) finiteSumEstimator {
	e.gradient, e.watch, e.cost = v.buildGradient(), v.substituteBatch(v.watch...), ir.Add(v.batchLoss(), v.penalty)
	e.state = slices.Concat(e.state, v.meanGradient, v.table, v.anchor)
	return finiteSumEstimator{e, v, roundLength, compilePlan(assignEach(v.params, v.project(v.params))...)}
}

func (*finiteSumEstimator) prepareStep(context.Context, int) error { return nil }

func (e *finiteSumEstimator) nextRoundEnd(t int) int { return (t/e.roundLength + 1) * e.roundLength }

func (e *finiteSumEstimator) initialise(t int) (float64, error) {
	e.variate.loadBatch(t)
	if separable, err := e.variate.isSeparable(e.variate.model); !separable {
		return 0, cmp.Or(err, errors.New("the Problem.Cost of a batch is not a sum over its examples: "+
			"list each input that has a row for each example in Problem.Data, or use NewSGD if the rows interact"))
	}
	if err := e.projection.Run(); err != nil {
		return 0, err
	}
	return e.reset()
}

// reset takes every example's gradient at the current θ, and returns the objective. Both must be finite.
func (e *finiteSumEstimator) reset() (objective float64, err error) {
	v := e.variate
	if objective, err = v.computeFullGradient(); err != nil {
		return 0, err
	}
	if param, index, value := findLargestElement(v.meanGradient, v.params); !validate.IsFinite(value) ||
		!validate.IsFinite(objective) {
		err = fmt.Errorf("over all the examples the cost is %v and its gradient in %s is %v: "+
			"start where the cost is smooth", objective, param.ElementName(index), value)
	}
	return objective, v.comm.PropagateError(v.explainNonFinite(err))
}

// newFiniteSumEngine completes SVRG or SAGA. Their automatic step backtracks on the objective.
func newFiniteSumEngine(settings Settings, e estimator, common *finiteSumEstimator) *engine {
	m := common.variate.model
	settings.Tolerance = cmp.Or(settings.Tolerance, 1e-3)
	s := newEngine(m, settings, e, e.nextRoundEnd(max(1000*m.data.stepsPerEpoch(), minDefaultMaxSteps)-1))
	if s.finiteSum = common; settings.hasAutomaticStep() {
		s.controller = &backtrackingStep{s, newLipschitzEstimator(s, m.data.batchCount()), s.newRollbackPoint()}
	}
	return s
}
