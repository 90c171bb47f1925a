package solvers

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// hierarchicalProblem is the model z ~ N(μ, e²ˢ), x ~ N(z, 1), in batches of m, or with all the data bound if m is 0.
// The likelihood is greatest where μ is the mean of x, and 1 + e²ˢ its variance.
func hierarchicalProblem(n, m int) (p Problem, l Langevin, expected []float64) {
	random, xs := rand.New(rand.NewPCG(1, 1)), make([]float64, n)
	for i := range xs {
		xs[i] = 3 + 2*random.NormFloat64() + random.NormFloat64()
	}
	g := gorgonia.NewGraph()
	var x *ops.Node
	if m == 0 {
		x = ops.Input(g, "x", xs, n)
	} else {
		x = ops.Zeros(g, "x", tensor.Float64, m)
		p.Data = []Feed{{x, newDense(xs, n)}}
	}
	mu, s, z := ops.Scalar(g, "mu", 0.0), ops.Scalar(g, "s", 0.0), ops.Zeros(g, "z", tensor.Float64, x.Shape()[0])
	squares := ops.Add(ops.Square(ops.Div(ops.Sub(z, mu), ops.Exp(s))), ops.Square(ops.Sub(x, z)))
	energy := ops.Add(ops.Div(squares, 2), s)
	p.Cost, p.Params = ops.Mean(energy), gorgonia.Nodes{mu, s}
	mean, variance := stat.PopMeanVariance(xs, nil)
	return p, Langevin{Latent: gorgonia.Nodes{z}, Potential: energy}, []float64{mean, math.Log(variance-1) / 2}
}

func TestSAGDFindsTheMLE(t *testing.T) {
	for name, c := range map[string]struct {
		batch  int
		change func(*Langevin)
	}{
		"defaults":            {0, func(*Langevin) {}},
		"defaults in batches": {20, func(*Langevin) {}},
		"single examples":     {1, func(*Langevin) {}},
		"short kept chains":   {30, func(l *Langevin) { l.Length = 3 }},
		"restarted":           {20, func(l *Langevin) { l.Chains = Restart }},
		"HMC":                 {20, func(l *Langevin) { l.Dynamics.Method, l.Length = langevinsampler.HMC, 2 }},
	} {
		p, l, expected := hierarchicalProblem(200, c.batch)
		c.change(&l)
		require(require(NewSAGD(p, l, nil)).Solve(t.Context()))
		t.Log(name, paramValues(p.Params), expected)
		assertClose(t, name, paramValues(p.Params), expected, 0.03) // a fifth of the standard error of μ
	}
}

// latentMeanProblem is the cost −θ·ξ with V = (ξ − x)²/2, so a step of 1 adds the mean of ξ to θ.
func latentMeanProblem(rows int) (p Problem, l Langevin, x *ops.Node) {
	g := gorgonia.NewGraph()
	w, xi := ops.Zeros(g, "w", tensor.Float64, rows), ops.Zeros(g, "xi", tensor.Float64, rows)
	x = ops.Zeros(g, "x", tensor.Float64, rows)
	return Problem{Cost: ops.Neg(ops.Sum(ops.Mul(w, xi))), Params: gorgonia.Nodes{w}},
		Langevin{Latent: gorgonia.Nodes{xi}, Potential: ops.Div(ops.Square(ops.Sub(xi, x)), 2)}, x
}

func TestSAGDSamplesForTheDataBoundAtStep(t *testing.T) {
	const rows = 1000
	p, l, x := latentMeanProblem(rows)
	s, vm := require(NewSAGD(p, l, &Settings{StepSize: Constant(1)})), require(autodiff.NewMachine(p.Cost, p.Params...))
	for _, centre := range []float64{0, 5, -5, 0} {
		require(0, vm.RunAll())
		require(0, gorgonia.Let(x, newDense(slices.Repeat([]float64{centre}, rows), rows)))
		require(0, gorgonia.Let(p.Params[0], newDense(make([]float64, rows), rows)))
		require(0, s.Step(gorgonia.NodesToValueGrads(p.Params)))
		vm.Reset()
		mean, sd := stat.MeanStdDev(paramValues(p.Params), nil)
		t.Log(centre, mean, sd)
		if math.Abs(mean-centre) > 0.1 { // a hundredth of the jump
			t.Errorf("ξ has the mean %g for data at %g", mean, centre)
		}
	}
}

