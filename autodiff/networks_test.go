package autodiff_test

import (
	"fmt"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
)

// The networks are in plain Gorgonia, in the style of its examples.

type network struct {
	name  string
	build func(s *inputFactory, batch int) (cost *G.Node, params G.Nodes)
}

var networks = []network{{"mlp", buildMLP}, {"convnet", buildConvnet}, {"rnn", buildRNN}}

func (s *inputFactory) weights(fanIn int, shape ...int) *G.Node {
	return s.normal(1/math.Sqrt(float64(fanIn)), shape...)
}

func crossEntropy(s *inputFactory, logits *G.Node) *G.Node {
	rows, classes := logits.Shape()[0], logits.Shape()[1]
	labels := make(floats, rows*classes)
	for i := range rows {
		labels[i*classes+s.random.IntN(classes)] = 1
	}
	logP := must(G.Log(must(G.SoftMax(logits))))
	return must(G.Neg(must(G.Mean(must(G.HadamardProd(logP, s.newInput(labels, rows, classes)))))))
}

func buildMLP(s *inputFactory, batch int) (cost *G.Node, params G.Nodes) {
	h := s.normal(1, batch, 784)
	for i, width := range []int{256, 128, 10} {
		w, b := s.weights(h.Shape()[1], h.Shape()[1], width), s.normal(0.1, 1, width)
		if h = must(G.BroadcastAdd(must(G.Mul(h, w)), b, nil, []byte{0})); i < 2 {
			h = must(G.Rectify(h))
		}
		params = append(params, w, b)
	}
	return crossEntropy(s, h), params
}

func buildConvnet(s *inputFactory, batch int) (cost *G.Node, params G.Nodes) {
	h := s.normal(1, batch, 1, 28, 28)
	for _, channels := range []int{16, 32} {
		w := s.weights(9*h.Shape()[1], channels, h.Shape()[1], 3, 3)
		h = must(G.Conv2d(h, w, tensor.Shape{3, 3}, []int{1, 1}, []int{1, 1}, []int{1, 1}))
		h = must(G.MaxPool2D(must(G.Rectify(h)), tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
		params = append(params, w)
	}
	const features = 32 * 7 * 7
	w := s.weights(features, features, 10)
	return crossEntropy(s, must(G.Mul(must(G.Reshape(h, tensor.Shape{batch, features})), w))), append(params, w)
}

func buildRNN(s *inputFactory, batch int) (cost *G.Node, params G.Nodes) {
	return buildUnrolledRNN(s, batch, 28, 64)
}

func buildUnrolledRNN(s *inputFactory, batch, steps, hidden int) (cost *G.Node, params G.Nodes) {
	const width = 28
	x, h := s.normal(1, steps, batch, width), s.newInput(make(floats, batch*hidden), batch, hidden)
	wx, wh, b, out := s.weights(width, width, hidden), s.weights(2*hidden, hidden, hidden), s.normal(0.1, 1, hidden),
		s.weights(hidden, hidden, 10)
	for i := range steps {
		mixed := must(G.Add(must(G.Mul(must(G.Slice(x, G.S(i))), wx)), must(G.Mul(h, wh))))
		h = must(G.Tanh(must(G.BroadcastAdd(mixed, b, nil, []byte{0}))))
	}
	return crossEntropy(s, must(G.Mul(h, out))), G.Nodes{wx, wh, b, out}
}

func buildScalarSquare(s *inputFactory, _ int) (cost *G.Node, params G.Nodes) {
	x := G.NewScalar(s.g, s.dt, G.WithName("x"), G.WithValue(s.newConstant(3).Value()))
	return must(G.Square(x)), G.Nodes{x}
}

func newNamedMachine(t testing.TB, machineName string, cost *G.Node, params G.Nodes) G.VM {
	if machineName == "sagd" {
		return newMachine(t, cost, params...)
	}
	_, err := G.Grad(cost, params...)
	assertNoError(t, err)
	return G.NewTapeMachine(cost.Graph(), G.BindDualValues(params...))
}

func TestTrainingMatchesTheTapeMachine(t *testing.T) {
	for _, net := range networks {
		for dt, tolerance := range map[tensor.Dtype]float64{G.Float64: 1e-9, G.Float32: 1e-4} {
			t.Run(net.name+"/"+dt.String(), func(t *testing.T) {
				train := func(machineName string) (losses floats) {
					cost, params := net.build(newInputFactory(dt), 4)
					var loss G.Value
					G.Read(cost, &loss)
					vm, solver := newNamedMachine(t, machineName, cost, params), G.NewVanillaSolver(G.WithLearnRate(0.1))
					defer vm.Close()
					for range 15 {
						assertNoError(t, vm.RunAll())
						assertNoError(t, solver.Step(G.NodesToValueGrads(params)))
						vm.Reset()
						losses = append(losses, elements(loss)...)
					}
					return losses
				}
				losses := train("sagd")
				assertClose(t, losses, train("tape"), tolerance)
				if !(losses[len(losses)-1] < losses[0]/2) {
					t.Errorf("the loss did not fall: %v", losses)
				}
			})
		}
	}
}

func TestRunAllAllocatesNothing(t *testing.T) {
	for _, net := range networks {
		cost, params := net.build(newInputFactory(G.Float32), 4)
		var loss G.Value
		G.Read(cost, &loss)
		vm := newMachine(t, cost, params...)
		if allocations := testing.AllocsPerRun(20, func() { assertNoError(t, vm.RunAll()) }); allocations != 0 {
			t.Errorf("%s: a run makes %v allocations", net.name, allocations)
		}
	}
}

// BenchmarkMachine times the cost and its gradients on a batch of 64.
func BenchmarkMachine(b *testing.B) {
	for _, net := range append(networks, network{"tiny", buildScalarSquare}) {
		for _, dt := range []tensor.Dtype{G.Float32, G.Float64} {
			for _, machineName := range []string{"tape", "sagd"} {
				b.Run(fmt.Sprintf("%s/%v/%s", net.name, dt, machineName), func(b *testing.B) {
					cost, params := net.build(newInputFactory(dt), 64)
					vm := newNamedMachine(b, machineName, cost, params)
					defer vm.Close()
					for b.Loop() {
						if err := vm.RunAll(); err != nil {
							b.Fatal(err)
						}
						vm.Reset()
					}
				})
			}
		}
	}
}

// BenchmarkCompile times NewMachine on an unrolled RNN of about the given number of nodes.
func BenchmarkCompile(b *testing.B) {
	for _, nodes := range []int{1000, 10000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			s := newInputFactory(G.Float32)
			const nodesPerStep = 7
			h, w, bias := s.normal(1, 8, 16), s.weights(16, 16, 16), s.normal(1, 1, 16)
			for range nodes / nodesPerStep {
				next := must(G.Tanh(must(G.BroadcastAdd(must(G.Mul(h, w)), bias, nil, []byte{0}))))
				h = must(G.Add(must(G.Mul(h, s.newConstant(0.5))), next))
			}
			cost := sum(h)
			for b.Loop() {
				_, err := autodiff.NewMachine(cost, w, bias)
				assertNoError(b, err)
			}
			b.ReportMetric(float64(len(s.g.AllNodes())), "nodes")
		})
	}
}
