package modelcheck_test

import (
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/modelcheck"
)

// buildPrior and buildTerms make a random-intercept model of 3 groups.
func (b *builder) buildPrior() node { return logpdf.Normal(b.addLatent("u", 3), 0, b.addParam("tau")) }

func (b *builder) buildResiduals() node {
	return ops.Sub(b.addData("y", rowCount), ops.Add(b.addParam("mu"), b.takeByGroup(b.addLatent("u", 3))))
}

func (b *builder) buildTerms() node { return logpdf.Normal(b.buildResiduals(), 0, b.addParam("sigma")) }

func halveSquare(x node) node { return ops.Mul(-0.5, ops.Square(x)) }

func TestRepeatedDensityIsRefused(t *testing.T) {
	const scalarPrior = "counts Sum(logpdf.Normal(u, 0, tau)) (a scalar) 12 times"
	runCases(t, modelcheck.CheckLogJoint, []modelCase{
		{"Add", scalarPrior, func(b *builder) node { return ops.Add(ops.Sum(b.buildPrior()), b.buildTerms()) }},
		{"Neg and Sub", "(a scalar) 12 times", func(b *builder) node {
			return ops.Neg(ops.Sub(ops.Neg(b.buildTerms()), ops.Sum(b.buildPrior())))
		}},
		{"nested under Sum and a temperature", "(a scalar) 12 times", func(b *builder) node {
			inner := ops.Sum(ops.Add(b.buildTerms(), ops.Add(ops.Sum(b.buildPrior()), 1)))
			return ops.Div(ops.Add(inner, ops.Log(b.addParam("tau"))), 2)
		}},
		{"named node", "counts log prior (a scalar)", func(b *builder) node {
			prior := ops.Sum(b.buildPrior())
			gorgonia.WithName("log prior")(prior)
			return ops.Add(prior, b.buildTerms())
		}},
		{"under a mask", "(a scalar) 12 times", func(b *builder) node {
			return ops.Where(b.addData("observed", rowCount), ops.Add(ops.Sum(b.buildPrior()), b.buildTerms()), 0)
		}},
		{"summed likelihood", "(a scalar) 3 times", func(b *builder) node {
			return ops.Add(b.buildPrior(), ops.Sum(b.buildTerms()))
		}},
		{"prior on a parameter", "logpdf.Laplace(mu, 0, 10) (a scalar)", func(b *builder) node {
			terms := ops.Add(b.buildTerms(), logpdf.Laplace(b.addParam("mu"), 0, 10))
			return ops.Add(ops.Sum(terms), ops.Sum(b.buildPrior()))
		}},
		{"hand-written prior on a scalar", "(a scalar) 12 times", func(b *builder) node {
			z := b.addLatent("z")
			return ops.Add(halveSquare(ops.Div(z, 10)), halveSquare(ops.Sub(b.addData("y", rowCount), z)))
		}},
		{"hand-written Cauchy prior", "(a scalar) 12 times", func(b *builder) node {
			return ops.Sub(b.buildTerms(), ops.Sum(ops.Log1p(ops.Square(b.addLatent("u", 3)))))
		}},
		{"prior of each group", "(shape (3, 1)) 4 times", func(b *builder) node {
			u := b.addLatent("u", 3, 1)
			return ops.Sum(ops.Add(logpdf.Normal(u, 0, 1), logpdf.PoissonLog(b.addData("y", 3, 4), u)), 1)
		}},
		{"hand-written prior of each group", "(shape (3, 1)) 4 times", func(b *builder) node {
			u := b.addLatent("u", 3, 1)
			return ops.Add(ops.Div(halveSquare(u), ops.Square(b.addParam("tau"))), halveSquare(ops.Sub(b.addData("y", 3, 4), u)))
		}},
		{"prior taken by group", "(shape (3)) 4 times", func(b *builder) node {
			return ops.Add(b.takeByGroup(b.buildPrior()), b.buildTerms())
		}},
		{"prior inside Batch", "12 times", func(b *builder) node {
			y, z := b.addData("y"), b.addLatent("z")
			one := ops.Add(logpdf.Normal(z, 0, 1), logpdf.Normal(y, z, 1))
			return ops.Batch(one, ops.Args{y: b.addData("rows", rowCount)})
		}},
		{"Gorgonia's logistic regression", "(a scalar) 12 times", func(b *builder) node {
			w := b.addLatent("w", 2)
			logit := must(gorgonia.Mul(b.addData("x", rowCount, 2), w))
			terms := must(gorgonia.Sub(
				must(gorgonia.HadamardProd(b.addData("y", rowCount), logit)), must(gorgonia.Softplus(logit))))
			prior := must(gorgonia.Mul(gorgonia.NewConstant(0.5), must(gorgonia.Sum(must(gorgonia.Square(w))))))
			return must(gorgonia.Sum(must(gorgonia.Sub(terms, prior))))
		}},
		{"Gorgonia's BroadcastAdd", "4 times", func(b *builder) node {
			prior := must(gorgonia.Square(b.addLatent("u", 3, 1)))
			terms := ops.Square(ops.Sub(b.addData("y", 3, 4), b.addLatent("u")))
			return must(gorgonia.BroadcastAdd(prior, terms, []byte{1}, nil))
		}},
	})
}