// With next to no friction the chain is all but deterministic, so each state is known.
func TestRetainedStates(t *testing.T) {
	const delta = 0.1
	var states []float64
	for xi, rho := 3.0, 0.0; len(states) < 20; xi, rho = xi+delta*rho, rho-delta*xi {
		states = append(states, xi)
	}
	for _, c := range []struct {
		length, burn, thin int
		expected           []int
	}{{4, 0, 0, []int{0, 1, 2, 3}}, {20, 0, 5, []int{4, 9, 14, 19}}, {9, 4, 2, []int{6, 8}}, {6, 5, 1, []int{5}}} {
		for _, start := range []string{"first value", "expression"} {
			p, l, x := latentMeanProblem(1)
			l.Length, l.Burn, l.Thin = c.length, c.burn, c.thin
			l.Dynamics = langevinsampler.Dynamics{Method: langevinsampler.Euler, StepSize: delta, Friction: 1e-20}
			xi := l.Latent[0].Value().(*tensor.Dense).Float64s()
			switch start {
			case "first value":
				l.Chains, xi[0] = Restart, 3
			case "expression":
				l.Start = gorgonia.Nodes{ops.Add(x, 3)}
			}
			s := require(NewSAGD(p, l, &Settings{StepSize: Constant(0.5), Watch: l.Latent}))
			var result Result
			for range 2 {
				result = require(s.Run(t.Context(), 1))
			}
			expected := 0.0
			for _, k := range c.expected {
				expected += states[k] / float64(len(c.expected))
			}
			assertClose(t, start, append(paramValues(p.Params), result.Means...), []float64{expected, expected}, 1e-8)
		}
	}
}

func TestGivenChainsStartWhereTheUserPutsThem(t *testing.T) {
	p, l, _ := latentMeanProblem(1)
	l.Chains, l.Length = Given, 1
	l.Dynamics = langevinsampler.Dynamics{Method: langevinsampler.Euler, StepSize: 0.1}
	s := require(NewSAGD(p, l, &Settings{StepSize: Constant(1)}))
	for _, start := range []float64{3, 40} {
		require(0, gorgonia.Let(l.Latent[0], newDense([]float64{start}, 1)))
		require(s.Run(t.Context(), 1))
	}
	assertClose(t, "the sum of the starts", paramValues(p.Params), []float64{43}, 0)
}

func TestRandomNodesHoldThroughoutAChain(t *testing.T) {
	const rows = 1000
	p, l, _ := latentMeanProblem(rows)
	w, xi := p.Params[0], l.Latent[0]
	centre := ops.Mul(10, ops.Normal(w.Graph(), tensor.Float64, rows))
	l.Potential, l.Start = ops.Div(ops.Square(ops.Sub(xi, centre)), 2), gorgonia.Nodes{centre}
	p.Cost = ops.Sub(ops.Mul(w, centre), ops.Mul(w, xi)) // one term of which is free of ξ
	s := require(NewSAGD(p, l, &Settings{StepSize: Constant(1)}))
	require(s.Run(t.Context(), 1))
	if sd := stat.StdDev(paramValues(p.Params), nil); sd > 1 {
		t.Errorf("the mean of ξ is %g from the centre that the cost saw", sd)
	}
	first := paramValues(l.Latent)
	require(s.Run(t.Context(), 1))
	if c := stat.Correlation(first, paramValues(l.Latent), nil); math.Abs(c) > 4/math.Sqrt(rows) {
		t.Errorf("the centres of two steps have the correlation %g", c)
	}
}

func TestDivergentChainLeavesParamsUnchanged(t *testing.T) {
	p, l, theta := secondMoment(2, 3, 500)
	_, err := require(NewSAGD(p, l, &Settings{StepSize: Constant(1)})).Run(t.Context(), 5)
	assertErrorContains(t, err, "StepSize")
	assertClose(t, "θ", theta, []float64{0, 0}, 0)
}

// Chains that began each step at rest would cool down.
func TestShortEulerChainsKeepTheVariance(t *testing.T) {
	const rows = 4000
	p, l, _ := latentMeanProblem(rows)
	l.Chains, l.Length = Given, 10
	l.Dynamics = langevinsampler.Dynamics{Method: langevinsampler.Euler, StepSize: 0.02}
	require(require(NewSAGD(p, l, &Settings{StepSize: Constant(0)})).Run(t.Context(), 500))
	// The scheme's own bias is of the order of 1/K.
	assertClose(t, "the variance of ξ", []float64{stat.Variance(paramValues(l.Latent), nil)}, []float64{1}, 0.1+4*math.Sqrt(2.0/rows))
}
