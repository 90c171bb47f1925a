package solvers

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
	"pgregory.net/rapid"

	"github.com/sagd-go/sagd/autodiff/ops"
)

func TestSVRGEqualsANaiveLoop(t *testing.T) {
	const alpha, inner, rounds = 0.03, 17, 5
	r := newRegression(11, 3, 0.1, false, 1)
	for _, anchor := range []Anchor{LastIterate, MeanIterate, RandomIterate} {
		p, theta := r.problem(1)
		s := require(NewSVRG(p, &SVRGSettings{Settings{StepSize: Constant(alpha), Order: InOrder}, inner, anchor}))
		chosen := map[int]bool{}
		for round := range rounds {
			old, w, mean := slices.Clone(theta), slices.Clone(theta), make([]float64, r.d)
			var iterates [][]float64
			for j := range inner {
				i, g := (round*inner+j)%r.n, r.meanGradient(old)
				floats.Add(g, r.gradient(i, w))
				floats.Sub(g, r.gradient(i, old))
				floats.AddScaled(g, r.lambda, w)
				floats.AddScaled(w, -alpha, g)
				floats.AddScaled(mean, 1.0/inner, w)
				iterates = append(iterates, slices.Clone(w))
			}
			require(s.Run(t.Context(), inner))
			j := slices.IndexFunc(iterates, func(w []float64) bool { return floats.EqualApprox(w, theta, 1e-13) })
			chosen[j] = true
			switch anchor {
			case LastIterate:
				assertClose(t, "option 1", theta, w, 1e-13)
			case MeanIterate:
				assertClose(t, "option 2", theta, mean, 1e-13)
			}
		}
		if anchor == RandomIterate && (chosen[-1] || len(chosen) < 2) {
			t.Errorf("option 3 chose the iterates %v", chosen)
		}
	}
}

// Batches straddle epochs and repeat examples here, so a table with an entry for each batch would fail.
func TestSAGAEqualsANaiveLoop(t *testing.T) {
	rapid.Check(t, func(c *rapid.T) {
		const alpha, steps = 0.05, 40
		n, m := rapid.IntRange(2, 9).Draw(c, "n"), rapid.IntRange(1, 5).Draw(c, "m")
		order, seed := Order(rapid.IntRange(0, 2).Draw(c, "order")), rapid.Uint64().Draw(c, "seed")
		r := newRegression(n, 3, 0.1, rapid.Bool().Draw(c, "logistic"), seed)
		p, theta := r.problem(m)
		settings := SAGASettings{Settings: Settings{StepSize: Constant(alpha), Order: order, Seed: seed}}
		require((&Solver{newSAGA(p, settings, rapid.Bool().Draw(c, "compact"))}).Run(t.Context(), steps))

		w, indices := make([]float64, r.d), newIndexStream(n, order, seed, nil)
		var table [][]float64
		for i := range n {
			table = append(table, r.gradient(i, w))
		}
		for step := range steps {
			g, fresh := floats.ScaleTo(make([]float64, r.d), r.lambda, w), slices.Clone(table)
			for _, old := range table {
				floats.AddScaled(g, 1/float64(n), old)
			}
			for j := range m {
				i := indices.at(step*m + j)
				fresh[i] = r.gradient(i, w)
				floats.AddScaled(g, 1/float64(m), fresh[i])
				floats.AddScaled(g, -1/float64(m), table[i])
			}
			floats.AddScaled(w, -alpha, g)
			table = fresh
		}
		if !floats.EqualApprox(theta, w, 1e-12) {
			c.Fatalf("θ is %v, expected %v", theta, w)
		}
	})
}

// costCases holds costs of a batch x of 4 by 6 and labels y, with the numbers that SAGA keeps for each example.
var costCases = map[string]struct {
	table int
	cost  func(x, y *ops.Node, param func(shape ...int) *ops.Node) *ops.Node
}{
	"intercept": {1, func(x, y *ops.Node, param func(...int) *ops.Node) *ops.Node {
		u := ops.Add(ops.MatMul(x, param(6)), param(1))
		return ops.Sum(ops.Sub(ops.Softplus(u), ops.Mul(y, u)))
	}},
	"penalty inside the mean": {1, func(x, y *ops.Node, param func(...int) *ops.Node) *ops.Node {
		w := param(6)
		return ops.Mean(ops.Add(ops.Square(ops.Sub(ops.MatMul(x, w), y)), ops.Sum(ops.Softplus(w))))
	}},
	"softmax": {3, func(x, y *ops.Node, param func(...int) *ops.Node) *ops.Node {
		logits := ops.Add(ops.MatMul(x, param(6, 3)), param(3))
		return ops.Neg(ops.Mean(ops.Mul(ops.OneHot(ops.Convert(y, tensor.Int), 3), ops.LogSoftmax(logits, 1))))
	}},
	"learnt scale": {2, func(x, y *ops.Node, param func(...int) *ops.Node) *ops.Node {
		s := param(1)
		return ops.Mean(ops.Add(ops.Square(ops.Div(ops.Sub(ops.MatMul(x, param(6)), y), ops.Exp(s))), s))
	}},
	"network": {10, func(x, y *ops.Node, param func(...int) *ops.Node) *ops.Node {
		return ops.Mean(ops.Square(ops.Sub(ops.MatMul(ops.Tanh(ops.MatMul(x, param(6, 5))), param(5)), y)))
	}},
	"elementwise": {6, func(x, _ *ops.Node, param func(...int) *ops.Node) *ops.Node {
		return ops.Mean(ops.Softplus(ops.Mul(x, ops.Exp(param(6)))))
	}},
}

