package gamma

import (
	"context"
	"errors"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/workers"
)

// InitialParams is the starting point of every fit.
var InitialParams = Params{A: 0, B: 1}

// stepSize is α₀: update t of an M-step has the step size α₀/√t.
const stepSize = 1

func newModel(data []float64) emalgo.Model {
	g := gorgonia.NewGraph()
	x, z := ops.Input(g, "x", data), ops.Input(g, "z", make([]float64, len(data)))
	a, b := ops.Scalar(g, "a", InitialParams.A), ops.Scalar(g, "b", InitialParams.B)
	shape := ops.Mul(MaxShape, ops.Sigmoid(ops.Add(a, ops.Mul(b, z))))
	logJoint := ops.Add(logpdf.Gamma(x, shape, 1), logpdf.Normal(z, 0, 1))
	return emalgo.Model{LogJoint: logJoint, Params: gorgonia.Nodes{a, b}, Latent: gorgonia.Nodes{z}}
}

// Fit finds the maximum-likelihood estimate with emalgo's defaults. If there are workers, x is this one's shard.
func Fit(ctx context.Context, g workers.Group, x []float64, seed uint64, onIteration func()) (*emalgo.Result, error) {
	return emalgo.Fit(ctx, newModel(x), &emalgo.Settings{
		Seed: seed, Workers: g, Callback: func(emalgo.Iterate) error { onIteration(); return nil },
	})
}

// An MStep maximises Q(θ; From). The mean of its updates starts the next one.
type MStep struct {
	From    Params
	Updates []Params
}

// RunPublishedEM runs the published algorithm, and returns its iterates whether or not it reaches the maximum.
func RunPublishedEM(
	ctx context.Context, x []float64, mSteps, updates int, seed uint64, progress func(done, total int),
) ([]MStep, error) {
	done := 0
	result, err := emalgo.Fit(ctx, newModel(x), &emalgo.Settings{
		Seed: seed, SAGD: &emalgo.SAGD{MSteps: mSteps, Updates: updates, StepSize: stepSize},
		Callback: func(emalgo.Iterate) error { progress(done, mSteps); done++; return nil },
	})
	if err != nil && !errors.Is(err, emalgo.ErrNotConverged) {
		return nil, err
	}
	steps := make([]MStep, len(result.Trace)-1)
	for k := range steps {
		steps[k].From = newParams(result.Trace[k].Params)
		for _, update := range result.Trace[k+1].Updates {
			steps[k].Updates = append(steps[k].Updates, newParams(update))
		}
	}
	return steps, nil
}

func newParams(v []float64) Params { return Params{A: v[0], B: v[1]} }
