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

// Gorgonia v0.9.18 computes these cases incorrectly, refuses them or panics. Each has its correct value.

var (
	inf     = math.Inf(1)
	sigmoid = func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
)

func sum(n *G.Node) *G.Node { return must(G.Sum(n)) }

// A valueCase is a graph with its expected value and its expected gradient with respect to its first input. Either may
// be nil.
type valueCase struct {
	name        string
	build       func(s *inputFactory) *G.Node
	value, grad floats
}

func runValueCases(t *testing.T, cases []valueCase) {
	for _, f := range cases {
		for dt, tolerance := range map[tensor.Dtype]float64{G.Float64: 1e-12, G.Float32: 1e-5} {
			t.Run(f.name+"/"+dt.String(), func(t *testing.T) {
				s := newInputFactory(dt)
				y := f.build(s)
				if f.value != nil {
					assertClose(t, eval(t, autodiff.Value(y)), f.value, tolerance)
				}
				if f.grad != nil {
					assertClose(t, eval(t, autodiff.Gradient(y, s.inputs[0])), f.grad, tolerance)
				}
			})
		}
	}
}

func TestOpsWithUpstreamBugs(t *testing.T) {
	pool := func(x *G.Node) *G.Node { return must(G.AveragePool2D(x, tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2})) }
	pick := func(shape []int, axis int, index ...int) func(*inputFactory) *G.Node {
		return func(s *inputFactory) *G.Node {
			return must(G.ByIndices(s.newInput(sequence(tensor.Shape(shape).TotalSize()), shape...), s.newIndices(index), axis))
		}
	}
	runValueCases(t, []valueCase{
		{"Log2", func(s *inputFactory) *G.Node { return must(G.Log2(s.newInput(floats{1}))) }, floats{0}, floats{math.Log2E}},
		{"InverseSqrt", func(s *inputFactory) *G.Node { return must(G.InverseSqrt(s.newInput(floats{4}))) },
			floats{0.5}, floats{-0.0625}},
		{"OuterProd", func(s *inputFactory) *G.Node {
			return must(G.HadamardProd(must(G.OuterProd(s.newInput(floats{1, 10}), s.newInput(floats{1, 10}))),
				s.newInput(sequence(4), 2, 2)))
		}, nil, floats{21, 43}},
		{"Dropout of 0", func(s *inputFactory) *G.Node { return must(G.Dropout(s.newInput(floats{3, 4}), 0)) },
			floats{3, 4}, floats{1, 1}},
		{"ByIndices of a vector", pick([]int{4}, 0, 2, 0), floats{3, 1}, floats{1, 0, 1, 0}},
		{"ByIndices with one index", pick([]int{4}, 0, 2), floats{3}, floats{0, 0, 1, 0}},
		{"ByIndices on axis 1", pick([]int{2, 3}, 1, 2, 0), floats{3, 1, 6, 4}, floats{1, 0, 1, 1, 0, 1}},
		{"ByIndices of three axes", pick([]int{2, 3, 2}, 1, 2, 0), floats{5, 6, 1, 2, 11, 12, 7, 8},
			floats{1, 1, 0, 0, 1, 1, 1, 1, 0, 0, 1, 1}},
		{"AveragePool2D", func(s *inputFactory) *G.Node { return pool(s.newInput(sequence(8), 1, 1, 2, 4)) },
			floats{3.5, 5.5}, slices.Repeat(floats{0.25}, 8)},
		{"AveragePool2D of ones", func(s *inputFactory) *G.Node {
			return pool(s.newInput(slices.Repeat(floats{1}, 25), 1, 1, 5, 5))
		},
			floats{1, 1, 1, 1}, nil},
		{"GlobalAveragePool2D", func(s *inputFactory) *G.Node {
			return must(G.GlobalAveragePool2D(s.newInput(sequence(4), 1, 1, 2, 2)))
		},
			floats{2.5}, floats{0.25, 0.25, 0.25, 0.25}},
		{"SoftMax over rows", func(s *inputFactory) *G.Node {
			return must(G.SoftMax(s.newInput(floats{800, 0, 1, 2}, 2, 2)))
		},
			floats{1, 0, sigmoid(-1), sigmoid(1)}, nil},
		{"LogSoftMax over rows", func(s *inputFactory) *G.Node {
			return must(G.LogSoftMax(s.newInput(floats{1000, 1001, -1000, -1001}, 2, 2)))
		}, floats{math.Log(sigmoid(-1)), math.Log(sigmoid(1)), math.Log(sigmoid(1)), math.Log(sigmoid(-1))}, nil},
		{"division by zero", func(s *inputFactory) *G.Node {
			return must(G.HadamardDiv(s.newInput(floats{-1, 0}), s.newInput(floats{0, 0})))
		},
			floats{-inf, math.NaN()}, nil},
		{"At", func(s *inputFactory) *G.Node {
			return must(G.At(s.newInput(sequence(6), 2, 3), 1, 2))
		}, floats{6}, floats{0, 0, 0, 0, 0, 1}},
		{"Floor", func(s *inputFactory) *G.Node { return must(G.Floor(s.newInput(floats{1.5}))) }, floats{1}, floats{0}},
		{"Rectify", func(s *inputFactory) *G.Node { return must(G.Rectify(s.newInput(floats{-inf, 0, 2}))) },
			floats{0, 0, 2}, floats{0, 1, 1}},
		{"tied Max", func(s *inputFactory) *G.Node {
			return must(G.Max(s.newInput(floats{2, 1, 2})))
		}, floats{2}, floats{0.5, 0, 0.5}},
		{"3·Max", func(s *inputFactory) *G.Node {
			return must(G.Mul(s.newConstant(3), must(G.Max(s.newInput(floats{1, 2})))))
		},
			floats{6}, floats{0, 3}},
		{"Reshape shared", func(s *inputFactory) *G.Node {
			x := s.newInput(floats{1, 2})
			h := must(G.Add(x, x))
			return must(G.Neg(sum(must(G.HadamardProd(must(G.Ravel(h)), h)))))
		}, floats{-20}, floats{-8, -16}},
		{"Reshape of a scalar", func(s *inputFactory) *G.Node {
			return must(G.Reshape(sum(must(G.Square(s.newInput(floats{1, 2})))), tensor.Shape{1, 1}))
		}, floats{5}, floats{2, 4}},
		{"second derivative of a cube", func(s *inputFactory) *G.Node {
			x := s.newInput(floats{2})
			return ops.Grad(must(G.Cube(x)), x)
		}, floats{12}, floats{12}},
		{"second derivative of exp", func(s *inputFactory) *G.Node {
			x := s.newInput(floats{0})
			return ops.Grad(must(G.Exp(must(G.Mul(s.newConstant(2), x)))), x)
		}, floats{2}, floats{4}},
	})
}

