package autodiff_test

import (
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

func newMachine(t testing.TB, cost *G.Node, wrt ...*G.Node) *autodiff.Machine {
	t.Helper()
	vm, err := autodiff.NewMachine(cost, wrt...)
	assertNoError(t, err)
	return vm
}

func newDense(data floats, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

func TestMachineRereadsInputsAndFillsReads(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{1, 2})
	square := must(G.Square(x))
	cost := sum(must(G.Add(must(G.Ravel(square)), x)))
	var read, positive G.Value
	G.Read(square, &read)
	G.Read(must(G.Gt(x, G.NewConstant(1.5), false)), &positive)
	vm := newMachine(t, cost, x)
	assertNoError(t, vm.RunAll())
	assertNoError(t, vm.RunAll())
	assertClose(t, slices.Concat(elements(cost.Value()), gradOf(t, x), elements(read), elements(x.Value())),
		floats{8, 3, 5, 1, 4, 1, 2}, 0)
	if actual := positive.Data().([]bool); actual[0] || !actual[1] {
		t.Errorf("x > 1.5 is %v", actual)
	}
	assertNoError(t, G.Let(x, read)) // a result as the next input
	assertNoError(t, vm.RunAll())
	assertClose(t, slices.Concat(elements(cost.Value()), gradOf(t, x), elements(read)), floats{22, 3, 9, 1, 16}, 0)
}

func TestViewsBoundByLet(t *testing.T) {
	g := G.NewGraph()
	x := G.NewMatrix(g, G.Float64, G.WithName("x"), G.WithShape(3, 2))
	f, err := autodiff.Compile(autodiff.Value(must(G.Mul(x, ops.Input(g, "w", floats{1, 1})))),
		autodiff.Assign(x, ops.Neg(x)))
	assertNoError(t, err)
	all := sequence(12)
	columns, err := newDense(all, 3, 4).Slice(nil, G.S(1, 3))
	assertNoError(t, err)
	assertNoError(t, G.Let(x, columns))
	assertNoError(t, f.Run())
	assertClose(t, f.Floats(0), floats{5, 13, 21}, 0)
	assertClose(t, all, floats{1, -2, -3, 4, 5, -6, -7, 8, 9, -10, -11, 12}, 0)
	if allocations := testing.AllocsPerRun(10, func() { assertNoError(t, f.Run()) }); allocations != 0 {
		t.Errorf("a run on a view makes %v allocations", allocations)
	}

	transposed := newDense(sequence(6), 2, 3)
	assertNoError(t, transposed.T())
	assertNoError(t, G.Let(x, transposed))
	assertNoError(t, f.Run())
	assertClose(t, f.Floats(0), floats{5, 7, 9}, 0)

	row := G.NewMatrix(g, G.Float64, G.WithName("row"), G.WithShape(1, 4))
	second, err := newDense(sequence(12), 3, 4).Slice(G.S(1))
	assertNoError(t, err)
	assertNoError(t, G.Let(row, second))
	assertClose(t, eval(t, autodiff.Value(row)), floats{5, 6, 7, 8}, 0)
}

func TestResultAsNextInput(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", sequence(4), 2, 2)
	f, err := autodiff.Compile(autodiff.Value(ops.Transpose(x)), autodiff.Value(ops.Mul(x, 2)))
	assertNoError(t, err)
	assertNoError(t, f.Run())
	assertNoError(t, G.Let(x, f.Result(0)))
	assertNoError(t, f.Run())
	assertClose(t, append(f.Floats(0), f.Floats(1)...), floats{1, 2, 3, 4, 2, 6, 4, 8}, 0)
}

func TestAssignmentsAreSimultaneous(t *testing.T) {
	g := G.NewGraph()
	a, b := ops.Scalar(g, "a", 0.0), ops.Scalar(g, "b", 1.0)
	f, err := autodiff.Compile(autodiff.Assign(a, b), autodiff.Assign(b, ops.Add(a, b)))
	assertNoError(t, err)
	for range 10 {
		assertNoError(t, f.Run())
	}
	assertClose(t, append(elements(a.Value()), elements(f.Result(1))...), floats{55, 89}, 0)
}

func TestGorgoniaSolversOnScalarsAndSharedGradients(t *testing.T) {
	g := G.NewGraph()
	a := G.NewScalar(g, G.Float64, G.WithName("a"), G.WithInit(G.ValuesOf(1.0)))
	b := G.NewScalar(g, G.Float64, G.WithName("b"), G.WithValue(2.0))
	c := G.NewVector(g, G.Float64, G.WithName("c"), G.WithShape(2))
	assertNoError(t, G.Let(c, newDense(floats{1, 1}, 2, 1)))
	params := G.Nodes{a, b, c}
	vm := newMachine(t, ops.Add(ops.Square(ops.Add(a, b)), ops.Sum(c)), params...)
	assertNoError(t, vm.RunAll())
	assertNoError(t, G.NewVanillaSolver(G.WithLearnRate(0.25)).Step(G.NodesToValueGrads(params)))
	assertClose(t, slices.Concat(elements(a.Value()), elements(b.Value()), elements(c.Value())),
		floats{-0.5, 0.5, 0.75, 0.75}, 0)

	assertNoError(t, G.Let(b, 100.0))
	adam := G.NewAdamSolver(G.WithLearnRate(0.01))
	for range 3 {
		assertNoError(t, vm.RunAll())
		assertNoError(t, adam.Step(G.NodesToValueGrads(params)))
		vm.Reset()
	}
	assertClose(t, append(elements(a.Value()), elements(c.Value())...), floats{-0.53, 0.72, 0.72}, 1e-5)
}

func TestMachinesShareAGraph(t *testing.T) {
	s := newInputFactory(G.Float64)
	x := s.newInput(floats{1, 2})
	squares, cubes := sum(must(G.Square(x))), sum(must(G.Cube(x)))
	first, second := newMachine(t, squares, x), newMachine(t, cubes, x)
	for range 2 {
		assertNoError(t, first.RunAll())
		assertClose(t, gradOf(t, x), floats{2, 4}, 0)
		assertNoError(t, second.RunAll())
		assertClose(t, gradOf(t, x), floats{3, 12}, 0)
	}
	assertNoError(t, second.Close())
	assertErrorContains(t, second.RunAll(), "closed")

	grads, err := G.Grad(squares, x)
	assertNoError(t, err)
	tape := G.NewTapeMachine(s.g)
	defer tape.Close()
	assertNoError(t, G.Let(x, newDense(floats{5, 6}, 2)))
	assertNoError(t, tape.RunAll())
	assertClose(t, gradOf(t, x), floats{10, 12}, 0)

	assertNoError(t, G.Let(x, newDense(floats{7, 8}, 2)))
	assertNoError(t, first.RunAll())
	assertClose(t, append(elements(squares.Value()), gradOf(t, x)...), floats{113, 14, 16}, 0)

	var norm G.Value
	G.Read(sum(grads[0]), &norm)
	third := newMachine(t, squares, x)
	for range 2 {
		assertNoError(t, third.RunAll())
		assertClose(t, append(elements(grads[0].Value()), elements(norm)...), floats{14, 16, 30}, 0)
		s.g.UnbindAllNonInputs()
	}
}

func TestGorgoniaGradIsRecomputed(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{4, 4})
	cost := sum(must(G.InverseSqrt(x)))
	grads, err := G.Grad(cost, x)
	assertNoError(t, err)
	assertNoError(t, newMachine(t, cost, x).RunAll())
	assertClose(t, append(elements(grads[0].Value()), gradOf(t, x)...), slices.Repeat(floats{-0.0625}, 4), 0)
}

