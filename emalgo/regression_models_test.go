package emalgo_test

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

// A scaleForm is one way to write the standard deviation of a random intercept.
type scaleForm struct {
	centred bool   // the latent variables are the effects, and not standard normal
	link    string // "free", "positive" or "log"
}

// addPositiveParam appends a parameter that starts at 1 on the given link, and returns its positive value.
func addPositiveParam(m *emalgo.Model, name, link string) *gorgonia.Node {
	param := ops.Scalar(m.Params[0].Graph(), name, 1.0)
	m.Params = append(m.Params, param)
	switch link {
	case "log":
		return ops.Exp(param)
	case "positive":
		m.Constraints = append(m.Constraints, emalgo.Positive(param))
	}
	return param
}

// A family is the log-density of the responses y. It may add parameters to the model.
type family func(m *emalgo.Model, y, predictor *gorgonia.Node) *gorgonia.Node

func normalFamily(link string) family {
	return func(m *emalgo.Model, y, mean *gorgonia.Node) *gorgonia.Node {
		return logpdf.Normal(y, mean, addPositiveParam(m, "sd", link))
	}
}

func bernoulliFamily(_ *emalgo.Model, y, logit *gorgonia.Node) *gorgonia.Node {
	return logpdf.BernoulliLogit(y, logit)
}

func poissonFamily(_ *emalgo.Model, y, logMean *gorgonia.Node) *gorgonia.Node {
	return logpdf.Poisson(y, ops.Exp(logMean))
}

const rowsPerGroup = 8

// buildRegression has an intercept, the columns as covariates, and a random intercept for each run of rowsPerGroup
// rows. Its parameters are beta, sigma and those of the family.
func buildRegression(form scaleForm, density family, y []float64, columns ...[]float64) emalgo.Model {
	var x []float64
	var group []int
	for i := range y {
		x, group = append(x, 1), append(group, i/rowsPerGroup)
		for _, column := range columns {
			x = append(x, column[i])
		}
	}
	g := gorgonia.NewGraph()
	beta, z := zeros(g, "beta", 1+len(columns)), zeros(g, "z", countLevels(group))
	m := emalgo.Model{Params: nodes{beta}, Latent: nodes{z}}
	sigma := addPositiveParam(&m, "sigma", form.link)
	effects, prior := z, logpdf.Normal(z, 0, sigma)
	if !form.centred {
		effects, prior = ops.Mul(sigma, z), logpdf.Normal(z, 0, 1)
	}
	design := ops.Const(g, x, len(y), 1+len(columns))
	predictor := ops.Add(ops.MatMul(design, beta), ops.Take(effects, ops.Const(g, group), 0))
	likelihood := density(&m, ops.Const(g, y), predictor)
	m.LogJoint = sumTerms(prior, likelihood)
	return m
}

// regressionData holds responses of three families for one standard normal covariate.
type regressionData struct{ x, predictor, normal, binary, counts []float64 }

func simulateRegression(seed uint64, groupCount int) (d regressionData) {
	random := newRandom(seed)
	for range groupCount {
		effect := 0.8 * random.NormFloat64()
		for range rowsPerGroup {
			x := random.NormFloat64()
			predictor := effect + 0.7*x
			d.x, d.predictor = append(d.x, x), append(d.predictor, predictor)
			d.normal = append(d.normal, predictor+random.NormFloat64())
			d.binary = append(d.binary, distuv.Bernoulli{P: sigmoid(predictor), Src: random}.Rand())
			d.counts = append(d.counts, distuv.Poisson{Lambda: math.Exp(predictor), Src: random}.Rand())
		}
	}
	return d
}

// computeNormalLogLik is the closed form for the intercept, the slope, sigma and sd.
func (d regressionData) computeNormalLogLik(theta []float64) (sum float64) {
	residuals := mapValues(d.normal, func(i int, y float64) float64 { return y - theta[0] - theta[1]*d.x[i] })
	for group := range slices.Chunk(residuals, rowsPerGroup) {
		sum += normalLogDensity(group, func(i, j int) float64 {
			return theta[2]*theta[2] + theta[3]*theta[3]*kronecker(i, j)
		})
	}
	return sum
}

// selectBinary returns the binary responses of some rows, for quadrature.
func (d regressionData) selectBinary(keep func(row int) bool) mixedData {
	kept := mixedData{p: 2, groupings: make([][]int, 1)}
	for i, y := range d.binary {
		if keep(i) {
			kept.y, kept.trials, kept.x = append(kept.y, y), append(kept.trials, 1), append(kept.x, 1, d.x[i])
			kept.groupings[0] = append(kept.groupings[0], i/rowsPerGroup)
		}
	}
	return kept
}

func mapValues(values []float64, f func(i int, x float64) float64) []float64 {
	mapped := make([]float64, len(values))
	for i, x := range values {
		mapped[i] = f(i, x)
	}
	return mapped
}

func applyAffine(values []float64, offset, factor float64) []float64 {
	return mapValues(values, func(_ int, x float64) float64 { return offset + factor*x })
}

func listKinds(estimates []emalgo.Estimate) (kinds []emalgo.Kind) {
	for _, e := range estimates {
		kinds = append(kinds, e.Kind)
	}
	return kinds
}

var (
	freeScale     = scaleForm{link: "free"}
	allScaleForms = []scaleForm{
		freeScale, {link: "positive"}, {link: "log"}, {true, "free"}, {true, "positive"}, {true, "log"},
	}
)
