package modelcheck_test

import (
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/modelcheck"
)

// sumRows adds one term for each of rowCount observations, in a loop.
func sumRows(buildTerm func(row int) node) node {
	sum := buildTerm(0)
	for row := 1; row < rowCount; row++ {
		sum = ops.Add(sum, buildTerm(row))
	}
	return sum
}

// addToEachRow adds buildPrior(row) to the likelihood term of each row, in a loop.
func (b *builder) addToEachRow(buildPrior func(row int) node) node {
	terms := b.buildTerms()
	return sumRows(func(row int) node { return ops.Add(ops.Index(terms, 0, row), buildPrior(row)) })
}

func (b *builder) addSharedToEachRow(prior node) node {
	return b.addToEachRow(func(int) node { return prior })
}

func (b *builder) takeEffects() node { return b.takeByGroup(b.addLatent("u", 3)) }

func TestPriorInLoopIsRefused(t *testing.T) {
	runCases(t, modelcheck.CheckLogJoint, []modelCase{
		{"shared node", "counts logpdf.Normal(u, 0, tau) 12 times", func(b *builder) node {
			return b.addSharedToEachRow(ops.Sum(b.buildPrior()))
		}},
		{"negated", "12 times", func(b *builder) node { return ops.Neg(b.addSharedToEachRow(ops.Sum(b.buildPrior()))) }},
		{"rebuilt in each iteration", "12 times", func(b *builder) node {
			return b.addToEachRow(func(int) node { return ops.Sum(b.buildPrior()) })
		}},
		{"element of the prior", "4 times", func(b *builder) node {
			prior := b.buildPrior()
			return b.addToEachRow(func(row int) node { return ops.Index(prior, 0, row%3) })
		}},
		{"prior of an element", "4 times", func(b *builder) node {
			return b.addToEachRow(func(row int) node { return logpdf.Normal(ops.Index(b.addLatent("u", 3), 0, row%3), 0, 1) })
		}},
		{"prior on a parameter", "12 times", func(b *builder) node {
			return b.addSharedToEachRow(logpdf.Laplace(b.addParam("mu"), 0, 10))
		}},
		{"hand-written", "a density of u", func(b *builder) node {
			return b.addSharedToEachRow(ops.Sum(halveSquare(b.addLatent("u", 3))))
		}},
	})
}

func TestPriorAtRepeatedElementsIsRefused(t *testing.T) {
	runCases(t, modelcheck.CheckLogJoint, []modelCase{
		{"Take", "4 times", func(b *builder) node { return ops.Add(b.buildTerms(), logpdf.Normal(b.takeEffects(), 0, 1)) }},
		{"standardised column", "4 times", func(b *builder) node {
			centred := ops.Sub(ops.Reshape(b.takeEffects(), rowCount, 1), b.addParam("mu"))
			return logpdf.Normal(ops.Div(centred, b.addParam("tau")), 0, 1)
		}},
		{"mean of each group", "4 times", func(b *builder) node {
			groups := ops.Const(b.g, []int{0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2})
			return logpdf.Normal(ops.Take(b.addLatent("u", 3), groups, 0), ops.Take(b.addParam("m", 3), groups, 0), 1)
		}},
		{"vector effects", "4 times", func(b *builder) node {
			return logpdf.Normal(b.takeByGroup(b.addLatent("u", 3, 2)), b.addParam("m", 2), b.addParam("tau", 2))
		}},
		{"multivariate", "4 times", func(b *builder) node {
			return logpdf.MultivariateNormal(b.takeByGroup(b.addLatent("u", 3, 2)), 0, b.addParam("factor", 2, 2))
		}},
		{"Expand", "4 times", func(b *builder) node {
			u := ops.Expand(b.addLatent("u", 3, 1), 3, 4)
			return ops.Add(logpdf.Normal(u, 0, 1), logpdf.PoissonLog(b.addData("y", 3, 4), u))
		}},
		{"hand-written", "a density of Take(u", func(b *builder) node {
			return ops.Sub(b.buildTerms(), ops.Square(b.takeEffects()))
		}},
	})
}

