package emalgo_test

import (
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sagd-go/sagd/emalgo"
)

var long = flag.Bool("long", false, "fit with ten seeds, and run the large data set and the study of coverage")

// listSeeds returns the seeds with which a test fits its model. Even seeds start a scale at 0, and odd seeds at 1.
func listSeeds() []uint64 {
	if *long {
		return []uint64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	}
	return []uint64{0, 1}
}

func mustFit(t testing.TB, m emalgo.Model, seed uint64) *emalgo.Result {
	t.Helper()
	res, err := emalgo.Fit(t.Context(), m, &emalgo.Settings{Seed: seed})
	if err != nil {
		t.Fatalf("seed %d: %v\n%v", seed, err, res)
	}
	return res
}

// checkSeeds compares a model's fit with a reference for each seed, and logs the maximum error.
func checkSeeds(t *testing.T, expected referenceFit, model func(scale float64) emalgo.Model, skip ...int) {
	t.Helper()
	var maxError fitError
	for _, seed := range listSeeds() {
		maxError = maxError.merge(expected.check(t, mustFit(t, model(float64(seed%2)), seed), skip...))
	}
	t.Logf("maximum error: %.4f standard errors, %.1f%% in a standard error, %.4f in the log-likelihood",
		maxError.value, 100*maxError.stdErr, maxError.logLik)
}

// A table is the rows of a reference file, without its header.
type table [][]string

func readReference(t testing.TB, name string) table {
	t.Helper()
	directory := os.Getenv("SAGD_REFERENCE_DATA")
	if directory == "" {
		t.Skip("SAGD_REFERENCE_DATA is not set")
	}
	text, err := os.ReadFile(filepath.Join(directory, name+".csv"))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows[1:]
}

// readFloats reads some columns, row by row. Text becomes NaN.
func (rows table) readFloats(columns ...int) (values []float64) {
	for _, row := range rows {
		for _, c := range columns {
			x, err := strconv.ParseFloat(row[c], 64)
			if err != nil {
				x = math.NaN()
			}
			values = append(values, x)
		}
	}
	return values
}

// encodeLevels numbers the values of a column in the order in which they first appear.
func (rows table) encodeLevels(column int) (index []int) {
	var seen []string
	for _, row := range rows {
		if !slices.Contains(seen, row[column]) {
			seen = append(seen, row[column])
		}
		index = append(index, slices.Index(seen, row[column]))
	}
	return index
}

func ones(n int) []float64 { return slices.Repeat([]float64{1}, n) }

func cbpp(t testing.TB) mixedData {
	rows := readReference(t, "cbpp")
	d := mixedData{y: rows.readFloats(1), trials: rows.readFloats(2), p: 4, groupings: [][]int{rows.encodeLevels(0)}}
	for _, period := range rows.encodeLevels(3) {
		d.x = append(d.x, 1, kronecker(period, 1), kronecker(period, 2), kronecker(period, 3))
	}
	return d
}

func boothHobert(t testing.TB) mixedData {
	rows := readReference(t, "booth_hobert")
	y, x := rows.readFloats(0), rows.readFloats(1)
	return mixedData{y: y, trials: ones(len(y)), x: x, p: 1, groupings: [][]int{rows.encodeLevels(2)}}
}

func salamander(t testing.TB) mixedData {
	rows := readReference(t, "salamander")
	d := mixedData{y: rows.readFloats(0), trials: ones(len(rows)), p: 4}
	d.groupings = [][]int{rows.encodeLevels(2), rows.encodeLevels(3)}
	for _, row := range rows {
		k := slices.Index([]string{"R/R", "R/W", "W/R", "W/W"}, row[1])
		d.x = append(d.x, kronecker(k, 0), kronecker(k, 1), kronecker(k, 2), kronecker(k, 3))
	}
	return d
}

type modelFunc = func(t testing.TB, scale float64) emalgo.Model

func gammaFile(name string) modelFunc {
	return func(t testing.TB, scale float64) emalgo.Model {
		return gammaModel(readReference(t, name).readFloats(0), scale)
	}
}

func lsat(t testing.TB, scale float64) emalgo.Model {
	return raschModel(readReference(t, "lsat").readFloats(0, 1, 2, 3, 4), 5, scale)
}

var (
	gammaReference = referenceFit{[]float64{1.78958, 0.8466}, []float64{0.3303, 0.3152}, -250.96458}
	cbppReference  = referenceFit{
		[]float64{-1.39923, -0.99140, -1.12782, -1.57947, 0.64752},
		[]float64{0.2335, 0.3068, 0.3268, 0.4276, 0.1805}, -91.98337,
	}
	lsatReference = referenceFit{
		[]float64{-3.6153, -1.3224, -0.3176, -1.7301, -2.7802, 0.7551},
		[]float64{0.3266, 0.1422, 0.0977, 0.1691, 0.2510, 0.0694}, -2466.938,
	}
	boothReference = referenceFit{[]float64{6.13216, 1.32908}, []float64{1.3423, 0.6010}, -44.05626}
)