func costCaseProblem(name string) Problem {
	r, g, random := newRegression(10, 6, 0, true, 2), gorgonia.NewGraph(), rand.New(rand.NewPCG(3, 4))
	floats.AddConst(1, r.y)
	x, y := ops.Zeros(g, "x", tensor.Float64, 4, 6), ops.Zeros(g, "y", tensor.Float64, 4)
	p := Problem{Data: []Feed{{x, newDense(r.x, 10, 6)}, {y, newDense(r.y, 10)}}}
	p.Cost = costCases[name].cost(x, y, func(shape ...int) *ops.Node {
		start := make([]float64, tensor.Shape(shape).TotalSize())
		for i := range start {
			start[i] = 0.3 * random.NormFloat64()
		}
		p.Params = append(p.Params, ops.Input(g, fmt.Sprint("p", len(p.Params)), start, shape...))
		return p.Params[len(p.Params)-1]
	})
	return p
}

func TestCompactTableChangesNoIterate(t *testing.T) {
	for name, shape := range costCases {
		t.Run(name, func(t *testing.T) {
			compact, full, svrg := costCaseProblem(name), costCaseProblem(name), costCaseProblem(name)
			settings := Settings{StepSize: Constant(0.02), Order: WithReplacement}
			require((&Solver{newSAGA(compact, SAGASettings{Settings: settings}, true)}).Run(t.Context(), 2))
			require(require(methods["SVRG"](svrg, settings)).Run(t.Context(), 2))
			assertClose(t, "SVRG, whose first two steps are SAGA's,", paramValues(svrg.Params), paramValues(compact.Params), 1e-13)

			compact = costCaseProblem(name)
			require((&Solver{newSAGA(compact, SAGASettings{Settings: settings}, true)}).Run(t.Context(), 100))
			require((&Solver{newSAGA(full, SAGASettings{Settings: settings}, false)}).Run(t.Context(), 100))
			assertClose(t, "θ with the compact table", paramValues(compact.Params), paramValues(full.Params), 1e-12)

			_, err := NewSAGA(compact, &SAGASettings{MaxTableBytes: 1})
			assertErrorContains(t, err, fmt.Sprintf("10 × %d numbers", shape.table), "MB", "use SVRG")
		})
	}
}

func TestDefaultsReachTheOptimum(t *testing.T) {
	type trial struct {
		logistic     bool
		batch        int
		scale, start float64 // of x and of θ
		outlier      float64 // the scale of one row
	}
	for _, c := range []trial{
		{false, 1, 1, 0, 1}, {true, 1, 1, 0, 1}, {false, 16, 1, 0, 1}, {true, 7, 1, 0, 1}, {true, 300, 1, 0, 1},
		{false, 1, 1e4, 0, 1}, {false, 1, 1e-4, 0, 1}, {false, 1, 1, 1e6, 1}, {true, 1, 1, 100, 1},
		{false, 1, 1, 0, 30}, {true, 1, 1, 0, 100},
	} {
		r := newRegression(300, 5, 1e-3*c.scale*c.scale, c.logistic, 5)
		floats.Scale(c.scale, r.x)
		floats.Scale(c.outlier, r.row(77))
		expected := r.optimum()
		for name, method := range methods {
			p, theta := r.problem(c.batch)
			floats.AddConst(c.start, theta)
			result := require(require(method(p, Settings{})).Solve(t.Context()))
			status, tolerance := Converged, 2e-3
			if name == "SGD" {
				status, tolerance = StepLimit, 0.03
			}
			relativeError := floats.Distance(theta, expected, 2) / floats.Norm(expected, 2)
			t.Logf("%s %+v: %.2g after %.0f passes", name, c, relativeError, result.Passes)
			if !(relativeError <= tolerance) || result.Status != status {
				t.Errorf("%s %+v: %v, with a relative error of %g", name, c, result.Status, relativeError)
			}
		}
	}
}

