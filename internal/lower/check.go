package lower

import (
	"slices"
	"strconv"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

// Name describes n for an error message.
func Name(n *gorgonia.Node) string {
	switch {
	case n == nil:
		return "a nil node"
	case n.Op() == nil && *nameOf(n) == "":
		return "the unnamed input of shape " + ir.Shape(*shapeField(n)).String()
	}
	return "node " + strconv.Quote(n.Name())
}

// Err returns the error with which Check Fails on n, or nil. It does not inspect the operands of n.
func Err(n *gorgonia.Node) error { return ir.Try(func() { Check(n) }) }

// Check Fails unless n is a valid node that has a value.
func Check(n *gorgonia.Node) {
	if n == nil {
		ir.Fail("a node is nil")
	}
	if op, isIROp := n.Op().(*Op); isIROp {
		ir.FailOnError(op.err)
	}
	if n.Op() == nil && (n.Type() == nil || n.Graph() == nil) {
		ir.Fail("a node is the zero Node, or an input that is in no graph: create it with one of Gorgonia's constructors")
	}
	if n.Type() == nil {
		ir.Fail("%s has no value: it is a statement", Name(n))
	}
}

// CheckFloat Fails unless n is valid and has a float type, as differentiation requires.
func CheckFloat(n *gorgonia.Node) {
	if Check(n); TypeOf(n) == ir.Int {
		ir.Fail("%s is of type %v, and only floats have derivatives", Name(n), n.Dtype())
	}
}

// CheckSameTypeAndShape Fails unless n has the type and shape of reference.
func CheckSameTypeAndShape(n, reference *gorgonia.Node) {
	Check(reference)
	if Check(n); TypeOf(n) != TypeOf(reference) || !ShapeOf(n).Equal(ShapeOf(reference)) {
		ir.Fail("%s is %v of shape %v, but %s is %v of shape %v",
			Name(n), n.Dtype(), ShapeOf(n), Name(reference), reference.Dtype(), ShapeOf(reference))
	}
}

// ShapeOf is the shape of n. It may Fail.
func ShapeOf(n *gorgonia.Node) ir.Shape {
	shape := ir.Shape(slices.Clone(*shapeField(n)))
	if n.Op() == nil && len(shape) == 0 && !n.IsScalar() {
		ir.Fail("%s has no shape: give it one with gorgonia.WithShape", Name(n))
	}
	if len(shape) > 0 && slices.Min(shape) < 1 {
		ir.Fail("%s has the empty shape %v", Name(n), shape)
	}
	return shape
}

// TypeOf is the type of the elements of n. Booleans are represented as the Ints 0 and 1. It may Fail.
func TypeOf(n *gorgonia.Node) ir.Type {
	var t ir.Type
	if err := ir.Try(func() { t = Type(dtypeOf(n.Type())) }); err != nil {
		ir.Fail("%s: %w", Name(n), err)
	}
	return t
}

func dtypeOf(t hm.Type) tensor.Dtype {
	switch t := t.(type) {
	case tensor.Dtype:
		return t
	case gorgonia.TensorType:
		return dtypeOf(t.Of)
	case *gorgonia.TensorType:
		return dtypeOf(t.Of)
	}
	ir.Fail("%v is not an element type", t)
	return tensor.Dtype{}
}

// Type converts a Gorgonia element type to that of the IR. It may Fail.
func Type(dt tensor.Dtype) ir.Type {
	switch dt {
	case tensor.Float32:
		return ir.Float32
	case tensor.Float64:
		return ir.Float64
	case tensor.Int, tensor.Bool:
		return ir.Int
	}
	ir.Fail("type %v is not supported: use float32, float64 or int", dt.Type)
	return 0
}

var dtypes = [...]tensor.Dtype{ir.Float32: tensor.Float32, ir.Float64: tensor.Float64, ir.Int: tensor.Int}

func nodeType(t ir.Type, shape ir.Shape) hm.Type {
	if len(shape) == 0 {
		return dtypes[t]
	}
	return gorgonia.TensorType{Dims: len(shape), Of: dtypes[t]}
}

// newPlaceholder returns a variable without memory, of the type and shape of n.
func newPlaceholder(g *ir.Graph, n *gorgonia.Node) *ir.Node {
	return g.Input(Name(n), TypeOf(n), ShapeOf(n))
}

// castToNode converts and reshapes x to the type and shape of n, since Gorgonia inserts and drops axes of length 1.
func castToNode(x *ir.Node, n *gorgonia.Node) *ir.Node {
	shape := ShapeOf(n)
	if shape.Size() != x.Shape.Size() {
		ir.Fail("the result has shape %v, but Gorgonia gave the node shape %v", x.Shape, shape)
	}
	return ir.Reshape(ir.Convert(x, TypeOf(n)), shape)
}
