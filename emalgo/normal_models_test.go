package emalgo_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

// growthData holds responses in the hundreds, far from any naive start, with an intercept and a slope for each subject.
type growthData struct {
	y, day  []float64
	subject []int
}

func simulateGrowth(seed uint64) (d growthData) {
	random := newRandom(seed)
	for k := range 24 {
		first, second := random.NormFloat64(), random.NormFloat64()
		for day := range 7 + k%4 {
			mean := 250 + 30*first + (10+3*first+5*second)*float64(day)
			d.y, d.day = append(d.y, mean+20*random.NormFloat64()), append(d.day, float64(day))
			d.subject = append(d.subject, k)
		}
	}
	return d
}

// model has the parameters beta, Sigma and sd. Its latent variables are the effects if centred, or else standardised.
func (d growthData) model(scale float64, centred bool) emalgo.Model {
	g := gorgonia.NewGraph()
	beta, sd, z := zeros(g, "beta", 2), ops.Scalar(g, "sd", scale), zeros(g, "z", countLevels(d.subject), 2)
	sigma := ops.Input(g, "Sigma", []float64{scale, 0, 0, scale}, 2, 2)
	effects, prior := z, logpdf.MultivariateNormal(z, 0, ops.Cholesky(sigma))
	if !centred {
		effects, prior = ops.MatMul(z, ops.Transpose(ops.Cholesky(sigma))), logpdf.Normal(z, 0, 1)
	}
	local := ops.Take(ops.Add(effects, beta), ops.Const(g, d.subject), 0)
	mean := ops.Add(ops.Index(local, 1, 0), ops.Mul(ops.Index(local, 1, 1), ops.Const(g, d.day)))
	return emalgo.Model{
		LogJoint: sumTerms(prior, logpdf.Normal(ops.Const(g, d.y), mean, sd)),
		Params:   nodes{beta, sigma, sd}, Latent: nodes{z},
		Constraints: []emalgo.Constraint{emalgo.Covariance(sigma), emalgo.Positive(sd)},
	}
}

// logLik is the closed form, for β₀, β₁, Σ₀₀, Σ₁₀, Σ₁₁ and the errors' deviation.
func (d growthData) logLik(theta []float64) (sum float64) {
	for _, rows := range listGroupRows(d.subject) {
		var residuals []float64
		for _, i := range rows {
			residuals = append(residuals, d.y[i]-theta[0]-theta[1]*d.day[i])
		}
		sum += normalLogDensity(residuals, func(i, j int) float64 {
			s, t := d.day[rows[i]], d.day[rows[j]]
			return theta[2] + theta[3]*(s+t) + theta[4]*s*t + theta[5]*theta[5]*kronecker(i, j)
		})
	}
	return sum
}

func TestCorrelatedInterceptAndSlope(t *testing.T) {
	d := simulateGrowth(1)
	expected := maximise(t, d.logLik, 250, 10, 900, 90, 34, 20)
	const upperIndex = 3
	for name, centred := range map[string]bool{"centred": true, "standardised": false} {
		t.Run(name, func(t *testing.T) {
			checkSeeds(t, expected, func(scale float64) emalgo.Model { return d.model(scale, centred) }, upperIndex)
		})
	}
}

// The subjects do not differ in slope, and the best covariance matrix has a correlation of 1.
func TestSingularCovarianceIsAtABoundary(t *testing.T) {
	d, random := simulateGrowth(1), newRandom(1)
	var effects [24]float64
	for k := range effects {
		effects[k] = random.NormFloat64()
	}
	for i, k := range d.subject {
		d.y[i] = 5 + d.day[i] + effects[k] + random.NormFloat64()
	}
	rankOne := maximise(t, func(p []float64) float64 {
		return d.logLik([]float64{p[0], p[1], p[2], p[3], p[3] * p[3] / p[2], p[4]})
	}, 4.8, 1, 0.7, 0.02, 1)
	res := mustFit(t, d.model(1, true), 0)
	if rankOne.check(t, res, 3, 5); res.Estimates[5].Kind != emalgo.AtBoundary {
		t.Errorf("no boundary is reported:\n%v", res)
	}
}

// crossedData has normal errors and one observation for each pair of a row and a column.
type crossedData struct {
	y             []float64
	rows, columns int
}

func simulateCrossed(seed uint64, rows, columns int) crossedData {
	random, d := newRandom(seed), crossedData{rows: rows, columns: columns}
	effects := make([]float64, columns)
	for j := range effects {
		effects[j] = 2 * random.NormFloat64()
	}
	for range rows {
		local := random.NormFloat64()
		for _, effect := range effects {
			d.y = append(d.y, 23+local+effect+0.5*random.NormFloat64())
		}
	}
	return d
}

