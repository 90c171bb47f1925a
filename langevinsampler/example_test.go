package langevinsampler_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// The posterior of a Poisson rate, which is Gamma(20, 5).
func Example() {
	g := gorgonia.NewGraph()
	counts := ops.Input(g, "counts", []float64{3, 6, 4, 5})
	rate := ops.Scalar(g, "rate", 1.0)
	v := ops.Neg(ops.Add(logpdf.Gamma(rate, 2, 1), ops.Sum(logpdf.Poisson(counts, rate))))

	sampler, err := langevinsampler.New(v, gorgonia.Nodes{rate}, &langevinsampler.Settings{
		Bounds: map[*gorgonia.Node]langevinsampler.Interval{rate: langevinsampler.Positive()},
	})
	if err != nil {
		log.Fatal(err)
	}
	draws, err := sampler.Sample(context.Background(), 4000)
	if err != nil {
		log.Fatal(err)
	}
	summary := draws.Summary(rate)[0]
	fmt.Printf("%.1f ± %.1f, problems: %v\n", summary.Mean, summary.StdDev, draws.Err())
	// Output: 4.0 ± 0.9, problems: <nil>
}

// The sampler replaces a solver in Gorgonia's usual loop.
func ExampleSampler_Step() {
	x := ops.Scalar(gorgonia.NewGraph(), "x", 0.0)
	v := ops.Neg(logpdf.Normal(x, 3, 0.2))
	latent := gorgonia.Nodes{x}

	vm, err := autodiff.NewMachine(v, x)
	if err != nil {
		log.Fatal(err)
	}
	sampler, err := langevinsampler.New(v, latent, &langevinsampler.Settings{Chains: 1})
	if err != nil {
		log.Fatal(err)
	}
	var draws []float64
	for range 10000 {
		if err := vm.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := sampler.Step(gorgonia.NodesToValueGrads(latent)); err != nil {
			log.Fatal(err)
		}
		vm.Reset()
		draws = append(draws, x.Value().Data().(float64))
	}
	vm.Close()
	fmt.Printf("%.1f ± %.1f\n", stat.Mean(draws, nil), stat.StdDev(draws, nil))
	// Output: 3.0 ± 0.2
}

// Each row has z ~ N(0, 1) and x ~ N(z, 1), so the posterior mean of z is x/2.
func ExampleSampler_Average() {
	g := gorgonia.NewGraph()
	x := ops.Input(g, "x", []float64{-2, 1, 4})
	z := ops.Zeros(g, "z", tensor.Float64, 3)
	v := ops.Neg(ops.Add(logpdf.Normal(z, 0, 1), logpdf.Normal(x, z, 1))) // a term for each row

	sampler, err := langevinsampler.New(v, gorgonia.Nodes{z}, &langevinsampler.Settings{
		Chains:   2,
		Averages: gorgonia.Nodes{z},
	})
	if err != nil {
		log.Fatal(err)
	}
	means, err := sampler.Average(context.Background(), 20000, 2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", means[0].Float64s()) // the first chain's rows, and then the second's
	// Output: [-1.0 0.5 2.0 -1.0 0.5 2.0]
}

// Each row has z ~ N(0, 1) and x ~ N(z, 1), so log p(x) = −x²/4 − log(4π)/2.
func ExampleAnnealer() {
	g := gorgonia.NewGraph()
	x := ops.Input(g, "x", []float64{0.4, 2.5})
	z := ops.Zeros(g, "z", tensor.Float64, 2)
	prior := langevinsampler.Base{
		LogDensity: logpdf.Normal(z, 0, 1),
		Draw:       gorgonia.Nodes{ops.Normal(g, tensor.Float64, 2)},
	}
	v := ops.Neg(ops.Add(prior.LogDensity, logpdf.Normal(x, z, 1)))

	settings := &langevinsampler.AnnealSettings{Chains: 256}
	annealer, err := langevinsampler.NewAnnealer(v, gorgonia.Nodes{z}, prior, settings)
	if err != nil {
		log.Fatal(err)
	}
	likelihood, err := annealer.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", likelihood.LogZ)
	// Output: [-1.3 -2.8]
}

func ExampleProbe() {
	x := ops.Scalar(gorgonia.NewGraph(), "x", 0.0)
	conditions, err := langevinsampler.Probe(context.Background(), ops.Pow(x, 4), gorgonia.Nodes{x}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(conditions.Refuted[0])
	// Output: The curvature is not bounded: it grows from 4.69e+06 to 1.2e+09 between distances of 625 and 1e+04.
}
