package ir_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// compileEvaluator returns a function that computes n from the current values of the variables.
func compileEvaluator(t *testing.T, n *ir.Node) func() []float64 {
	t.Helper()
	result := n.ZerosLike("result")
	plan, err := exec.Compile(exec.Assign{Dst: result, Src: n})
	if err != nil {
		t.Fatal(err)
	}
	return func() []float64 {
		if err := plan.Run(); err != nil {
			t.Fatal(err)
		}
		return result.Floats()
	}
}

func assertClose(t *testing.T, name string, actual, expected []float64, tolerance float64) {
	t.Helper()
	for i := range expected {
		if !(math.Abs(actual[i]-expected[i]) <= tolerance*max(1, math.Abs(expected[i]))) {
			t.Fatalf("%s is %v, expected %v", name, actual, expected)
		}
	}
}

// randomVariable is a variable with values in [0.5, 1.5).
func randomVariable(g *ir.Graph, random *rand.Rand, shape ir.Shape) *ir.Node {
	v := g.Var("", ir.Float64, shape)
	for i := range shape.Size() {
		v.Set(i, 0.5+random.Float64())
	}
	return v
}

// A binaryFunction has the arguments a, of shape (2, 3), and b, of shape (3).
type binaryFunction func(a, b *ir.Node) *ir.Node

func newIndexVariable(g *ir.Graph, shape ir.Shape, values ...int) *ir.Node {
	v := g.Var("index", ir.Int, shape)
	copy(ir.Elements[int](v), values)
	return v
}

func listPrimitives() map[string]binaryFunction {
	all := map[string]binaryFunction{
		"Square":      func(a, _ *ir.Node) *ir.Node { return ir.Square(a) },
		"Abs":         func(a, b *ir.Node) *ir.Node { return ir.Abs(ir.Sub(a, b)) },
		"Polygamma":   func(a, _ *ir.Node) *ir.Node { return ir.Map(kernel.Polygamma, ir.Shift(a, 1), a.Const(2)) },
		"fixed Pow":   func(a, _ *ir.Node) *ir.Node { return ir.Map(kernel.Pow, a, a.Const(2.5)) },
		"integer Pow": func(a, _ *ir.Node) *ir.Node { return ir.Map(kernel.Pow, a, a.Const(-3)) },
		"Select":      func(a, b *ir.Node) *ir.Node { return ir.Select(ir.Less(a, b), ir.Exp(a), ir.Square(ir.Mul(a, b))) },
		"masks": func(a, b *ir.Node) *ir.Node {
			h := ir.Mul(a, b)
			return ir.Min(ir.Max(ir.Add(ir.Square(h), h), b), ir.Scale(b, 3))
		},
		"Sum":        func(a, _ *ir.Node) *ir.Node { return ir.Sum(a, 1) },
		"Sum repeat": func(_, b *ir.Node) *ir.Node { return ir.Sum(ir.Expand(b, ir.Shape{4, 3}), 0) },
		"Dot":        func(a, b *ir.Node) *ir.Node { return ir.Sum(ir.Mul(a, b), 1) },
		"Dot square": func(a, _ *ir.Node) *ir.Node { return ir.Sum(ir.Square(a), 0) },
		"MatMul":     func(a, _ *ir.Node) *ir.Node { return ir.MatMul(ir.Transpose(a, 1, 0), ir.Exp(a)) },
		"Greatest":   func(a, _ *ir.Node) *ir.Node { return ir.ReduceMax(a, 1) },
		"LogSumExp":  func(a, _ *ir.Node) *ir.Node { return ir.LogSumExp(a, 0) },
		"Transpose":  func(a, _ *ir.Node) *ir.Node { return ir.Reshape(ir.Transpose(a, 1, 0), ir.Shape{2, 3}) },
		"Slice":      func(a, _ *ir.Node) *ir.Node { return ir.Add(ir.Slice(a, 1, 0, 2, 2), ir.Slice(a, 1, 1, 2, 1)) },
		"window": func(a, _ *ir.Node) *ir.Node {
			return ir.View(a, ir.Layout{Shape: ir.Shape{3, 3}, Strides: []int{1, 1}, Offset: 1})
		},
		"Concat": func(a, b *ir.Node) *ir.Node { return ir.Concat(0, a, ir.ReshapeToAxis(b, 1, 2), a) },
		"Take": func(a, _ *ir.Node) *ir.Node {
			return ir.Take(a, newIndexVariable(a.Graph, ir.Shape{4}, 2, 0, 2, 2), 1, "")
		},
		"Gather": func(_, b *ir.Node) *ir.Node {
			return ir.Gather(ir.ReshapeToAxis(b, 1, 2), newIndexVariable(b.Graph, ir.Shape{2, 2}, 2, 0, 0, 0), 1, "")
		},
		"Scatter": func(a, _ *ir.Node) *ir.Node {
			return ir.Scatter(a, newIndexVariable(a.Graph, ir.Shape{1, 3}, 3, 0, 3), 1, ir.Shape{2, 4}, "")
		},
		"Noise": func(a, _ *ir.Node) *ir.Node {
			return ir.Mul(a, ir.Noise(kernel.Normal, a.Type, a.Shape, newIndexVariable(a.Graph, nil, 7)))
		},
	}
	skipped := []kernel.Op{kernel.Copy, kernel.Convert, kernel.SigmoidFromTail}
	for _, op := range kernel.Ops() {
		if op.IsElementwise() && op.Arity() <= 2 && !slices.Contains(skipped, op) && all[op.String()] == nil {
			all[op.String()] = func(a, b *ir.Node) *ir.Node { return ir.Map(op, []*ir.Node{a, b}[:op.Arity()]...) }
		}
	}
	return all
}