var references = []struct {
	name     string
	model    modelFunc
	expected referenceFit
}{
	{"gamma-100", gammaFile("gamma-100"), gammaReference},
	{"gamma-100-scalar", func(t testing.TB, s float64) emalgo.Model {
		return sumLogJoint(gammaFile("gamma-100")(t, s))
	}, gammaReference},
	{"gamma-20000", gammaFile("gamma-20000"),
		referenceFit{[]float64{2.0366, 0.58117}, []float64{0.0318, 0.0475}, -49670.36263}},
	{"cbpp", func(t testing.TB, s float64) emalgo.Model { return cbpp(t).model(s) }, cbppReference},
	{"cbpp-plain", func(t testing.TB, s float64) emalgo.Model { return cbpp(t).designMatrixModel(s) }, cbppReference},
	{"lsat", lsat, lsatReference},
	{"lsat-scalar", func(t testing.TB, s float64) emalgo.Model { return sumLogJoint(lsat(t, s)) }, lsatReference},
	{"booth-hobert", func(t testing.TB, s float64) emalgo.Model { return boothHobert(t).model(s) }, boothReference},
}

func TestReferenceFits(t *testing.T) {
	for _, r := range references {
		t.Run(r.name, func(t *testing.T) {
			if r.name == "gamma-20000" && !*long {
				t.Skip("needs -long")
			}
			checkSeeds(t, r.expected, func(scale float64) emalgo.Model { return r.model(t, scale) })
		})
	}
}

func TestReferenceFlatScaleIsAtABoundary(t *testing.T) {
	expected := referenceFit{[]float64{1.63075}, []float64{0.2049}, -245.67087}
	var maxError fitError
	for _, seed := range listSeeds() {
		res := mustFit(t, gammaFile("gamma-100-flat")(t, float64(seed%2)), seed)
		maxError = maxError.merge(expected.check(t, res, 1))
		if b := res.Estimates[1]; b.Value != 0 || b.Kind != emalgo.AtBoundary ||
			!strings.Contains(res.String(), "at a boundary in b") {
			t.Errorf("seed %d:\n%v", seed, res)
		}
	}
	t.Logf("maximum error: %+v", maxError)
}

// The published answer is itself a Monte Carlo estimate, with two decimals. Its last two numbers are variances.
func TestReferenceSalamander(t *testing.T) {
	expected, maxError := []float64{1.03, 0.32, -1.95, 0.99, math.Sqrt(1.40), math.Sqrt(1.25)}, 0.0
	for _, seed := range listSeeds() {
		res := mustFit(t, salamander(t).model(float64(seed%2)), seed)
		for j, e := range res.Estimates {
			if maxError = max(maxError, math.Abs(e.Value-expected[j])/e.StdErr); !(maxError <= 0.07) {
				t.Fatalf("seed %d: expected %v:\n%v", seed, expected, res)
			}
		}
	}
	t.Logf("maximum error: %.4f standard errors", maxError)
}

// BenchmarkReference times whole fits, each with another seed.
func BenchmarkReference(b *testing.B) {
	run := func(name string, model modelFunc) {
		b.Run(name, func(b *testing.B) {
			for seed := uint64(0); b.Loop(); seed++ {
				mustFit(b, model(b, float64(seed%2)), seed)
			}
		})
	}
	for _, r := range references {
		run(r.name, r.model)
	}
	run("gamma-100-flat", gammaFile("gamma-100-flat"))
	run("salamander", func(t testing.TB, s float64) emalgo.Model { return salamander(t).model(s) })
}

// BenchmarkGroups measures the set-up and the first three iterations on the Gamma model.
func BenchmarkGroups(b *testing.B) {
	for _, n := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			x, errStop := simulateGamma(1, n, 2, 0.5), errors.New("stop")
			var memory runtime.MemStats
			for b.Loop() {
				entries := 0
				_, err := emalgo.Fit(b.Context(), sumLogJoint(gammaModel(x, 1)), &emalgo.Settings{
					Callback: func(emalgo.Iterate) error {
						if entries++; entries <= 3 {
							return nil
						}
						runtime.GC()
						runtime.ReadMemStats(&memory)
						return errStop
					},
				})
				if !errors.Is(err, errStop) {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/group")
			b.ReportMetric(float64(memory.HeapAlloc)/float64(n), "B/group")
		})
	}
}
