package solvers

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A controlVariate reduces the variance of SVRG and SAGA by an earlier gradient of each example, and their mean.
// It keeps the residuals in a table, or else recomputes the gradients at an anchor.
type controlVariate struct {
	*model
	*exampleLoss
	meanGradient, table, anchor []*ir.Node
	gradientPass, tableSumPass  fullPass

	// For each example: its weight, and that over its probability of being drawn. They are nil for equal weights.
	exampleWeights, importanceWeights *ir.Node
}

func newControlVariate(m *model, tryCompact bool) *controlVariate {
	if m.data == nil {
		ir.Fail("SVRG and SAGA need Problem.Data; without them use SGD")
	}
	if m.cost.DependsOn(m.key) {
		ir.Fail("the cost has random nodes, but SVRG and SAGA need a fixed loss for each example: use SGD")
	}
	v := &controlVariate{model: m, exampleLoss: newExampleLoss(m, tryCompact)}
	v.meanGradient = zerosLike(m.params, "mean gradient")
	if len(v.linearPredictors) == 0 {
		ir.Fail("the gradient of the cost does not depend on Problem.Data")
	}
	if m.data.weights != nil {
		v.setUpImportanceSampling()
	}
	return v
}

// setUpImportanceSampling draws examples from an equal mixture of their weights and the uniform distribution.
// By weight alone, a light example's gradient would be stale for many epochs; uniformly, a heavy one would force a
// short step.
func (v *controlVariate) setUpImportanceSampling() {
	d := v.data
	v.exampleWeights = d.addColumn("weights", v.cost.Type, nil)
	v.importanceWeights = d.addColumn("importance weights", v.cost.Type, nil)
	probabilities := make([]float64, d.exampleCount)
	positiveCount := float64(floats.Count(func(w float64) bool { return w > 0 }, d.weights))
	for i, w := range d.weights {
		if w > 0 {
			probabilities[i] = (w + 1/positiveCount) / 2
			v.exampleWeights.Set(i, w)
			v.importanceWeights.Set(i, w/probabilities[i])
		}
	}
	d.stream = newIndexStream(d.exampleCount, d.stream.order, d.stream.seed, probabilities)
}

func (v *controlVariate) tableBytes() (bytes float64) {
	for _, r := range v.residuals {
		bytes += float64(v.data.exampleCount) * float64(r.Shape.Size()*r.Type.Size())
	}
	return bytes
}

func (v *controlVariate) allocateTable() {
	for _, r := range v.residuals {
		v.table = append(v.table, v.data.addColumn("table", r.Type, r.Shape))
	}
}

// batchWeights is the factor of each example of the batch in an unbiased estimate of the mean.
func (v *controlVariate) batchWeights() *ir.Node {
	if v.importanceWeights == nil {
		return v.cost.Const(1 / float64(v.data.batchSize))
	}
	return ir.Scale(take(v.importanceWeights, v.data.index), 1/float64(v.data.batchSize))
}

// batchLoss is the batch's estimate of the mean loss.
func (v *controlVariate) batchLoss() *ir.Node {
	return ir.SumAll(ir.Mul(v.vectorise(v.data.batchRows(), v.loss)[0], v.batchWeights()))
}

// residualChanges is, for each example of the batch, its current residual minus the one in the table.
func (v *controlVariate) residualChanges() []*ir.Node {
	return zipNodes(ir.Sub, v.vectorise(v.data.batchRows(), v.residuals...), takeEach(v.table, v.data.index))
}

// pullBackResiduals is Σ factorᵢ·Jᵢᵀrᵢ over the examples with the given rows.
func (v *controlVariate) pullBackResiduals(rows, residuals []*ir.Node, factor *ir.Node) []*ir.Node {
	return ir.Pullback(v.vectorise(rows, v.linearPredictors...), scaleRows(residuals, factor), v.params)
}

// buildGradient is G = ∇fᵢ(θ) − (the earlier ∇fᵢ) + (the mean of the earlier gradients), averaged over the batch.
func (v *controlVariate) buildGradient() []*ir.Node {
	var change []*ir.Node
	if v.table != nil {
		change = v.pullBackResiduals(v.data.batchRows(), v.residualChanges(), v.batchWeights())
	} else {
		now := ir.Grad(v.batchLoss(), v.params...)
		change = zipNodes(ir.Sub, now, ir.Substitute(substitutionMap(v.params, v.anchor), now...))
	}
	return zipNodes(ir.Add, zipNodes(ir.Add, v.meanGradient, ir.Grad(v.penalty, v.params...)), change)
}

// computeFullGradient takes every example's gradient at the current θ, and returns the objective.
func (v *controlVariate) computeFullGradient() (float64, error) {
	clearEach(v.table)
	copyEach(v.anchor, v.params)
	return v.gradientPass.run(v, func(b *block) ([]*ir.Node, []exec.Assign) {
		if v.table == nil {
			return ir.Grad(ir.Mul(v.vectorise(b.rows, v.loss)[0], b.weight), v.params...), nil
		}
		residuals := v.vectorise(b.rows, v.residuals...)
		return v.pullBackResiduals(b.rows, residuals, b.weight), addRows(v.table, b.index, scaleRows(residuals, b.validMask))
	})
}

// recomputeMeanGradient sums the table again, which clears the rounding errors of the running mean.
// It returns the objective.
func (v *controlVariate) recomputeMeanGradient() (float64, error) {
	return v.tableSumPass.run(v, func(b *block) ([]*ir.Node, []exec.Assign) {
		return v.pullBackResiduals(b.rows, takeEach(v.table, b.index), b.weight), nil
	})
}
