package autodiff_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// An expr is a node with its reference implementation: evaluate returns one element, given the values of the inputs.
type expr struct {
	node     *G.Node
	shape    []int
	evaluate func(in []floats, index []int) float64
}

func size(shape []int) int { return tensor.Shape(append([]int{1}, shape...)).TotalSize() }

func flatten(index, shape []int) (flat int) {
	for axis, n := range shape {
		flat = flat*n + index[len(index)-len(shape)+axis]%n // the remainder broadcasts
	}
	return flat
}

func unflatten(flat int, shape []int) []int {
	index := make([]int, len(shape))
	for axis, n := range slices.Backward(shape) {
		index[axis], flat = flat%n, flat/n
	}
	return index
}

func withElement(index []int, axis, i int) []int {
	index = slices.Clone(index)
	index[axis] = i
	return index
}

// A graphGenerator adds random nodes to a graph, by Gorgonia's ops where they apply and otherwise by package ops.
type graphGenerator struct {
	*rapid.T
	g      *G.ExprGraph
	dt     tensor.Dtype
	random *rand.Rand
	pool   []expr
	inputs G.Nodes
	values []floats
}

func (gen *graphGenerator) drawInt(n int) int { return gen.random.IntN(n) }

func (gen *graphGenerator) input(shape []int) expr {
	id, data := len(gen.inputs), make(floats, size(shape))
	for i := range data {
		data[i] = float64(float32(2*gen.random.Float64() - 1))
	}
	x := G.NewTensor(gen.g, gen.dt, len(shape), G.WithShape(shape...), G.WithName(fmt.Sprint("x", id)))
	if err := G.Let(x, gen.value(data, shape)); err != nil {
		gen.Fatal(err)
	}
	gen.inputs, gen.values = append(gen.inputs, x), append(gen.values, data)
	return expr{x, shape, func(in []floats, i []int) float64 { return in[id][flatten(i, shape)] }}
}

// value holds data, often as a view of some columns of a wider tensor.
func (gen *graphGenerator) value(data floats, shape []int) any {
	element := func(x float64) any {
		if gen.dt == G.Float32 {
			return float32(x)
		}
		return x
	}
	if len(shape) == 0 {
		return element(data[0])
	}
	last, margin := len(shape)-1, 0
	if shape[last] > 1 {
		margin = gen.drawInt(2)
	}
	whole := tensor.New(tensor.Of(gen.dt), tensor.WithShape(withElement(shape, last, shape[last]+margin)...))
	for i, x := range data {
		whole.Set(i+(i/shape[last]+1)*margin, element(x))
	}
	if margin == 0 {
		return whole
	}
	view, err := whole.Slice(append(make([]tensor.Slice, last), G.S(1, shape[last]+1))...)
	if err != nil {
		gen.Fatal(err)
	}
	return view
}

// findOrCreate returns an existing expression of the given shape, or a new input if there is none.
func (gen *graphGenerator) findOrCreate(shape []int) expr {
	for _, i := range gen.random.Perm(len(gen.pool)) {
		if slices.Equal(gen.pool[i].shape, shape) {
			return gen.pool[i]
		}
	}
	return gen.input(shape)
}

// chooseImplementation uses Gorgonia's op half of the time, if it builds a node of the same shape as opsOp.
func (gen *graphGenerator) chooseImplementation(gorgoniaOp func() (*G.Node, error), opsOp *G.Node) (n *G.Node) {
	defer func() {
		if recover() != nil || n == nil || !slices.Equal(n.Shape(), opsOp.Shape()) || n.IsScalar() != opsOp.IsScalar() {
			n = opsOp
		}
	}()
	if gen.drawInt(2) == 0 {
		n, _ = gorgoniaOp()
	}
	return n
}