func TestStableForms(t *testing.T) {
	huge := func(s *inputFactory, n *G.Node) *G.Node { return must(G.Mul(n, s.newConstant(1e20))) }
	runValueCases(t, []valueCase{
		{"log(1−sigmoid)", func(s *inputFactory) *G.Node {
			return must(G.Log(must(G.Sub(s.newConstant(1), must(G.Sigmoid(s.newInput(floats{50})))))))
		}, floats{-50}, floats{-1}},
		{"log(1+exp)", func(s *inputFactory) *G.Node {
			return must(G.Log(must(G.Add(s.newConstant(1), must(G.Exp(s.newInput(floats{1000})))))))
		}, floats{1000}, floats{1}},
		{"log(1+x)", func(s *inputFactory) *G.Node {
			return huge(s, must(G.Log(must(G.Add(s.newConstant(1), s.newInput(floats{1e-20}))))))
		},
			floats{1}, nil},
		{"exp−1", func(s *inputFactory) *G.Node {
			return huge(s, must(G.Sub(must(G.Exp(s.newInput(floats{1e-20}))), s.newConstant(1))))
		},
			floats{1}, nil},
		{"1/(1+exp −x)", func(s *inputFactory) *G.Node {
			return ops.Div(1, ops.Add(1, ops.Exp(ops.Neg(s.newInput(floats{-1000})))))
		},
			floats{0}, floats{0}},
		{"BinaryXent of a sigmoid", func(s *inputFactory) *G.Node {
			return must(G.BinaryXent(must(G.Sigmoid(s.newInput(floats{100, -800}))), s.newInput(floats{0, 1})))
		}, floats{100, 800}, floats{1, -1}},
		{"log of a softmax", func(s *inputFactory) *G.Node { return ops.Log(ops.Softmax(s.newInput(floats{0, 1000}), 0)) },
			floats{-1000, 0}, floats{1, -1}},
	})
}

