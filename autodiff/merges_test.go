package autodiff_test

import (
	"fmt"
	"hash/fnv"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// A graphBuilder builds a graph whose first input is the parameter, and returns the terms of its cost.
type graphBuilder = func(s *inputFactory) G.Nodes

// sliceRows returns width rows of x from each start.
func sliceRows(x *G.Node, width int, starts ...int) (parts G.Nodes) {
	for _, start := range starts {
		parts = append(parts, must(G.Slice(x, G.S(start, start+width))))
	}
	return parts
}

func applyBatchNorm(s *inputFactory, x *G.Node, epsilon float64) *G.Node {
	y, _, _, _, err := G.BatchNorm(x, s.positive(1, 2, 1, 1), s.normal(1, 1, 2, 1, 1), 0.1, epsilon)
	return must(y, err)
}

func applyConv2d(s *inputFactory, x *G.Node, size, dilation int) *G.Node {
	return must(G.Conv2d(x, s.normal(1, 2, 2, size, size), tensor.Shape{size, size}, []int{0, 0},
		[]int{2, 2}, []int{dilation, dilation}))
}

func applyMaxPool(x *G.Node, padding ...int) *G.Node {
	return must(G.MaxPool2D(x, tensor.Shape{2, 2}, padding, []int{2, 2}))
}

// forEachCost reduces the terms to a cost in several ways, each with and without a call of gorgonia.Grad.
func forEachCost(t *testing.T, name string, build graphBuilder, test func(t *testing.T, cost, param *G.Node)) {
	for reductionName, reduce := range map[string]func(term *G.Node) *G.Node{
		"sum":          sum,
		"mean square":  func(term *G.Node) *G.Node { return must(G.Mean(must(G.Square(term)))) },
		"sum from ops": func(term *G.Node) *G.Node { return ops.Sum(term) },
	} {
		for _, callGrad := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/%s/Grad=%v", name, reductionName, callGrad), func(t *testing.T) {
				s := newInputFactory(G.Float64)
				terms := build(s)
				for i, term := range terms {
					terms[i] = reduce(term)
				}
				cost := must(G.ReduceAdd(terms))
				if callGrad {
					gorgoniaGrad(t, cost, s.inputs[0])
				}
				test(t, cost, s.inputs[0])
			})
		}
	}
}

