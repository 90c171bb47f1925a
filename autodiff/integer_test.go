package autodiff_test

import (
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

const beyondFloat64 = 1<<53 + 1

func evalInts(t *testing.T, n *G.Node) []int {
	t.Helper()
	f, err := autodiff.Compile(autodiff.Value(ops.Reshape(n, -1)))
	assertNoError(t, err)
	assertNoError(t, f.Run())
	values, ok := f.Result(0).Data().([]int)
	if !ok {
		t.Fatalf("%v has elements of type %v, expected int", n.Name(), n.Dtype())
	}
	return values
}

func TestIntegerOpsAreExact(t *testing.T) {
	const big = beyondFloat64
	g := G.NewGraph()
	x, neighbours := ops.Input(g, "x", []int{big, 2}), ops.Input(g, "neighbours", []int{big - 1, big})
	matrix, group := ops.Input(g, "matrix", []int{1, 3, -1, big}, 2, 2), ops.Input(g, "group", []int{1, 1})
	condition := ops.Input(g, "condition", []float32{0.5, 0})
	for _, c := range []struct {
		node     *G.Node
		expected []int
	}{
		{ops.Sum(x), []int{big + 2}},
		{ops.Sum(ops.Expand(x, 3, 2), 0), []int{3 * big, 6}},
		{ops.Sum(ops.Mul(x, group)), []int{big + 2}},
		{must(G.Sum(x)), []int{big + 2}},
		{must(G.Max(neighbours)), []int{big}},
		{must(G.Gt(x, neighbours, true)), []int{1, 0}},
		{ops.Mul(group, ops.Add(big, 2)), []int{big + 2, big + 2}},
		{ops.Max(neighbours), []int{big}},
		{ops.Min(ops.Neg(neighbours)), []int{-big}},
		{ops.Min(ops.Const(g, []int{0, math.MinInt})), []int{math.MinInt}},
		{ops.Cumsum(x, 0), []int{big, big + 2}},
		{ops.MatMul(x, matrix), []int{big - 2, 5 * big}},
		{ops.SegmentSum(x, group, 2), []int{0, big + 2}},
		{ops.Take(neighbours, group, 0), []int{big, big}},
		{ops.Tril(matrix), []int{1, 0, -1, big}},
		{ops.Add(x, big), []int{2 * big, big + 2}},
		{ops.Sub(x, big), []int{0, 2 - big}},
		{ops.Mul(group, big), []int{big, big}},
		{ops.Abs(ops.Neg(x)), []int{big, 2}},
		{ops.Floor(ops.Ceil(ops.Relu(x))), []int{big, 2}},
		{ops.Sign(matrix), []int{1, 1, -1, 1}},
		{ops.Square(ops.Add(group, 1<<30)), []int{1<<60 + 1<<31 + 1, 1<<60 + 1<<31 + 1}},
		{ops.Maximum(x, neighbours), []int{big, big}},
		{ops.Minimum(x, neighbours), []int{big - 1, 2}},
		{ops.Clip(neighbours, big, big+2), []int{big, big}},
		{ops.Equal(neighbours, big), []int{0, 1}},
		{ops.Greater(x, neighbours), []int{1, 0}},
		{ops.Where(condition, x, neighbours), []int{big, big}},
		{ops.Where(ops.Less(x, 3), big, 0), []int{0, big}},
	} {
		if actual := evalInts(t, c.node); !slices.Equal(actual, c.expected) {
			t.Errorf("%s is %v, expected %v", c.node.Name(), actual, c.expected)
		}
	}
	if dt := ops.Where(condition, 1, 0).Dtype(); dt != G.Float32 {
		t.Errorf("Where of small literals has type %v, expected that of its condition", dt)
	}
}

// These are large enough to be cut into tiles and partial sums.
func TestLargeIntegerReductions(t *testing.T) {
	const rowCount, columnCount = 30001, 3
	data := make([]int, rowCount*columnCount)
	sums, maxima, products := make([]int, columnCount), slices.Repeat([]int{math.MinInt}, columnCount), make([]int, 9)
	for i := range data {
		data[i] = -(1<<22 + i*7919%10007)
		sums[i%columnCount] += data[i] << 20
		maxima[i%columnCount] = max(maxima[i%columnCount], data[i])
	}
	for row := range slices.Chunk(data, columnCount) {
		for i := range products {
			products[i] += row[i/columnCount] * row[i%columnCount]
		}
	}
	x := ops.Input(G.NewGraph(), "x", data, rowCount, columnCount)
	for node, expected := range map[*G.Node][]int{
		ops.Sum(ops.Mul(x, 1<<20), 0): sums, ops.Max(x, 0): maxima, ops.MatMul(ops.Transpose(x), x): products,
	} {
		if actual := evalInts(t, node); !slices.Equal(actual, expected) {
			t.Errorf("%s is %v, expected %v", node.Name(), actual, expected)
		}
	}
}

func TestIntegerOverflowIsAnError(t *testing.T) {
	g := G.NewGraph()
	x, group := ops.Input(g, "x", []int{math.MaxInt, 1}), ops.Input(g, "group", []int{0, 0})
	least := ops.Scalar(g, "least", math.MinInt)
	for _, n := range []*G.Node{
		ops.Sum(x), ops.Add(x, 1), ops.Sub(-2, x), ops.Square(x), ops.Mul(least, -1), ops.Neg(least), ops.Abs(least),
		ops.Cumsum(x, 0), ops.MatMul(x, ops.Expand(x, 2, 2)), ops.SegmentSum(x, group, 1),
	} {
		_, err := autodiff.Eval(autodiff.Value(n))
		assertErrorContains(t, err, "overflows int")
	}
}