func (d crossedData) model(scale float64) emalgo.Model {
	g := gorgonia.NewGraph()
	mean, sd := zeros(g, "mean"), ops.Scalar(g, "sd", scale)
	a, b := ops.Scalar(g, "a", scale), ops.Scalar(g, "b", scale)
	u, v := zeros(g, "u", d.rows, 1), zeros(g, "v", d.columns)
	y := logpdf.Normal(ops.Const(g, d.y, d.rows, d.columns), ops.Add(mean, ops.Add(ops.Mul(a, u), ops.Mul(b, v))), sd)
	return emalgo.Model{
		LogJoint: sumTerms(y, logpdf.Normal(u, 0, 1), logpdf.Normal(v, 0, 1)),
		Params:   nodes{mean, a, b, sd}, Latent: nodes{u, v},
		Constraints: []emalgo.Constraint{emalgo.Positive(sd)},
	}
}

// logLik is the closed form of the analysis of variance.
func (d crossedData) logLik(theta []float64) float64 {
	r, c := float64(d.rows), float64(d.columns)
	rowMeans, columnMeans, grand := make([]float64, d.rows), make([]float64, d.columns), 0.0
	for i, y := range d.y {
		rowMeans[i/d.columns] += y / c
		columnMeans[i%d.columns] += y / r
		grand += y / r / c
	}
	var squares [4]float64
	for i, y := range d.y {
		row, column := rowMeans[i/d.columns]-grand, columnMeans[i%d.columns]-grand
		for k, x := range []float64{grand - theta[0], row, column, y - grand - row - column} {
			squares[k] += x * x
		}
	}
	a, b, e := c*theta[1]*theta[1], r*theta[2]*theta[2], theta[3]*theta[3]
	degreesOfFreedom, sum := []float64{1, r - 1, c - 1, (r - 1) * (c - 1)}, 0.0
	for k, variance := range []float64{a + b + e, a + e, b + e, e} {
		sum -= (degreesOfFreedom[k]*math.Log(2*math.Pi*variance) + squares[k]/variance) / 2
	}
	return sum
}

func TestCrossedEffects(t *testing.T) {
	for name, rows := range map[string]int{"small": 12, "wide": 30} {
		t.Run(name, func(t *testing.T) {
			if name == "wide" && !*long {
				t.Skip("needs -long")
			}
			d := simulateCrossed(2, rows, 6)
			checkSeeds(t, maximise(t, d.logLik, 23, 1, 2, 0.5), d.model)
		})
	}
}

// oneWayModel has normal errors and centred effects, whose density is singular when their scale is zero.
func oneWayModel(y []float64, groups int) emalgo.Model {
	g := gorgonia.NewGraph()
	mean, between, within, u := zeros(g, "mean"), zeros(g, "between"), zeros(g, "within"), zeros(g, "u", groups, 1)
	errors := logpdf.Normal(ops.Const(g, y, groups, len(y)/groups), u, within)
	return emalgo.Model{
		LogJoint: sumTerms(errors, logpdf.Normal(u, mean, between)),
		Params:   nodes{mean, between, within}, Latent: nodes{u},
		Constraints: []emalgo.Constraint{emalgo.Positive(between), emalgo.Positive(within)},
	}
}

func TestPositiveScaleAtItsBound(t *testing.T) {
	// The between-group variance is below its expectation under independence, so the fit is that of independent
	// observations.
	y := []float64{1, 5, 3.2, 4, 2, 2.7, 0, 6, 3.3, 2.5, 3.5, 2.9, 5.5, 1, 2.4}
	expected := maximise(t, func(theta []float64) (sum float64) {
		for _, y := range y {
			sum += normalLogDensity([]float64{y - theta[0]}, func(_, _ int) float64 { return theta[1] * theta[1] })
		}
		return sum
	}, 3, 1.5)
	for _, seed := range listSeeds() {
		res := mustFit(t, oneWayModel(y, 5), seed)
		expected.check(t, res, 1)
		if e := res.Estimates[1]; e.Kind != emalgo.AtBoundary || e.Value > 0.03 {
			t.Errorf("the scale is not at its bound:\n%v", res)
		}
	}
}

func TestConfoundedVariancesAreUnidentified(t *testing.T) {
	res := mustFit(t, oneWayModel([]float64{1, 5, 3.2, 4, 2, 2.7, 0, 6, 3.3, 2.5}, 10), 0)
	if !strings.Contains(res.String(), "singular in between, within") || res.Estimates[0].Kind != emalgo.Regular {
		t.Errorf("one observation a group cannot separate the variances:\n%v", res)
	}
}

func TestPosteriorOfNormalEffects(t *testing.T) {
	y := []float64{1, 2, 1.5, 4, 6, 5, 0, -1, 1, 3, 2.5, 4, 7, 6, 8.5}
	res := mustFit(t, oneWayModel(y, 5), 0)
	mean, between, within := res.Estimates[0].Value, res.Estimates[1].Value, res.Estimates[2].Value
	variance := 1 / (3/(within*within) + 1/(between*between))
	for k, group := range slices.Collect(slices.Chunk(y, 3)) {
		expected := variance * ((group[0]+group[1]+group[2])/(within*within) + mean/(between*between))
		u := res.Latent[0]
		if math.Abs(u.Mean[k]-expected) > 0.01 || math.Abs(u.StdDev[k]/math.Sqrt(variance)-1) > 0.01 {
			t.Errorf("group %d: %g ± %g, expected %g ± %g", k, u.Mean[k], u.StdDev[k], expected, math.Sqrt(variance))
		}
	}
}