func TestMergedNodesAreRefusedWithAndWithoutGrad(t *testing.T) {
	for name, c := range map[string]struct {
		expectedError string
		build         graphBuilder
	}{
		"four slices concatenated": {"256 apart", func(s *inputFactory) G.Nodes {
			return G.Nodes{must(G.Concat(0, sliceRows(s.normal(1, 512, 2), 128, 0, 128, 256, 384)...))}
		}},
		"four slices": {"256 apart", func(s *inputFactory) G.Nodes {
			return sliceRows(s.normal(1, 512), 128, 0, 128, 256, 384)
		}},
		"three slices": {"256 apart", func(s *inputFactory) G.Nodes { return sliceRows(s.normal(1, 384), 128, 0, 128, 256) }},
		"three rows":   {"256 apart", func(s *inputFactory) G.Nodes { return sliceRows(s.normal(1, 300, 2), 1, 261, 17, 5) }},
		"gated halves": {"256 apart", func(s *inputFactory) G.Nodes {
			halves, err := G.Unconcat(s.normal(1, 2, 512), 1, 2)
			return G.Nodes{must(G.HadamardProd(must(halves[0], err), must(G.Sigmoid(halves[1]))))}
		}},
		"SoftMax and LogSoftMax": {"ops.LogSoftmax", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 2, 3)
			return G.Nodes{must(G.SoftMax(x)), must(G.LogSoftMax(x))}
		}},
		"LogSoftMax and a later Read of SoftMax": {"ops.LogSoftmax", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 2, 3)
			term := must(G.HadamardProd(must(G.LogSoftMax(x)), s.positive(2, 3)))
			G.Read(must(G.SoftMax(x)), new(G.Value))
			return G.Nodes{term}
		}},
		"Dropout": {"dropouts", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 2, 3)
			return G.Nodes{must(G.Dropout(x, 0.1)), must(G.Dropout(x, 0.9))}
		}},
		"Sparsemax": {"sparsemaxes", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 2, 3)
			return G.Nodes{must(G.Sparsemax(x, 0)), must(G.Sparsemax(x))}
		}},
		"CTCLoss": {"reduction", func(s *inputFactory) (terms G.Nodes) {
			logProbs, targets := must(G.LogSoftMax(s.normal(1, 5, 2, 4))), s.newIndices([]int{1, 2, 3, 3}, 2, 2)
			inputLengths, targetLengths := s.newIndices([]int{5, 5}), s.newIndices([]int{2, 2})
			for _, reduction := range []G.Reduction{G.ReductionMean, G.ReductionSum} {
				terms = append(terms, must(G.CTCLoss(logProbs, targets, inputLengths, targetLengths, reduction)))
			}
			return terms
		}},
		"BatchNorm": {"epsilon", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 3, 2, 2, 2)
			return G.Nodes{applyBatchNorm(s, x, 1e-5), applyBatchNorm(s, x, 1e-2)}
		}},
		"GroupNorm": {"epsilon", func(s *inputFactory) G.Nodes {
			x, scale := s.normal(1, 3, 2, 2, 2), s.positive(1, 2, 1, 1)
			return G.Nodes{must(G.GroupNorm(x, scale, scale, 1, 2, 1e-5)), must(G.GroupNorm(x, scale, scale, 1, 2, 1))}
		}},
		"Conv2d": {"dilation", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 1, 2, 5, 5)
			return G.Nodes{applyConv2d(s, x, 2, 1), applyConv2d(s, x, 2, 2)}
		}},
		"MaxPool2D": {"padding", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 1, 2, 4, 4)
			return G.Nodes{applyMaxPool(x, 0, 0), applyMaxPool(x, 0, 1, 0, 1)}
		}},
		"MaxPool1D and AveragePool1D": {"AveragePool1D", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 1, 2, 1, 4)
			return G.Nodes{must(G.MaxPool1D(x, 2, 0, 1)), must(G.AveragePool1D(x, 2, 0, 1))}
		}},
		"constants with one name": {"ops.Const", func(s *inputFactory) G.Nodes {
			x := s.normal(1, 2)
			return G.Nodes{
				must(G.Mul(x, G.NewConstant(2.0, G.WithName("c")))), must(G.Add(G.NewConstant(3.0, G.WithName("c")), x)),
			}
		}},
		"constants that print alike": {"ops.Const", func(s *inputFactory) (terms G.Nodes) {
			x := s.normal(1, 10)
			for _, index := range []int{4, 5} {
				terms = append(terms, must(G.HadamardProd(x, G.OneHotVector(index, 10, G.Float64))))
			}
			return terms
		}},
		"named constants that print alike": {"ops.Const", func(s *inputFactory) (terms G.Nodes) {
			x := s.normal(1, 10)
			for _, index := range []int{4, 5} {
				terms = append(terms, must(G.Sub(x, G.OneHotVector(index, 10, G.Float64, G.WithName(fmt.Sprint(index))))))
			}
			return terms
		}},
	} {
		forEachCost(t, name, c.build, func(t *testing.T, cost, param *G.Node) {
			_, err := autodiff.NewMachine(cost, param)
			assertErrorContains(t, err, c.expectedError)
		})
	}
}

func TestSharedNodesAreAcceptedWithAndWithoutGrad(t *testing.T) {
	for name, build := range map[string]graphBuilder{
		"four slices of 100": func(s *inputFactory) G.Nodes { return sliceRows(s.normal(1, 400), 100, 0, 100, 200, 300) },
		"one slice used three times": func(s *inputFactory) G.Nodes {
			half := sliceRows(s.normal(1, 512), 256, 0)[0]
			return G.Nodes{must(G.Concat(0, half, half)), must(G.HadamardProd(half, half))}
		},
		"one short slice made twice": func(s *inputFactory) G.Nodes { return sliceRows(s.normal(1, 20), 5, 3, 3) },
		"one SoftMax used twice": func(s *inputFactory) G.Nodes {
			p := must(G.SoftMax(s.normal(1, 2, 3)))
			G.Read(p, new(G.Value))
			return G.Nodes{must(G.Log(p)), must(G.Log(p)), must(G.Cube(p))}
		},
		"SoftMax along two axes": func(s *inputFactory) G.Nodes {
			x := s.normal(1, 2, 3)
			return G.Nodes{must(G.Cube(must(G.SoftMax(x, 0)))), must(G.LogSoftMax(x, 1))}
		},
		"two convolutions of one image": func(s *inputFactory) G.Nodes {
			x := s.normal(1, 1, 2, 6, 6)
			return G.Nodes{applyConv2d(s, x, 3, 1), applyConv2d(s, x, 3, 1)}
		},
		"a pooled network built twice": func(s *inputFactory) G.Nodes {
			x := s.normal(1, 1, 2, 4, 4)
			return G.Nodes{applyMaxPool(must(G.Tanh(x)), 0, 0), applyMaxPool(must(G.Tanh(x)), 0, 0)}
		},
		"BatchNorm of a distinct node": func(s *inputFactory) G.Nodes {
			x := s.normal(1, 3, 2, 2, 2)
			return G.Nodes{applyBatchNorm(s, x, 1e-5), applyBatchNorm(s, ops.Add(x, 0), 1e-2)}
		},
		"equal constants": func(s *inputFactory) G.Nodes {
			x := s.normal(1, 10)
			return G.Nodes{
				must(G.Sub(x, G.OneHotVector(4, 10, G.Float64))), must(G.Add(x, G.OneHotVector(4, 10, G.Float64))),
				must(G.Mul(x, G.NewConstant(2.0))), must(G.Sub(x, G.NewConstant(2.0))),
			}
		},
	} {
		forEachCost(t, name, build, func(t *testing.T, cost, param *G.Node) {
			assertNoError(t, newMachine(t, cost, param).RunAll())
		})
	}
}