func (gen *graphGenerator) unary(a expr) expr {
	f := []struct {
		gorgoniaOp func(*G.Node) (*G.Node, error)
		opsOp      func(*G.Node) *G.Node
		reference  func(float64) float64
	}{
		{G.Tanh, ops.Tanh, math.Tanh}, {G.Sin, ops.Sin, math.Sin}, {G.Sigmoid, ops.Sigmoid, sigmoid},
		{G.Neg, ops.Neg, func(x float64) float64 { return -x }},
		{G.Softplus, ops.Softplus, func(x float64) float64 { return math.Log1p(math.Exp(x)) }},
	}[gen.drawInt(5)]
	n := gen.chooseImplementation(func() (*G.Node, error) { return f.gorgoniaOp(a.node) }, f.opsOp(a.node))
	return expr{n, a.shape, func(in []floats, i []int) float64 { return f.reference(a.evaluate(in, i)) }}
}

func (gen *graphGenerator) binary(a expr) expr {
	shape, other := slices.Clone(a.shape), slices.Clone(a.shape[gen.drawInt(len(a.shape)+1)*gen.drawInt(2):])
	var left, right []byte
	for axis := range other {
		switch applyCustomOp := axis + len(shape) - len(other); {
		case gen.drawInt(3) > 0:
		case other[axis] == 1:
			other[axis], shape[applyCustomOp], left = 2, 2, append(left, byte(applyCustomOp))
		default:
			other[axis], right = 1, append(right, byte(applyCustomOp))
		}
	}
	b := gen.findOrCreate(other)
	f := []struct {
		gorgoniaOp func(a, b *G.Node, left, right []byte) (*G.Node, error)
		opsOp      func(a, b *G.Node) *G.Node
		reference  func(a, b float64) float64
	}{
		{G.BroadcastAdd, ops.Add[*G.Node, *G.Node], func(a, b float64) float64 { return a + b }},
		{G.BroadcastSub, ops.Sub[*G.Node, *G.Node], func(a, b float64) float64 { return a - b }},
		{G.BroadcastHadamardProd, ops.Mul[*G.Node, *G.Node], func(a, b float64) float64 { return a * b }},
	}[gen.drawInt(3)]
	n := f.opsOp(a.node, b.node)
	if len(other) == len(shape) || len(other) == 0 {
		n = gen.chooseImplementation(func() (*G.Node, error) { return f.gorgoniaOp(a.node, b.node, left, right) }, n)
	}
	return expr{n, shape, func(in []floats, i []int) float64 { return f.reference(a.evaluate(in, i), b.evaluate(in, i)) }}
}

func (gen *graphGenerator) reshape(a expr) expr {
	var shape []int
	for left := size(a.shape); left > 1 || len(shape) < 3 && gen.drawInt(2) == 0; {
		if n := 1 + gen.drawInt(left); left%n == 0 && (len(shape) < 2 || n == left) {
			shape, left = append(shape, n), left/n
		}
	}
	n := gen.chooseImplementation(func() (*G.Node, error) {
		return G.Reshape(a.node, slices.Clone(shape))
	}, ops.Reshape(a.node, shape...))
	return expr{n, shape, func(in []floats, i []int) float64 {
		return a.evaluate(in, unflatten(flatten(i, shape), a.shape))
	}}
}

func (gen *graphGenerator) transpose(a expr) expr {
	order := gen.random.Perm(len(a.shape))
	var shape []int
	for _, axis := range order {
		shape = append(shape, a.shape[axis])
	}
	n := gen.chooseImplementation(func() (*G.Node, error) {
		return G.Transpose(a.node, order...)
	}, ops.Transpose(a.node, order...))
	return expr{n, shape, func(in []floats, i []int) float64 {
		from := make([]int, len(order))
		for to, axis := range order {
			from[axis] = i[to]
		}
		return a.evaluate(in, from)
	}}
}

func (gen *graphGenerator) mean(a expr) expr {
	axis := gen.drawInt(len(a.shape))
	n := gen.chooseImplementation(func() (*G.Node, error) { return G.Mean(a.node, axis) }, ops.Mean(a.node, axis))
	return expr{n, slices.Delete(slices.Clone(a.shape), axis, axis+1), func(in []floats, i []int) (mean float64) {
		for j := range a.shape[axis] {
			mean += a.evaluate(in, slices.Insert(slices.Clone(i), axis, j)) / float64(a.shape[axis])
		}
		return mean
	}}
}

