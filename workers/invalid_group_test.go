package workers_test

import (
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/solvers"
	"github.com/sagd-go/sagd/vae"
	"github.com/sagd-go/sagd/workers"
)

type fakeGroup struct{ rank, size int }

func (g *fakeGroup) Rank() int           { return g.rank }
func (g *fakeGroup) Size() int           { return g.size }
func (*fakeGroup) Sum32([]float32) error { return nil }
func (*fakeGroup) Sum64([]float64) error { return nil }

func TestInvalidGroupIsAnError(t *testing.T) {
	graph := gorgonia.NewGraph()
	mean, z := ops.Scalar(graph, "mean", 0.0), ops.Zeros(graph, "z", gorgonia.Float64, 4)
	params := gorgonia.Nodes{mean}
	data := tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]float32{0, 1, 1, 0}))
	model, err := vae.NewDense(data, vae.Dense{Hidden: []int{2}, Latent: 1})
	if err != nil {
		t.Fatal(err)
	}
	for expected, group := range map[string]*fakeGroup{
		"nil *workers_test.fakeGroup": nil, "Rank 0 and Size 0": {}, "Rank 2 and Size 2": {2, 2},
	} {
		if from, to := workers.Shard(group, 5); from != 0 || to != 5 {
			t.Errorf("%s: shard = [%d, %d), expected [0, 5)", expected, from, to)
		}
		errs := map[string]error{"Train": vae.Train(t.Context(), model, data, &vae.Settings{Workers: group})}
		_, errs["NewDense"] = vae.NewDense(data, vae.Dense{Workers: group})
		_, errs["Evaluate"] = vae.Evaluate(t.Context(), model, data, &vae.EvalSettings{Workers: group})
		_, errs["NewSGD"] = solvers.NewSGD(
			solvers.Problem{Cost: ops.Square(mean), Params: params}, &solvers.Settings{Workers: group})
		_, errs["Fit"] = emalgo.Fit(t.Context(),
			emalgo.Model{LogJoint: logpdf.Normal(z, mean, 1), Params: params, Latent: gorgonia.Nodes{z}},
			&emalgo.Settings{Workers: group})
		for function, err := range errs {
			if err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%s: error = %v, expected %q", function, err, expected)
			}
		}
	}
}
