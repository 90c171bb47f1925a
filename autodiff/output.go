package autodiff

import "gorgonia.org/gorgonia"

// An Output is one result that a Func computes. Value, Gradient, HVP and Assign create them.
type Output struct {
	kind              outputKind
	y, wrt, direction *gorgonia.Node
}

type outputKind int

const (
	valueOutput outputKind = iota
	gradientOutput
	hvpOutput
	assignOutput
)

// Value is the value of n.
func Value(n *gorgonia.Node) Output { return Output{kind: valueOutput, y: n} }

// Gradient is the gradient of the sum of y's elements with respect to wrt, which may be any float node.
// It is zero if y does not depend on wrt. The gradients of one y with respect to inputs share one backward pass.
func Gradient(y, wrt *gorgonia.Node) Output { return Output{kind: gradientOutput, y: y, wrt: wrt} }

// HVP is the product of the Hessian of the sum of y, with respect to wrt, and a direction of wrt's shape.
func HVP(y, wrt, direction *gorgonia.Node) Output {
	return Output{kind: hvpOutput, y: y, wrt: wrt, direction: direction}
}

// Assign overwrites the value bound to an input, in place, on each run.
// All the outputs of a run, other assignments too, see the old value.
func Assign(input, value *gorgonia.Node) Output {
	return Output{kind: assignOutput, y: value, wrt: input}
}
