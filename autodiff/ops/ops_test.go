package ops

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"
	G "gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
)

type list = []float64

func assertValue(t *testing.T, n *Node, shape []int, expected ...float64) {
	t.Helper()
	actual, err := autodiff.Eval(autodiff.Value(n))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(n.Shape(), shape) || !floats.EqualApprox(actual, expected, 1e-12) {
		t.Errorf("%s is %v of shape %v, expected %v of shape %v", n.Name(), actual, n.Shape(), expected, shape)
	}
}

func dims(shape ...int) []int { return shape }

func TestElementwise(t *testing.T) {
	x := Input(G.NewGraph(), "x", list{0.3, 2.5})
	lgamma := func(x float64) float64 { return math.Log(math.Gamma(x)) }
	for _, c := range []struct {
		op        func(*Node) *Node
		reference func(float64) float64
	}{
		{Abs, math.Abs}, {Floor, math.Floor}, {Ceil, math.Ceil}, {Sqrt, math.Sqrt}, {Exp, math.Exp}, {Expm1, math.Expm1},
		{Log, math.Log}, {Log1p, math.Log1p}, {Tanh, math.Tanh}, {Sin, math.Sin}, {Cos, math.Cos}, {Lgamma, lgamma},
		{LogSigmoid, func(x float64) float64 { return -math.Log1p(math.Exp(-x)) }},
	} {
		assertValue(t, c.op(x), dims(2), c.reference(0.3), c.reference(2.5))
	}
	reference := Const(x.Graph(), list{mathext.Digamma(0.3), mathext.Digamma(2.5)})
	assertValue(t, Less(Abs(Sub(Digamma(x), reference)), 1e-9), dims(2), 1, 1)
	assertValue(t, Stack(0, Less(x, 2.5), LessEq(x, 2.5), Greater(x, 0.3), GreaterEq(x, 0.3), Equal(x, 0.3),
		NotEqual(x, 0.3)),
		dims(6, 2), 1, 0, 1, 1, 0, 1, 1, 1, 1, 0, 0, 1)
	assertValue(t, Stack(1, Pow(2, Floor(x)), Minimum(x, 1), Clip(x, 1, 2), Where(Less(x, 1), 7, x),
		Relu(Sub(x, 1)), Sign(Sub(x, 1))), dims(2, 6), 1, 0.3, 1, 7, 0, -1, 4, 1, 2, 2.5, 1.5, 1)
	assertValue(t, IsFinite(Div(1, Floor(x))), dims(2), 0, 1)
	assertValue(t, Grad(Mul(x, StopGradient(x)), x), dims(2), 0.3, 2.5)
}

func TestLogAddExp(t *testing.T) {
	inf := math.Inf(1)
	g := G.NewGraph()
	a, b := Input(g, "a", list{1000, 0, -inf, -inf, inf}), Input(g, "b", list{1000, -inf, 2, -inf, inf})
	assertValue(t, LogAddExp(a, b), dims(5), 1000+math.Ln2, 0, 2, -inf, inf)
	assertValue(t, Slice(Grad(LogAddExp(a, b), a), 0, 0, 3), dims(3), 0.5, 1, 0)
}