func (gen *graphGenerator) logSoftmax(a expr) expr {
	axis := gen.drawInt(len(a.shape))
	return expr{ops.LogSoftmax(a.node, axis), a.shape, func(in []floats, i []int) float64 {
		total := 0.0
		for j := range a.shape[axis] {
			total += math.Exp(a.evaluate(in, withElement(i, axis, j)))
		}
		return a.evaluate(in, i) - math.Log(total)
	}}
}

func (gen *graphGenerator) slice(a expr) expr {
	axis := gen.drawInt(len(a.shape))
	start, step := gen.drawInt(a.shape[axis]), 1+gen.drawInt(2)
	count := 1 + gen.drawInt((a.shape[axis]-start-1)/step+1)
	end := start + (count-1)*step + 1
	n := ops.Stride(a.node, axis, start, end, step)
	if step == 1 {
		n = gen.chooseImplementation(func() (*G.Node, error) {
			return G.Slice(a.node, append(make([]tensor.Slice, axis), G.S(start, end))...)
		}, n)
	}
	return expr{n, withElement(a.shape, axis, count), func(in []floats, i []int) float64 {
		return a.evaluate(in, withElement(i, axis, start+i[axis]*step))
	}}
}

func (gen *graphGenerator) take(a expr) expr {
	axis, picks := gen.drawInt(len(a.shape)), make([]int, 1+gen.drawInt(3))
	for i := range picks {
		picks[i] = gen.drawInt(a.shape[axis])
	}
	index := ops.Const(gen.g, picks)
	n := gen.chooseImplementation(func() (*G.Node, error) {
		return G.ByIndices(a.node, index, axis)
	}, ops.Take(a.node, index, axis))
	return expr{n, withElement(a.shape, axis, len(picks)), func(in []floats, i []int) float64 {
		return a.evaluate(in, withElement(i, axis, picks[i[axis]]))
	}}
}

func (gen *graphGenerator) concat(a expr) expr {
	axis := gen.drawInt(len(a.shape))
	b := gen.findOrCreate(withElement(a.shape, axis, 1+gen.drawInt(2)))
	n := gen.chooseImplementation(func() (*G.Node, error) {
		return G.Concat(axis, a.node, b.node)
	}, ops.Concat(axis, a.node, b.node))
	return expr{n, withElement(a.shape, axis, a.shape[axis]+b.shape[axis]), func(in []floats, i []int) float64 {
		if i[axis] < a.shape[axis] {
			return a.evaluate(in, i)
		}
		return b.evaluate(in, withElement(i, axis, i[axis]-a.shape[axis]))
	}}
}

func (gen *graphGenerator) product(a expr) expr {
	last := len(a.shape) - 1
	b := gen.findOrCreate([]int{a.shape[last], 1 + gen.drawInt(3)})
	n := gen.chooseImplementation(func() (*G.Node, error) { return G.Mul(a.node, b.node) }, ops.MatMul(a.node, b.node))
	return expr{n, withElement(a.shape, last, b.shape[1]), func(in []floats, i []int) (dot float64) {
		for k := range a.shape[last] {
			dot += a.evaluate(in, withElement(i, last, k)) * b.evaluate(in, []int{k, i[last]})
		}
		return dot
	}}
}

// memoise computes each element of e once for each set of inputs, and broadcasts its index.
func memoise(e expr) expr {
	var of *floats
	var known floats
	return expr{e.node, e.shape, func(in []floats, i []int) float64 {
		if of != &in[0] {
			of, known = &in[0], make(floats, size(e.shape))
			for j := range known {
				known[j] = e.evaluate(in, unflatten(j, e.shape))
			}
		}
		return known[flatten(i, e.shape)]
	}}
}

