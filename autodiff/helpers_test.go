package autodiff_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

type floats = []float64

var must = G.Must

func assertNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// allClose compares with a tolerance that is absolute below 1 and relative above. Infinities and NaNs must match.
func allClose(actual, expected floats, tolerance float64) bool {
	same := len(actual) == len(expected)
	for i := 0; same && i < len(actual); i++ {
		a, b := actual[i], expected[i]
		same = a == b || math.IsNaN(a) && math.IsNaN(b) ||
			!math.IsInf(b, 0) && math.Abs(a-b) <= tolerance*max(1, math.Abs(b))
	}
	return same
}

func assertClose(t testing.TB, actual, expected floats, tolerance float64) {
	t.Helper()
	if !allClose(actual, expected, tolerance) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}

func eval(t testing.TB, o autodiff.Output) floats {
	t.Helper()
	values, err := autodiff.Eval(o)
	assertNoError(t, err)
	return values
}

func assertErrorContains(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q does not mention %q", err, part)
		}
	}
}

func elements(v G.Value) (out floats) {
	switch data := v.Data().(type) {
	case float64:
		return floats{data}
	case float32:
		return floats{float64(data)}
	case floats:
		return append(out, data...)
	case []float32:
		for _, x := range data {
			out = append(out, float64(x))
		}
	}
	return out
}

func gradOf(t testing.TB, n *G.Node) floats {
	t.Helper()
	g, err := n.Grad()
	assertNoError(t, err)
	return elements(g)
}

// sequence returns 1, 2, … n.
func sequence(n int) floats {
	values := make(floats, n)
	for i := range values {
		values[i] = float64(i + 1)
	}
	return values
}

// An inputFactory creates the inputs of a test's graph.
type inputFactory struct {
	g      *G.ExprGraph
	dt     tensor.Dtype
	random *rand.Rand
	inputs G.Nodes
}

func newInputFactory(dt tensor.Dtype) *inputFactory {
	return &inputFactory{g: G.NewGraph(), dt: dt, random: rand.New(rand.NewPCG(1, 2))}
}

func (s *inputFactory) newInput(data floats, shape ...int) *G.Node {
	name := "x" + strings.Repeat("'", len(s.inputs))
	var n *G.Node
	if s.dt == G.Float64 {
		n = ops.Input(s.g, name, append(floats{}, data...), shape...)
	} else {
		narrow := make([]float32, len(data))
		for i, x := range data {
			narrow[i] = float32(x)
		}
		n = ops.Input(s.g, name, narrow, shape...)
	}
	s.inputs = append(s.inputs, n)
	return n
}

func (s *inputFactory) normal(sd float64, shape ...int) *G.Node {
	data := make(floats, tensor.Shape(shape).TotalSize())
	for i := range data {
		data[i] = sd * s.random.NormFloat64()
	}
	return s.newInput(data, shape...)
}

// positive draws from [0.5, 1.5).
func (s *inputFactory) positive(shape ...int) *G.Node {
	data := make(floats, tensor.Shape(shape).TotalSize())
	for i := range data {
		data[i] = 0.5 + s.random.Float64()
	}
	return s.newInput(data, shape...)
}

func (s *inputFactory) newConstant(x float64) *G.Node {
	if s.dt == G.Float32 {
		return G.NewConstant(float32(x))
	}
	return G.NewConstant(x)
}

func (s *inputFactory) newIndices(data []int, shape ...int) *G.Node {
	return ops.Input(s.g, "index"+strings.Repeat("'", len(s.g.AllNodes())), data, shape...)
}
