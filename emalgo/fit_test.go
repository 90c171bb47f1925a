package emalgo_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

// readNodeValues returns the concatenated values of the inputs.
func readNodeValues(t *testing.T, inputs nodes) (all []float64) {
	t.Helper()
	for _, n := range inputs {
		values, err := autodiff.Eval(autodiff.Value(n))
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, values...)
	}
	return all
}

func listValues(res *emalgo.Result) (all []float64) {
	for _, e := range res.Estimates {
		all = append(all, e.Value)
	}
	return all
}

func TestFitChangesOnlyTheParams(t *testing.T) {
	m := simulateMixed(1, 20, 1).designMatrixModel(1)
	count := len(m.LogJoint.Graph().AllNodes())
	res, err := emalgo.Fit(t.Context(), m, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := readNodeValues(t, m.Params); !slices.Equal(got, listValues(res)) {
		t.Errorf("the Params hold %v, expected %v", got, listValues(res))
	}
	if len(m.LogJoint.Graph().AllNodes()) != count || m.Latent[0].Value() != nil {
		t.Error("the graph or the latent node was changed")
	}
	if last := res.Trace[len(res.Trace)-1]; !slices.Equal(last.Params, listValues(res)) ||
		!slices.Equal(res.Trace[0].Params, []float64{0, 0, 1}) {
		t.Errorf("the trace runs from %v to %v", res.Trace[0].Params, last.Params)
	}
	if res.AIC != 6-2*res.LogLik || math.Abs(res.BIC-3*math.Log(20)+2*res.LogLik) > 1e-9 {
		t.Errorf("AIC or BIC is wrong:\n%v", res)
	}
}

func TestParamsWithoutValuesStartAtZero(t *testing.T) {
	g := gorgonia.NewGraph()
	mean := gorgonia.NewScalar(g, gorgonia.Float64, gorgonia.WithName("mean"))
	scale := gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithShape(1), gorgonia.WithName("scale"))
	z, y := zeros(g, "z", 2), ops.Const(g, []float64{1, 7})
	l := sumTerms(logpdf.Normal(z, 0, 1), logpdf.Normal(y, ops.Add(mean, ops.Mul(scale, z)), 1))
	mustFit(t, emalgo.Model{LogJoint: l, Params: nodes{mean, scale}, Latent: nodes{z}}, 0)
	if got := readNodeValues(t, nodes{mean, scale}); math.Abs(got[0]-4) > 0.01 || math.Abs(got[1]-math.Sqrt(8)) > 0.01 {
		t.Errorf("got %v, expected 4 and √8", got)
	}
}

func TestSameSeedIsBitwiseReproducible(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	d := simulateMixed(1, 20, 1)
	first := mustFit(t, d.model(1), 1)
	runtime.GOMAXPROCS(2)
	again, other := mustFit(t, d.model(1), 1), mustFit(t, d.model(1), 2)
	if !slices.Equal(listValues(first), listValues(again)) || first.LogLik != again.LogLik {
		t.Errorf("one seed gave %v and %v", listValues(first), listValues(again))
	}
	if slices.Equal(listValues(first), listValues(other)) {
		t.Error("two seeds gave the same bits")
	}
}

func TestNonConvergenceIsReported(t *testing.T) {
	separated := simulateMixed(1, 10, 1)
	for i := range separated.y {
		separated.y[i] = 4 * kronecker(1, int(math.Copysign(1, separated.x[2*i+1])))
	}
	x := simulateGamma(3, 100, 1.5, 1)
	for name, c := range map[string]struct {
		model    emalgo.Model
		settings emalgo.Settings
	}{
		"iterations": {gammaModel(x, 0), emalgo.Settings{MaxIterations: 2}},
		"draws":      {gammaModel(x, 0), emalgo.Settings{MaxDraws: 300}},
		"separation": {separated.model(1), emalgo.Settings{MaxIterations: 40, MaxDraws: 5000}},
	} {
		res, err := emalgo.Fit(t.Context(), c.model, &c.settings)
		if !errors.Is(err, emalgo.ErrNotConverged) || res.Status == emalgo.Converged ||
			!strings.HasPrefix(res.String(), "NOT CONVERGED") {
			t.Errorf("%s: %v\n%v", name, err, res)
		}
	}
}

