package ops

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// Element is a type that a tensor can hold.
type Element interface{ float32 | float64 | int }

// Input is a named input whose value is data, in row-major order. With no shape it is a vector.
// The data are not copied: a change to them is seen by the next run, and a solver updates them in place.
func Input[T Element](g *gorgonia.ExprGraph, name string, data []T, shape ...int) *Node {
	return lower.BuildOrPoisonIn("Input "+name, g, nil, func() *Node {
		value := tensor.New(tensor.WithShape(resolveShape(len(data), shape)...), tensor.WithBacking(data))
		return newInput(g, name, value)
	})
}

// Scalar is a named scalar input with the given value.
func Scalar[T Element](g *gorgonia.ExprGraph, name string, value T) *Node {
	return lower.BuildOrPoisonIn("Scalar "+name, g, nil, func() *Node {
		return newInput(g, name, gorgonia.NewConstant(value).Value())
	})
}

// Zeros is a named input whose value starts as zeros. With no shape it is a scalar.
func Zeros(g *gorgonia.ExprGraph, name string, dt tensor.Dtype, shape ...int) *Node {
	return lower.BuildOrPoisonIn("Zeros "+name, g, nil, func() *Node {
		return newInput(g, name, lower.Value(new(ir.Graph).Var(name, elementType(dt), validateShape(shape))))
	})
}

// Const is a constant tensor that holds a copy of data, in row-major order. With no shape it is a vector.
func Const[T Element](g *gorgonia.ExprGraph, data []T, shape ...int) *Node {
	return lower.BuildOrPoisonIn("Const", g, nil, func() *Node {
		shape := resolveShape(len(data), shape)
		storage := new(ir.Graph).Var("", elementType(gorgonia.NewConstant(data[0]).Dtype()), shape)
		copy(ir.Elements[T](storage), data)
		return lower.NewSource("Const", g, storage.Type, shape, func(g *ir.Graph) *ir.Node {
			v := g.Input("a constant", storage.Type, shape)
			v.Data = storage.Data
			return v
		})
	})
}

// Full is a constant tensor with every element equal to value. With no shape it is a scalar.
func Full(g *gorgonia.ExprGraph, dt tensor.Dtype, value float64, shape ...int) *Node {
	return lower.BuildOrPoisonIn("Full", g, nil, func() *Node {
		t, shape := elementType(dt), validateShape(shape)
		return lower.NewSource("Full", g, t, shape, func(g *ir.Graph) *ir.Node { return ir.Expand(g.Const(t, value), shape) })
	})
}

// Eye is the n×n identity matrix.
func Eye(g *gorgonia.ExprGraph, dt tensor.Dtype, n int) *Node { return Diag(Full(g, dt, 1, n)) }

// Normal is a tensor of independent standard normal draws, new on each run.
func Normal(g *gorgonia.ExprGraph, dt tensor.Dtype, shape ...int) *Node {
	return newNoise("Normal", g, kernel.Normal, dt, shape)
}

// Uniform is a tensor of independent uniform draws between 0 and 1, both excluded, new on each run.
func Uniform(g *gorgonia.ExprGraph, dt tensor.Dtype, shape ...int) *Node {
	return newNoise("Uniform", g, kernel.Uniform, dt, shape)
}

func newNoise(name string, g *gorgonia.ExprGraph, distribution kernel.Op, dt tensor.Dtype, shape []int) *Node {
	return lower.BuildOrPoisonIn(name, g, nil, func() *Node {
		if elementType(dt) == ir.Int {
			ir.Fail("dt is %v, but must be float32 or float64", dt)
		}
		return lower.NewNoise(name, g, distribution, elementType(dt), validateShape(shape))
	})
}

func newInput(g *gorgonia.ExprGraph, name string, value gorgonia.Value) *Node {
	if name == "" {
		ir.Fail("an input needs a name")
	}
	if slices.ContainsFunc(g.ByName(name), (*Node).IsVar) {
		ir.Fail("the graph already has an input named %q", name)
	}
	shape := value.Shape()
	return gorgonia.NewTensor(g, value.Dtype(), len(shape),
		gorgonia.WithShape(shape...), gorgonia.WithName(name), gorgonia.WithValue(value))
}

func elementType(dt tensor.Dtype) ir.Type {
	if dt == tensor.Bool {
		ir.Fail("type bool is not supported: use float32, float64 or int")
	}
	return lower.Type(dt)
}

// validateShape returns a copy of shape. It Fails if a length is below 1, or if the element count could overflow.
func validateShape(shape ir.Shape) ir.Shape {
	if slices.ContainsFunc(shape, func(length int) bool { return length < 1 }) {
		ir.Fail("shape %v has no elements", shape)
	}
	shape.CheckSize()
	return slices.Clone(shape)
}

func resolveShape(elementCount int, shape []int) ir.Shape {
	if len(shape) == 0 {
		shape = []int{elementCount}
	}
	if validateShape(shape).Size() != elementCount {
		ir.Fail("data has %d elements, which does not match shape %v", elementCount, ir.Shape(shape))
	}
	return slices.Clone(shape)
}
