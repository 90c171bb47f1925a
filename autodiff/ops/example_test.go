package ops_test

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// A predictor with one effect for each group.
func Example() {
	g := gorgonia.NewGraph()
	x, group := ops.Input(g, "x", []float64{1, 2, 3, 4}), ops.Input(g, "group", []int{0, 0, 1, 1})
	effect := ops.Input(g, "effect", []float64{10, 20})
	eta := ops.Add(ops.Mul(0.5, x), ops.Take(effect, group, 0))
	fmt.Println(autodiff.Eval(autodiff.Value(eta)))
	// Output: [10.5 11 21.5 22] <nil>
}

func ExampleErr() {
	g := gorgonia.NewGraph()
	a, b := ops.Input(g, "a", []float64{1, 2}), ops.Input(g, "b", []float64{1, 2, 3})
	cost := ops.Sum(ops.Exp(ops.Add(a, b)))
	fmt.Println(ops.Err(cost))
	// Output: Add(a, b): shapes (2) and (3) do not broadcast
}

// The gradient for each of three examples, from a model of one.
func ExampleBatch() {
	g := gorgonia.NewGraph()
	w, x := ops.Input(g, "w", []float64{1, -1}), ops.Zeros(g, "x", gorgonia.Float64, 2)
	loss := ops.Square(ops.MatMul(w, x))
	rows := ops.Input(g, "rows", []float64{1, 0, 2, 1, 1, 3}, 3, 2)
	each := ops.Batch(ops.Grad(loss, w), ops.Args{x: rows})
	fmt.Println(autodiff.Eval(autodiff.Value(each)))
	// Output: [2 0 4 2 -4 -12] <nil>
}
