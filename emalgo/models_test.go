package emalgo_test

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
)

type nodes = gorgonia.Nodes

func zeros(g *gorgonia.ExprGraph, name string, shape ...int) *gorgonia.Node {
	return ops.Zeros(g, name, gorgonia.Float64, shape...)
}

func sumTerms(terms ...*gorgonia.Node) *gorgonia.Node {
	sum := ops.Sum(terms[0])
	for _, term := range terms[1:] {
		sum = ops.Add(sum, ops.Sum(term))
	}
	return sum
}

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

// gammaModel is the Gamma model of Qiu and Wang (2020), with a term for each row.
func gammaModel(x []float64, scale float64) emalgo.Model {
	g := gorgonia.NewGraph()
	a, b, z := zeros(g, "a"), ops.Scalar(g, "b", scale), zeros(g, "z", len(x))
	shape := ops.Mul(10, ops.Sigmoid(ops.Add(a, ops.Mul(b, z))))
	l := ops.Add(logpdf.Normal(z, 0, 1), logpdf.Gamma(ops.Input(g, "x", x), shape, 1))
	return emalgo.Model{LogJoint: l, Params: nodes{a, b}, Latent: nodes{z}}
}

func simulateGamma(seed uint64, n int, a, b float64) []float64 {
	random, x := newRandom(seed), make([]float64, n)
	for i := range x {
		x[i] = distuv.Gamma{Alpha: 10 * sigmoid(a+b*random.NormFloat64()), Beta: 1, Src: random}.Rand()
	}
	return x
}

func gammaLogLik(x []float64) func([]float64) float64 {
	return func(theta []float64) (sum float64) {
		for _, x := range x {
			sum += math.Log(integrateNormal(func(z float64) float64 {
				return distuv.Gamma{Alpha: 10 * sigmoid(theta[0]+theta[1]*z), Beta: 1}.Prob(x)
			}))
		}
		return sum
	}
}

// mixedData holds binomial counts, with p covariates a row and a random intercept for each of one or more groupings.
type mixedData struct {
	y, trials, x []float64
	p            int
	groupings    [][]int
}

func countLevels(group []int) (n int) {
	for _, k := range group {
		n = max(n, k+1)
	}
	return n
}

// model is one scalar, with the effects gathered by their indices. Its parameters are beta and then the scales.
func (d mixedData) model(scale float64) emalgo.Model {
	g := gorgonia.NewGraph()
	beta := zeros(g, "beta", d.p)
	m := emalgo.Model{Params: nodes{beta}}
	logit := ops.MatMul(ops.Input(g, "x", d.x, len(d.y), d.p), beta)
	var terms nodes
	for k, group := range d.groupings {
		suffix := []string{"", "2"}[k]
		sigma, z := ops.Scalar(g, "sigma"+suffix, scale), zeros(g, "z"+suffix, countLevels(group))
		logit = ops.Add(logit, ops.Mul(sigma, ops.Take(z, ops.Const(g, group), 0)))
		m.Params, m.Latent, terms = append(m.Params, sigma), append(m.Latent, z), append(terms, logpdf.Normal(z, 0, 1))
	}
	m.LogJoint = sumTerms(append(terms, logpdf.BinomialLogit(ops.Const(g, d.y), ops.Const(g, d.trials), logit))...)
	return m
}

