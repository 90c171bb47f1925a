package emalgo_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

const clinics = 40

// simulateTrial returns whether each patient was cured, with an intercept of −0.5, a dose effect of 1,
// and a standard normal effect for each clinic.
func simulateTrial() (cured, dose []float64, clinic []int) {
	random := rand.New(rand.NewPCG(1, 1))
	for k := range clinics {
		effect := random.NormFloat64()
		for range 5 + random.IntN(10) {
			x := random.NormFloat64()
			probability := 1 / (1 + math.Exp(-(-0.5 + x + effect)))
			cured = append(cured, distuv.Bernoulli{P: probability, Src: random}.Rand())
			dose, clinic = append(dose, x), append(clinic, k)
		}
	}
	return cured, dose, clinic
}

// A mixed logistic model, with a random intercept for each of 40 clinics of unequal size.
func Example() {
	cured, dose, clinic := simulateTrial()
	ctx := context.Background()

	g := gorgonia.NewGraph()
	base, slope, sigma := ops.Scalar(g, "base", 0.0), ops.Scalar(g, "slope", 0.0), ops.Scalar(g, "sigma", 1.0)
	z := ops.Zeros(g, "z", gorgonia.Float64, clinics)

	effect := ops.Mul(sigma, ops.Take(z, ops.Const(g, clinic), 0))
	logit := ops.Add(ops.Add(base, ops.Mul(slope, ops.Const(g, dose))), effect)
	l := ops.Add(ops.Sum(logpdf.BernoulliLogit(ops.Const(g, cured), logit)), ops.Sum(logpdf.Normal(z, 0, 1)))

	model := emalgo.Model{LogJoint: l, Params: gorgonia.Nodes{base, slope, sigma}, Latent: gorgonia.Nodes{z}}
	res, err := emalgo.Fit(ctx, model, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range res.Estimates {
		fmt.Printf("%s %.2f ± %.1f\n", e.Name, e.Value, e.StdErr)
	}

	odds, err := res.Derive(ops.Exp(slope))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("odds ratio %.1f ± %.1f\n", odds[0].Value, odds[0].StdErr)

	model.Constraints = []emalgo.Constraint{emalgo.FixedAt(slope, 0)}
	nested, err := emalgo.Fit(ctx, model, nil)
	if err != nil {
		log.Fatal(err)
	}
	test, err := res.LikelihoodRatio(nested)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("χ² %.0f on %d degree of freedom\n", test.Statistic, test.DF)
	// Output:
	// base -0.28 ± 0.2
	// slope 0.96 ± 0.1
	// sigma 0.77 ± 0.2
	// odds ratio 2.6 ± 0.4
	// χ² 66 on 1 degree of freedom
}
