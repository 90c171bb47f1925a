package workers_test

import (
	"context"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/workers"
)

var measurements = []float64{2.1, 7.9, 4.4, 6.0, 3.3, 5.2, 8.6, 1.5, 5.8, 4.2}

// fit estimates the mean of latent values from noisy measurements of them.
func fit(group workers.Group) error {
	from, to := workers.Shard(group, len(measurements))
	g := gorgonia.NewGraph()
	x, z := ops.Input(g, "x", measurements[from:to]), ops.Zeros(g, "z", gorgonia.Float64, to-from)
	mean := ops.Scalar(g, "mean", 0.0)
	model := emalgo.Model{
		LogJoint: ops.Add(logpdf.Normal(z, mean, 2), logpdf.Normal(x, z, 1)),
		Params:   gorgonia.Nodes{mean},
		Latent:   gorgonia.Nodes{z},
	}
	result, err := emalgo.Fit(context.Background(), model, &emalgo.Settings{Workers: group})
	if err == nil && group.Rank() == 0 {
		fmt.Printf("%.2f ± %.2f\n", result.Estimates[0].Value, result.Estimates[0].StdErr)
	}
	return err
}

func Example() {
	if err := workers.Local(3, fit); err != nil {
		log.Fatal(err)
	}
	// Output: 4.90 ± 0.71
}