func gorgoniaGrad(t *testing.T, cost, wrt *G.Node) *G.Node {
	t.Helper()
	grads, err := G.Grad(cost, wrt)
	assertNoError(t, err)
	return grads[0]
}

func TestGorgoniaGradInsideACostIsRecomputed(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{4, 4})
	first := sum(must(G.InverseSqrt(x)))
	slope := gorgoniaGrad(t, first, x)
	assertClose(t, eval(t, autodiff.Value(slope)), floats{-1. / 16, -1. / 16}, 0)

	penalised := must(G.Add(first, sum(must(G.Square(slope))))) // Σ 1/√x + 1/(4x³)
	assertNoError(t, newMachine(t, penalised, x).RunAll())
	assertClose(t, append(elements(penalised.Value()), gradOf(t, x)...),
		floats{1 + 2./256, -1./16 - 3./1024, -1./16 - 3./1024}, 1e-15)
}

func TestGorgoniaGradsOfTwoCostsAreDistinguished(t *testing.T) {
	s := newInputFactory(G.Float64)
	a, b, c := s.newInput(floats{1, 2}), s.newInput(floats{3, 4}), s.newInput(floats{5, 6})
	first := must(G.Add(sum(must(G.HadamardProd(a, b))), sum(must(G.Square(a)))))
	second, third := sum(must(G.Cube(b))), sum(must(G.Square(c)))
	aGrad, bGrad := gorgoniaGrad(t, first, a), gorgoniaGrad(t, second, b)
	var cGrad G.Value
	G.Read(gorgoniaGrad(t, third, c), &cGrad)

	firstMachine, secondMachine := newMachine(t, first, a), newMachine(t, second, b)
	assertNoError(t, secondMachine.RunAll())
	assertNoError(t, firstMachine.RunAll())
	assertClose(t, slices.Concat(elements(aGrad.Value()), elements(bGrad.Value()), elements(cGrad)),
		floats{5, 8, 27, 48, 10, 12}, 0)

	_, err := autodiff.Eval(autodiff.Value(bGrad)) // both costs depend on b
	assertErrorContains(t, err, "2 costs", "ops.Grad")
}

