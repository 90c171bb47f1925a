package emalgo_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

// A loopStyle is one way to sum a log joint in a Go loop.
type loopStyle struct {
	scalarLatents bool // an input for each group, instead of slices of one vector
	scalarTerms   bool // an inner loop over the rows, with Go numbers as the data
	slicedData    bool // slices of one linear predictor, instead of an input for each group
}

// buildLoopModel is d.model, summed group by group.
func (d mixedData) buildLoopModel(style loopStyle) emalgo.Model {
	g := gorgonia.NewGraph()
	beta, sigma := zeros(g, "beta", 2), ops.Scalar(g, "sigma", 1.0)
	m := emalgo.Model{Params: nodes{beta, sigma}, LogJoint: ops.Full(g, gorgonia.Float64, 0)}
	groups := listGroupRows(d.groupings[0])
	if !style.scalarLatents {
		m.Latent = nodes{zeros(g, "z", len(groups))}
	}
	add := func(term *gorgonia.Node) { m.LogJoint = ops.Add(m.LogJoint, ops.Sum(term)) }
	predictor := ops.MatMul(ops.Const(g, d.x, len(d.y), 2), beta)
	for k, rows := range groups {
		var z *gorgonia.Node
		if style.scalarLatents {
			z = zeros(g, fmt.Sprint("z", k))
			m.Latent = append(m.Latent, z)
		} else {
			z = ops.Index(m.Latent[0], 0, k)
		}
		add(logpdf.Normal(z, 0, 1))
		effect := ops.Mul(sigma, z)
		var x, y []float64
		for _, i := range rows {
			x, y = append(x, d.x[2*i:][:2]...), append(y, d.y[i])
		}
		switch {
		case style.scalarTerms:
			for _, i := range rows {
				add(logpdf.BinomialLogit(d.y[i], 4, ops.Add(ops.Index(predictor, 0, i), effect)))
			}
		case style.slicedData:
			add(logpdf.BinomialLogit(ops.Const(g, y), 4, ops.Add(ops.Take(predictor, ops.Const(g, rows), 0), effect)))
		default:
			logit := ops.Add(ops.MatMul(ops.Input(g, fmt.Sprint("x", k), x, len(rows), 2), beta), effect)
			add(logpdf.BinomialLogit(ops.Input(g, fmt.Sprint("y", k), y), 4, logit))
		}
	}
	return m
}

var loopStyles = []loopStyle{{}, {scalarLatents: true, scalarTerms: true}, {slicedData: true}}

func TestGoLoopMatchesQuadrature(t *testing.T) {
	d := simulateMixed(1, 40, 1)
	expected := maximise(t, d.logLik, -0.5, 1, 1)
	for _, style := range loopStyles {
		res := mustFit(t, d.buildLoopModel(style), 0)
		if expected.check(t, res); res.Groups != 40 {
			t.Errorf("%+v: found %d groups, expected 40", style, res.Groups)
		}
	}
}

func TestGoLoopAllocatesLinearly(t *testing.T) {
	for _, style := range loopStyles {
		var allocated [2]float64
		for i, groupCount := range []int{80, 320} {
			m := simulateMixed(1, groupCount, 1).buildLoopModel(style)
			ctx, cancel := context.WithCancel(t.Context())
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			// Every program has been compiled by the first callback.
			stop := func(emalgo.Iterate) error { cancel(); return nil }
			_, err := emalgo.Fit(ctx, m, &emalgo.Settings{Callback: stop})
			runtime.ReadMemStats(&after)
			if cancel(); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			allocated[i] = float64(after.TotalAlloc - before.TotalAlloc)
		}
		if t.Logf("%+v: %.3g bytes", style, allocated); allocated[1] > 4*allocated[0] {
			t.Errorf("%+v: 4 times the groups allocate %.1f times the bytes", style, allocated[1]/allocated[0])
		}
	}
}