// forEachPrimitive runs a test on sin f(a, b), whose curvature gives even a linear f higher derivatives.
func forEachPrimitive(t *testing.T, test func(t *testing.T, y *ir.Node, args []*ir.Node, random *rand.Rand)) {
	for name, f := range listPrimitives() {
		t.Run(name, func(t *testing.T) {
			g, random := &ir.Graph{}, rand.New(rand.NewPCG(1, 1))
			a, b := randomVariable(g, random, ir.Shape{2, 3}), randomVariable(g, random, ir.Shape{3})
			test(t, ir.Map(kernel.Sin, ir.Scale(f(a, b), 0.3)), []*ir.Node{a, b}, random)
		})
	}
}

// centralDifference is the central difference of f as x moves along a direction.
func centralDifference(f func() []float64, x *ir.Node, direction []float64) []float64 {
	const h = 1e-6
	start := x.Floats()
	evaluateAt := func(step float64) []float64 {
		for i := range start {
			x.Set(i, start[i]+step*direction[i])
		}
		return f()
	}
	slope, below := evaluateAt(h), evaluateAt(-h)
	evaluateAt(0)
	for i := range slope {
		slope[i] = (slope[i] - below[i]) / (2 * h)
	}
	return slope
}

func TestThreeOrdersOfGradients(t *testing.T) {
	forEachPrimitive(t, func(t *testing.T, y *ir.Node, args []*ir.Node, random *rand.Rand) {
		weightedSum := func(n *ir.Node) *ir.Node { return ir.SumAll(ir.Mul(n, randomVariable(y.Graph, random, n.Shape))) }
		cost := weightedSum(y)
		for _, order := range []string{"first", "second", "third"} {
			f, grads := compileEvaluator(t, cost), ir.Grad(cost, args...)
			for j, x := range args {
				expected := make([]float64, x.Shape.Size())
				for i := range expected {
					unit := make([]float64, len(expected))
					unit[i] = 1
					expected[i] = centralDifference(f, x, unit)[0]
				}
				assertClose(t, "the "+order+" gradient", compileEvaluator(t, grads[j])(), expected, 1e-6)
			}
			cost = ir.Add(weightedSum(grads[0]), weightedSum(grads[1]))
		}
	})
}

func TestPushforward(t *testing.T) {
	forEachPrimitive(t, func(t *testing.T, y *ir.Node, args []*ir.Node, random *rand.Rand) {
		for _, x := range args {
			direction := randomVariable(y.Graph, random, x.Shape)
			actual := ir.Pushforward([]*ir.Node{y}, []*ir.Node{x}, []*ir.Node{direction})[0]
			assertClose(t, "the derivative", compileEvaluator(t, actual)(),
				centralDifference(compileEvaluator(t, y), x, direction.Floats()), 1e-6)
		}
	})
}

func TestBatchEqualsALoop(t *testing.T) {
	forEachPrimitive(t, func(t *testing.T, y *ir.Node, args []*ir.Node, random *rand.Rand) {
		for _, count := range []int{1, 3} {
			for _, x := range args {
				all := randomVariable(y.Graph, random, x.Shape.PrependAxis(count))
				for _, root := range append(ir.Grad(y, args...), y) {
					var expected []float64
					one := compileEvaluator(t, root)
					for i := range count {
						copy(x.Bytes(), all.Bytes()[i*len(x.Bytes()):])
						expected = append(expected, one()...)
					}
					batched := ir.Batch(count, map[*ir.Node]*ir.Node{x: all}, root)[0]
					assertClose(t, "the batch", compileEvaluator(t, batched)(), expected, 1e-12)
				}
			}
		}
	})
}

func TestGradientsAtBoundaries(t *testing.T) {
	pow := func(a, b *ir.Node) *ir.Node { return ir.Map(kernel.Pow, a, b) }
	positive := func(x, y *ir.Node) *ir.Node { return ir.Select(ir.Less(x.Const(0), x), y, x.Const(0)) }
	for name, c := range map[string]struct {
		f                    binaryFunction
		a, b                 float64
		gradientA, gradientB float64
	}{
		"0⁰":       {pow, 0, 0, 0, 0},
		"0²":       {pow, 0, 2, 0, 0},
		"a tie":    {ir.Max, 1, 1, 1, 0},
		"Stop":     {func(a, b *ir.Node) *ir.Node { return ir.Mul(ir.StopGradient(a), b) }, 2, 3, 0, 2},
		"Convert":  {func(a, b *ir.Node) *ir.Node { return ir.Convert(ir.Mul(a, b), ir.Float32) }, 2, 3, 3, 2},
		"x log x":  {func(a, _ *ir.Node) *ir.Node { return positive(a, ir.Mul(a, ir.Log(a))) }, 0, 0, 0, 0},
		"(log x)²": {func(a, _ *ir.Node) *ir.Node { return positive(a, ir.Square(ir.Log(a))) }, -1, 0, 0, 0},
		"shared root": {func(a, b *ir.Node) *ir.Node {
			return positive(a, ir.Add(ir.Exp(ir.Sqrt(a)), ir.Mul(b, ir.Sqrt(a))))
		}, -1, 1, 0, 0},
		"clipped log": {func(a, b *ir.Node) *ir.Node { return ir.Min(ir.Max(ir.Log(a), b), a.Const(5)) }, 0, -9, 0, 1},
	} {
		g := &ir.Graph{}
		a, b := g.Var("a", ir.Float64, nil).Fill(c.a), g.Var("b", ir.Float64, nil).Fill(c.b)
		grads := ir.Grad(c.f(a, b), a, b)
		assertClose(t, name, append(compileEvaluator(t, grads[0])(), compileEvaluator(t, grads[1])()...),
			[]float64{c.gradientA, c.gradientB}, 0)
	}
}