// Gorgonia builds these graphs incorrectly, so they use package ops.
func TestOpsReplaceMisbuiltFormulas(t *testing.T) {
	oneHot := func(s *inputFactory, i int) *G.Node {
		data := make(floats, 10)
		data[i] = 1
		return ops.Convert(ops.Const(s.g, data), s.dt)
	}
	logSum := math.Log(math.E + math.Exp(2) + math.Exp(3))
	runValueCases(t, []valueCase{
		{"LogSumExp", func(s *inputFactory) *G.Node { return ops.LogSumExp(s.newInput(floats{1, 2, 3, 3, 2, 1}, 2, 3), 1) },
			floats{logSum, logSum}, nil},
		{"Norm 1", func(s *inputFactory) *G.Node { return ops.Norm(s.newInput(floats{1, -2}), 1) }, floats{3}, floats{1, -1}},
		{"Norm 3", func(s *inputFactory) *G.Node {
			return ops.Norm(s.newInput(floats{1, -2}), 3)
		}, floats{math.Cbrt(9)}, nil},
		{"Norm at 0", func(s *inputFactory) *G.Node {
			return ops.Norm(s.newInput(floats{0, 0}), 2)
		}, floats{0}, floats{0, 0}},
		{"stepped slice", func(s *inputFactory) *G.Node { return ops.Stride(s.newInput(sequence(5)), 0, 0, 5, 2) },
			floats{1, 3, 5}, floats{1, 0, 1, 0, 1}},
		{"slice that panics", func(s *inputFactory) *G.Node {
			return ops.Stride(s.newInput(sequence(7)), 0, 1, 6, 3)
		}, floats{2, 5}, nil},
		{"slices 256 apart", func(s *inputFactory) *G.Node {
			x := s.newInput(sequence(600))
			return ops.Concat(0, ops.Slice(x, 0, 0, 2), ops.Slice(x, 0, 256, 258))
		}, floats{1, 2, 257, 258}, nil},
		{"tensor constants", func(s *inputFactory) *G.Node {
			x := s.newInput(sequence(10))
			return ops.Stack(0, ops.MatMul(x, oneHot(s, 4)), ops.MatMul(x, oneHot(s, 5)))
		}, floats{5, 6}, nil},
		{"entropy", func(s *inputFactory) *G.Node {
			p := ops.Softmax(s.newInput(floats{1, 2}), 0)
			return ops.Sum(ops.Mul(p, ops.Log(p)))
		}, floats{sigmoid(1)*math.Log(sigmoid(1)) + sigmoid(-1)*math.Log(sigmoid(-1))}, nil},
		{"BinaryXent of a softmax", func(s *inputFactory) *G.Node {
			return sum(must(G.BinaryXent(ops.Softmax(s.newInput(make(floats, 7)), 0), s.newInput(floats{1, 0, 0, 0, 0, 0, 0}))))
		}, floats{math.Log(7) - 6*math.Log(6./7)}, nil},
		{"Softmax beside LogSoftmax", func(s *inputFactory) *G.Node {
			x := s.newInput(floats{0, 0})
			return ops.Concat(0, ops.Softmax(x, 0), ops.LogSoftmax(x, 0))
		}, floats{0.5, 0.5, -math.Ln2, -math.Ln2}, nil},
		{"two constants", func(s *inputFactory) *G.Node {
			return ops.Mul(ops.Add(1, 2), s.newInput(floats{1}))
		}, floats{3}, nil},
		{"Maximum with a number", func(s *inputFactory) *G.Node { return ops.Maximum(s.newInput(floats{-1, 2}), 0) },
			floats{0, 2}, floats{0, 1}},
		{"matrix by vector", func(s *inputFactory) *G.Node {
			return ops.Div(s.newInput(sequence(4), 2, 2), s.newInput(floats{1, 2}))
		},
			floats{1, 1, 3, 2}, nil},
		{"column plus (1, 1)", func(s *inputFactory) *G.Node {
			return ops.Add(s.newInput(sequence(3), 3, 1), s.newInput(floats{1}, 1, 1))
		},
			floats{2, 3, 4}, nil},
		{"product of a diagonal", func(s *inputFactory) *G.Node {
			return ops.MatMul(ops.Diag(s.newInput(floats{2, 3})), s.newInput(sequence(4), 2, 2))
		},
			floats{2, 4, 9, 12}, floats{3, 7}},
	})
}