func TestNormalisersAreAccepted(t *testing.T) {
	runCases(t, modelcheck.CheckLogJoint, []modelCase{
		{"two sums", "", func(b *builder) node { return ops.Add(ops.Sum(b.buildPrior()), ops.Sum(b.buildTerms())) }},
		{"log scale and constant", "", func(b *builder) node {
			sigma := b.addLatent("sigma")
			return ops.Sub(ops.Sub(halveSquare(ops.Div(b.buildResiduals(), sigma)), ops.Log(sigma)), 0.92)
		}},
		{"latent log scale of each group", "", func(b *builder) node {
			logScale := b.addLatent("s", 3, 1)
			return ops.Sub(halveSquare(ops.Mul(b.addData("y", 3, 4), ops.Exp(ops.Neg(logScale)))), logScale)
		}},
		{"log-sum-exp", "", func(b *builder) node {
			return ops.Sub(b.takeByGroup(b.addLatent("u", 3)), ops.LogSumExp(b.addLatent("u")))
		}},
		{"log-determinant", "", func(b *builder) node {
			sigma := b.addLatent("sigma", 3)
			return ops.Sub(ops.Sum(halveSquare(ops.Div(b.addData("y", rowCount, 3), sigma)), 1), ops.Sum(ops.Log(sigma)))
		}},
		{"Dirichlet", "", func(b *builder) node {
			alpha := b.addLatent("alpha", 3)
			normaliser := ops.Sub(ops.Lgamma(ops.Sum(alpha)), ops.Sum(ops.Lgamma(alpha)))
			return ops.Add(ops.MatMul(ops.Log(b.addData("x", rowCount, 3)), ops.Sub(alpha, 1)), normaliser)
		}},
		{"Poisson rate of each group", "", func(b *builder) node {
			u := b.addLatent("u", 3, 1)
			return ops.Sub(ops.Mul(b.addData("y", 3, 4), u), ops.Exp(u))
		}},
		{"expanded square", "", func(b *builder) node {
			mu := b.addLatent("mu")
			return ops.Add(ops.Mul(b.addData("y", rowCount), mu), halveSquare(mu))
		}},
		{"expanded squared distance", "", func(b *builder) node {
			mu := b.addLatent("mu", 3)
			return ops.Add(ops.MatMul(b.addData("x", rowCount, 3), mu), ops.Sum(halveSquare(mu)))
		}},
		{"symmetric mixture", "", func(b *builder) node {
			y, mu := b.addData("y", rowCount), b.addLatent("mu")
			logCosh := ops.LogAddExp(ops.Mul(y, mu), ops.Neg(ops.Mul(y, mu)))
			return ops.Add(ops.Add(halveSquare(y), halveSquare(mu)), logCosh)
		}},
		{"prior divided among the terms", "", func(b *builder) node {
			return ops.Add(ops.Div(ops.Sum(b.buildPrior()), rowCount), b.buildTerms())
		}},
		{"precision divided among the terms", "", func(b *builder) node {
			prior := ops.Div(ops.Mul(50, ops.Sum(ops.Square(b.addLatent("u", 3)))), ops.Scalar(b.g, "n", rowCount))
			return ops.Sub(b.buildTerms(), prior)
		}},
		{"mean prior in each term", "", func(b *builder) node {
			z := b.addLatent("z", rowCount)
			return ops.Add(ops.Mean(logpdf.Normal(z, 0, 1)), logpdf.Normal(b.addData("y", rowCount), z, 1))
		}},
		{"prior in each mixture component", "", func(b *builder) node {
			z := b.addLatent("z", rowCount, 1)
			components := logpdf.Normal(b.addData("y", rowCount, 1), ops.Add(z, b.addParam("mu", 3)), 1)
			return ops.LogSumExp(ops.Add(logpdf.Normal(z, 0, 1), components), 1)
		}},
		{"geometric", "", func(b *builder) node {
			p := b.addLatent("p")
			return ops.Add(logpdf.Bernoulli(1, p), ops.Mul(b.addData("y", rowCount), logpdf.Bernoulli(0, p)))
		}},
		{"table of probabilities", "", func(b *builder) node {
			return b.takeByGroup(logpdf.Poisson(b.addData("counts", 3), b.addLatent("rate")))
		}},
	})
}

