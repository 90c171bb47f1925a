package autodiff_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
)

var degenerateShapes = [][]int{
	{1}, {3}, {1, 1}, {3, 1}, {1, 3}, {2, 3}, {1, 1, 1}, {3, 1, 1}, {1, 3, 1}, {1, 1, 3}, {2, 1, 3}, {2, 3, 1}, {1, 2, 3},
	{1, 1, 1, 1}, {2, 1, 1, 1}, {1, 2, 1, 1}, {1, 1, 3, 1}, {1, 1, 1, 3}, {2, 2, 1, 3}, {2, 1, 3, 2},
}

// listAxisCases applies each op that takes an axis to each shape, with every axis from −rank to rank.
func listAxisCases() map[string]builder {
	cases := map[string]builder{}
	for name, apply := range map[string]func(s *inputFactory, x *G.Node, axis int) (*G.Node, error){
		"SoftMax":    func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.SoftMax(x, axis) },
		"LogSoftMax": func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.LogSoftMax(x, axis) },
		"Log SoftMax": func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) {
			return G.Log(must(G.SoftMax(x, axis)))
		},
		"Sparsemax":       func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.Sparsemax(x, axis) },
		"Sum":             func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.Sum(x, axis) },
		"Sum of two axes": func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.Sum(x, axis, 0) },
		"Mean":            func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.Mean(x, axis) },
		"Max":             func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.Max(x, axis) },
		"Norm":            func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.Norm(x, axis, 2) },
		"SizeOf":          func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) { return G.SizeOf(axis, x) },
		"Concat": func(s *inputFactory, x *G.Node, axis int) (*G.Node, error) {
			return G.Concat(axis, x, s.normal(1, x.Shape()...))
		},
		"Slice": func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) {
			return G.Slice(x, append(make([]tensor.Slice, axis), G.S(x.Shape()[axis]-1))...)
		},
		"Slice range": func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) {
			return G.Slice(x, append(make([]tensor.Slice, axis), G.S(0, 2))...)
		},
		"Tensordot": func(s *inputFactory, x *G.Node, axis int) (*G.Node, error) {
			return G.Tensordot([]int{axis}, []int{0}, x, s.normal(1, x.Shape()[axis], 2))
		},
		"KeepDims": func(_ *inputFactory, x *G.Node, axis int) (*G.Node, error) {
			return G.KeepDims(x, false, func(x *G.Node) (*G.Node, error) { return G.Sum(x, axis) })
		},
	} {
		for _, shape := range degenerateShapes {
			for axis := -len(shape); axis <= len(shape); axis++ {
				cases[fmt.Sprint(name, " ", shape, " ", axis)] = func(s *inputFactory) (*G.Node, error) {
					return apply(s, s.normal(1, shape...), axis)
				}
			}
		}
	}
	return cases
}

func listUnaryCases() map[string]builder {
	point, window, zero, one := tensor.Shape{1, 1}, tensor.Shape{2, 2}, []int{0, 0}, []int{1, 1}
	channel := func(s *inputFactory, x *G.Node) *G.Node {
		shape := slices.Repeat([]int{1}, x.Dims())
		shape[1] = x.Shape()[1]
		return s.positive(shape...)
	}
	cases := map[string]builder{}
	for name, apply := range map[string]func(s *inputFactory, x *G.Node) (*G.Node, error){
		"Sum":                 func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.Sum(x) },
		"Mean":                func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.Mean(x) },
		"Max":                 func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.Max(x) },
		"Transpose":           func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.Transpose(x) },
		"Ravel":               func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.Ravel(x) },
		"DiagFlat":            func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.DiagFlat(x) },
		"LeakyRelu":           func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.LeakyRelu(x, 0.1) },
		"Upsample":            func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.Upsample2D(x, 2) },
		"GlobalAveragePool2D": func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.GlobalAveragePool2D(x) },
		"MaxPool2D":           func(_ *inputFactory, x *G.Node) (*G.Node, error) { return G.MaxPool2D(x, window, one, one) },
		"Im2Col": func(_ *inputFactory, x *G.Node) (*G.Node, error) {
			return G.Im2Col(x, window, one, one, one)
		},
		"Conv2d": func(s *inputFactory, x *G.Node) (*G.Node, error) {
			return G.Conv2d(x, s.normal(1, 1, x.Shape()[1], 1, 1), point, zero, one, one)
		},
		"BatchNorm": func(s *inputFactory, x *G.Node) (*G.Node, error) {
			y, _, _, _, err := G.BatchNorm(x, channel(s, x), channel(s, x), 0.1, 1e-3)
			return y, err
		},
		"GroupNorm": func(s *inputFactory, x *G.Node) (*G.Node, error) {
			return G.GroupNorm(x, channel(s, x), channel(s, x), 1, x.Shape()[1], 1e-3)
		},
	} {
		for _, shape := range degenerateShapes {
			cases[fmt.Sprint(name, " ", shape)] = func(s *inputFactory) (*G.Node, error) {
				return apply(s, s.normal(1, shape...))
			}
		}
	}
	return cases
}

