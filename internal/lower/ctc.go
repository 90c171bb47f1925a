package lower

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// lowerCTCLoss builds the forward recursion of connectionist temporal classification, with label 0 as the blank. State
// 2i is the blank before label i of a target, and state 2i+1 is that label.
func lowerCTCLoss(s opContext, args []*ir.Node) *ir.Node {
	const logZero = -1e30 // a finite log 0, which keeps the gradients of unreachable states finite
	logProbs, name := args[0], Name(s.node)
	if len(logProbs.Shape) != 3 {
		ir.Fail("the log-probabilities need the axes (time, batch, label), not shape %v", logProbs.Shape)
	}
	t, steps, batch := logProbs.Type, logProbs.Shape[0], logProbs.Shape[1]
	constant := logProbs.Const
	column := func(x *ir.Node) *ir.Node { return ir.Reshape(x, ir.Shape{batch, 1}) }
	gather := func(x, index *ir.Node) *ir.Node { return ir.Gather(x, ir.Convert(index, ir.Int), -1, name) }
	duration, length := ir.Convert(column(args[2]), t), ir.Convert(column(args[3]), t)

	labels := padCTCTargets(ir.Convert(args[1], t), length, name)
	states := ir.Shape{batch, 2*labels.Shape[1] + 1}
	odd := ir.Layout{Shape: labels.Shape, Strides: []int{states[1], 2}, Offset: 1}
	labels = ir.Embed(states, []*ir.Node{labels}, []ir.Layout{odd})
	shiftStates := func(x *ir.Node, distance int) *ir.Node {
		return ir.Concat(1, ir.Expand(constant(logZero), states.WithDim(1, distance)),
			ir.Slice(x, 1, 0, states[1]-distance, 1))
	}
	maySkip := ir.Map(kernel.NotEqual, labels, shiftStates(labels, 2))
	logSum := func(terms ...*ir.Node) *ir.Node {
		for i, x := range terms {
			terms[i] = ir.ExpandDims(x, 0)
		}
		return ir.Reshape(ir.LogSumExp(ir.Concat(0, terms...), 0), terms[0].Shape[1:])
	}

	alpha := ir.Expand(ir.Select(s.l.Graph.Iota(t, states[1]), constant(logZero), constant(0)), states)
	prefixLogLikelihoods := []*ir.Node{}
	for step := 0; ; step++ {
		last := ir.Scale(length, 2)
		onLabel := ir.Select(length, gather(alpha, ir.Max(ir.Shift(last, -1), constant(0))), constant(logZero))
		if prefixLogLikelihoods = append(prefixLogLikelihoods, logSum(gather(alpha, last), onLabel)); step == steps {
			break
		}
		emitted := gather(ir.Reshape(ir.Slice(logProbs, 0, step, 1, 1), logProbs.Shape[1:]), labels)
		advanced, skipped := shiftStates(alpha, 1), ir.Select(maySkip, shiftStates(alpha, 2), constant(logZero))
		alpha = ir.Add(logSum(alpha, advanced, skipped), emitted)
	}
	loss := ir.Neg(gather(ir.Concat(1, prefixLogLikelihoods...), duration))
	loss = ir.Select(ir.Less(constant(-logZero/2), loss), constant(math.Inf(1)), loss)
	if *fieldPointer[gorgonia.Reduction](s.op, "reduction") == gorgonia.ReductionSum {
		return ir.SumAll(loss)
	}
	return ir.Mean(ir.Div(loss, ir.Max(length, constant(1))), 0)
}

// padCTCTargets returns one row for each target, padded with blanks. If targets is a vector, it holds them
// concatenated.
func padCTCTargets(targets, length *ir.Node, name string) *ir.Node {
	g, t, zero := targets.Graph, targets.Type, targets.Const(0)
	position := g.Iota(t, targets.Shape[len(targets.Shape)-1])
	inside := ir.Less(position, length)
	if len(targets.Shape) == 1 {
		row := g.Iota(t, length.Shape[0])
		start := ir.MatMul(ir.Less(row, ir.ReshapeToAxis(row, 0, 2)), length)
		targets = ir.Take(targets, ir.Convert(ir.Select(inside, ir.Add(start, position), zero), ir.Int), 0, name)
	}
	return ir.Select(inside, targets, zero)
}
