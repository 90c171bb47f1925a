package benchmarks

import (
	"fmt"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/solvers"
)

// BenchmarkInterface times one Adam update of a classifier in each way that a program can ask for it.
func BenchmarkInterface(b *testing.B) {
	for _, rows := range []int{1, 100, 4096} {
		cost, params := classifier[float32](rows, 784, 300, 100, 10)(gorgonia.NewGraph())
		ours, err := solvers.NewSGD(solvers.Problem{Cost: cost, Params: params}, &solvers.Settings{Rule: solvers.Adam{}})
		requireNoError(b, err)
		vm, err := autodiff.NewMachine(cost, params...)
		requireNoError(b, err)
		model := gorgonia.NodesToValueGrads(params)
		loop := func(solver gorgonia.Solver) func(*testing.B) {
			return func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					requireNoError(b, vm.RunAll())
					requireNoError(b, solver.Step(model))
					vm.Reset()
				}
			}
		}
		b.Run(fmt.Sprint("Run-", rows), func(b *testing.B) {
			b.ReportAllocs()
			_, err := ours.Run(b.Context(), b.N)
			requireNoError(b, err)
		})
		b.Run(fmt.Sprint("Step-", rows), loop(ours))
		b.Run(fmt.Sprint("stock-Step-", rows), loop(gorgonia.NewAdamSolver()))
	}
}
