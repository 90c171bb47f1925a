package deconvolve_test

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/vae/deconvolve"
)

// Z is exponential with mean 2, and is observed with a measurement error of standard deviation 1.
func Example() {
	const noise = 1.0
	rng := rand.New(rand.NewPCG(1, 2))
	x := make([]float64, 2000)
	for i := range x {
		x[i] = 2*rng.ExpFloat64() + noise*rng.NormFloat64()
	}

	z, err := deconvolve.Fit(context.Background(), x, noise, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("mean %.0f, standard deviation %.0f\n", z.Mean, z.StdDev)
	fmt.Printf("P(Z ≤ 1) = %.1f\n", stat.CDF(1, stat.Empirical, z.Quantiles, nil))
	// Output:
	// mean 2, standard deviation 2
	// P(Z ≤ 1) = 0.4
}
