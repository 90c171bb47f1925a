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

// simulateAnswers returns a row for each person, with NaN for a missing answer. Every discrimination is 1.5.
func simulateAnswers(people int, difficulties []float64) (answers []float64) {
	random := rand.New(rand.NewPCG(2, 1))
	for range people {
		ability := random.NormFloat64()
		for _, difficulty := range difficulties {
			probability := 1 / (1 + math.Exp(-1.5*(ability-difficulty)))
			answer := distuv.Bernoulli{P: probability, Src: random}.Rand()
			if random.IntN(10) == 0 {
				answer = math.NaN()
			}
			answers = append(answers, answer)
		}
	}
	return answers
}

// An item-response model: each of 300 people has an ability, and each of 5 items a difficulty and a discrimination.
// One answer in ten is missing.
func Example_itemResponse() {
	const people, items = 300, 5
	answers := simulateAnswers(people, []float64{-1, -0.5, 0, 0.5, 1})

	g := gorgonia.NewGraph()
	difficulty := ops.Zeros(g, "difficulty", gorgonia.Float64, items)
	discrimination := ops.Zeros(g, "discrimination", gorgonia.Float64, items)
	ability := ops.Zeros(g, "ability", gorgonia.Float64, people, 1)

	y := ops.Const(g, answers, people, items)
	terms := logpdf.BernoulliLogit(y, ops.Mul(discrimination, ops.Sub(ability, difficulty)))
	observed := ops.Where(ops.IsFinite(y), terms, 0)

	res, err := emalgo.Fit(context.Background(), emalgo.Model{
		LogJoint:    ops.Add(ops.Sum(observed), ops.Sum(logpdf.Normal(ability, 0, 1))),
		Params:      gorgonia.Nodes{difficulty, discrimination},
		Latent:      gorgonia.Nodes{ability},
		Constraints: []emalgo.Constraint{emalgo.Positive(discrimination)},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	lower, upper := res.Estimates[0].Interval(0.95)
	fmt.Printf("the first item's difficulty is between %.1f and %.1f\n", lower, upper)
	fmt.Printf("the first person's ability is %.1f ± %.1f\n", res.Latent[0].Mean[0], res.Latent[0].StdDev[0])
	// Output:
	// the first item's difficulty is between -1.4 and -0.6
	// the first person's ability is -0.5 ± 0.6
}