func TestCancellationLeavesParamsUnchanged(t *testing.T) {
	m := simulateMixed(1, 20, 1).model(1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	res, err := emalgo.Fit(ctx, m, &emalgo.Settings{Callback: func(emalgo.Iterate) error {
		if calls++; calls == 2 {
			cancel()
		}
		return nil
	}})
	if !errors.Is(err, context.Canceled) || res.Status != emalgo.Interrupted || calls != 2 {
		t.Errorf("got %v and %v after %d calls", res, err, calls)
	}
	if got := readNodeValues(t, m.Params); !slices.Equal(got, []float64{0, 0, 1}) {
		t.Errorf("the Params hold %v", got)
	}
}

func TestInvalidModelsAreRejectedByName(t *testing.T) {
	g := gorgonia.NewGraph()
	mean, sd, unused, z := zeros(g, "mean"), zeros(g, "sd"), zeros(g, "unused"), zeros(g, "z", 3)
	matrix, single := ops.Input(g, "matrix", []float64{1, 2, 2, 1}, 2, 2), ops.Scalar(g, "single", float32(0))
	y, withNaN := ops.Input(g, "y", []float64{1, 2, 4}), ops.Input(g, "withNaN", []float64{1, math.NaN(), 4})
	prior := logpdf.Normal(z, mean, 1)
	valid := sumTerms(prior, logpdf.Normal(y, z, 1))
	randomZero := ops.Floor(ops.Uniform(g, gorgonia.Float64))
	model := func(l *gorgonia.Node, params nodes, constraints ...emalgo.Constraint) emalgo.Model {
		return emalgo.Model{LogJoint: l, Params: params, Latent: nodes{z}, Constraints: constraints}
	}
	for expected, m := range map[string]emalgo.Model{
		`at the start because of "sd"`:      model(sumTerms(prior, logpdf.Normal(y, z, sd)), nodes{mean, sd}),
		`at the start because of "z"`:       model(sumTerms(prior, logpdf.Poisson(y, z)), nodes{mean}),
		`withNaN[1] is NaN`:                 model(sumTerms(prior, logpdf.Normal(withNaN, z, 1)), nodes{mean}),
		`derivative of the log joint in sd`: model(sumTerms(valid, ops.Sqrt(sd)), nodes{mean, sd}),
		`does not depend on "unused"`:       model(valid, nodes{mean, unused}),
		`does not vary with z[2]`:           model(ops.Slice(prior, 0, 0, 2), nodes{mean}),
		`random nodes`:                      model(sumTerms(valid, ops.Normal(g, gorgonia.Float64)), nodes{mean}),
		`"single" is float32`:               model(valid, nodes{single}),
		`"mean" is named twice`:             model(valid, nodes{mean, mean}),
		`must be inputs`:                    model(valid, nodes{ops.Exp(mean)}),
		`is nil`:                            model(valid, nodes{nil}),
		`no LogJoint`:                       model(nil, nodes{mean}),
		`no Params`:                         model(valid, nil),
		`(3)`:                               model(ops.Add(z, matrix), nodes{mean}),
		`nothing to fit`:                    model(valid, nodes{mean}, emalgo.Fixed(mean)),
		`element 1 of "mean"`:               model(valid, nodes{mean}, emalgo.Fixed(mean, 1)),
		`"sd" has a constraint`:             model(valid, nodes{mean}, emalgo.Positive(sd)),
		`"z" is latent`:                     model(valid, nodes{mean}, emalgo.Fixed(z)),
		`nothing between`:                   model(valid, nodes{mean}, emalgo.Bounded(mean, 1, math.NaN())),
		`mean starts at 0`:                  model(valid, nodes{mean}, emalgo.Bounded(mean, 1, 2)),
		`two different pairs`:               model(valid, nodes{sd}, emalgo.Positive(sd), emalgo.Bounded(sd, 0, 2)),
		`is square`:                         model(valid, nodes{mean}, emalgo.Covariance(mean)),
		`"matrix" must start`:               model(valid, nodes{matrix}, emalgo.Covariance(matrix)),
		`already has an input named "sd"`:   model(valid, nodes{mean, zeros(g, "sd")}),
		`an input needs a name`:             model(valid, nodes{zeros(g, "")}),
		`random node "Uniform`:              model(sumTerms(valid, randomZero), nodes{mean}),
		`FixedAt the value NaN`:             model(valid, nodes{mean}, emalgo.FixedAt(mean, math.NaN())),
		`FixedAt both 1 and 2`: model(valid, nodes{mean}, emalgo.FixedAt(mean, 1),
			emalgo.FixedAt(mean, 2)),
		`has no node`: model(valid, nodes{mean}, emalgo.Constraint{}),
	} {
		res, err := emalgo.Fit(t.Context(), m, nil)
		if res != nil || err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error with %s", err, expected)
		}
	}
	for expected, s := range map[string]emalgo.Settings{
		"Tolerance":     {Tolerance: math.NaN()},
		"MaxDraws":      {MaxDraws: -1},
		"SAGD.Friction": {SAGD: &emalgo.SAGD{Friction: -1}},
	} {
		if _, err := emalgo.Fit(t.Context(), model(valid, nodes{mean}), &s); err == nil ||
			!strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error with %s", err, expected)
		}
	}
}

func TestOversizedGroupIsRejected(t *testing.T) {
	_, err := emalgo.Fit(t.Context(), simulateCrossed(1, 2000, 2).model(1), nil)
	if err == nil || !strings.Contains(err.Error(), "at most 2000") {
		t.Errorf("got %v", err)
	}
}
