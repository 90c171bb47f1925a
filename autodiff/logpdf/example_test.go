package logpdf_test

import (
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
)

// The score of a Poisson model in its log-mean is Σ(k − mean).
func Example() {
	g := gorgonia.NewGraph()
	counts, logMean := ops.Input(g, "counts", []int{2, 0, 5}), ops.Scalar(g, "log mean", 0.0)
	logLik := ops.Sum(logpdf.PoissonLog(counts, logMean))
	score, err := autodiff.Eval(autodiff.Gradient(logLik, logMean))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", score)
	// Output: [4.000]
}
