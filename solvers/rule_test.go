package solvers

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/sagd-go/sagd/autodiff/ops"
)

func TestRulesEqualGorgonias(t *testing.T) {
	r := newRegression(20, 3, 0.1, true, 16)
	rate := gorgonia.WithLearnRate(0.05)
	for _, c := range []struct {
		ours  Rule
		stock gorgonia.Solver
	}{
		{nil, gorgonia.NewVanillaSolver(rate)},
		{Momentum{0.8}, gorgonia.NewMomentum(rate, gorgonia.WithMomentum(0.8))},
		{Adam{}, gorgonia.NewAdamSolver(rate)},
	} {
		p, theta := r.problem(5)
		require(require(NewSGD(p, &Settings{Rule: c.ours, StepSize: Constant(0.05)})).Run(t.Context(), 50))
		p, expected := r.problem(5)
		s := require(NewSGD(p, &Settings{Rule: Stock{c.stock}}))
		require(s.Run(t.Context(), 25))
		runMachineLoop(tapeMachine(p), s, p, 25)
		assertClose(t, "θ", theta, expected, 1e-12)
		_, err := s.MarshalBinary()
		assertErrorContains(t, err, "Stock")
	}
}

func TestStockRulesServeEverySolver(t *testing.T) {
	for name, build := range solverBuilders() {
		s, p := build(Settings{Rule: Stock{gorgonia.NewAdamSolver()}, AverageFrom: 1})
		ours, expected := build(Settings{Rule: Adam{}, AverageFrom: 1})
		require(s.Run(t.Context(), 50))
		require(ours.Run(t.Context(), 50))
		assertClose(t, name, paramValues(p.Params), paramValues(expected.Params), 1e-9)
		assertClose(t, name, require(s.Average(p.Params[0])), require(ours.Average(expected.Params[0])), 1e-9)
	}
	p, _ := quadraticProblem(1, 2)
	_, err := require(NewSGD(p, &Settings{Rule: Stock{gorgonia.NewAdamW()}})).Run(t.Context(), 1)
	assertErrorContains(t, err, "AdamW failed")
}

func TestProximalSteps(t *testing.T) {
	ordered := Projection(func(x []float64) { // x₀ ≤ x₁
		if mid := (x[0] + x[1]) / 2; x[0] > x[1] {
			x[0], x[1] = mid, mid
		}
	})
	for name, c := range map[string]struct {
		Proximal
		expected []float64
	}{
		"box":         {Proximal{Set: Box{0, math.Inf(1)}}, []float64{2, 0, 1.5}},
		"ball":        {Proximal{Set: Ball{math.Sqrt(6.5) / 2}}, []float64{1, -0.25, 0.75}},
		"wide ball":   {Proximal{Set: Ball{9}}, []float64{2, -0.5, 1.5}},
		"simplex":     {Proximal{Set: Simplex{}}, []float64{0.75, 0, 0.25}},
		"own":         {Proximal{Set: ordered}, []float64{0.75, 0.75, 1.5}},
		"lasso":       {Proximal{L1: 1}, []float64{1, 0, 0.5}},
		"elastic net": {Proximal{L1: 0.25, L2: 1, Set: Box{-1, 0.7}}, []float64{0.7, -0.125, 0.625}},
	} {
		rules := []Settings{{}, {Rule: Momentum{0.5}}}
		if _, box := c.Set.(Box); box || c.Set == nil {
			rules = append(rules, Settings{Rule: Adam{}, StepSize: Constant(0.02)})
		}
		for _, settings := range rules {
			for _, method := range exactMethods {
				g := gorgonia.NewGraph()
				w, x := ops.Zeros(g, "w", tensor.Float64, 3), ops.Zeros(g, "x", tensor.Float64, 3)
				settings.Tolerance = 1e-8
				result := require(require(methods[method](Problem{
					Cost: ops.Div(ops.Sum(ops.Square(ops.Sub(w, x))), 2), Params: gorgonia.Nodes{w},
					Data:     []Feed{{x, newDense([]float64{1, -1, 1, 3, 0, 2}, 2, 3)}}, // whose mean is (2, −0.5, 1.5)
					Proximal: []Proximal{c.Proximal},
				}, settings)).Solve(t.Context()))
				assertClose(t, name+" by "+method+", "+result.Status.String(), paramValues(gorgonia.Nodes{w}), c.expected, 1e-6)
			}
		}
	}
}

// The projection p of x satisfies (x − p)·(v − p) ≤ 0 for each vertex v.
func TestSimplexProjection(t *testing.T) {
	rapid.Check(t, func(c *rapid.T) {
		x := rapid.SliceOfN(rapid.Float64Range(-10, 10), 1, 9).Draw(c, "x")
		p, theta := quadraticProblem(x...)
		p.Proximal = []Proximal{{Set: Simplex{}}}
		require(require(NewSGD(p, &Settings{StepSize: Constant(1)})).Run(t.Context(), 1))
		away := floats.SubTo(slices.Clone(x), x, theta)
		inside := floats.Min(theta) >= 0 && math.Abs(floats.Sum(theta)-1) < 1e-12
		if !inside || floats.Max(away) > floats.Dot(away, theta)+1e-12 {
			c.Fatalf("%v is not the nearest point", theta)
		}
	})
}

func TestDefaultStepOnCostsWithKinks(t *testing.T) {
	r := newRegression(201, 1, 0, false, 17)
	g := gorgonia.NewGraph()
	w, y := ops.Scalar(g, "w", 3.0), ops.Scalar(g, "y", 0.0)
	p := Problem{
		Cost:   ops.Add(ops.Abs(ops.Sub(w, y)), ops.Mul(1e-9, ops.Square(w))),
		Params: gorgonia.Nodes{w}, Data: []Feed{{y, newDense(r.y, r.n)}},
	}
	require(require(NewSGD(p, nil)).Solve(t.Context()))
	assertClose(t, "the median", paramValues(p.Params), slices.Sorted(slices.Values(r.y))[100:101], 0.1) // its standard error
}
