package emalgo

import (
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// minUnrolledCount is the number of summands, or of slices of one tensor, that indicates a Go loop.
const minUnrolledCount = 16

// vectoriseUnrolledSum rerolls a log joint that a Go loop has summed group by group. It returns a vector of terms in
// which the summands with one structure are computed as one batch, so the size of every compiled program is independent
// of the number of groups. It returns nil if there are few summands, or if e calls a custom op. It may Fail.
func vectoriseUnrolledSum(e expression) *ir.Node {
	order := ir.TopologicalSort(e.root)
	if slices.ContainsFunc(order, func(n *ir.Node) bool { return n.Kind == ir.KindCustomCall }) {
		return nil // The derivative of a custom op is tied to the graph in which it was lowered.
	}
	var summands []*ir.Node
	for _, operand := range flattenSum(order, ir.Dependents(order, e.latent)) {
		summands = append(summands, ir.Summands(operand, e.latent)...)
	}
	if len(summands) < minUnrolledCount {
		return nil
	}

	signatures := computeSignatures(ir.TopologicalSort(summands...), e.params, e.latent)
	classes := map[int][]*ir.Node{}
	for _, n := range summands {
		classes[signatures[n]] = append(classes[signatures[n]], n)
	}
	var batches []*ir.Node
	stacked := stackCache{}
	for _, n := range summands {
		if class := classes[signatures[n]]; class != nil {
			batches = append(batches, ir.Reshape(stacked.stack(class), ir.Shape{len(class) * n.Shape.Size()}))
			delete(classes, signatures[n])
		}
	}
	if 2*len(batches) > len(summands) && len(summands) < 2*minUnrolledCount {
		return nil // a model of many different vectors, whose terms fuse better as they are written
	}
	return ir.Concat(0, batches...)
}

// flattenSum returns tensors whose elements add up to those of the last node in order. Unlike ir.Summands, it splits
// additions and concatenations that have no reduction below them, as a loop over scalar terms makes.
func flattenSum(order []*ir.Node, varies map[*ir.Node]bool) (operands []*ir.Node) {
	weights := map[*ir.Node]float64{order[len(order)-1]: 1}
	for _, n := range slices.Backward(order) {
		weight, reached := weights[n]
		if !reached {
			continue
		}
		factors := getLinearFactors(n)
		if factors == nil || !varies[n] {
			operands = append(operands, ir.Scale(n, weight))
			continue
		}
		for i, factor := range factors {
			if factor != 0 {
				weights[n.Args[i]] += weight * factor
			}
		}
	}
	slices.Reverse(operands)
	return operands
}

// getLinearFactors returns c such that sum(n) = Σ c[i]·sum(n.Args[i]), or nil if the op of n does not allow that.
func getLinearFactors(n *ir.Node) []float64 {
	repeats := func(i int) float64 { return float64(n.Shape.Size() / n.Args[i].Shape.Size()) }
	isFactor := func(i int) bool { return n.Args[i].Kind == ir.KindConst && n.Args[i].Value != 0 }
	switch {
	case n.Is(kernel.Add):
		return []float64{repeats(0), repeats(1)}
	case n.Is(kernel.Sub):
		return []float64{repeats(0), -repeats(1)}
	case n.Is(kernel.Neg):
		return []float64{-1}
	case n.Is(kernel.Mul) && isFactor(0):
		return []float64{0, n.Args[0].Value}
	case n.Is(kernel.Mul) && isFactor(1):
		return []float64{n.Args[1].Value, 0}
	case n.Is(kernel.Div) && isFactor(1):
		return []float64{1 / n.Args[1].Value, 0}
	case n.Kind == ir.KindEmbed, n.Kind == ir.KindReduce && n.Op == kernel.Sum,
		n.Kind == ir.KindView && n.Layouts[0].Contiguous(n.Args[0].Shape.Size()):
		return slices.Repeat([]float64{1}, len(n.Args))
	}
	return nil
}

// computeSignatures numbers the nodes by hash consing. Two nodes have the same number if they differ only in their
// constants, their data and the offsets of their slices. A shared tensor equals only itself, so it is never stacked.
func computeSignatures(order []*ir.Node, shared ...*ir.Node) map[*ir.Node]int {
	sliceCounts := map[*ir.Node]int{}
	for _, n := range order {
		if (n.Kind == ir.KindView || n.Kind == ir.KindGather) && n.Shape.Size() < n.Args[0].Shape.Size() {
			sliceCounts[n.Args[0]]++
		}
	}
	signatures, numbers := map[*ir.Node]int{}, map[string]int{}
	for _, n := range order {
		key := fmt.Append(nil, int(n.Kind), int(n.Op), int(n.Type), n.Shape, n.Axis)
		for _, arg := range n.Args {
			key = fmt.Append(key, ";", signatures[arg], slices.Index(n.Args, arg))
		}
		switch {
		case sliceCounts[n] >= 2*minUnrolledCount || slices.Contains(shared, n):
			key = fmt.Append(nil, "#", n.ID)
		case n.Kind == ir.KindView:
			key = fmt.Append(key, n.Layouts[0].Strides)
		case n.Kind == ir.KindEmbed:
			key = fmt.Append(key, n.Layouts)
		}
		if numbers[string(key)] == 0 {
			numbers[string(key)] = len(numbers) + 1
		}
		signatures[n] = numbers[string(key)]
	}
	return signatures
}

// A stackCache memoises stack by the IDs of its nodes.
type stackCache map[string]*ir.Node

// stack computes nodes that have one signature together, along a new first axis.
func (c stackCache) stack(nodes []*ir.Node) *ir.Node {
	key := fmt.Sprint(convertSlice(nodes, func(n *ir.Node) int { return n.ID }))
	if c[key] == nil {
		c[key] = c.buildStack(nodes)
	}
	return c[key]
}

func (c stackCache) buildStack(nodes []*ir.Node) *ir.Node {
	first, shape := nodes[0], nodes[0].Shape.PrependAxis(len(nodes))
	switch {
	case areIdentical(nodes):
		return ir.Expand(first, shape)
	case len(first.Args) == 0:
		return stackData(nodes)
	case first.Kind == ir.KindView &&
		slices.ContainsFunc(nodes, func(n *ir.Node) bool { return n.Layouts[0].Offset != first.Layouts[0].Offset }):
		return c.gatherViews(nodes)
	case first.Kind == ir.KindGather && areIdentical(getArguments(nodes, 0)):
		// ir.Batch would repeat the source, and so give its gradient a copy for each node.
		return ir.Gather(ir.ExpandDims(first.Args[0], 0), c.stack(getArguments(nodes, 1)), first.Axis+1, first.Name)
	}
	members := map[*ir.Node]*ir.Node{}
	for i, arg := range first.Args {
		members[arg] = c.stack(getArguments(nodes, i))
	}
	return ir.Batch(len(nodes), members, first)[0]
}

// gatherViews stacks views with different offsets as one gather.
func (c stackCache) gatherViews(views []*ir.Node) *ir.Node {
	first, sources := views[0], getArguments(views, 0)
	source, stride := sources[0], 0
	if !areIdentical(sources) {
		source, stride = c.stack(sources), source.Shape.Size()
	}
	index := first.Graph.Var("index", ir.Int, first.Shape.PrependAxis(len(views)))
	indices := ir.Elements[int](index)[:0]
	for k, view := range views {
		for _, sourceIndex := range listSourceIndices(view.Layouts[0]) {
			indices = append(indices, k*stride+sourceIndex)
		}
	}
	return ir.Take(ir.Reshape(source, ir.Shape{source.Shape.Size()}), index, 0, "index")
}

// stackData copies constants, or variables that hold data, into one variable.
func stackData(nodes []*ir.Node) *ir.Node {
	first := nodes[0]
	data := first.Graph.Var("data", first.Type, first.Shape.PrependAxis(len(nodes)))
	for k, n := range nodes {
		if n.Kind == ir.KindConst {
			data.Set(k, n.Value)
		} else {
			copy(data.Bytes()[k*len(n.Bytes()):], n.Bytes())
		}
	}
	return data
}

// listSourceIndices returns the row-major index in its source of each element of a view.
func listSourceIndices(l ir.Layout) []int {
	indices := []int{l.Offset}
	for axis, length := range l.Shape {
		outer := indices
		indices = make([]int, 0, length*len(outer))
		for _, sourceIndex := range outer {
			for i := range length {
				indices = append(indices, sourceIndex+i*l.Strides[axis])
			}
		}
	}
	return indices
}

func getArguments(nodes []*ir.Node, index int) []*ir.Node {
	return convertSlice(nodes, func(n *ir.Node) *ir.Node { return n.Args[index] })
}

func areIdentical(nodes []*ir.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *ir.Node) bool { return n != nodes[0] })
}