func TestFloat32ReachesItsPrecision(t *testing.T) {
	r := newRegression(2000, 4, 0, false, 6)
	single := func(x []float64) (out []float32) {
		for _, v := range x {
			out = append(out, float32(v))
		}
		return out
	}
	for _, name := range exactMethods {
		g := gorgonia.NewGraph()
		w, x := ops.Zeros(g, "w", tensor.Float32, 4), ops.Zeros(g, "x", tensor.Float32, 4)
		y := ops.Scalar(g, "y", float32(0))
		p := Problem{
			Cost:   ops.Square(ops.Sub(ops.Sum(ops.Mul(x, w)), y)),
			Params: gorgonia.Nodes{w},
			Data:   []Feed{{x, newDense(single(r.x), r.n, 4)}, {y, newDense(single(r.y), r.n)}},
		}
		if result := require(require(methods[name](p, Settings{Tolerance: 1e-12})).Solve(t.Context())); result.Status != Converged {
			t.Errorf("%s: %v", name, result.Status)
		}
		assertClose(t, name, paramValues(p.Params), r.optimum(), 1e-5)
	}
}

func TestWeightsEqualRepeatedRows(t *testing.T) {
	unique := newRegression(40, 3, 1e-2, true, 7)
	repeated := &regression{d: 3, lambda: unique.lambda, logistic: true}
	weights := make([]float64, unique.n)
	for i := range unique.n - 1 {
		weights[i] = math.Round(math.Pow(1000, float64(i)/float64(unique.n-2)))
		repeated.x = append(repeated.x, slices.Repeat(unique.row(i), int(weights[i]))...)
		repeated.y = append(repeated.y, slices.Repeat(unique.y[i:i+1], int(weights[i]))...)
	}
	unique.y[unique.n-1] = 1e6 // it has no weight
	repeated.n = len(repeated.y)
	expected := repeated.optimum()
	for name, method := range methods {
		for _, batch := range []int{1, 8} {
			for _, order := range []Order{Shuffled, WithReplacement} {
				p, theta := unique.problem(batch)
				p.Weights = weights
				settings, tolerance := Settings{Order: order, Tolerance: 1e-8}, 1e-6
				if name == "SGD" {
					settings.MaxSteps, tolerance = 100_000, 0.05
				}
				require(require(method(p, settings)).Solve(t.Context()))
				assertClose(t, fmt.Sprint(name, " in batches of ", batch), theta, expected, tolerance)
			}
		}
	}
}

func TestATinyStepIsNotConvergence(t *testing.T) {
	r := newRegression(50, 3, 0.1, false, 8)
	for name, method := range methods {
		for _, alpha := range []float64{1e-9, 1e-30} {
			p, theta := r.problem(1)
			floats.AddConst(5, theta)
			s := require(method(p, Settings{StepSize: Constant(alpha), Tolerance: 1e-3, MaxSteps: 5000}))
			if result := require(s.Solve(t.Context())); result.Status != StepLimit || result.Steps != 5000 {
				t.Errorf("%s with α = %g: %v after %d steps", name, alpha, result.Status, result.Steps)
			}
		}
	}
}

func TestSolveFollowsTheUsersChanges(t *testing.T) {
	for _, name := range exactMethods {
		r := newRegression(100, 3, 0.1, false, 9)
		p, theta := r.problem(1)
		s := require(methods[name](p, Settings{Tolerance: 1e-8}))
		require(s.Solve(t.Context()))
		floats.AddConst(3, r.y[:50])
		require(s.Solve(t.Context()))
		assertClose(t, name+" after the data changed", theta, r.optimum(), 1e-6)

		floats.AddConst(100, theta)
		require(s.Run(t.Context(), 1))
		if theta[0] < 10 {
			t.Errorf("%s forgot the θ that the user wrote: %v", name, theta)
		}
		require(s.Solve(t.Context()))
		assertClose(t, name+" after θ changed", theta, r.optimum(), 1e-6)
	}
}

func TestCostsThatAreNoFiniteSumAreRefused(t *testing.T) {
	r := newRegression(20, 3, 0, false, 10)
	for _, name := range exactMethods {
		p, _ := r.problem(4)
		run := func(p Problem) error {
			s, err := methods[name](p, Settings{})
			if err == nil {
				_, err = s.Run(t.Context(), 1)
			}
			return err
		}
		x, w := p.Data[0].Input, p.Params[0]
		assertErrorContains(t, run(Problem{Cost: ops.LogSumExp(ops.MatMul(x, w)), Params: p.Params, Data: p.Data}), "not a sum")
		assertErrorContains(t, run(Problem{Cost: p.Cost, Params: p.Params, Data: p.Data[:1]}), "not a sum", "Problem.Data")
		assertErrorContains(t, run(Problem{Cost: p.Cost, Params: p.Params}), "need Problem.Data")
		p.Cost = ops.Mul(p.Cost, ops.Uniform(w.Graph(), tensor.Float64))
		assertErrorContains(t, run(p), "random nodes")
	}
}
