package autodiff_test

import (
	"math"
	"slices"
	"testing"

	G "gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// Two of Gorgonia's stabilisation rewrites corrupt the operand of Log. Importing this module replaces them.

func TestReadOfASoftMaxWhoseLogIsTaken(t *testing.T) {
	for _, useTapeMachine := range []bool{false, true} {
		x := ops.Input(G.NewGraph(), "x", floats{1, 2}, 1, 2)
		p := must(G.SoftMax(x))
		var before, after, logP G.Value
		G.Read(p, &before)
		log := must(G.Log(p))
		G.Read(p, &after)
		G.Read(log, &logP)
		cost := sum(must(G.HadamardProd(log, ops.Input(x.Graph(), "target", floats{1, 0}, 1, 2))))
		gorgoniaGrad(t, cost, x)
		var vm G.VM = newMachine(t, cost, x)
		if useTapeMachine {
			vm = G.NewTapeMachine(x.Graph())
		}
		assertNoError(t, vm.RunAll())
		low, high := sigmoid(-1), sigmoid(1)
		assertClose(t, slices.Concat(elements(before), elements(after), elements(logP), gradOf(t, x)),
			floats{low, high, low, high, math.Log(low), math.Log(high), high, -high}, 1e-14)
		assertNoError(t, vm.Close())
	}
}

// addGorgoniasOne brings Gorgonia's own constant 1 into g, which enables its rewrite of log(1 ± x).
func addGorgoniasOne(s *inputFactory) *G.Node {
	return sum(must(G.BinaryXent(s.newInput(floats{0.5}), s.newInput(floats{1}))))
}

func TestOperandOfLogStaysValid(t *testing.T) {
	low, high := sigmoid(-1), sigmoid(1)
	applySoftMax := func(s *inputFactory) *G.Node { return must(G.SoftMax(s.newInput(floats{1, 2}))) }
	addOne := func(s *inputFactory) *G.Node {
		x := s.newInput(floats{1, 3})
		addGorgoniasOne(s)
		return must(G.Add(s.newConstant(1), x))
	}
	runValueCases(t, []valueCase{
		{"entropy", func(s *inputFactory) *G.Node {
			p := applySoftMax(s)
			return sum(must(G.HadamardProd(p, must(G.Log(p)))))
		}, floats{low*math.Log(low) + high*math.Log(high)}, floats{-low * high, low * high}},
		{"p + log p", func(s *inputFactory) *G.Node {
			p := applySoftMax(s)
			return must(G.Add(p, must(G.Log(p))))
		}, floats{low + math.Log(low), high + math.Log(high)}, nil},
		{"product and its logarithm", func(s *inputFactory) *G.Node {
			product := must(G.HadamardProd(applySoftMax(s), s.newInput(floats{2, 3})))
			return must(G.Add(product, must(G.Log(product))))
		}, floats{2*low + math.Log(2*low), 3*high + math.Log(3*high)}, nil},
		{"BinaryXent of a SoftMax", func(s *inputFactory) *G.Node {
			return sum(must(G.BinaryXent(must(G.SoftMax(s.newInput(make(floats, 7)))), s.newInput(floats{1, 0, 0, 0, 0, 0, 0}))))
		}, floats{math.Log(7) - 6*math.Log(6./7)}, nil},
		{"Log of a LogSoftMax", func(s *inputFactory) *G.Node {
			return must(G.Log(must(G.LogSoftMax(s.newInput(floats{1, 2})))))
		},
			floats{math.NaN(), math.NaN()}, nil},
		{"Log of a saturated SoftMax", func(s *inputFactory) *G.Node {
			return must(G.Log(must(G.SoftMax(s.newInput(floats{0, 1000})))))
		},
			floats{-1000, 0}, floats{1, -1}},
		{"1 + x used before its Log", func(s *inputFactory) *G.Node {
			shifted := addOne(s)
			square := must(G.Square(shifted))
			return must(G.Add(square, must(G.Log(shifted))))
		}, floats{4 + math.Ln2, 16 + 2*math.Ln2}, floats{4.5, 8.25}},
		{"1 + x used after its Log", func(s *inputFactory) *G.Node {
			shifted := addOne(s)
			log := must(G.Neg(must(G.Log(shifted))))
			return must(G.Sub(must(G.Square(shifted)), log))
		}, floats{4 + math.Ln2, 16 + 2*math.Ln2}, floats{4.5, 8.25}},
	})
}

func TestGorgoniasMachinesKeepTheirStableForms(t *testing.T) {
	for name, c := range map[string]struct {
		build    func(s *inputFactory) *G.Node
		expected floats // the cost, then its gradient
	}{
		"log of a SoftMax": {func(s *inputFactory) *G.Node {
			log := must(G.Log(must(G.SoftMax(s.newInput(floats{0, 1000})))))
			return sum(must(G.HadamardProd(log, s.newInput(floats{1, 0}))))
		}, floats{-1000, 1, -1}},
		"BinaryXent of a sigmoid": {func(s *inputFactory) *G.Node {
			return sum(must(G.BinaryXent(must(G.Sigmoid(s.newInput(floats{100, -800}))), s.newInput(floats{0, 1}))))
		}, floats{900, 1, -1}},
		"BinaryXent of probabilities": {func(s *inputFactory) *G.Node {
			return sum(must(G.BinaryXent(s.newInput(floats{0.5, 0.75}), s.newInput(floats{1, 0}))))
		}, floats{3 * math.Ln2, -2, 4}},
		"1 + x used after its Log": {func(s *inputFactory) *G.Node {
			x, constantTerm := s.newInput(floats{1, 3}), addGorgoniasOne(s)
			shifted := must(G.Add(s.newConstant(1), x))
			log := must(G.Log(shifted))
			return must(G.Add(sum(must(G.Add(log, must(G.Square(shifted))))), constantTerm))
		}, floats{20 + 4*math.Ln2, 4.5, 8.25}},
	} {
		for _, machineName := range []string{"TapeMachine", "LispMachine"} {
			if machineName == "LispMachine" && name == "BinaryXent of a sigmoid" {
				continue // Gorgonia's own rewrite leaves the sigmoid as a second root, which the LispMachine refuses
			}
			t.Run(name+"/"+machineName, func(t *testing.T) {
				t.Chdir(t.TempDir()) // the LispMachine writes a file when it fails
				s := newInputFactory(G.Float64)
				cost := c.build(s)
				var vm G.VM
				if machineName == "TapeMachine" {
					gorgoniaGrad(t, cost, s.inputs[0])
					vm = G.NewTapeMachine(s.g)
				} else {
					vm = G.NewLispMachine(s.g)
				}
				defer vm.Close()
				assertNoError(t, vm.RunAll())
				assertClose(t, append(elements(cost.Value()), gradOf(t, s.inputs[0])...), c.expected, 1e-14)
			})
		}
	}
}

func TestUseNonStableDoesNotAffectTheStableForms(t *testing.T) {
	G.UseNonStable()
	defer G.UseStabilization()
	x := ops.Input(G.NewGraph(), "x", floats{0, 1000})
	assertClose(t, eval(t, autodiff.Value(must(G.Log(must(G.SoftMax(x)))))), floats{-1000, 0}, 0)
}

// A package that is initialised before this module gets Gorgonia's own rewrites. These are the graphs that they leave.
func TestCorruptionFromBeforeInitialisationIsRefused(t *testing.T) {
	s := newInputFactory(G.Float64)
	x := s.newInput(floats{1, 2})
	logP := must(G.LogSoftMax(x))
	_, err := autodiff.Eval(autodiff.Value(must(G.HadamardProd(logP, logP))))
	assertErrorContains(t, err, "ops.Softmax")

	shifted := must(G.Add(s.newConstant(1), x))
	square := must(G.Square(shifted))
	G.ReturnNode(shifted)
	_, err = autodiff.Eval(autodiff.Value(square))
	assertErrorContains(t, err, "ops.Log")
}