func TestMergeSurvivesTheTapeMachineAndClone(t *testing.T) {
	s := newInputFactory(G.Float64)
	G.WithName("cost")(sum(must(G.ReduceAdd(sliceRows(s.normal(1, 258), 2, 0, 256)))))
	assertNoError(t, G.NewTapeMachine(s.g).Close())
	_, err := autodiff.NewMachine(s.g.Clone().(*G.ExprGraph).ByName("cost")[0])
	assertErrorContains(t, err, "256 apart")
}

func TestFloat64ConstantKeepsItsDigits(t *testing.T) {
	g := G.NewGraph()
	must(G.Mul(G.NewConstant(float32(0.1)), ops.Input(g, "narrow", []float32{1})))
	assertClose(t, eval(t, autodiff.Value(must(G.Mul(G.NewConstant(0.1), ops.Input(g, "wide", floats{1}))))), floats{0.1},
		0)
}

// findCollidingSums returns the names of two pairs of scalar inputs whose sums have one hash.
func findCollidingSums() (first, second [2]string) {
	inputs := make(G.Nodes, 1<<10) // their 2²⁰ pairs have about 128 collisions
	for i := range inputs {
		inputs[i] = ops.Scalar(G.NewGraph(), fmt.Sprint("x", i), 1.0)
	}
	g := G.NewGraph()
	probe := must(G.Add(ops.Scalar(g, "a", 1.0), ops.Scalar(g, "b", 1.0)))
	pairs := map[uint32][2]string{}
	for _, a := range inputs {
		for _, b := range inputs {
			G.WithChildren(G.Nodes{a, b})(probe)
			h := fnv.New32a()
			probe.WriteHash(h)
			second = [2]string{a.Name(), b.Name()}
			if first, isTaken := pairs[h.Sum32()]; isTaken {
				return first, second
			}
			pairs[h.Sum32()] = second
		}
	}
	return first, second
}

func TestHashCollisionIsRefused(t *testing.T) {
	first, second := findCollidingSums()
	g := G.NewGraph()
	add := func(names [2]string) *G.Node {
		return must(G.Add(ops.Scalar(g, names[0], 1.0), ops.Scalar(g, names[1], 2.0)))
	}
	a, b := add(first), add(second)
	if a != b {
		t.Fatalf("the sums of %v and %v were not merged", first, second)
	}
	_, err := autodiff.Eval(autodiff.Value(must(G.Mul(a, b))))
	assertErrorContains(t, err, "32-bit hash collides")
}

func TestMergedPartitionIsRefusedUnderUseNonStable(t *testing.T) {
	G.UseNonStable()
	defer G.UseStabilization()
	forEachCost(t, "merged", func(s *inputFactory) G.Nodes {
		return G.Nodes{must(G.Concat(0, sliceRows(s.normal(1, 512, 2), 128, 0, 128, 256, 384)...))}
	}, func(t *testing.T, cost, param *G.Node) {
		_, err := autodiff.NewMachine(cost, param)
		assertErrorContains(t, err, "256 apart")
	})
	forEachCost(t, "first half only", func(s *inputFactory) G.Nodes { return sliceRows(s.normal(1, 512, 2), 128, 0, 128) },
		func(t *testing.T, cost, param *G.Node) { assertNoError(t, newMachine(t, cost, param).RunAll()) })
}
