package solvers

import (
	"cmp"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
)

// SAGASettings are the settings of SAGA. A nil pointer, like the zero value, gives the defaults.
type SAGASettings struct {
	Settings
	MaxTableBytes int // the size above which a table is refused; 1 GiB by default
}

const (
	sagaEpochsPerRound = 2
	roundsPerTableSum  = 16 // when the step size does not need the objective after every round
)

// NewSAGA returns the method of Defazio, Bach and Lacoste-Julien. It converges linearly on a smooth and strongly
// convex sum over p.Data, with one gradient a step. It keeps each example's last gradient in a table, which for a
// linear model shrinks to one number for each example and output.
func NewSAGA(p Problem, settings *SAGASettings) (*Solver, error) {
	s := valueOrZero(settings)
	return newSolver(s.Workers, func() *engine { return newSAGA(p, s, true) })
}

// A sagaEstimator replaces an example's row of the table each time that it visits the example.
type sagaEstimator struct {
	finiteSumEstimator
	tableSumInterval int // in steps
}

func newSAGA(p Problem, settings SAGASettings, tryCompact bool) *engine {
	ir.FailOnError(validate.Optional("SAGASettings.MaxTableBytes", settings.MaxTableBytes))
	v := newControlVariate(newModel(p, nil, &settings.Settings), tryCompact)
	if bytes, limit := v.tableBytes(), float64(cmp.Or(settings.MaxTableBytes, 1<<30)); bytes > limit {
		ir.Fail("SAGA's table of %d × %d numbers would take %.4g MB, and MaxTableBytes allows %.4g MB: "+
			"use SVRG, which needs no table", v.data.exampleCount, countElements(v.residuals), bytes/1e6, limit/1e6)
	}
	v.allocateTable()
	roundLength := max(sagaEpochsPerRound*v.data.stepsPerEpoch(), minRoundLength)
	e := &sagaEstimator{
		newFiniteSumEstimator(v, estimate{name: "SAGA", extraAssignments: buildTableUpdate(v)}, roundLength), roundLength,
	}
	if !settings.hasAutomaticStep() {
		e.tableSumInterval *= roundsPerTableSum
	}
	return newFiniteSumEngine(settings.Settings, e, &e.finiteSumEstimator)
}

// buildTableUpdate is SAGA's table update. It stores the current residuals of the batch's examples in their rows,
// and adds the resulting change of their gradients to the mean gradient.
func buildTableUpdate(v *controlVariate) []exec.Assign {
	d := v.data
	changes := d.maskDuplicates(v.residualChanges())
	weights := v.cost.Const(1 / float64(d.exampleCount))
	if v.exampleWeights != nil {
		weights = take(v.exampleWeights, d.index)
	}
	mean := zipNodes(ir.Add, v.meanGradient, v.pullBackResiduals(d.batchRows(), changes, weights))
	return append(addRows(v.table, d.index, changes), assignEach(v.meanGradient, mean)...)
}

func (e *sagaEstimator) finishRound(t int) (float64, error) {
	if t%e.tableSumInterval != 0 {
		return 0, nil
	}
	return e.variate.recomputeMeanGradient()
}
