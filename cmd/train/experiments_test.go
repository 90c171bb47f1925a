package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sagd-go/sagd/internal/experiments/deconvolution"
	"github.com/sagd-go/sagd/internal/experiments/gamma"
)

func assertClose(t *testing.T, r result, key string, expected, tolerance float64) {
	t.Helper()
	if actual := r.getNumber(t, key); !(math.Abs(actual-expected) <= tolerance) {
		t.Errorf("%s is %v, expected %v ± %v", key, actual, expected, tolerance)
	}
}

// writeGermanCSV writes values as a spreadsheet in the German locale does.
func writeGermanCSV(t *testing.T, values []float64) string {
	text := "\ufeffMessungen;\r\n\r\nNr;Masse\r\n"
	for i, v := range values {
		text += strings.Replace(fmt.Sprintf("%d;%v\r\n", i, v), ".", ",", 1)
	}
	return writeTempFile(t, "data.csv", text)
}

func TestEMReachesTheMaximumByQuadrature(t *testing.T) {
	x := gamma.Params{A: 1, B: 1}.Simulate(100, rand.New(rand.NewPCG(1, 0)))
	r := runTrainJSON(t, "em", "--data", writeGermanCSV(t, x), "--column=masse", "--m-steps=2", "--updates=10",
		"--out", t.TempDir())
	r.assertValidPNGs(t, "figure1.png", "figure2.png", "figure3.png")
	exact := gamma.NewExact(x)
	mle, err := exact.Maximise()
	must(t, err)
	assertClose(t, r, "a", mle.A, 0.1*r.getNumber(t, "stderr.a"))
	assertClose(t, r, "b", mle.B, 0.1*r.getNumber(t, "stderr.b"))
	assertClose(t, r, "loglik", exact.LogLik(mle), 0.1)
}

func TestEMWarnsWhenTheModelCannotFit(t *testing.T) {
	data := writeTempFile(t, "large.csv", "x\n1200\n1500\n900\n")
	var stdout, stderr strings.Builder
	execute(t.Context(), nil, []string{"em", "--data", data, "--m-steps=1", "--updates=1", "--out", t.TempDir()},
		&stdout, &stderr)
	assertContains(t, stderr.String(), "mean is 1200", "check the units")
	assertContains(t, stdout.String(), "Log-likelihood")
}

// A countdownContext cancels itself once its Err method has been called a given number of times.
type countdownContext struct {
	context.Context
	cancel    context.CancelFunc
	remaining atomic.Int64
}

func (c *countdownContext) Err() error {
	if c.remaining.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// The fit is cancelled later and later, until it has left the initial parameters.
func TestInterruptedEMReportsTheLastIterate(t *testing.T) {
	out := t.TempDir()
	for pollCount := int64(1); ; pollCount *= 2 {
		ctx := &countdownContext{}
		ctx.Context, ctx.cancel = context.WithCancel(t.Context())
		ctx.remaining.Store(pollCount)
		var stdout, stderr strings.Builder
		code := execute(ctx, nil, []string{"em", "--out", out}, &stdout, &stderr)
		if entries, _ := os.ReadDir(out); code != exitInterrupted || stdout.Len() > 0 || len(entries) > 0 {
			t.Fatalf("after %d polls: exit code = %d, files = %v, output:\n%s%s", pollCount, code, entries, &stdout, &stderr)
		}
		var iterate gamma.Params
		_, err := fmt.Sscanf(stderr.String(),
			"train: the last iterate, which is not the maximum, has a = %f and b = %f", &iterate.A, &iterate.B)
		if err != nil || iterate == gamma.InitialParams {
			continue
		}
		exact := gamma.NewExact(gamma.TrueParams.Simulate(100, rand.New(rand.NewPCG(1, 0))))
		if !(exact.LogLik(iterate) > exact.LogLik(gamma.InitialParams)) {
			t.Errorf("the iterate %+v has a lower likelihood than the initial parameters", iterate)
		}
		return
	}
}

func TestEMOnReferenceData(t *testing.T) {
	dir := os.Getenv("SAGD_REFERENCE_DATA")
	if dir == "" {
		t.Skip("SAGD_REFERENCE_DATA is not set")
	}
	r := runTrainJSON(t, "em", "--data", filepath.Join(dir, "gamma-100.csv"), "--m-steps=1", "--updates=1",
		"--out", t.TempDir())
	references := map[string][2]float64{"a": {1.78958, 0.033}, "b": {0.8466, 0.031}, "loglik": {-250.96458, 0.1}}
	for key, expected := range references {
		assertClose(t, r, key, expected[0], expected[1])
		assertClose(t, r, "exact."+key, expected[0], 1e-4)
	}
}

func TestDeconvolveRemovesTheNoise(t *testing.T) {
	r := runTrainJSON(t, "deconvolve", "--law=normal", "-n", "10000", "--updates=300", "--out", t.TempDir())
	r.assertValidPNGs(t, "figure4.png")
	ks, wasserstein := deconvolution.Distances(deconvolution.Quantiles(distuv.Normal{Mu: 1, Sigma: math.Sqrt(1.25)}, 1000),
		deconvolution.Benchmarks["normal"])
	for _, method := range []string{"vae", "sagd", "iwae", "hmc"} { // Each is at most half as far from Z as X is.
		assertClose(t, r, method+".ks", 0, ks/2)
		assertClose(t, r, method+".wasserstein", 0, wasserstein/2)
	}
}

func TestDeconvolveWithNegligibleNoise(t *testing.T) {
	r := runTrainJSON(t, "deconvolve", "--law=normal", "--noise=0.0001", "--updates=300", "--no-rivals",
		"--out", t.TempDir())
	assertClose(t, r, "sagd.sd", 0.5, 4*0.5/math.Sqrt(2*1000)) // four standard errors
}

func TestDeconvolveInTheUnitsOfTheData(t *testing.T) {
	x := deconvolution.Simulate(deconvolution.Benchmarks["exponential"], 500, 1, rand.New(rand.NewPCG(1, 0)))
	fit := func(noise string) result {
		return runTrainJSON(t, "deconvolve", "--data", writeGermanCSV(t, x), "--column=2", "--noise", noise,
			"--updates=50", "--no-rivals", "--out", t.TempDir())
	}
	plain := fit("1")
	for i := range x {
		x[i] = 1e6 + 1024*x[i]
	}
	scaled := fit("1024")
	assertClose(t, scaled, "sagd.mean", 1e6+1024*plain.getNumber(t, "sagd.mean"), 1)
	assertClose(t, scaled, "sagd.sd", 1024*plain.getNumber(t, "sagd.sd"), 1)
	assertContains(t, string(readFile(t, scaled.getPath("quantiles.csv"))), "percent,vae,sagd\n1,", "\n99,")
}

func TestCompareApproachesNewtonsOptimum(t *testing.T) {
	r := runTrainJSON(t, "compare", "--data", writeBarImages(t, ""), "--passes=2000", "--out", t.TempDir())
	r.assertValidPNGs(t, "convergence.png")
	optimum := r.getNumber(t, "optimum")
	assertClose(t, r, "svrg.objective", optimum, 1e-5)
	assertClose(t, r, "saga.objective", optimum, 1e-5)
	assertClose(t, r, "sgd.objective", optimum, (math.Ln2-optimum)/5)
}