func TestShapes(t *testing.T) {
	g := G.NewGraph()
	x, v := Input(g, "x", list{1, 2, 3, 4, 5, 6}, 2, 3), Input(g, "v", list{1, 0, -1})
	group, one := Input(g, "group", []int{1, 1}), Input(g, "one", list{7}, 1, 1)
	assertValue(t, Sum(x), nil, 21)
	assertValue(t, Mean(x, -1), dims(2), 2, 5)
	assertValue(t, Max(x, 0), dims(3), 4, 5, 6)
	assertValue(t, Min(x, 1), dims(2), 1, 4)
	assertValue(t, Norm(Neg(x), math.Inf(1)), nil, 6)
	assertValue(t, Cumsum(Reshape(x, -1), 0), dims(6), 1, 3, 6, 10, 15, 21)
	assertValue(t, Cumsum(x, 0), dims(2, 3), 1, 2, 3, 5, 7, 9)
	assertValue(t, Transpose(x), dims(3, 2), 1, 4, 2, 5, 3, 6)
	assertValue(t, Index(x, 1, 2), dims(2), 3, 6)
	assertValue(t, Slice(x, 0, 1, 2), dims(1, 3), 4, 5, 6)
	assertValue(t, Expand(ExpandDims(v, -1), 3, 2), dims(3, 2), 1, 1, 0, 0, -1, -1)
	assertValue(t, Add(one, 1), dims(1, 1), 8)
	assertValue(t, Sum(one, 0), dims(1), 7)
	assertValue(t, Reshape(one), nil, 7)
	assertValue(t, MatMul(x, v), dims(2), -2, -2)
	assertValue(t, MatMul(v, Transpose(x)), dims(2), -2, -2)
	assertValue(t, MatMul(v, v), nil, 2)
	assertValue(t, MatMul(v, Reshape(x, 2, 3, 1)), dims(2, 1), -2, -2)
	assertValue(t, Take(v, Sub(group, 1), 0), dims(2), 1, 1)
	assertValue(t, TakeAlong(x, Const(g, []int{2, 0}, 2, 1), 1), dims(2, 1), 3, 4)
	assertValue(t, SegmentSum(x, group, 2), dims(2, 3), 0, 0, 0, 5, 7, 9)
	assertValue(t, OneHot(group, 3), dims(2, 3), 0, 1, 0, 0, 1, 0)
	assertValue(t, Where(Less(group, 2), Input(g, "narrow", []float32{3}), 0), dims(2), 3, 3)
	assertValue(t, Mul(group, 0.5), dims(2), 0.5, 0.5)
	assertValue(t, Convert(Div(x, 2), G.Int), dims(2, 3), 0, 1, 1, 2, 2, 3)
	assertValue(t, Add(Zeros(g, "zero", G.Float32, 2, 2), Eye(g, G.Float32, 2)), dims(2, 2), 1, 0, 0, 1)
}

func TestCholeskyAndSolveAgainstGonum(t *testing.T) {
	data := list{4, 1, -1, 1, 3, 0.5, -1, 0.5, 2}
	var factor mat.Cholesky
	var l mat.TriDense
	var solved mat.Dense
	factor.Factorize(mat.NewSymDense(3, data))
	factor.LTo(&l)
	if err := solved.Solve(&l, mat.NewVecDense(3, list{1, 2, 3})); err != nil {
		t.Fatal(err)
	}
	g := G.NewGraph()
	a, b := Input(g, "a", data, 3, 3), Input(g, "b", list{1, 2, 3})
	x := SolveLower(Cholesky(a), b)
	assertValue(t, Cholesky(a), dims(3, 3), mat.DenseCopyOf(&l).RawMatrix().Data...)
	assertValue(t, x, dims(3), solved.RawMatrix().Data...)
	assertValue(t, Index(Diagonal(Cholesky(Stack(0, a, Mul(a, 4)))), 0, 1), dims(3), 2*l.At(0, 0), 2*l.At(1, 1),
		2*l.At(2, 2))
	assertValue(t, Tril(a), dims(3, 3), 4, 0, 0, 1, 3, 0, -1, 0.5, 2)
	if err := autodiff.CheckGradient(x, a, b); err != nil {
		t.Error(err)
	}
}

