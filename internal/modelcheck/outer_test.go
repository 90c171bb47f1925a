package modelcheck_test

import (
	"fmt"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/modelcheck"
)

// predict is a linear predictor of shape (n), or (n, columns) if columns is given.
func (b *builder) predict(columns ...int) node {
	return ops.MatMul(b.addFeed("x", rowCount, 2), b.addParam("w", append([]int{2}, columns...)...))
}

func subtractPairs(a, b node) node { return ops.Sub(ops.ExpandDims(a, 1), b) }

func TestCrossedResponseIsRefused(t *testing.T) {
	const refused = "which broadcast to (12, 12)"
	runCases(t, modelcheck.CheckCost, []modelCase{
		{"density", "combines y of shape (12, 1) with MatMul(x, w) of shape (12)", func(b *builder) node {
			return logpdf.Normal(b.addFeed("y", rowCount, 1), b.predict(), b.addParam("sigma"))
		}},
		{"column predictor", "MatMul(x, w) of shape (12, 1) with y of shape (12)", func(b *builder) node {
			return ops.Mean(ops.Square(ops.Sub(b.predict(1), b.addFeed("y", rowCount))))
		}},
		{"row response", refused, func(b *builder) node {
			return ops.Norm(ops.Sub(b.predict(1), b.addFeed("y", 1, rowCount)), 2)
		}},
		{"weighted Huber loss", refused, func(b *builder) node {
			r := ops.Abs(ops.Sub(b.predict(), b.addFeed("y", rowCount, 1)))
			loss := ops.Where(ops.Less(r, 1), ops.Div(ops.Square(r), 2), ops.Sub(r, 0.5))
			return ops.Sqrt(ops.Mean(ops.Mul(loss, b.addFeed("weight", rowCount))))
		}},
		{"cross-entropy", refused, func(b *builder) node {
			y, p := b.addFeed("y", rowCount, 1), ops.Sigmoid(b.predict())
			return ops.Neg(ops.Mean(ops.Add(ops.Mul(y, ops.Log(p)), ops.Mul(ops.Sub(1, y), ops.Log(ops.Sub(1, p))))))
		}},
		{"sum along one axis", refused, func(b *builder) node {
			return ops.Mean(ops.Sum(ops.Square(ops.Sub(b.predict(), b.addFeed("y", rowCount, 1))), 1))
		}},
		{"classes", "y of shape (12, 1) with MatMul(x, w) of shape (12, 3)", func(b *builder) node {
			return ops.Mean(logpdf.CategoricalLogit(b.addFeed("y", rowCount, 1), b.predict(3)))
		}},
		{"trials", refused, func(b *builder) node {
			return logpdf.BinomialLogit(b.addFeed("y", rowCount, 1), b.addFeed("trials", rowCount), b.predict())
		}},
		{"latent predictor and constant response", refused, func(b *builder) node {
			z, y := b.addLatent("z", rowCount), ops.Const(b.g, make([]int, rowCount), rowCount, 1)
			return ops.Add(ops.Sum(logpdf.PoissonLog(y, z)), ops.Sum(logpdf.Normal(z, 0, 1)))
		}},
		{"two parts of a predictor", refused, func(b *builder) node {
			return logpdf.Normal(b.addFeed("y", rowCount), ops.Add(b.predict(1), b.takeByGroup(b.addLatent("u", 3))), 1)
		}},
		{"inside Call", refused, func(b *builder) node {
			loss := ops.Mean(ops.Square(ops.Sub(b.predict(), b.addFeed("y", rowCount, 1))))
			return ops.Call(loss, ops.Args{b.addParam("w"): ops.Exp(b.addParam("log w", 2))})
		}},
	})
}