func TestSinglyCountedDensitiesAreAccepted(t *testing.T) {
	runCases(t, modelcheck.CheckLogJoint, []modelCase{
		{"prior divided in a loop", "", func(b *builder) node {
			return b.addSharedToEachRow(ops.Div(ops.Sum(b.buildPrior()), rowCount))
		}},
		{"prior times a count", "", func(b *builder) node { return ops.Mul(rowCount, ops.Sum(b.buildPrior())) }},
		{"each element once", "", func(b *builder) node {
			return sumRows(func(row int) node { return logpdf.Normal(ops.Index(b.addLatent("z", rowCount), 0, row), 0, 1) })
		}},
		{"tempered likelihood", "", func(b *builder) node {
			prior := ops.Sum(b.buildPrior())
			return ops.Add(prior, ops.Mul(0.7, ops.Sub(ops.Add(prior, ops.Sum(b.buildTerms())), prior)))
		}},
		{"complementary masks", "", func(b *builder) node {
			prior, mask := b.buildPrior(), b.addData("mask", 3)
			return ops.Add(ops.Where(mask, prior, 0), ops.Where(ops.Sub(1, mask), prior, 0))
		}},
		{"tied measurements", "", func(b *builder) node {
			return sumRows(func(row int) node { return logpdf.Normal(b.addLatent("z"), row%2, 1) })
		}},
		{"tied counts", "", func(b *builder) node {
			term := logpdf.Poisson(3, b.addLatent("rate"))
			return sumRows(func(int) node { return term })
		}},
		{"log-determinant in a loop", "", func(b *builder) node {
			sigma, y := b.addLatent("sigma", 3), b.addData("y", rowCount, 3)
			normaliser := ops.Sum(ops.Log(sigma))
			return sumRows(func(row int) node {
				return ops.Sub(ops.Sum(halveSquare(ops.Div(ops.Index(y, 0, row), sigma))), normaliser)
			})
		}},
		{"expanded square in a loop", "", func(b *builder) node {
			mu, y := b.addLatent("mu", 3), b.addData("y", rowCount, 3)
			square := ops.Sum(halveSquare(mu))
			return sumRows(func(row int) node { return ops.Add(ops.MatMul(ops.Index(y, 0, row), mu), square) })
		}},
		{"expanded square by group", "", func(b *builder) node {
			return ops.Sub(ops.Mul(b.addData("y", rowCount), b.takeEffects()), ops.Square(b.takeEffects()))
		}},
		{"measurements", "", func(b *builder) node { return logpdf.Normal(b.takeEffects(), b.addData("y", rowCount), 1) }},
		{"scale of each row", "", func(b *builder) node { return logpdf.Normal(b.takeEffects(), 0, b.addData("s", rowCount)) }},
		{"reshaped measurements", "", func(b *builder) node {
			return logpdf.Normal(b.takeEffects(), ops.Reshape(b.addData("y", 3, 4), rowCount), 1)
		}},
		{"expanded measurements", "", func(b *builder) node {
			return logpdf.Normal(ops.Expand(b.addLatent("u", 3, 1), 3, 4), b.addData("y", 4), 1)
		}},
		{"measurements expanded on two axes", "", func(b *builder) node {
			return logpdf.Normal(ops.Expand(b.addLatent("z"), 3, 4), b.addData("y", 3, 4), 1)
		}},
		{"edges of a graph", "", func(b *builder) node {
			u := b.addLatent("u", 3)
			from, to := ops.Const(b.g, []int{0, 0, 1, 1, 2}), ops.Const(b.g, []int{1, 2, 0, 2, 0})
			return logpdf.Normal(ops.Take(u, from, 0), ops.Mul(0.5, ops.Take(u, to, 0)), 1)
		}},
		{"permutation", "", func(b *builder) node {
			return logpdf.Normal(ops.Take(b.addLatent("u", 3), ops.Const(b.g, []int{2, 0, 1}), 0), 0, 1)
		}},
		{"divided by the group size", "", func(b *builder) node { return ops.Div(logpdf.Normal(b.takeEffects(), 0, 1), 4) }},
		{"weight of each row", "", func(b *builder) node {
			return ops.Mul(b.addData("weights", rowCount), logpdf.Normal(b.takeEffects(), 0, 1))
		}},
		{"first row of each group", "", func(b *builder) node {
			return ops.Where(b.addData("isFirst", rowCount), logpdf.Normal(b.takeEffects(), 0, 1), 0)
		}},
		{"Gorgonia's broadcast residuals", "", func(b *builder) node {
			residuals := must(gorgonia.BroadcastSub(b.addLatent("u", 3, 1), b.addData("y", 3, 4), []byte{1}, nil))
			return must(gorgonia.Sum(must(gorgonia.Square(residuals))))
		}},
	})
}
