package autodiff_test

import (
	"errors"
	"fmt"
	"hash"
	"testing"

	"github.com/chewxy/hm"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// cubeOp is a custom op: x³, computed in place, with factor·x² as its derivative.
type cubeOp struct {
	factor float64
	do     func(x G.Value) (G.Value, error)
}

func (*cubeOp) Arity() int            { return 1 }
func (*cubeOp) Type() hm.Type         { return hm.NewFnType(hm.TypeVariable('a'), hm.TypeVariable('a')) }
func (*cubeOp) ReturnsPtr() bool      { return false }
func (*cubeOp) CallsExtern() bool     { return false }
func (*cubeOp) OverwritesInput() int  { return 0 }
func (*cubeOp) WriteHash(h hash.Hash) { fmt.Fprint(h, "own") }
func (*cubeOp) Hashcode() uint32      { return 1 }
func (*cubeOp) String() string        { return "own" }
func (*cubeOp) DiffWRT(int) []bool    { return []bool{true} }

func (*cubeOp) InferShape(in ...G.DimSizer) (tensor.Shape, error) { return in[0].(tensor.Shape), nil }

func (o *cubeOp) Do(in ...G.Value) (G.Value, error) {
	if o.do != nil {
		return o.do(in[0])
	}
	return tensor.Cube(in[0].(tensor.Tensor), tensor.UseUnsafe())
}

func (o *cubeOp) SymDiff(in G.Nodes, out, grad *G.Node) (G.Nodes, error) {
	if o.factor == 0 {
		panic("no rule")
	}
	square := must(G.HadamardDiv(out, in[0]))
	return G.Nodes{must(G.HadamardProd(grad, must(G.Mul(square, G.NewConstant(o.factor)))))}, nil
}

func TestCustomOp(t *testing.T) {
	g := G.NewGraph()
	x := ops.Input(g, "x", floats{1, 2})
	y := must(G.ApplyOp(&cubeOp{factor: 3}, x))
	assertClose(t, eval(t, autodiff.Value(y)), floats{1, 8}, 0)
	assertClose(t, eval(t, autodiff.Gradient(y, x)), floats{3, 12}, 1e-15)
	assertClose(t, eval(t, autodiff.HVP(y, x, ops.Const(g, floats{1, 10}))), floats{6, 120}, 1e-15)
	many := ops.Input(g, "many", sequence(4), 2, 2)
	assertClose(t, eval(t, autodiff.Gradient(ops.Batch(y, ops.Args{x: many}), many)), floats{3, 12, 27, 48}, 1e-15)
	assertNoError(t, autodiff.CheckGradient(y, x))
	assertClose(t, elements(x.Value()), floats{1, 2}, 0)
}

func TestCheckGradientFindsAWrongRule(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{1, 2})
	var gradientErr *autodiff.GradientError
	err := autodiff.CheckGradient(must(G.ApplyOp(&cubeOp{factor: 3.0001}, x)), x)
	if !errors.As(err, &gradientErr) || gradientErr.Input != x || gradientErr.Index != 0 {
		t.Errorf("got %v", err)
	}
	assertErrorContains(t, err, "with respect to x[0] is")
}