func TestDetectableBuildBugsAreRefused(t *testing.T) {
	vector := func(g *G.ExprGraph, options ...G.NodeConsOpt) *G.Node {
		return G.NewVector(g, G.Float64, append(options, G.WithShape(2), G.WithInit(G.Ones()))...)
	}
	for _, c := range []struct {
		name, expected string
		build          func(g *G.ExprGraph) *G.Node
	}{
		{"unnamed inputs", "unnamed input of shape (2) was created 2 times", func(g *G.ExprGraph) *G.Node {
			return must(G.Add(vector(g), vector(g)))
		}},
		{"one name twice", `"w" was created 2 times`, func(g *G.ExprGraph) *G.Node {
			return must(G.Add(vector(g, G.WithName("w")), vector(g, G.WithName("w"))))
		}},
		{"named after creation", `"a" and node "b" have the same hash`, func(g *G.ExprGraph) *G.Node {
			a := vector(g)
			G.WithName("a")(a)
			b := vector(g)
			G.WithName("b")(b)
			return must(G.HadamardProd(a, b))
		}},
		{"colliding names", "have the same hash", func(g *G.ExprGraph) *G.Node {
			return must(G.Add(must(G.Exp(ops.Scalar(g, "w477078", 1.0))), must(G.Exp(ops.Scalar(g, "w1073024", 2.0)))))
		}},
		{"random nodes", "ops.Normal", func(g *G.ExprGraph) *G.Node {
			return must(G.Sub(G.GaussianRandomNode(g, G.Float64, 0, 1, 3), G.UniformRandomNode(g, G.Float64, 0, 1, 3)))
		}},
		{"slices 256 apart", "ops.Slice", func(g *G.ExprGraph) *G.Node {
			x := ops.Input(g, "x", sequence(258))
			return must(G.Add(must(G.Slice(x, G.S(0, 2))), must(G.Slice(x, G.S(256, 258)))))
		}},
		{"LogSumExp", "ops.LogSumExp", func(g *G.ExprGraph) *G.Node {
			return must(G.LogSumExp(ops.Input(g, "x", sequence(3)), 0))
		}},
		{"Norm 1", "ops.Norm", func(g *G.ExprGraph) *G.Node { return must(G.Norm(ops.Input(g, "x", floats{1, -2}), 0, 1)) }},
		{"Norm 3", "ops.Norm", func(g *G.ExprGraph) *G.Node {
			return must(G.Norm(ops.Input(g, "x", []float32{1, -2}), 0, 3))
		}},
		{"SoftMax beside LogSoftMax", "ops.LogSoftmax", func(g *G.ExprGraph) *G.Node {
			x := ops.Input(g, "x", sequence(3))
			return must(G.Add(must(G.SoftMax(x)), must(G.LogSoftMax(x))))
		}},
		{"two dropouts", "ops.Uniform", func(g *G.ExprGraph) *G.Node {
			x := ops.Input(g, "x", sequence(2))
			return must(G.Add(must(G.Dropout(x, 0.1)), must(G.Dropout(x, 0.9))))
		}},
		{"stepped slice", "ops.Stride", func(g *G.ExprGraph) *G.Node {
			return must(G.Slice(ops.Input(g, "x", sequence(5)), G.S(0, 5, 2)))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := autodiff.Compile(autodiff.Value(c.build(G.NewGraph())))
			assertErrorContains(t, err, c.expected)
		})
	}
}

func TestSlicesThatCannotHaveMergedAreAccepted(t *testing.T) {
	g := G.NewGraph()
	short, long := ops.Input(g, "short", sequence(257)), ops.Input(g, "long", sequence(600))
	first := func(x *G.Node) *G.Node { return must(G.Slice(x, G.S(0, 2))) }
	y := ops.Concat(0, first(short), first(short), first(long), must(G.Slice(long, G.S(300, 302))))
	assertClose(t, eval(t, autodiff.Value(y)), floats{1, 2, 1, 2, 1, 2, 301, 302}, 0)
}

