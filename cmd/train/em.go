package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/internal/experiments/gamma"
)

type emCommand struct {
	csvFlags `set:"simulated=100"`
	MSteps   sizeFlag `default:"10" help:"M-steps of the published algorithm, for the figures."`
	Updates  sizeFlag `default:"100" help:"Its updates in each M-step, T."`
}

func (*emCommand) supportsMPI() {}

func (*emCommand) Help() string {
	return `Estimates a and b of x ~ Gamma(10·sigmoid(a + bz), 1), where z ~ N(0, 1) is latent, and plots
Figures 1 to 3 of Qiu and Wang (2020).

Examples:

	train em -n 1000
	train em --data weights.csv --column mass`
}

type emReport struct {
	emEstimate
	StdErr    map[string]nullableFloat `json:"stderr"`
	Converged bool                     `json:"converged"`
	Exact     emEstimate               `json:"exact"`
	N         int                      `json:"n"`
	runMetadata
	fit *emalgo.Result
}

// An emEstimate has b ≥ 0, since z and −z have the same distribution.
type emEstimate struct {
	A      nullableFloat `json:"a"`
	B      nullableFloat `json:"b"`
	LogLik nullableFloat `json:"loglik"`
}

func newEMEstimate(a, b, logLik float64) emEstimate {
	return emEstimate{nullableFloat(a), nullableFloat(math.Abs(b)), nullableFloat(logLik)}
}

func (r *emReport) print(w io.Writer) {
	fmt.Fprintf(w, "x ~ Gamma(10·sigmoid(a + bz), 1), fitted to %d values. The sign of b is not identified.\n\n", r.N)
	fmt.Fprintln(w, r.fit)
	fmt.Fprintf(w, "By quadrature: a = %.4f, b = %.4f, log-likelihood %.3f\n", r.Exact.A, r.Exact.B, r.Exact.LogLik)
}

func (c *emCommand) run(ctx context.Context, j *job) (report, error) {
	x, err := c.loadObservations(j)
	if err != nil {
		return nil, err
	}
	n := len(x)
	from, to, err := j.getShardRange(n, "values")
	if err != nil {
		return nil, err
	}
	var exact *gamma.Exact
	var plotted []float64
	if j.isRoot() { // The root reports on all the data, from summaries of bounded size.
		exact, plotted = gamma.NewExact(x), gamma.SelectQuantiles(x, maxPlottedCount)
	}
	b, iterations := j.newProgressBar("Fitting"), 0
	shard := slices.Clone(x[from:to]) // so that the rest can be freed
	fit, fitErr := gamma.Fit(ctx, j.ranks, shard, j.Seed, func() { iterations++; b.update(iterations, unknownTotal) })
	b.close()
	if errors.Is(fitErr, context.Canceled) {
		if fit != nil {
			j.warnf("the last iterate, which is not the maximum, has a = %.4f and b = %.4f",
				fit.Estimates[0].Value, math.Abs(fit.Estimates[1].Value))
		}
		return nil, fitErr
	}
	if !j.isRoot() || fitErr != nil && !errors.Is(fitErr, emalgo.ErrNotConverged) {
		return nil, fitErr
	}
	r := &emReport{StdErr: map[string]nullableFloat{}, Converged: fitErr == nil, N: n, fit: fit}
	r.emEstimate = newEMEstimate(fit.Estimates[0].Value, fit.Estimates[1].Value, fit.LogLik)
	for _, e := range fit.Estimates {
		if r.StdErr[e.Name] = nullableFloat(e.StdErr); e.Kind != emalgo.Regular {
			r.StdErr[e.Name] = nullableFloat(math.NaN())
		}
	}
	mle, err := exact.Maximise()
	if err != nil {
		return nil, err
	}
	r.Exact = newEMEstimate(mle.A, mle.B, exact.LogLik(mle))
	if err := c.writeFigures(ctx, j, plotted, n); err != nil {
		return r, errors.Join(fitErr, fmt.Errorf("plotting the published algorithm: %w", err))
	}
	return r, fitErr
}

func (c *emCommand) loadObservations(j *job) ([]float64, error) {
	column, err := c.readColumn(j)
	if err != nil {
		return nil, err
	}
	if column.Values == nil {
		return gamma.TrueParams.Simulate(cmp.Or(int(c.N), 100), j.newRNG()), nil
	}
	if err := j.checkRanksHaveSameValues(column.Values); err != nil {
		return nil, err
	}
	for i, v := range column.Values {
		if v <= 0 {
			return nil, fmt.Errorf("%s: line %d: %v is not positive, as Gamma data must be", j.Data, column.Lines[i], v)
		}
	}
	if mean := stat.Mean(column.Values, nil); mean >= gamma.MaxShape {
		j.warnf("the data's mean is %.4g, but the model's is always below %d: check the units", mean, gamma.MaxShape)
	}
	return column.Values, nil
}