func TestErrorsNameTheNode(t *testing.T) {
	applyCustomOp := func(g *G.ExprGraph, do func(G.Value) (G.Value, error)) *G.Node {
		return must(G.ApplyOpWithName(&cubeOp{factor: 3, do: do}, "mine", ops.Input(g, "x", floats{1, 2})))
	}
	bound := func(g *G.ExprGraph, value any, shape ...int) *G.Node {
		x := G.NewTensor(g, G.Float64, len(shape), G.WithName("x"), G.WithShape(shape...))
		if value != nil {
			assertNoError(t, G.Let(x, value))
		}
		return ops.Exp(x)
	}
	for _, c := range []struct {
		expected []string
		build    func(g *G.ExprGraph) *G.Node
	}{
		{[]string{`"x"`, "no value"}, func(g *G.ExprGraph) *G.Node { return bound(g, nil, 2) }},
		{[]string{`"x"`, "shape (2), not ()"}, func(g *G.ExprGraph) *G.Node { return bound(g, 1.0, 2) }},
		{[]string{`"x"`, "float64, not int"}, func(g *G.ExprGraph) *G.Node { return bound(g, 1) }},
		{[]string{`"x"`, "no shape"}, func(g *G.ExprGraph) *G.Node { return G.NewMatrix(g, G.Float64, G.WithName("x")) }},
		{[]string{`"x"`, "int32"}, func(g *G.ExprGraph) *G.Node { return G.NewScalar(g, G.Int32, G.WithName("x")) }},
		{[]string{`"group"`, "index 2 is out of range"}, func(g *G.ExprGraph) *G.Node {
			return ops.Take(ops.Input(g, "u", floats{1, 2}), ops.Input(g, "group", []int{0, 2}), 0)
		}},
		{[]string{`OneHot of node "label"`, "index 3 is out of range"}, func(g *G.ExprGraph) *G.Node {
			return ops.OneHot(ops.Input(g, "label", []int{1, 2, 3}), 3)
		}},
		{[]string{`"picked"`, "index -1 is out of range"}, func(g *G.ExprGraph) *G.Node {
			picked := must(G.ByIndices(ops.Input(g, "u", floats{1, 2}), ops.Input(g, "i", []int{-1}), 0))
			G.WithName("picked")(picked)
			return picked
		}},
		{[]string{"Add(a, b)", "(2)", "(3)"}, func(g *G.ExprGraph) *G.Node {
			return must(G.Neg(ops.Sum(ops.Add(ops.Input(g, "a", sequence(2)), ops.Input(g, "b", sequence(3))))))
		}},
		{[]string{`"mine"`, "panic in Do: boom"}, func(g *G.ExprGraph) *G.Node {
			return applyCustomOp(g, func(G.Value) (G.Value, error) { panic("boom") })
		}},
		{[]string{`"mine"`, "refused"}, func(g *G.ExprGraph) *G.Node {
			return applyCustomOp(g, func(G.Value) (G.Value, error) { return nil, errors.New("refused") })
		}},
		{[]string{`"mine"`, "shape (2), not (3)"}, func(g *G.ExprGraph) *G.Node {
			return applyCustomOp(g, func(G.Value) (G.Value, error) { return newDense(sequence(3), 3), nil })
		}},
		{[]string{"own(", "panic in SymDiff"}, func(g *G.ExprGraph) *G.Node {
			x := ops.Input(g, "x", floats{1, 2})
			return ops.Grad(must(G.ApplyOp(&cubeOp{}, x)), x)
		}},
		{[]string{"nil"}, func(*G.ExprGraph) *G.Node { return nil }},
	} {
		t.Run(c.expected[len(c.expected)-1], func(t *testing.T) {
			vm, err := autodiff.NewMachine(c.build(G.NewGraph()))
			if err == nil {
				err = vm.RunAll()
			}
			assertErrorContains(t, err, c.expected...)
		})
	}
}

func TestInvalidArgumentsAreRefused(t *testing.T) {
	g := G.NewGraph()
	x, n := ops.Input(g, "x", floats{1, 2}), ops.Input(g, "n", []int{1, 2})
	y := ops.Exp(x)
	for expected, wrt := range map[string]*G.Node{"nil": nil, "not an input": y, "only floats": n} {
		_, err := autodiff.NewMachine(ops.Sum(y), wrt)
		assertErrorContains(t, err, expected)
	}
	_, err := autodiff.NewMachine(y, x)
	assertErrorContains(t, err, "scalar", "(2)")
	for expected, outputs := range map[string][]autodiff.Output{
		"nil":          {{}},
		"not an input": {autodiff.Assign(y, x)},
		"twice":        {autodiff.Assign(x, y), autodiff.Assign(x, x)},
		"shape ()":     {autodiff.Assign(x, ops.Sum(y))},
		"is int":       {autodiff.HVP(y, x, n)},
		"only floats":  {autodiff.Gradient(n, x)},
	} {
		_, err := autodiff.Compile(outputs...)
		assertErrorContains(t, err, expected)
	}
}
