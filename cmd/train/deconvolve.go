package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/internal/experiments/deconvolution"
	"github.com/sagd-go/sagd/vae"
	"github.com/sagd-go/sagd/vae/deconvolve"
)

type deconvolveCommand struct {
	Distribution string `name:"law" enum:"normal,exponential,mixture," default:"" placeholder:"NAME" help:"Z is normal, exponential or mixture (if simulated, mixture)."`
	csvFlags     `set:"simulated=1000"`
	Noise        positiveFlag `default:"1" help:"The standard deviation of e."`
	Updates      countFlag    `default:"1600" help:"Updates of the VAE, and of each correction."`
	Baselines    bool         `name:"rivals" default:"true" negatable:"" help:"Also fit the baselines, IWAE and HMC."`
}

func (*deconvolveCommand) Help() string {
	return `Fits a VAE to X = Z + e, where e is normal noise, corrects its bias, and plots Figure 4 of Qiu and
Wang (2020).

Examples:

	train deconvolve --law exponential
	train deconvolve --data heights.csv --column cm --noise 2.5`
}

type deconvolveReport struct {
	VAE          *fitReport `json:"vae"`
	SAGD         *fitReport `json:"sagd"`
	IWAE         *fitReport `json:"iwae,omitempty"`
	HMC          *fitReport `json:"hmc,omitempty"`
	Distribution string     `json:"law,omitempty"`
	N            int        `json:"n"`
	runMetadata
	fits []*fitReport
}

// A fitReport is one method's estimate of the distribution of Z. Its distances are null if the true
// distribution is unknown.
type fitReport struct {
	KS          nullableFloat `json:"ks"`
	Wasserstein nullableFloat `json:"wasserstein"`
	Mean        nullableFloat `json:"mean"`
	SD          nullableFloat `json:"sd"`
	Seconds     float64       `json:"seconds"`
	name        string
	method      vae.Method
	result      *deconvolve.Result
}

func (r *deconvolveReport) print(w io.Writer) {
	fmt.Fprintf(w, "The distribution of Z, from %d values of X = Z + e:\n\nMethod\tSeconds\tMean\tStd. dev.", r.N)
	if r.Distribution != "" {
		fmt.Fprintf(w, "\tK-S distance to %s\tWasserstein", r.Distribution)
	}
	for _, fit := range r.fits {
		fmt.Fprintf(w, "\n%s\t%.1f\t%.4g\t%.4g", fit.name, fit.Seconds, fit.Mean, fit.SD)
		if r.Distribution != "" {
			fmt.Fprintf(w, "\t%.3f\t%.3f", fit.KS, fit.Wasserstein)
		}
	}
	fmt.Fprintln(w)
}

func (c *deconvolveCommand) run(ctx context.Context, j *job) (report, error) {
	column, err := c.readColumn(j)
	if err != nil {
		return nil, err
	}
	x, noise := column.Values, float64(c.Noise)
	if x == nil {
		c.Distribution = cmp.Or(c.Distribution, "mixture")
		x = deconvolution.Simulate(deconvolution.Benchmarks[c.Distribution], cmp.Or(int(c.N), 1000), noise, j.newRNG())
	}
	if sd := stat.StdDev(x, nil); sd < noise {
		j.warnf("the data's standard deviation, %.3g, is below that of the noise: check --noise", sd)
	}
	r, truth := &deconvolveReport{Distribution: c.Distribution, N: len(x)}, deconvolution.Benchmarks[c.Distribution]
	r.VAE, r.SAGD = &fitReport{name: "VAE", method: vae.ELBO{}}, &fitReport{name: "SAGD"} // Fit's default
	r.fits = []*fitReport{r.VAE, r.SAGD}
	if c.Baselines {
		r.IWAE, r.HMC = &fitReport{name: "IWAE", method: vae.IWAE{}}, &fitReport{name: "HMC", method: vae.HMC{}}
		r.fits = append(r.fits, r.IWAE, r.HMC)
	}
	for _, fit := range r.fits {
		b, startTime := j.newProgressBar("Fitting by "+fit.name), time.Now()
		fit.result, err = deconvolve.Fit(ctx, x, noise, &deconvolve.Settings{
			Method: fit.method, Start: r.VAE.result, Updates: int(c.Updates), Seed: j.Seed,
			Progress: func(p vae.Progress) error { b.update(p.Update, p.Updates); return nil },
		})
		if b.close(); err != nil {
			return nil, fmt.Errorf("fitting by %s: %w", fit.name, err)
		}
		fit.summarise(truth, time.Since(startTime))
	}
	if err := j.directory.Write("quantiles.csv", r.formatQuantiles()); err != nil {
		return nil, err
	}
	return r, j.writeFigure(ctx, "figure4.png", r.plotFigure4(x, truth, cmp.Or(column.Name, "Value")))
}

// summarise fills in the JSON fields from r.result. truth is nil if it is unknown.
func (r *fitReport) summarise(truth deconvolution.Distribution, elapsed time.Duration) {
	ks, wasserstein := math.NaN(), math.NaN()
	if truth != nil {
		ks, wasserstein = deconvolution.Distances(r.result.Quantiles, truth)
	}
	r.KS, r.Wasserstein = nullableFloat(ks), nullableFloat(wasserstein)
	r.Mean, r.SD, r.Seconds = nullableFloat(r.result.Mean), nullableFloat(r.result.StdDev), elapsed.Seconds()
}

// formatQuantiles returns a CSV file of each estimate's percentiles.
func (r *deconvolveReport) formatQuantiles() []byte {
	out := []byte("percent")
	for _, fit := range r.fits {
		out = fmt.Append(out, ",", strings.ToLower(fit.name))
	}
	for percent := 1; percent < 100; percent++ {
		out = fmt.Append(out, "\n", percent)
		for _, fit := range r.fits {
			out = fmt.Appendf(out, ",%g", fit.result.Quantiles[percent*len(fit.result.Quantiles)/100])
		}
	}
	return append(out, '\n')
}