func TestErrorsPropagateThroughNodes(t *testing.T) {
	g := G.NewGraph()
	x, float32Input := Input(g, "x", list{1, 2, 3, 4, 5, 6}, 2, 3), Input(g, "narrow", []float32{1})
	index := Input(g, "index", []int{0})
	for expected, invalid := range map[string]*Node{
		"Add(x, y): shapes (2, 3) and (2) do not broadcast": Add(x, Input(g, "y", list{1, 2})),
		"shapes (2, 3) and (2, 3) cannot be multiplied":     MatMul(x, x),
		"float64 and float32 differ":                        Mul(x, float32Input),
		"different graphs":                                  Add(x, Scalar(G.NewGraph(), "s", 1.0)),
		"nil":                                               Exp(nil),
		"graph is nil":                                      Input(nil, "z", list{1}),
		"already has an input":                              Input(g, "x", list{1}),
		"needs a name":                                      Scalar(g, "", 1.0),
		"no elements":                                       Input(g, "empty", list{}),
		"too many elements":                                 Zeros(g, "huge", G.Float64, 1<<30, 1<<30),
		"does not match shape (2)":                          Const(g, list{1}, 2),
		"no axis 2":                                         Sum(x, 2),
		"no axis -4":                                        ExpandDims(x, -4),
		"reshaped to (4, -1)":                               Reshape(x, 4, -1),
		"reshaped to (0, -1)":                               Reshape(x, 0, -1),
		"(-2, -3)":                                          Reshape(x, -2, -3),
		"no range 1:9:1":                                    Slice(x, 1, 1, 9),
		"not a permutation":                                 Transpose(x, 0, 0),
		"parts is empty":                                    Concat(0),
		"must be int":                                       Take(x, x, 0),
		"for each row":                                      SegmentSum(x, index, 2),
		"square":                                            Cholesky(x),
		"at least 1":                                        Norm(x, math.NaN()),
		"float32 or float64":                                Normal(g, G.Int, 2),
		"int32":                                             Convert(x, G.Int32),
		"only floats":                                       Grad(x, index),
		"but node \"x\" is float64":                         Call(Exp(x), Args{x: float32Input}),
		"of shape (2, 2, 3)":                                Batch(Exp(x), Args{x: x}),
		"a node is nil":                                     Call(x, Args{nil: x}),
		"args is empty":                                     Batch(x, nil),
	} {
		dependents := []*Node{invalid, Sum(Add(invalid, 1), 3), MatMul(x, invalid), Take(invalid, index, 0),
			Grad(invalid, x), JVP(x, x, invalid),
			Call(x, Args{x: invalid}), Batch(invalid, Args{x: x}), In(g, invalid), Concat(0, x, invalid), Where(invalid, 1, 2)}
		for i, n := range dependents {
			_, compileErr := autodiff.Compile(autodiff.Value(n))
			for _, err := range []error{Err(n), compileErr} {
				if !strings.Contains(fmt.Sprint(err), expected) || err == nil {
					t.Errorf("node %d has the error %q, expected %q", i, err, expected)
				}
			}
		}
	}
}

func TestOnTheTapeMachine(t *testing.T) {
	g := G.NewGraph()
	x, scale := Input(g, "x", list{1, 2, 3}), Scalar(g, "scale", 2.0)
	picked := Take(G.Must(G.Square(x)), Input(g, "i", []int{2, 0}), 0)
	noise := Mul(Normal(g, G.Float64, 2), 0)
	y := Add(Mul(picked, scale), Add(noise, Mean(Grad(Pow(x, 3), x)))) // 2·x₃², 2·x₁², each plus Σx²
	cost := G.Must(G.Sum(y))
	var read G.Value
	G.Read(cost, &read)
	if _, err := G.Grad(cost, x, scale); err != nil {
		t.Fatal(err)
	}
	vm := G.NewTapeMachine(g, G.BindDualValues(x, scale))
	defer vm.Close()
	if err := vm.RunAll(); err != nil {
		t.Fatal(err)
	}
	xGrad, _ := x.Grad()
	scaleGrad, _ := scale.Grad()
	if actual := fmt.Sprint(read.Data(), xGrad.Data(), scaleGrad.Data()); actual != "48 [8 8 24] 10" {
		t.Errorf("the cost and the gradients are %s", actual)
	}
}
