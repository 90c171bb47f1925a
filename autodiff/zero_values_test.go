package autodiff_test

import (
	"math"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

func TestZeroFunc(t *testing.T) {
	for _, f := range []*autodiff.Func{{}, nil} {
		f.Seed(1)
		assertErrorContains(t, f.Run(), "autodiff: ", "Compile")
		if f.Result(0) != nil || f.Floats(0) != nil || !math.IsNaN(f.Float(0)) {
			t.Errorf("a Func that was not compiled has a result")
		}
	}
	_, err := autodiff.Eval(autodiff.Output{})
	assertErrorContains(t, err, "autodiff: ", "output 0")
}

func TestInvalidNodesAreErrors(t *testing.T) {
	g := G.NewGraph()
	x, index := ops.Input(g, "x", floats{1, 2}), ops.Input(g, "index", []int{0, 1})
	for _, invalid := range []*G.Node{nil, {}} {
		nodes := G.Nodes{
			ops.Add(x, invalid), ops.Div(invalid, 1), ops.Less(invalid, x), ops.LogAddExp(x, invalid), ops.MatMul(invalid, x),
			ops.Where(invalid, index, index), ops.Where(x, invalid, 0), ops.Where(x, 1, invalid), ops.Clip(x, invalid, 1),
			ops.Convert(invalid, G.Int), ops.Sum(invalid), ops.Norm(invalid, 2), ops.Softmax(invalid, 0), ops.Cumsum(invalid, 0),
			ops.Take(invalid, index, 0), ops.TakeAlong(x, invalid, 0), ops.SegmentSum(x, invalid, 2), ops.OneHot(invalid, 2),
			ops.Reshape(invalid), ops.Expand(invalid, 2), ops.Transpose(invalid), ops.Slice(invalid, 0, 0, 1),
			ops.Concat(0, x, invalid),
			ops.Stack(0, invalid), ops.SolveLower(x, invalid), ops.In(g, invalid), ops.Grad(invalid, x), ops.Grad(x, invalid),
			ops.JVP(x, x, invalid), ops.Call(invalid, nil), ops.Call(x, ops.Args{invalid: x, x: x, index: invalid}),
			ops.Batch(x, ops.Args{x: invalid}), ops.Batch(x, ops.Args{invalid: x}), ops.Exp(invalid), ops.Square(invalid),
			invalid,
		}
		for i, n := range nodes {
			if _, err := autodiff.Eval(autodiff.Value(n)); err == nil || ops.Err(n) == nil {
				t.Errorf("node %d: Eval returned %v and Err returned %v, expected errors", i, err, ops.Err(n))
			}
		}
		for _, output := range []autodiff.Output{
			autodiff.Gradient(invalid, x), autodiff.Gradient(x, invalid), autodiff.HVP(invalid, x, x),
			autodiff.HVP(x, invalid, x),
			autodiff.HVP(x, x, invalid), autodiff.Assign(invalid, x), autodiff.Assign(x, invalid),
		} {
			_, err := autodiff.Compile(output)
			assertErrorContains(t, err, "autodiff: ")
		}
		assertErrorContains(t, autodiff.CheckGradient(invalid, x), "autodiff: ")
		assertErrorContains(t, autodiff.CheckGradient(x, invalid), "autodiff: ")
		for _, pair := range [][2]*G.Node{{invalid, x}, {x, invalid}} {
			_, dependsErr := ops.DependsOn(pair[0], pair[1])
			if _, termsErr := ops.Terms(pair[0], pair[1]); dependsErr == nil || termsErr == nil {
				t.Errorf("DependsOn returned %v and Terms returned %v, expected errors", dependsErr, termsErr)
			}
		}
	}
}

func TestInvalidGraphsAndTypesAreErrors(t *testing.T) {
	for _, g := range []*G.ExprGraph{nil, {}} {
		for _, n := range []*G.Node{
			ops.Input(g, "x", floats{1}), ops.Scalar(g, "x", 1), ops.Zeros(g, "x", G.Float64), ops.Const(g, floats{1}),
			ops.Eye(g, G.Float64, 2), ops.Normal(g, G.Float64), ops.In(g, ops.Scalar(G.NewGraph(), "x", 1)),
		} {
			assertErrorContains(t, ops.Err(n), "graph")
		}
	}
	g := G.NewGraph()
	for _, n := range []*G.Node{
		ops.Zeros(g, "z", tensor.Dtype{}), ops.Uniform(g, tensor.Dtype{}), ops.Convert(ops.Scalar(g, "x", 1), tensor.Dtype{}),
	} {
		assertErrorContains(t, ops.Err(n), "not supported")
	}
}