func TestDeliberateBroadcastIsAccepted(t *testing.T) {
	buildComponents := func(b *builder) node {
		return logpdf.Normal(b.addData("y", rowCount, 1), b.addParam("mu", rowCount), 1)
	}
	runCases(t, modelcheck.CheckLogJoint, []modelCase{
		{"equal shapes", "", func(b *builder) node { return logpdf.Normal(b.addFeed("y", rowCount, 1), b.predict(1), 1) }},
		{"Gorgonia's Sub, which does not broadcast", "", func(b *builder) node {
			return must(gorgonia.Square(must(gorgonia.Sub(b.predict(), b.addFeed("y", rowCount, 1)))))
		}},
		{"mixture", "", func(b *builder) node { return ops.LogSumExp(buildComponents(b), 1) }},
		{"mixture by Exp and Sum", "", func(b *builder) node { return ops.Log(ops.Mean(ops.Exp(buildComponents(b)), 1)) }},
		{"responsibilities", "", func(b *builder) node {
			return ops.Sum(ops.Mul(b.addData("r", rowCount, rowCount), buildComponents(b)))
		}},
		{"soft assignments", "", func(b *builder) node {
			components := buildComponents(b)
			return ops.Sum(ops.Mul(ops.Softmax(components, 1), components))
		}},
		{"independent chains", "", func(b *builder) node {
			return ops.Sum(logpdf.Normal(b.addData("y", rowCount), b.addLatent("z", rowCount, 1), 1), 1)
		}},
		{"item responses", "", func(b *builder) node {
			logit := ops.Sub(b.addLatent("z", rowCount, 1), b.addParam("difficulty", rowCount))
			return logpdf.BernoulliLogit(b.addData("y", rowCount, rowCount), logit)
		}},
		{"item responses with known difficulties", "", func(b *builder) node {
			logit := ops.Sub(b.addLatent("z", rowCount, 1), b.addData("difficulty", rowCount))
			return ops.Sub(ops.Mul(b.addData("y", rowCount, rowCount), logit), ops.Softplus(logit))
		}},
		{"radial basis", "", func(b *builder) node {
			kernel := ops.Exp(halveSquare(subtractPairs(b.addData("x", rowCount), b.addParam("centres", rowCount))))
			return logpdf.Normal(b.addData("y", rowCount), ops.MatMul(kernel, b.addParam("w", rowCount)), 1)
		}},
		{"kernel matrix", "", func(b *builder) node {
			x, z := b.addData("x", rowCount), b.addLatent("z", rowCount)
			return ops.Sum(ops.Mul(ops.Mul(ops.Exp(halveSquare(subtractPairs(x, x))), z), ops.ExpandDims(z, 1)))
		}},
		{"energy distance", "", func(b *builder) node {
			z := b.addParam("z", rowCount)
			return ops.Sub(ops.Mul(2, ops.Abs(subtractPairs(b.addData("y", rowCount), z))), ops.Abs(subtractPairs(z, z)))
		}},
		{"ranking", "", func(b *builder) node {
			score, y := b.predict(), b.addFeed("y", rowCount)
			return ops.Mean(ops.Mul(ops.Mul(ops.Softplus(subtractPairs(score, score)), y), ops.ExpandDims(ops.Sub(1, y), 1)))
		}},
		{"ranking of two weighted samples", "", func(b *builder) node {
			negative := ops.MatMul(b.addFeed("negative", rowCount, 2), b.addParam("w", 2))
			return ops.Mul(ops.Softplus(subtractPairs(negative, b.predict())), b.addFeed("weight", rowCount))
		}},
		{"Cox risk sets", "", func(b *builder) node {
			atRisk := ops.LessEq(b.addFeed("event time", rowCount, 1), b.addFeed("exit time", rowCount))
			return ops.Log(ops.Sum(ops.Mul(atRisk, ops.Exp(b.predict())), 1))
		}},
		{"as many quantiles as the batch has rows", "", func(b *builder) node {
			r := ops.Sub(b.addFeed("y", rowCount, 1), b.addParam("q", rowCount))
			return ops.Mean(ops.Mul(r, ops.Sub(b.addData("levels", rowCount), ops.Less(r, 0))))
		}},
		{"explicit Expand", "", func(b *builder) node {
			return ops.Square(ops.Sub(ops.Expand(b.addFeed("y", rowCount, 1), rowCount, rowCount), b.predict()))
		}},
	})
}

func TestInvalidModelIsLeftToTheCaller(t *testing.T) {
	b := newBuilder()
	failed := ops.Add(b.addParam("a", 2), b.addData("b", 3))
	nilLatent := modelcheck.Model{Objective: b.addParam("a"), Latent: gorgonia.Nodes{nil}}
	for _, m := range []modelcheck.Model{{}, {Objective: failed}, nilLatent} {
		assertMessage(t, modelcheck.CheckLogJoint(m), "")
		assertMessage(t, modelcheck.ExplainNonFinite(errDiverged, m), errDiverged.Error())
	}
}

// Each level of the graph uses the one below twice, so an analysis that enumerates paths does not finish.
func TestChecksGrowLinearly(t *testing.T) {
	countAllocations := func(depth int) float64 {
		b := newBuilder()
		b.Objective = ops.Sum(b.buildPrior())
		for i := range depth {
			terms := logpdf.Normal(b.addData(fmt.Sprint("y", i), 3, 1), b.addLatent("u"), 1)
			b.Objective = ops.Div(ops.Add(ops.Add(b.Objective, ops.Sum(ops.LogSumExp(terms, 1))), b.Objective), 2)
		}
		return testing.AllocsPerRun(1, func() { assertMessage(t, modelcheck.CheckLogJoint(b.Model), "") })
	}
	if small, large := countAllocations(50), countAllocations(200); large > 4.4*small {
		t.Errorf("%v allocations for 50 levels and %v for 200, expected at most 4.4 times as many", small, large)
	}
}