func TestSliceMovedByUnsafeLet(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", sequence(6), 3, 2)
	row := must(G.Slice(x, G.S(0)))
	cost := sum(must(G.Square(row)))
	vm := newMachine(t, cost, x)
	for _, i := range []int{0, 2, 1} {
		assertNoError(t, G.UnsafeLet(row, G.S(i)))
		assertNoError(t, vm.RunAll())
		expected, a := make(floats, 7), float64(2*i+1)
		expected[2*i], expected[2*i+1], expected[6] = 2*a, 2*a+2, a*a+(a+1)*(a+1)
		assertClose(t, append(gradOf(t, x), elements(cost.Value())...), expected, 0)
	}
}

func TestDropout(t *testing.T) {
	const n, p = 20000, 0.2
	x := ops.Input(G.NewGraph(), "x", slices.Repeat(floats{1}, n))
	y := must(G.Dropout(x, p))
	var out G.Value
	G.Read(y, &out)
	vm := newMachine(t, sum(y), x)
	assertNoError(t, vm.RunAll())
	first := elements(out)
	if !slices.Equal(gradOf(t, x), first) || slices.Min(first) != 0 || slices.Max(first) != 1.25 {
		t.Error("a unit and its gradient must both be 0 or 1/(1−p)")
	}
	mean, _ := computeMoments(first)
	assertClose(t, floats{mean}, floats{1}, 4*math.Sqrt(p/(1-p)/n))
	if assertNoError(t, vm.RunAll()); slices.Equal(elements(out), first) {
		t.Error("two runs dropped the same units")
	}
	vm.Seed(0)
	if assertNoError(t, vm.RunAll()); !slices.Equal(elements(out), first) {
		t.Error("one seed dropped different units")
	}
	assertNoError(t, vm.SetTraining(false))
	if assertNoError(t, vm.RunAll()); !slices.Equal(elements(out), elements(x.Value())) {
		t.Error("units were dropped in evaluation")
	}
}

func computeMoments(x floats) (mean, variance float64) {
	for _, v := range x {
		mean += v / float64(len(x))
	}
	for _, v := range x {
		variance += (v - mean) * (v - mean) / float64(len(x))
	}
	return mean, variance
}