func TestRepeatedPenaltyOnParamsIsAccepted(t *testing.T) {
	cases := []modelCase{{"penalty in each term", "", func(b *builder) node {
		return ops.Sub(ops.Square(b.addParam("mu")), b.buildTerms())
	}}}
	runCases(t, modelcheck.CheckPotential, cases)
	runCases(t, modelcheck.CheckCost, append(cases, modelCase{"mean of loss and penalty", "", func(b *builder) node {
		return ops.Mean(ops.Add(ops.Square(b.buildResiduals()), ops.Sum(ops.Square(b.addParam("w", 3)))))
	}}))
}

func TestMeanOfLogDensity(t *testing.T) {
	const refused = "use Sum instead of Mean"
	squareLatent := func(b *builder, shape ...int) node { return ops.Square(b.addLatent("z", shape...)) }
	runCases(t, modelcheck.CheckPotential, []modelCase{
		{"ops.Mean", "in Mean(logpdf.Normal(Sub(y, …), 0, sigma)), so each has weight 0.0833", func(b *builder) node {
			return ops.Neg(ops.Mean(b.buildTerms()))
		}},
		{"likelihood beside a summed prior", refused, func(b *builder) node {
			return ops.Add(ops.Mean(halveSquare(b.buildResiduals())), ops.Sum(b.buildPrior()))
		}},
		{"two densities", refused, func(b *builder) node { return ops.Mean(logpdf.Normal(b.addLatent("z", 2), 0, 1)) }},
		{"within each row", refused, func(b *builder) node { return ops.Mul(0.5, ops.Mean(squareLatent(b, 3, 4), 1)) }},
		{"gorgonia.Mean of a vector", refused, func(b *builder) node { return must(gorgonia.Mean(squareLatent(b, 8))) }},
		{"gorgonia.Mean of a matrix", refused, func(b *builder) node { return must(gorgonia.Mean(squareLatent(b, 3, 4))) }},

		{"normal of 2 elements", "", func(b *builder) node { return ops.Div(ops.Sum(squareLatent(b, 2)), 2) }},
		{"temperature", "", func(b *builder) node { return ops.Div(ops.Sum(b.buildTerms()), rowCount) }},
		{"mean times the count", "", func(b *builder) node { return ops.Mul(rowCount, ops.Mean(b.buildTerms())) }},
		{"mean times an input", "", func(b *builder) node {
			return ops.Mul(ops.Scalar(b.g, "n", 1000.0), ops.Mean(b.buildTerms()))
		}},
		{"scaled terms of a minibatch", "", func(b *builder) node {
			return ops.Mean(ops.Add(ops.Sum(b.buildPrior()), ops.Mul(1000, b.buildTerms())))
		}},
		{"soft constraint on the mean", "", func(b *builder) node {
			return ops.Add(ops.Sum(b.buildPrior()), ops.Square(ops.Mean(b.addLatent("u"))))
		}},
		{"mean field", "", func(b *builder) node {
			z := b.addLatent("z", 5)
			coupling := ops.Mean(ops.Cos(ops.Sub(ops.ExpandDims(z, 1), z)))
			return ops.Add(ops.Sum(ops.Square(z)), ops.Add(ops.Mean(z), coupling))
		}},
		{"Monte Carlo expectation", "", func(b *builder) node {
			return ops.Mean(ops.Square(ops.Sub(b.addLatent("z"), ops.Normal(b.g, gorgonia.Float64, 100))))
		}},
		{"mean of the parameters", "", func(b *builder) node {
			return ops.Add(ops.Sum(b.buildPrior()), ops.Mean(logpdf.Normal(b.addParam("w", 3), 0, 1)))
		}},
	})
}
