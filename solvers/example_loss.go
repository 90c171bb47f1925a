package solvers

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// An exampleLoss is the cost of one example: fᵢ(θ) = loss + penalty, where the penalty is the same for all.
//
// θ enters the loss only through the linear predictors u, which are affine in θ. So the gradient is Σ Jᵀr, where the
// Jacobians J depend on the example alone, and a table need hold only the residuals r = ∂loss/∂u. A linear model has
// the one predictor x·θ. At worst the predictors are the parameters themselves, and the residuals are the gradient.
type exampleLoss struct {
	rows                        []*ir.Node // placeholders for the example's row of each feed
	loss, penalty               *ir.Node
	linearPredictors, residuals []*ir.Node
	compact                     bool // no parameter is its own predictor
}

// newExampleLoss gives the cost a batch in which every row is the same example.
// The IR computes nothing twice for repeated rows, so the result does the work of one.
func newExampleLoss(m *model, tryCompact bool) *exampleLoss {
	e, repeat := &exampleLoss{}, map[*ir.Node]*ir.Node{}
	for _, f := range m.data.feeds {
		row := m.graph.Input(f.input.Name, f.input.Type, f.table.Shape[1:])
		e.rows, repeat[f.input] = append(e.rows, row), ir.Expand(row, f.input.Shape)
	}
	e.loss, e.penalty = ir.SplitSum(ir.Substitute(repeat, m.cost)[0], e.rows...)
	if tryCompact {
		e.choosePredictors(ir.FindLinearPredictors(e.loss, m.params, e.rows), m.params)
	}
	if !tryCompact || countElements(e.linearPredictors) > countElements(m.params) {
		e.choosePredictors(nil, m.params)
	}
	return e
}

// choosePredictors takes each candidate that the earlier ones do not determine, and each parameter that they omit.
func (e *exampleLoss) choosePredictors(candidates, params []*ir.Node) {
	placeholders, originals := map[*ir.Node]*ir.Node{}, map[*ir.Node]*ir.Node{}
	var wrt []*ir.Node
	for _, u := range slices.Concat(candidates, params) {
		if ir.Substitute(placeholders, u)[0].DependsOn(params...) {
			placeholder := u.Graph.Input("", u.Type, u.Shape)
			placeholders[u], originals[placeholder], wrt = placeholder, u, append(wrt, placeholder)
		}
	}
	e.linearPredictors, e.residuals, e.compact = nil, nil, true
	for i, r := range ir.Grad(ir.Substitute(placeholders, e.loss)[0], wrt...) {
		if u := originals[wrt[i]]; !r.Equals(0) {
			e.linearPredictors = append(e.linearPredictors, u)
			e.residuals = append(e.residuals, ir.Substitute(originals, r)[0])
			e.compact = e.compact && u.Kind != ir.KindVar
		}
	}
}

// vectorise evaluates nodes for many examples, along a new first axis. It takes their rows of each feed.
func (e *exampleLoss) vectorise(rows []*ir.Node, nodes ...*ir.Node) []*ir.Node {
	return ir.Batch(rows[0].Shape[0], substitutionMap(e.rows, rows), nodes...)
}

// isSeparable reports whether the cost is the mean of its examples' costs. It tries the current batch, at θ and also
// at a point nearby, since at θ = 0 many costs are separable by accident.
func (e *exampleLoss) isSeparable(m *model) (bool, error) {
	if m.data.batchSize == 1 {
		return true, nil
	}
	var mismatchCount compiledScalar
	if err := ir.Try(func() {
		losses := e.vectorise(m.data.batchRows(), e.loss)[0]
		gap := ir.Abs(ir.Sub(m.substituteBatch(m.cost)[0], ir.Add(ir.SumAll(ir.Mean(losses, 0)), e.penalty)))
		scale := ir.Add(ir.SumAll(ir.Mean(ir.Abs(losses), 0)), ir.Abs(e.penalty))
		mismatch := ir.Less(ir.Scale(scale, 1e4*m.epsilon()), gap)
		nearby := substitutionMap(m.params, zipNodes(ir.Add, m.params, m.randomDirection()))
		mismatchCount = newCompiledScalar(ir.Add(mismatch, ir.Substitute(nearby, mismatch)[0]))
	}); err != nil {
		return false, err
	}
	count, err := mismatchCount.evaluate()
	return err == nil && count == 0, err
}
