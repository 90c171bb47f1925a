//go:build mpi

package mpi_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/vae"
	"github.com/sagd-go/sagd/workers"
)

var ranks = flag.Int("ranks", 2, "the number of ranks that BenchmarkRanks compares with one")

// BenchmarkRanks times one rank against several, of one thread each and in turn. It excludes MPI initialisation
// and data generation. A fit's draw count is random, so it also reports the speed-up per unit of work.
func BenchmarkRanks(b *testing.B) {
	for _, c := range []struct{ name, program, size string }{
		{"em-100k", "em", "100000"}, {"refine-128", "refine", "128"}, {"refine-512", "refine", "512"},
		{"refine-128-long", "refine-long", "128"},
	} {
		b.Run(c.name, func(b *testing.B) {
			var seconds, work [2]float64
			for seed := 0; b.Loop(); seed++ {
				for i, n := range []int{1, *ranks} {
					var s, w float64
					if _, err := fmt.Sscan(runJob(b, n, c.program, c.size, strconv.Itoa(seed)), &s, &w); err != nil {
						b.Fatal(err)
					}
					seconds[i], work[i] = seconds[i]+s, work[i]+w
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seconds[0]/float64(b.N), "s/one")
			b.ReportMetric(seconds[1]/float64(b.N), "s/several")
			b.ReportMetric(seconds[0]/seconds[1], "speed-up")
			b.ReportMetric(seconds[0]/seconds[1]*work[1]/work[0], "speed-up/work")
		})
	}
}

// printTiming prints the wall-clock seconds of work, and the number of work units that it returns.
func printTiming(g workers.Group, work func() (int, error)) error {
	if err := g.Sum64([]float64{0}); err != nil { // a barrier
		return err
	}
	start := time.Now()
	unitCount, err := work()
	if g.Rank() == 0 {
		fmt.Println(time.Since(start).Seconds(), unitCount)
	}
	return err
}

func parseArguments() (size int, seed uint64, err error) {
	_, err = fmt.Sscan(os.Args[2]+" "+os.Args[3], &size, &seed)
	return size, seed, err
}

// timeEM fits the Gamma model of Qiu and Wang (2020) to the given number of groups, with default settings.
func timeEM(g workers.Group) error {
	groups, seed, err := parseArguments()
	if err != nil {
		return err
	}
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float64, groups)
	for i := range values {
		values[i] = distuv.Gamma{Alpha: 10 / (1 + math.Exp(-2-0.5*random.NormFloat64())), Beta: 1, Src: random}.Rand()
	}
	from, to := workers.Shard(g, groups)
	graph := gorgonia.NewGraph()
	x, z := ops.Input(graph, "x", values[from:to]), ops.Zeros(graph, "z", tensor.Float64, to-from)
	a, b := ops.Scalar(graph, "a", 0.0), ops.Scalar(graph, "b", 1.0)
	shape := ops.Mul(10, ops.Sigmoid(ops.Add(a, ops.Mul(b, z))))
	model := emalgo.Model{
		LogJoint: ops.Add(logpdf.Gamma(x, shape, 1), logpdf.Normal(z, 0, 1)),
		Params:   gorgonia.Nodes{a, b}, Latent: gorgonia.Nodes{z},
	}
	return printTiming(g, func() (draws int, err error) {
		count := func(i emalgo.Iterate) error { draws += i.Draws; return nil }
		_, err = emalgo.Fit(context.Background(), model, &emalgo.Settings{Seed: seed, Callback: count, Workers: g})
		return draws, err
	})
}

// timeRefinement refines a network of 784, 400, 200 and 32 units for two epochs, with batches of the given size.
func timeRefinement(method vae.SAGD) func(workers.Group) error {
	return func(g workers.Group) error { return refine(g, method) }
}

func refine(g workers.Group, method vae.SAGD) error {
	const images, pixels = 12_800, 784
	batch, seed, err := parseArguments()
	if err != nil {
		return err
	}
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, images*pixels)
	for i := range values {
		values[i] = random.Float32() / 4
	}
	from, to := workers.Shard(g, images)
	data := tensor.New(tensor.WithShape(to-from, pixels), tensor.WithBacking(values[from*pixels:to*pixels]))
	model, err := vae.NewDense(data, vae.Dense{Hidden: []int{400, 200}, Workers: g})
	if err != nil {
		return err
	}
	trainer, err := vae.NewTrainer(model, data,
		&vae.Settings{Method: method, Epochs: 2, BatchSize: batch, Seed: seed, Workers: g})
	if err == nil {
		err = trainer.Step() // which adapts the chains, once in a run
	}
	if err != nil {
		return err
	}
	return printTiming(g, func() (int, error) { return 1, trainer.Run(context.Background()) })
}