func TestValidFormulasThatResembleBuildBugsAreAccepted(t *testing.T) {
	runValueCases(t, []valueCase{
		{"Norm 1 of Abs", func(s *inputFactory) *G.Node { return must(G.Norm(must(G.Abs(s.newInput(floats{1, -2}))), 0, 1)) },
			floats{3}, floats{1, -1}},
		{"Norm 4", func(s *inputFactory) *G.Node { return must(G.Norm(s.newInput(floats{1, -2}), 0, 4)) },
			floats{math.Pow(17, 0.25)}, nil},
		{"log-sum-exp by hand", func(s *inputFactory) *G.Node {
			x := s.newInput(floats{1, 1})
			top := must(G.Max(x))
			return must(G.Add(must(G.Log(sum(must(G.Exp(must(G.Sub(x, top))))))), top))
		}, floats{1 + math.Ln2}, floats{0.5, 0.5}},
		{"square of a LogSoftMax", func(s *inputFactory) *G.Node {
			return must(G.Square(must(G.LogSoftMax(s.newInput(floats{1, 1})))))
		},
			floats{math.Ln2 * math.Ln2, math.Ln2 * math.Ln2}, nil},
	})
}

func TestOneUnnamedInputIsAccepted(t *testing.T) {
	x := G.NewVector(G.NewGraph(), G.Float64, G.WithShape(2), G.WithInit(G.Ones()))
	assertClose(t, eval(t, autodiff.Value(sum(x))), floats{2}, 0)
}

func TestGradientsOfOverlappingCosts(t *testing.T) {
	s := newInputFactory(G.Float64)
	z, w, unused := s.newInput(floats{1, 2}), s.newInput(floats{3, 4}), s.newInput(floats{5})
	product := must(G.HadamardProd(z, w))
	shared := sum(must(G.Square(product)))
	first, second := must(G.Add(shared, sum(must(G.Square(z))))), must(G.Add(shared, sum(must(G.Square(w)))))
	nodes := len(s.g.AllNodes())
	f, err := autodiff.Compile(autodiff.Gradient(first, z), autodiff.Gradient(second, w), autodiff.Gradient(shared, w),
		autodiff.Gradient(shared, product), autodiff.Gradient(shared, unused), autodiff.Gradient(shared, z))
	assertNoError(t, err)
	assertNoError(t, f.Run())
	for i, expected := range []floats{{20, 68}, {12, 40}, {6, 32}, {6, 16}, {0}, {18, 64}} {
		assertClose(t, f.Floats(i), expected, 0)
	}
	if len(s.g.AllNodes()) != nodes {
		t.Error("the graph was edited")
	}
}

func TestClonedGraphReadsItsOwnInputs(t *testing.T) {
	g := G.NewGraph()
	x := ops.Input(g, "x", floats{1, 2})
	G.WithName("y")(must(G.Mul(ops.Add(x, 1), G.NewConstant(2.0))))
	clone := g.Clone().(*G.ExprGraph)
	assertNoError(t, G.Let(clone.ByName("x")[0], newDense(floats{3, 4}, 2)))
	assertClose(t, eval(t, autodiff.Value(clone.ByName("y")[0])), floats{8, 10}, 0)
}

func TestConvType(t *testing.T) {
	x := ops.Input(G.NewGraph(), "x", floats{1, 2})
	y := must(G.Square(must(G.ConvType(x, G.Float64, G.Float32))))
	assertClose(t, append(eval(t, autodiff.Value(y)), eval(t, autodiff.Gradient(y, x))...), floats{1, 4, 2, 4}, 0)
}

func TestConstantsOfTwoTypes(t *testing.T) {
	g := G.NewGraph()
	wide := must(G.Mul(G.NewConstant(2.0), ops.Input(g, "wide", floats{3, 4})))
	narrow := must(G.Mul(G.NewConstant(float32(2)), ops.Input(g, "narrow", []float32{5, 6})))
	assertClose(t, eval(t, autodiff.Value(ops.Add(wide, ops.Convert(narrow, G.Float64)))), floats{16, 20}, 0)
}
