package autodiff_test

import (
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

type builder = func(s *inputFactory) (*G.Node, error)

// listValidOps lists Gorgonia's ops with arguments for which the TapeMachine's forward pass is correct.
func listValidOps() map[string]builder {
	k2, one := tensor.Shape{2, 2}, []int{1, 1}
	cases := map[string]builder{
		"matrix·matrix": func(s *inputFactory) (*G.Node, error) { return G.Mul(s.normal(1, 2, 3), s.normal(1, 3, 4)) },
		"matrix·vector": func(s *inputFactory) (*G.Node, error) { return G.Mul(s.normal(1, 2, 3), s.normal(1, 3)) },
		"vector·matrix": func(s *inputFactory) (*G.Node, error) { return G.Mul(s.normal(1, 2), s.normal(1, 2, 3)) },
		"vector·vector": func(s *inputFactory) (*G.Node, error) { return G.Mul(s.normal(1, 3), s.normal(1, 3)) },
		"number·matrix": func(s *inputFactory) (*G.Node, error) { return G.Mul(s.newConstant(3), s.normal(1, 2, 3)) },
		"number−matrix": func(s *inputFactory) (*G.Node, error) { return G.Sub(s.newConstant(3), s.normal(1, 2, 3)) },
		"vector+column": func(s *inputFactory) (*G.Node, error) { return G.Add(s.normal(1, 3), s.normal(1, 3, 1)) },
		"OuterProd":     func(s *inputFactory) (*G.Node, error) { return G.OuterProd(s.normal(1, 2), s.normal(1, 3)) },
		"BatchedMatMul": func(s *inputFactory) (*G.Node, error) {
			return G.BatchedMatMul(s.normal(1, 2, 3, 4), s.normal(1, 2, 4, 2))
		},
		"BatchedMatMul transposed": func(s *inputFactory) (*G.Node, error) {
			return G.BatchedMatMul(s.normal(1, 2, 4, 3), s.normal(1, 2, 2, 4), true, true)
		},
		"Tensordot": func(s *inputFactory) (*G.Node, error) {
			return G.Tensordot([]int{2, 0}, []int{0, 1}, s.normal(1, 2, 3, 4), s.normal(1, 4, 2, 5))
		},
		"BroadcastAdd": func(s *inputFactory) (*G.Node, error) {
			return G.BroadcastAdd(s.normal(1, 2, 3), s.normal(1, 3), nil, []byte{0})
		},
		"BroadcastHadamardDiv": func(s *inputFactory) (*G.Node, error) {
			return G.BroadcastHadamardDiv(s.normal(1, 2, 1, 4), s.positive(1, 3, 1), []byte{1}, []byte{0, 2})
		},
		"Sum":       func(s *inputFactory) (*G.Node, error) { return G.Sum(s.normal(1, 2, 3, 4), 0, 2) },
		"Mean":      func(s *inputFactory) (*G.Node, error) { return G.Mean(s.normal(1, 2, 3, 4), 1) },
		"Max":       func(s *inputFactory) (*G.Node, error) { return G.Max(s.normal(1, 2, 3, 4), 2) },
		"Norm":      func(s *inputFactory) (*G.Node, error) { return G.Norm(s.normal(1, 2, 3), 1, 2) },
		"Transpose": func(s *inputFactory) (*G.Node, error) { return G.Transpose(s.normal(1, 2, 3, 4), 1, 2, 0) },
		"Reshape":   func(s *inputFactory) (*G.Node, error) { return G.Reshape(s.normal(1, 2, 6), tensor.Shape{3, 4}) },
		"Concat":    func(s *inputFactory) (*G.Node, error) { return G.Concat(1, s.normal(1, 2, 3), s.normal(1, 2, 1)) },
		"Slice": func(s *inputFactory) (*G.Node, error) {
			return G.Slice(s.normal(1, 3, 4, 5), G.S(1), nil, G.S(0, 4, 2))
		},
		"Slice index": func(s *inputFactory) (*G.Node, error) { return G.Slice(s.normal(1, 4), G.S(2)) },
		"ByIndices": func(s *inputFactory) (*G.Node, error) {
			return G.ByIndices(s.normal(1, 3, 2), s.newIndices([]int{2, 0, 2}), 0)
		},
		"DiagFlat":   func(s *inputFactory) (*G.Node, error) { return G.DiagFlat(s.normal(1, 3)) },
		"SoftMax":    func(s *inputFactory) (*G.Node, error) { return G.SoftMax(s.normal(1, 2, 3)) },
		"SoftMax 0":  func(s *inputFactory) (*G.Node, error) { return G.SoftMax(s.normal(1, 2, 3), 0) },
		"LogSoftMax": func(s *inputFactory) (*G.Node, error) { return G.LogSoftMax(s.normal(1, 2, 3)) },
		"Sparsemax":  func(s *inputFactory) (*G.Node, error) { return G.Sparsemax(s.normal(0.5, 3, 5)) },
		"LeakyRelu":  func(s *inputFactory) (*G.Node, error) { return G.LeakyRelu(s.normal(1, 2, 3), 0.1) },
		"Rectify":    func(s *inputFactory) (*G.Node, error) { return G.Rectify(s.normal(1, 2, 3)) },
		"BinaryXent": func(s *inputFactory) (*G.Node, error) {
			return G.BinaryXent(must(G.Sigmoid(s.normal(1, 4))), s.newInput(floats{0, 1, 0.25, 1}))
		},
		"Conv2d": func(s *inputFactory) (*G.Node, error) {
			return G.Conv2d(s.normal(1, 2, 2, 5, 6), s.normal(1, 3, 2, 3, 2),
				tensor.Shape{3, 2}, []int{1, 2}, []int{2, 1}, []int{1, 2})
		},
		"layers with the channels last": func(s *inputFactory) (*G.Node, error) {
			h := must(G.Conv2d(s.normal(1, 2, 4, 4, 5), s.normal(0.3, 3, 4, 2, 3), tensor.Shape{2, 3}, one, one, one))
			h = must(G.Rectify(must(G.BroadcastAdd(h, s.normal(1, 1, 3, 1, 1), nil, []byte{0, 2, 3}))))
			h = must(G.Mul(must(G.MaxPool2D(h, k2, one, []int{2, 2})), s.newConstant(0.5)))
			return G.Sub(s.normal(1, 2, 3, 3, 3), must(G.Tanh(h)))
		},
		"Im2Col": func(s *inputFactory) (*G.Node, error) { return G.Im2Col(s.normal(1, 2, 2, 3, 4), k2, one, one, one) },
		"Conv1d": func(s *inputFactory) (*G.Node, error) {
			return G.Conv1d(s.normal(1, 2, 2, 1, 6), s.normal(1, 3, 2, 1, 3), 3, 1, 1, 1)
		},
		"MaxPool2D": func(s *inputFactory) (*G.Node, error) {
			return G.MaxPool2D(s.normal(1, 2, 2, 5, 4), k2, one, []int{2, 1})
		},
		"MaxPool2D uneven": func(s *inputFactory) (*G.Node, error) {
			return G.MaxPool2D(s.normal(1, 1, 2, 4, 4), k2, []int{1, 0, 0, 1}, one)
		},
		"MaxPool2D large": func(s *inputFactory) (*G.Node, error) {
			return G.MaxPool2D(s.normal(1, 1, 1, 9, 10), tensor.Shape{9, 9}, []int{0, 0}, one)
		},
		"MaxPool1D": func(s *inputFactory) (*G.Node, error) {
			return G.MaxPool1D(s.normal(1, 2, 2, 1, 6), 2, 0, 2)
		},
		"GlobalAveragePool2D": func(s *inputFactory) (*G.Node, error) {
			return G.GlobalAveragePool2D(s.normal(1, 2, 3, 2, 2))
		},
		"Upsample2D": func(s *inputFactory) (*G.Node, error) { return G.Upsample2D(s.normal(1, 1, 2, 2, 3), 2) },
		"BatchNorm": func(s *inputFactory) (*G.Node, error) {
			y, _, _, _, err := G.BatchNorm(s.normal(1, 3, 2, 2, 2), s.positive(1, 2, 1, 1), s.normal(1, 1, 2, 1, 1), 0.1, 1e-5)
			return y, err
		},
		"GroupNorm": func(s *inputFactory) (*G.Node, error) {
			return G.GroupNorm(s.normal(1, 2, 4, 2, 2), s.positive(1, 4, 1, 1), s.normal(1, 1, 4, 1, 1), 2, 4, 1e-5)
		},
		"CTCLoss": func(s *inputFactory) (*G.Node, error) {
			return G.CTCLoss(must(G.LogSoftMax(s.normal(1, 6, 2, 4))), s.newIndices([]int{1, 1, 2, 3, 2, 1}, 2, 3),
				s.newIndices([]int{6, 5}), s.newIndices([]int{3, 3}), G.ReductionMean)
		},
		"CTCLoss end to end": func(s *inputFactory) (*G.Node, error) {
			return G.CTCLoss(must(G.LogSoftMax(s.normal(1, 5, 2, 4))), s.newIndices([]int{1, 2, 3, 3}),
				s.newIndices([]int{5, 5}), s.newIndices([]int{2, 2}), G.ReductionSum)
		},
	}
	for name, f := range map[string]func(*G.Node) (*G.Node, error){
		"Abs": G.Abs, "Sign": G.Sign, "Ceil": G.Ceil, "Floor": G.Floor, "Sin": G.Sin, "Cos": G.Cos, "Exp": G.Exp,
		"Log": G.Log, "Log2": G.Log2, "Neg": G.Neg, "Square": G.Square, "Sqrt": G.Sqrt, "Inverse": G.Inverse,
		"InverseSqrt": G.InverseSqrt, "Cube": G.Cube, "Tanh": G.Tanh, "Sigmoid": G.Sigmoid, "Log1p": G.Log1p,
		"Expm1": G.Expm1, "Softplus": G.Softplus, "Mish": G.Mish,
	} {
		cases[name] = func(s *inputFactory) (*G.Node, error) { return f(s.positive(2, 3)) }
	}
	for name, f := range map[string]func(a, b *G.Node) (*G.Node, error){
		"Add": G.Add, "Sub": G.Sub, "HadamardProd": G.HadamardProd, "HadamardDiv": G.HadamardDiv, "Pow": G.Pow,
		"MinBetween": G.MinBetween, "MaxBetween": G.MaxBetween,
	} {
		cases[name] = func(s *inputFactory) (*G.Node, error) { return f(s.positive(2, 3), s.positive(2, 3)) }
	}
	for name, f := range map[string]func(a, b *G.Node, same bool) (*G.Node, error){
		"Lt": G.Lt, "Gt": G.Gt, "Lte": G.Lte, "Gte": G.Gte, "Eq": G.Eq, "Ne": G.Ne,
	} {
		cases[name] = func(s *inputFactory) (*G.Node, error) {
			return f(must(G.Floor(s.newInput(floats{1.5, 2.5, 3.5}))), must(G.Floor(s.newInput(floats{2.5, 2.5, 2.5}))), true)
		}
	}
	return cases
}

func TestOpsHaveTheValuesOfTheTapeMachine(t *testing.T) {
	for name, build := range listValidOps() {
		for dt, tolerance := range map[tensor.Dtype]float64{G.Float64: 1e-12, G.Float32: 2e-5} {
			t.Run(name+"/"+dt.String(), func(t *testing.T) {
				s := newInputFactory(dt)
				y, err := build(s)
				assertNoError(t, err)
				actual := eval(t, autodiff.Value(y))
				vm := G.NewTapeMachine(s.g)
				defer vm.Close()
				assertNoError(t, vm.RunAll())
				assertClose(t, actual, elements(tensorOrScalar(y.Value())), tolerance)
			})
		}
	}
}

func tensorOrScalar(v G.Value) G.Value {
	if t, ok := v.(tensor.Tensor); ok {
		return tensor.Materialize(t)
	}
	return v
}

func TestOpsHaveFirstAndSecondDerivatives(t *testing.T) {
	for name, build := range listValidOps() {
		t.Run(name, func(t *testing.T) {
			s := newInputFactory(G.Float64)
			y, err := build(s)
			assertNoError(t, err)
			assertNoError(t, autodiff.CheckGradient(y, s.inputs...))
			for _, x := range s.inputs {
				assertNoError(t, autodiff.CheckGradient(ops.Grad(ops.Sin(y), x), s.inputs...))
			}
		})
	}
}
