package autodiff_test

import (
	"fmt"
	"hash"
	"slices"
	"testing"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// A funcOp is a custom op on vectors of one shape, defined by functions.
type funcOp struct {
	G.Iop
	arity          int
	do             func(args []floats) floats
	differentiable []bool
	symDiff        func(inputs G.Nodes, grad *G.Node) G.Nodes
}

func (o *funcOp) Arity() int            { return o.arity }
func (o *funcOp) ReturnsPtr() bool      { return false }
func (o *funcOp) WriteHash(h hash.Hash) { fmt.Fprintf(h, "%p", o) }
func (o *funcOp) DiffWRT(int) []bool    { return o.differentiable }

func (o *funcOp) Type() hm.Type {
	return hm.NewFnType(slices.Repeat([]hm.Type{hm.TypeVariable('a')}, o.arity+1)...)
}

func (o *funcOp) Do(values ...G.Value) (G.Value, error) {
	args := make([]floats, len(values))
	for i, value := range values {
		args[i] = value.Data().(floats)
	}
	result := slices.Clone(o.do(args))
	return newDense(result, len(result)), nil
}

func (o *funcOp) SymDiff(inputs G.Nodes, _, grad *G.Node) (G.Nodes, error) {
	return o.symDiff(inputs, grad), nil
}

func returnFirst(args []floats) floats { return args[0] }

func applyIop(x *G.Node) *G.Node { return must(G.ApplyOp(G.Iop{}, x)) }

// The op x + 1000·y returns the gradient of x, and writes that of y to a buffer, as Gorgonia's Example_iop does.
func TestGradientWrittenToABuffer(t *testing.T) {
	backward := &funcOp{arity: 2, do: func(args []floats) floats {
		for i, grad := range args[0] {
			args[1][i] = 1000 * grad
		}
		return args[0]
	}}
	for name, newBuffer := range map[string]func(like *G.Node) *G.Node{
		"Iop":   applyIop,
		"input": func(like *G.Node) *G.Node { return ops.Input(like.Graph(), "buffer", make(floats, 2)) },
	} {
		forward := &funcOp{arity: 2, differentiable: []bool{true, true},
			do: func(args []floats) floats { return floats{args[0][0] + 1000*args[1][0], args[0][1] + 1000*args[1][1]} },
			symDiff: func(inputs G.Nodes, grad *G.Node) G.Nodes {
				buffer := newBuffer(inputs[1])
				return G.Nodes{must(G.ApplyOp(backward, grad, buffer)), buffer}
			}}
		for _, callGrad := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/Grad=%v", name, callGrad), func(t *testing.T) {
				s := newInputFactory(G.Float64)
				x, y := s.newInput(floats{1, 1}), s.newInput(floats{0, 0})
				cost := sum(must(G.HadamardProd(must(G.ApplyOp(forward, x, y)), s.newInput(floats{1, 2}))))
				if callGrad {
					_, err := G.Grad(cost, x, y)
					assertNoError(t, err)
				}
				assertNoError(t, newMachine(t, cost, x, y).RunAll())
				assertClose(t, slices.Concat(gradOf(t, x), gradOf(t, y), elements(y.Value())), floats{1, 2, 1000, 2000, 0, 0}, 0)
			})
		}
	}
}

func TestDerivativeSavedByTheForwardPass(t *testing.T) {
	for name, wrap := range map[string]func(g *G.ExprGraph, saved tensor.Tensor) *G.Node{
		"input":    func(g *G.ExprGraph, saved tensor.Tensor) *G.Node { return G.NodeFromAny(g, saved, G.WithName("saved")) },
		"constant": func(_ *G.ExprGraph, saved tensor.Tensor) *G.Node { return G.NewConstant(saved) },
	} {
		t.Run(name, func(t *testing.T) {
			derivative := make(floats, 2)
			square := &funcOp{arity: 1, differentiable: []bool{true},
				do: func(args []floats) floats {
					x := args[0]
					derivative[0], derivative[1] = 2*x[0], 2*x[1]
					return floats{x[0] * x[0], x[1] * x[1]}
				},
				symDiff: func(_ G.Nodes, grad *G.Node) G.Nodes {
					return G.Nodes{must(G.HadamardProd(grad, wrap(grad.Graph(), newDense(derivative, 2))))}
				}}
			x := ops.Input(G.NewGraph(), "x", floats{3, 4})
			y := must(G.ApplyOp(square, x))
			assertClose(t, eval(t, autodiff.Gradient(y, x)), floats{6, 8}, 0)

			rows := ops.Input(x.Graph(), "rows", sequence(4), 2, 2)
			assertClose(t, eval(t, autodiff.Gradient(ops.Batch(y, ops.Args{x: rows}), rows)), floats{2, 4, 6, 8}, 0)
			composed := ops.Call(y, ops.Args{x: y}) // x⁴
			assertClose(t, eval(t, autodiff.Gradient(composed, x)), floats{108, 256}, 0)
		})
	}
}

func TestMissingGradientOfACustomOpIsRefused(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{3, 4})
	_, err := autodiff.Eval(autodiff.Gradient(must(G.ApplyOp(&funcOp{arity: 1, do: returnFirst}, x)), x))
	assertErrorContains(t, err, "DiffWRT(1) has no element for argument 0")

	stopped := must(G.ApplyOp(&funcOp{arity: 1, do: returnFirst, differentiable: []bool{false}}, x))
	_, err = autodiff.NewMachine(sum(stopped), x)
	assertErrorContains(t, err, `"x"`, "DiffWRT is false")
	assertNoError(t, newMachine(t, sum(must(G.HadamardProd(stopped, x))), x).RunAll())
	assertClose(t, gradOf(t, x), floats{3, 4}, 0)
}

func TestForwardWriteToAnIopIsRefused(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{3, 4})
	buffer := applyIop(x)
	reader := must(G.ApplyOp(&funcOp{arity: 1, do: returnFirst}, buffer))
	assertClose(t, eval(t, autodiff.Value(reader)), floats{3, 4}, 0)
	writer := must(G.ApplyOp(&funcOp{arity: 1, do: func(args []floats) floats { clear(args[0]); return args[0] }}, buffer))
	_, err := autodiff.Eval(autodiff.Value(must(G.Add(writer, buffer))))
	assertErrorContains(t, err, "wrote to argument 0")
}

// An inheritingOp has the hash of gorgonia.Iop, whatever its factor.
type inheritingOp struct {
	G.Iop
	factor float64
}

func (o inheritingOp) Do(values ...G.Value) (G.Value, error) { return tensor.Mul(values[0], o.factor) }

func TestOpsThatInheritTheHashOfIopAreRefused(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{3, 4})
	doubled := must(G.ApplyOp(inheritingOp{factor: 2}, x))
	assertClose(t, eval(t, autodiff.Value(doubled)), floats{6, 8}, 0)
	_, err := autodiff.Eval(autodiff.Value(must(G.ApplyOp(inheritingOp{factor: 3}, x))))
	assertErrorContains(t, err, "define WriteHash and Hashcode")
}