// generateCost returns a scalar that depends on every node that was made.
func (gen *graphGenerator) generateCost() expr {
	gen.pool = []expr{gen.input(rapid.SliceOfN(rapid.IntRange(1, 3), 0, 3).Draw(gen.T, "shape"))}
	steps := []func(expr) expr{gen.unary, gen.binary, gen.reshape,
		gen.binary, gen.transpose, gen.mean, gen.logSoftmax, gen.slice, gen.take, gen.concat, gen.product}
	for _, step := range rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 1, 12).Draw(gen.T, "steps") {
		a := gen.pool[max(gen.drawInt(len(gen.pool)), gen.drawInt(len(gen.pool)))]
		if len(a.shape) == 0 {
			step %= 3
		}
		gen.pool = append(gen.pool, memoise(steps[step](a)))
	}
	cost := ops.Full(gen.g, gen.dt, 0)
	for k, e := range gen.pool {
		cost = ops.Add(cost, ops.Mean(ops.Sin(ops.Add(e.node, k))))
	}
	return expr{node: cost, evaluate: func(in []floats, _ []int) (total float64) {
		for k, e := range gen.pool {
			for i := range size(e.shape) {
				total += math.Sin(e.evaluate(in, unflatten(i, e.shape))+float64(k)) / float64(size(e.shape))
			}
		}
		return total
	}}
}

func TestRandomGraphs(t *testing.T) {
	const graphs = 400
	cases := rapid.Custom(func(t *rapid.T) string {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		gen := &graphGenerator{T: t, g: G.NewGraph(), dt: []tensor.Dtype{G.Float32, G.Float64}[random.IntN(2)],
			random: random}
		return gen.compare(gen.generateCost())
	})
	for seed := range graphs {
		if mismatch := cases.Example(seed); mismatch != "" {
			t.Errorf("graph %d: %s", seed, mismatch)
		}
	}
}

// compare checks the values, the gradients and a Hessian-vector product against the reference, and describes the first
// mismatch.
func (gen *graphGenerator) compare(cost expr) string {
	perturbed := gen.drawInt(len(gen.inputs))
	direction := make(floats, len(gen.values[perturbed]))
	for i := range direction {
		direction[i] = float64(gen.drawInt(5)-2) / 2
	}
	directionNode := ops.Reshape(ops.Convert(ops.Const(gen.g, direction), gen.dt), gen.inputs[perturbed].Shape()...)
	f := func(input, i int, h, k float64) float64 {
		in := make([]floats, len(gen.values))
		for j := range in {
			in[j] = slices.Clone(gen.values[j])
		}
		in[input][i] += h
		for j, d := range direction {
			in[perturbed][j] += k * d
		}
		return cost.evaluate(in, nil)
	}

	var outputs []autodiff.Output
	var expected []floats
	expect := func(o autodiff.Output, count int, element func(int) float64) {
		values := make(floats, count)
		for i := range values {
			values[i] = element(i)
		}
		outputs, expected = append(outputs, o), append(expected, values)
	}
	for _, e := range gen.pool {
		expect(autodiff.Value(e.node), size(e.shape), func(i int) float64 {
			return e.evaluate(gen.values, unflatten(i, e.shape))
		})
	}
	const h = 1e-4
	for j, x := range gen.inputs {
		expect(autodiff.Gradient(cost.node, x), len(gen.values[j]), func(i int) float64 {
			return (f(j, i, h, 0) - f(j, i, -h, 0)) / (2 * h)
		})
		expect(autodiff.Value(x), len(gen.values[j]), func(i int) float64 { return gen.values[j][i] })
	}
	second := func(i int) float64 {
		return (f(perturbed, i, h, h) - f(perturbed, i, h, -h) - f(perturbed, i, -h, h) + f(perturbed, i, -h,
			-h)) / (4 * h * h)
	}
	x := gen.inputs[perturbed]
	expect(autodiff.HVP(cost.node, x, directionNode), len(direction), second)
	expect(autodiff.Value(ops.JVP(ops.Grad(cost.node, x), x, directionNode)), len(direction), second)

	compiled, err := autodiff.Compile(outputs...)
	for run := 0; run < 2 && err == nil; run++ { // the second run shows any change that the first made to an input
		err = compiled.Run()
	}
	if err != nil {
		return err.Error()
	}
	tolerance := map[tensor.Dtype]float64{G.Float32: 1e-4, G.Float64: 1e-5}[gen.dt]
	for i := range outputs {
		if !allClose(compiled.Floats(i), expected[i], tolerance) {
			return fmt.Sprintf("output %d of %d is %v, expected %v", i, len(outputs), compiled.Floats(i), expected[i])
		}
	}
	return ""
}
