package lower

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// This file serves callers that apply a graph to batches of examples, as a network.

// Dependencies lists what the output of a network is computed from, apart from its arguments.
type Dependencies struct {
	Inputs      gorgonia.Nodes // those whose values are read
	Random      gorgonia.Nodes // the random nodes, which do not include dropout
	HasCustomOp bool           // an op runs through its own Do, and so may be random too
}

// InspectNetwork returns the dependencies of y as a function of arguments whose first axis runs over examples.
//
// It Fails on two interactions between examples that evaluating y cannot reveal: batch normalisation that is not in
// evaluation mode, and a reduction over the examples of a batch of 1.
func InspectNetwork(y *gorgonia.Node, arguments gorgonia.Nodes) (d Dependencies) {
	nodes := sortNodes(y, arguments)
	for _, n := range nodes {
		if gorgoniaOpType(n.Op()) == "BatchNormOp" {
			checkFrozen(n)
		}
	}
	l := New()
	out, _ := l.root.LowerWithPlaceholders(y, arguments...)
	l.markUsed(out)
	d.Inputs = l.Inputs()
	d.HasCustomOp = slices.ContainsFunc(ir.TopologicalSort(out), func(n *ir.Node) bool {
		return n.Kind == ir.KindCustomCall
	})

	batchAxes := map[*gorgonia.Node]int{}
	for _, n := range arguments {
		batchAxes[n] = inferBatchAxis(n)
	}
	for _, n := range nodes {
		switch {
		case n.IsVar() && !slices.Contains(d.Inputs, n): // ops.Call may have replaced it by an example
			batchAxes[n] = inferBatchAxis(n)
		case n.Op() != nil && len(operands(n)) == 0 && l.root.Node(n).DependsOn(l.key):
			d.Random = append(d.Random, n)
		case ShapeOf(arguments[0])[0] == 1:
			traceBatchAxis(n, batchAxes)
		}
	}
	return d
}

// sortNodes lists y and its transitive operands in topological order. It neither lists nor descends into the leaves.
func sortNodes(y *gorgonia.Node, leaves gorgonia.Nodes) gorgonia.Nodes {
	return slices.DeleteFunc(ir.ListPostOrder(gorgonia.Nodes{y}, func(n *gorgonia.Node) []*gorgonia.Node {
		if leaves.Contains(n) {
			return nil
		}
		return operands(n)
	}), leaves.Contains)
}

// checkFrozen Fails unless the batch normalisation n uses running statistics, and has some.
func checkFrozen(n *gorgonia.Node) {
	s := opContext{New().root, n, privateOp(n)}
	if s.boolField("training") {
		ir.Fail("%s is a BatchNorm in training mode, in which examples interact: use GroupNorm or layer normalisation, "+
			"or give its op running statistics with SetStats and call SetTraining(false)", Name(n))
	}
	channels := s.l.Graph.Input("", TypeOf(n), ir.Shape{ShapeOf(n)[1]})
	if slices.Max(s.getRunningStatistic("runningVariance", channels).Floats()) == 0 {
		ir.Fail("%s is a BatchNorm whose running variance is 0: give its op running statistics with SetStats", Name(n))
	}
}

// noBatchAxis marks a node that depends on the example of a batch of 1, but has no axis that is known to index it.
const noBatchAxis = -1

func inferBatchAxis(n *gorgonia.Node) int {
	if shape := ShapeOf(n); len(shape) > 0 && shape[0] == 1 {
		return 0
	}
	return noBatchAxis
}

// traceBatchAxis records the batch axis of n, if n depends on the example of a batch of 1. It Fails if n reduces over
// that axis. The IR drops a reduction over one element, so the op is built on operands with a longer batch axis.
// An op with a fixed shape refuses those, and the axis is then inferred from the shape.
func traceBatchAxis(n *gorgonia.Node, batchAxes map[*gorgonia.Node]int) {
	const batchSize = 10007 // a prime, which is no product of other lengths
	if !slices.ContainsFunc(operands(n), func(x *gorgonia.Node) bool { _, ok := batchAxes[x]; return ok }) {
		return
	}
	batchAxes[n] = inferBatchAxis(n)
	if isTransform(n) || opName(n) == "BatchNormOp" { // in evaluation mode it discards its batch statistics
		return
	}
	s := New().root
	var args, batched []*ir.Node
	for _, child := range children(n) {
		arg := newPlaceholder(s.l.Graph, child)
		if slices.Contains(arg.Shape, batchSize) {
			return
		}
		if axis, ok := batchAxes[child]; ok && axis != noBatchAxis {
			arg = s.l.Graph.Input("", arg.Type, arg.Shape.WithDim(axis, batchSize))
			batched = append(batched, arg)
		}
		args = append(args, arg)
	}
	var out *ir.Node
	if len(batched) == 0 || ir.Try(func() {
		if op, isIROp := n.Op().(*Op); isIROp {
			out = op.lower(s, args)
		} else {
			out = ruleFor(n.Op())(opContext{s, n, privateOp(n)}, args)
		}
	}) != nil {
		return
	}
	// A product of two batched operands, such as zᵀz, and a sum of all elements are functions of the one example.
	if len(batched) == 1 && len(ShapeOf(n)) > 0 && reducesAxis(out, batchSize) {
		ir.Fail("%s reduces over the axis of the examples, which must not interact: "+
			"reduce over the other axes, and drop an axis of length 1 with ops.Reshape", Name(n))
	}
	if axis := slices.Index(out.Shape, batchSize); axis >= 0 && out.Shape.WithDim(axis, 1).Equal(ShapeOf(n)) {
		batchAxes[n] = axis
	}
}

// reducesAxis reports whether y holds a reduction over an axis of the given length, other than a reduction over all
// of several axes.
func reducesAxis(y *ir.Node, length int) bool {
	return slices.ContainsFunc(ir.TopologicalSort(y), func(n *ir.Node) bool {
		if n.Kind != ir.KindReduce {
			return false
		}
		operand := ir.BroadcastShape(n.Args...)
		return slices.Contains(operand, length) && !slices.Contains(n.Shape, length) &&
			(n.Shape.Size() > 1 || operand.Size() == length)
	})
}

// DisableDropout is y with every dropout in evaluation mode, whatever the mode of its op. It is y itself if y has no
// dropout, and otherwise a node in g.
func DisableDropout(g *gorgonia.ExprGraph, y *gorgonia.Node) *gorgonia.Node {
	return BuildOrPoisonIn("DisableDropout", g, gorgonia.Nodes{y}, func() *gorgonia.Node {
		dropouts := slices.DeleteFunc(sortNodes(y, nil), func(n *gorgonia.Node) bool { return opName(n) != "dropoutOp" })
		if len(dropouts) == 0 {
			return y
		}
		return Transform("DisableDropout", g, TypeOf(y), ShapeOf(y), gorgonia.Nodes{y}, func(s *Scope) *ir.Node {
			out, constants, streams := s.Node(y), map[*ir.Node]*ir.Node{}, map[int]bool{}
			for _, n := range dropouts {
				if noise := s.l.noise[n]; noise != nil {
					training := opContext{s, n, privateOp(n)}.getTrainingFlag()
					constants[training], streams[noise.Axis] = training.Const(0), true
				}
			}
			for _, n := range ir.TopologicalSort(out) { // ops.Batch keeps the stream of the noise that it batches
				if n.Kind == ir.KindNoise && streams[n.Axis] {
					constants[n] = n.Full(0.5)
				}
			}
			return ir.Substitute(constants, out)[0]
		})
	})
}