// designMatrixModel is the same for one grouping, in Gorgonia's own ops and with a design matrix for the effects.
func (d mixedData) designMatrixModel(scale float64) emalgo.Model {
	g, must := gorgonia.NewGraph(), gorgonia.Must
	input := func(name string, data []float64, shape ...int) *gorgonia.Node {
		return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data)),
			gorgonia.WithName(name))
	}
	n, groups := len(d.y), countLevels(d.groupings[0])
	design, constant := make([]float64, n*groups), d.sumLogBinomials()-float64(groups)*math.Log(2*math.Pi)/2
	for i, k := range d.groupings[0] {
		design[i*groups+k] = 1
	}
	beta := gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithShape(d.p), gorgonia.WithName("beta"),
		gorgonia.WithInit(gorgonia.Zeroes()))
	sigma := gorgonia.NewScalar(g, gorgonia.Float64, gorgonia.WithName("sigma"), gorgonia.WithValue(scale))
	z := gorgonia.NewVector(g, gorgonia.Float64, gorgonia.WithShape(groups), gorgonia.WithName("z"))

	effect := must(gorgonia.Mul(sigma, must(gorgonia.Mul(input("design", design, n, groups), z))))
	logit := must(gorgonia.Add(must(gorgonia.Mul(input("x", d.x, n, d.p), beta)), effect))
	l := must(gorgonia.Sub(
		must(gorgonia.Mul(input("y", d.y, n), logit)),
		must(gorgonia.Sum(must(gorgonia.HadamardProd(input("trials", d.trials, n), must(gorgonia.Softplus(logit))))))))
	prior := must(gorgonia.Mul(gorgonia.NewConstant(-0.5), must(gorgonia.Sum(must(gorgonia.Square(z))))))
	l = must(gorgonia.Add(must(gorgonia.Add(l, prior)), gorgonia.NewConstant(constant)))
	return emalgo.Model{LogJoint: l, Params: nodes{beta, sigma}, Latent: nodes{z}}
}

// sumLogBinomials is the sum of the log binomial coefficients.
func (d mixedData) sumLogBinomials() (sum float64) {
	for i, y := range d.y {
		sum += combin.LogGeneralizedBinomial(d.trials[i], y)
	}
	return sum
}

func listGroupRows(group []int) [][]int {
	rows := make([][]int, countLevels(group))
	for i, k := range group {
		rows[k] = append(rows[k], i)
	}
	return rows
}

// likelihood is that of some rows, given their effect, without the binomial coefficients.
func (d mixedData) likelihood(rows []int, beta []float64, effect float64) float64 {
	sum := 0.0
	for _, i := range rows {
		logit := effect + floats.Dot(d.x[i*d.p:][:d.p], beta[:d.p])
		sum += d.y[i]*logit - d.trials[i]*math.Log1p(math.Exp(logit))
	}
	return math.Exp(sum)
}

// logLik is exact, for one grouping.
func (d mixedData) logLik(theta []float64) (sum float64) {
	for _, rows := range listGroupRows(d.groupings[0]) {
		sum += math.Log(integrateNormal(func(z float64) float64 { return d.likelihood(rows, theta, theta[d.p]*z) }))
	}
	return sum + d.sumLogBinomials()
}

// simulateMixed makes groups of 2 to 6 rows in no order, with an intercept of −0.5 and a slope of 1.
func simulateMixed(seed uint64, groups int, sigma float64) mixedData {
	random := newRandom(seed)
	var group []int
	effects := make([]float64, groups)
	for k := range effects {
		effects[k] = sigma * random.NormFloat64()
		for range 2 + k%5 {
			group = append(group, k)
		}
	}
	random.Shuffle(len(group), func(i, j int) { group[i], group[j] = group[j], group[i] })
	d := mixedData{p: 2, groupings: [][]int{group}}
	for _, k := range group {
		x := random.NormFloat64()
		d.x, d.trials = append(d.x, 1, x), append(d.trials, 4)
		d.y = append(d.y, distuv.Binomial{N: 4, P: sigmoid(-0.5 + x + effects[k]), Src: random}.Rand())
	}
	return d
}

// raschModel has a term for each person, whose answers are a row of y.
func raschModel(y []float64, items int, scale float64) emalgo.Model {
	g, n := gorgonia.NewGraph(), len(y)/items
	b, a, z := zeros(g, "b", items), ops.Scalar(g, "a", scale), zeros(g, "z", n, 1)
	answers := logpdf.BernoulliLogit(ops.Input(g, "y", y, n, items), ops.Mul(a, ops.Sub(z, b)))
	l := ops.Add(ops.Sum(answers, 1), ops.Sum(logpdf.Normal(z, 0, 1), 1))
	return emalgo.Model{LogJoint: l, Params: nodes{b, a}, Latent: nodes{z}}
}

// sumLogJoint is a model with its log joint added up to one scalar.
func sumLogJoint(m emalgo.Model) emalgo.Model {
	m.LogJoint = ops.Sum(m.LogJoint)
	return m
}