func listBinaryCases() map[string]builder {
	broadcast := func(left, right []byte) func(a, b *G.Node) (*G.Node, error) {
		return func(a, b *G.Node) (*G.Node, error) { return G.BroadcastSub(a, b, left, right) }
	}
	cases := map[string]builder{}
	for name, apply := range map[string]func(a, b *G.Node) (*G.Node, error){
		"Sub": G.Sub, "HadamardDiv": G.HadamardDiv, "Pow": G.Pow, "Mul": G.Mul, "OuterProd": G.OuterProd,
		"MaxBetween":               G.MaxBetween,
		"Gt":                       func(a, b *G.Node) (*G.Node, error) { return G.Gt(a, b, true) },
		"BatchedMatMul":            func(a, b *G.Node) (*G.Node, error) { return G.BatchedMatMul(a, b) },
		"BatchedMatMul transposed": func(a, b *G.Node) (*G.Node, error) { return G.BatchedMatMul(a, b, true, true) },
		"Auto":                     func(a, b *G.Node) (*G.Node, error) { return G.Auto(G.BroadcastSub, a, b) },
		"Broadcast -,0":            broadcast(nil, []byte{0}), "Broadcast -,1": broadcast(nil, []byte{1}),
		"Broadcast 1,0": broadcast([]byte{1}, []byte{0}),
	} {
		for _, left := range degenerateShapes[:13] {
			for _, right := range degenerateShapes[:13] {
				cases[fmt.Sprint(name, " ", left, right)] = func(s *inputFactory) (*G.Node, error) {
					return apply(s.positive(left...), s.positive(right...))
				}
			}
		}
	}
	return cases
}

// callRecovering converts a panic in one of Gorgonia's functions to an error.
func callRecovering[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return call()
}

// evaluateWithDo applies each op's Do, as the TapeMachine does, but on this goroutine, where a panic can be recovered.
func evaluateWithDo(n *G.Node) (G.Value, error) {
	if n.Value() != nil {
		return G.CloneValue(n.Value())
	}
	var args []G.Value
	for children := n.Graph().From(n.ID()); children.Next(); {
		value, err := evaluateWithDo(children.Node().(*G.Node))
		if err != nil {
			return nil, err
		}
		args = append(args, value)
	}
	value, err := n.Op().Do(args...)
	if err != nil {
		return nil, err
	}
	return tensorOrScalar(value), nil
}

func TestDegenerateShapesHaveGorgoniasValues(t *testing.T) {
	cases := listAxisCases()
	maps.Copy(cases, listUnaryCases())
	maps.Copy(cases, listBinaryCases())
	delete(cases, "Sparsemax [2 3] 0") // Gorgonia returns the transposed elements: see TestAxesThatGorgoniaGetsWrong
	comparedCounts := map[string]int{}
	for name, build := range cases {
		opName, _, _ := strings.Cut(name, " [")
		comparedCounts[opName] += 0
		y, err := callRecovering(func() (*G.Node, error) { return build(newInputFactory(G.Float64)) })
		if err != nil {
			continue
		}
		actual, evalErr := autodiff.Eval(autodiff.Value(y))
		expected, err := callRecovering(func() (G.Value, error) { return evaluateWithDo(y) })
		if err != nil {
			continue
		}
		if comparedCounts[opName]++; !allClose(actual, elements(expected), 1e-12) {
			t.Errorf("%s: got %v and error %v, expected %v", name, actual, evalErr, elements(expected))
		}
	}
	for opName, count := range comparedCounts {
		if count == 0 {
			t.Errorf("%s: Gorgonia evaluated no case", opName)
		}
	}
}

func TestSoftMaxOfAColumnVector(t *testing.T) {
	total := math.E + math.Exp(2) + math.Exp(3)
	p := floats{math.E / total, math.Exp(2) / total, math.Exp(3) / total}
	applySoftMax := func(s *inputFactory) *G.Node { return must(G.SoftMax(s.newInput(sequence(3), 3, 1))) }
	runValueCases(t, []valueCase{
		{"value", applySoftMax, p, nil},
		{"cross-entropy", func(s *inputFactory) *G.Node {
			logP := must(G.Log(applySoftMax(s)))
			return must(G.Neg(sum(must(G.HadamardProd(logP, s.newInput(floats{1, 0, 0}, 3, 1))))))
		}, floats{-math.Log(p[0])}, floats{p[0] - 1, p[1], p[2]}},
	})
}

func TestAxesThatGorgoniaGetsWrong(t *testing.T) {
	runValueCases(t, []valueCase{
		{"Sum over axis 2 of 4", func(s *inputFactory) *G.Node {
			return must(G.Sum(s.newInput(sequence(12), 1, 2, 3, 2), 2))
		},
			floats{9, 12, 27, 30}, nil},
		{"Max over axis 2 of 4", func(s *inputFactory) *G.Node {
			return must(G.Max(s.newInput(sequence(12), 1, 2, 3, 2), 2))
		},
			floats{5, 6, 11, 12}, nil},
		{"Sparsemax along axis 0", func(s *inputFactory) *G.Node {
			return must(G.Sparsemax(s.newInput(floats{0, 2, 0.5, 0, 0, 0}, 2, 3), 0))
		}, floats{0.5, 1, 0.75, 0.5, 0, 0.25}, nil},
	})
	s := newInputFactory(G.Float64)
	_, err := autodiff.Eval(autodiff.Value(must(G.Concat(-1, s.normal(1, 2, 3), s.normal(1, 2, 3)))))
	assertErrorContains(t, err, "pass axis 1")
	_, err = autodiff.Eval(autodiff.Value(must(G.Mean(s.normal(1, 2, 3), 0, 0))))
	assertErrorContains(t, err, "[0 0]", "not distinct")
}