func TestRandomNodes(t *testing.T) {
	const n = 20000
	g := G.NewGraph()
	for _, c := range []struct {
		node           *G.Node
		mean, variance float64
	}{
		{G.GaussianRandomNode(G.NewGraph(), G.Float64, 1, 2, n), 1, 4},
		{G.UniformRandomNode(G.NewGraph(), G.Float32, 1, 4, n), 2.5, 0.75},
		{G.BinomialRandomNode(G.NewGraph(), G.Float64, 10, 0.3, n), 3, 2.1},
		{ops.Sub(ops.Normal(g, G.Float64, n), ops.Normal(g, G.Float64, n)), 0, 2},
		{ops.Uniform(g, G.Float32, n), 0.5, 1. / 12},
	} {
		mean, variance := computeMoments(eval(t, autodiff.Value(c.node)))
		assertClose(t, floats{mean - c.mean}, floats{0}, 4*math.Sqrt(c.variance/n))
		assertClose(t, floats{variance / c.variance}, floats{1}, 4*math.Sqrt(2./n))
	}
}

func TestBatchNormInBothModes(t *testing.T) {
	run := func(useMachine bool) (results floats) {
		s := newInputFactory(G.Float64)
		x := s.normal(2, 4, 3, 2, 2)
		y, _, _, op, err := G.BatchNorm(x, s.positive(1, 3, 1, 1), s.normal(1, 1, 3, 1, 1), 0.1, 1e-5)
		assertNoError(t, err)
		var vm G.VM
		if useMachine {
			vm = newMachine(t, y)
		} else {
			vm = G.NewTapeMachine(s.g)
		}
		defer vm.Close()
		for step := range 4 {
			if step == 2 {
				assertNoError(t, op.SetTraining(false))
			}
			assertNoError(t, vm.RunAll())
			mean, variance := op.Stats()
			results = slices.Concat(results, elements(y.Value()), elements(mean), elements(variance))
			vm.Reset()
		}
		if useMachine {
			assertNoError(t, autodiff.CheckGradient(y, s.inputs...))
		}
		return results
	}
	assertClose(t, run(true), run(false), 1e-12)
}

func TestNewMachineKeepsTheTrainingMode(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", sequence(100))
	y := must(G.Dropout(x, 0.5))
	assertNoError(t, y.Op().(G.TrainModeOp).SetTraining(false))
	assertNoError(t, newMachine(t, y).RunAll())
	assertClose(t, elements(y.Value()), sequence(100), 0)
}

func TestSetIsRefused(t *testing.T) {
	s := newInputFactory(G.Float64)
	x, counter := s.newInput(floats{1, 2}), ops.Scalar(s.g, "counter", 0.0)
	next := must(G.Add(counter, s.newConstant(1)))
	G.Set(counter, next)
	_, err := autodiff.NewMachine(sum(x), x)
	assertErrorContains(t, err, `gorgonia.Set of node "counter"`, "Assign")
	_, err = autodiff.Eval(autodiff.Value(next))
	assertErrorContains(t, err, `gorgonia.Set of node "counter"`)
}

func TestMachineThatIsNotOpenReturnsErrors(t *testing.T) {
	closed := newMachine(t, sum(ops.Input(G.NewGraph(), "x", floats{1, 2})))
	assertNoError(t, closed.Close())
	for _, vm := range []*autodiff.Machine{nil, {}, closed} {
		vm.Seed(1)
		vm.Reset()
		assertErrorContains(t, vm.RunAll(), "autodiff: ", "closed")
		assertErrorContains(t, vm.SetTraining(false), "autodiff: ", "closed")
		assertNoError(t, vm.Close())
	}
}

func TestNewMachineRefusesNilAndZeroNodes(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{1, 2})
	for expected, n := range map[string]*G.Node{"nil": nil, "zero Node": {}} {
		_, err := autodiff.NewMachine(n)
		assertErrorContains(t, err, "autodiff: ", expected)
		_, err = autodiff.NewMachine(sum(x), n)
		assertErrorContains(t, err, "autodiff: ", expected)
		_, err = autodiff.NewMachine(ops.Sum(ops.Add(x, n)), x)
		assertErrorContains(t, err, "autodiff: ", expected)
	}
}
