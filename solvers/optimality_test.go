package solvers

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/workers"
)

var rawProblemCount = flag.Int("raw-problems", 200, "the number of seeded problems with raw columns")

// A rawRegression has an intercept in column 0, and other columns with the given means and scales.
type rawRegression struct {
	*regression
	standardised  *regression // the same model, on which Newton's method is well conditioned
	means, scales []float64
}

func newRawRegression(n int, means, scales []float64, logistic bool, seed uint64) *rawRegression {
	r := &rawRegression{means: slices.Insert(means, 0, 0), scales: slices.Insert(scales, 0, 1)}
	r.standardised = newRegression(n, len(r.means), 0, logistic, seed)
	raw := *r.standardised
	r.regression, raw.x = &raw, make([]float64, len(raw.x))
	for i := range n {
		z := r.standardised.row(i)
		z[0] = 1
		for j := range z {
			r.row(i)[j] = r.means[j] + r.scales[j]*z[j]
			z[j] = (r.row(i)[j] - r.means[j]) / r.scales[j] // as it was rounded
		}
	}
	return r
}

// optimum transforms that of the standardised problem.
func (r *rawRegression) optimum() []float64 {
	w := r.standardised.optimum()
	floats.Div(w, r.scales)
	w[0] -= floats.Dot(w, r.means)
	return w
}

// assertHonestStatus checks a Solve: Converged only at the optimum, and otherwise ErrNotConverged.
func assertHonestStatus(t *testing.T, name string, r *rawRegression, theta []float64, result Result, err error) {
	t.Helper()
	if result.Status != Converged {
		if result.Status != StepLimit || !errors.Is(err, ErrNotConverged) {
			t.Errorf("%s: status %v with error %v", name, result.Status, err)
		}
		return
	}
	expected, least := r.optimum(), r.standardised.objective(r.standardised.optimum())
	distance, gap := floats.Distance(theta, expected, 2)/floats.Norm(expected, 2), r.objective(theta)/least-1
	if err != nil || !(distance < 5e-3) || !(gap < 5e-3) {
		t.Errorf("%s: Converged with error %v at %v, expected %v (relative gap %g)", name, err, theta, expected, gap)
	}
}

func TestRawColumnsAreNotFalselyConverged(t *testing.T) {
	for description, r := range map[string]*rawRegression{
		"years":         newRawRegression(1000, []float64{2010}, []float64{6}, false, 1),
		"a large value": newRawRegression(1000, []float64{0, 1e5}, []float64{1, 100}, false, 2),
		"timestamps":    newRawRegression(1000, []float64{1e9}, []float64{1}, true, 3),
		"near rounding": newRawRegression(1000, []float64{1e9}, []float64{1e-6}, false, 4),
	} {
		for name, method := range methods {
			p, theta := r.problem(10)
			result, err := require(method(p, Settings{})).Solve(t.Context())
			assertHonestStatus(t, name+" on "+description, r, theta, result, err)
			assertErrorContains(t, err, "w[", "centre and scale", "MaxSteps")
		}
	}
}

func TestConvergedMeansOptimalOnSeededRawProblems(t *testing.T) {
	t.Parallel()
	convergedCount := 0
	for seed := range uint64(*rawProblemCount) {
		random := rand.New(rand.NewPCG(seed, 1))
		// Narrow ranges give problems on both sides of what the solvers can do.
		width := []float64{0.1, 0.3, 1, 1}[seed/2%4]
		drawMagnitude := func() float64 { return math.Pow(10, width*(15*random.Float64()-6)) }
		var means, scales []float64
		for range 1 + random.IntN(4) {
			means, scales = append(means, drawMagnitude()*float64(random.IntN(3)-1)), append(scales, drawMagnitude())
		}
		r := newRawRegression(64, means, scales, seed%2 == 1, seed)
		for name, method := range methods {
			p, theta := r.problem(16)
			result, err := require(method(p, Settings{Tolerance: 1e-3, Seed: seed})).Solve(t.Context())
			assertHonestStatus(t, fmt.Sprint(name, " with seed ", seed, means, scales), r, theta, result, err)
			if result.Status == Converged {
				convergedCount++
			}
		}
	}
	t.Logf("%d runs converged", convergedCount)
	if convergedCount < *rawProblemCount/4 {
		t.Errorf("only %d runs converged, so the test shows little", convergedCount)
	}
}

func TestFalseConvergenceIsFoundUnderEveryOption(t *testing.T) {
	r := newRawRegression(120, []float64{2010, 0}, []float64{6, 2000}, false, 5)
	nonNegativeSlopes := Projection(func(w []float64) { w[1], w[2] = max(w[1], 0), max(w[2], 0) })
	for description, change := range map[string]func(*Problem, *Settings){
		"L1":         func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{L1: 1e-6}} },
		"L2":         func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{L2: 1e-6}} },
		"box":        func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{Set: Box{-5, 5}}} },
		"ball":       func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{Set: Ball{10}}} },
		"projection": func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{Set: nonNegativeSlopes}} },
		"weights":    func(p *Problem, _ *Settings) { p.Weights = slices.Repeat([]float64{0, 1, 5}, 40) },
		"momentum":   func(_ *Problem, s *Settings) { s.Rule = Momentum{} },
		"own step":   func(_ *Problem, s *Settings) { s.StepSize = Constant(2e-8) },
		"average":    func(_ *Problem, s *Settings) { s.AverageFrom = 100 },
	} {
		for _, name := range exactMethods {
			p, _ := r.problem(10)
			var settings Settings
			change(&p, &settings)
			if result, err := require(methods[name](p, settings)).Solve(t.Context()); !errors.Is(err, ErrNotConverged) {
				t.Errorf("%s with %s: status %v, error %v", name, description, result.Status, err)
			}
		}
	}
	shardings[2].solve(t, r.regression, func(g workers.Group, p Problem, _ []float64) {
		_, err := require(methods["SAGA"](p, Settings{Workers: g})).Solve(t.Context())
		if !errors.Is(err, ErrNotConverged) {
			t.Errorf("rank %d: error %v", g.Rank(), err)
		}
	})
}

// A large intercept dominates ‖θ‖, and the slopes of two correlated columns converge slowly beside it.
func TestLargeInterceptDoesNotHideTheSlopes(t *testing.T) {
	for _, correlation := range []float64{0.99, 0.999} {
		r := newRegression(500, 3, 0, false, 10)
		for i := range r.n {
			row := r.row(i)
			row[1], row[2] = correlation*row[0]+math.Sqrt(1-correlation*correlation)*row[1], 1
			r.y[i] += 1e4
		}
		expected := r.optimum()
		for name, method := range methods {
			p, theta := r.problem(10)
			tolerance := map[string]float64{"SGD": 0.3, "SVRG": 0.01, "SAGA": 0.01}[name] * floats.Norm(expected[:2], 2)
			if _, err := require(method(p, Settings{})).Solve(t.Context()); err == nil {
				assertClose(t, name+"'s slopes", theta[:2], expected[:2], tolerance)
			} else if !errors.Is(err, ErrNotConverged) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestDegenerateProblemsStillConverge(t *testing.T) {
	for description, change := range map[string]func(*regression){
		"a duplicated column": func(r *regression) {
			for i := range r.n {
				r.row(i)[2] = r.row(i)[0] + r.row(i)[1]/3
			}
		},
		"a column of zeros": func(r *regression) {
			for i := range r.n {
				r.row(i)[2] = 0
			}
		},
		"no noise": func(r *regression) {
			for i := range r.n {
				r.y[i] = 2 * r.row(i)[0]
			}
		},
		"a large response": func(r *regression) {
			for i := range r.n {
				r.row(i)[2], r.y[i] = 1, r.y[i]+1e8
			}
		},
		"an optimum at 0": func(r *regression) { clear(r.y) },
	} {
		r := newRegression(200, 3, 0, false, 6)
		change(r)
		for _, name := range exactMethods {
			p, theta := r.problem(5)
			theta[0] = 1
			result, err := require(methods[name](p, Settings{})).Solve(t.Context())
			if gradient := r.meanGradient(theta); result.Status != Converged || !(floats.Norm(gradient, 2) < 0.05) {
				t.Errorf("%s with %s: %v at %v, error %v", name, description, result.Status, theta, err)
			}
		}
	}
}

func TestAnExplicitMaxStepsIsNoError(t *testing.T) {
	r := newRawRegression(100, []float64{2010}, []float64{6}, false, 7)
	for name, method := range methods {
		p, _ := r.problem(10)
		result, err := require(method(p, Settings{MaxSteps: 3000})).Solve(t.Context())
		if err != nil || result.Status != StepLimit {
			t.Errorf("%s: status %v, error %v", name, result.Status, err)
		}
	}
}

func TestRowsOfWeightZeroAreIgnored(t *testing.T) {
	r := newRegression(1500, 3, 0.01, true, 8)
	kept, weights := &regression{d: r.d, lambda: r.lambda, logistic: true}, make([]float64, r.n)
	for i := range r.n {
		if i%3 == 0 {
			r.row(i)[i%2], r.y[i] = math.NaN(), math.Inf(1)
			continue
		}
		weights[i], kept.n, kept.x, kept.y = 1, kept.n+1, append(kept.x, r.row(i)...), append(kept.y, r.y[i])
	}
	for name, method := range methods {
		for _, batchSize := range []int{1, 7} {
			p, theta := r.problem(batchSize)
			p.Weights = weights
			require(require(method(p, Settings{})).Solve(t.Context()))
			assertClose(t, name, theta, kept.optimum(), map[string]float64{"SGD": 0.03, "SVRG": 3e-3, "SAGA": 3e-3}[name])
		}
	}
}

// newBayesianRidge returns w ~ N(0, e²ˢ), y ~ N(Xw, e²ᵗ), with columns of unit norm and s = t = 0 at the start.
func newBayesianRidge(x, y []float64) (Problem, Langevin) {
	n, d := len(y), len(x)/len(y)
	y = slices.Clone(y)
	floats.AddConst(-stat.Mean(y, nil), y)
	g := gorgonia.NewGraph()
	priorScale, noiseScale := ops.Scalar(g, "logPrior", 0.0), ops.Scalar(g, "logNoise", 0.0)
	w := ops.Zeros(g, "w", tensor.Float64, d)
	normal := func(x, logScale *ops.Node) *ops.Node {
		return ops.Sum(ops.Add(ops.Div(ops.Square(ops.Div(x, ops.Exp(logScale))), 2), logScale))
	}
	residual := ops.Sub(ops.Const(g, y, n), ops.MatMul(ops.Const(g, x, n, d), w))
	potential := ops.Add(normal(w, priorScale), normal(residual, noiseScale))
	return Problem{Cost: potential, Params: gorgonia.Nodes{priorScale, noiseScale}},
		Langevin{Latent: gorgonia.Nodes{w}, Potential: potential}
}

func TestSAGDReportsDrift(t *testing.T) {
	r := newRegression(442, 10, 0, false, 9)
	floats.Scale(1/math.Sqrt(442), r.x)
	floats.Scale(50, r.y) // the prior's deviation is near 400
	p, l := newBayesianRidge(r.x, r.y)
	s := require(NewSAGD(p, l, nil))
	result, err := s.Solve(t.Context())
	if assertErrorContains(t, err, "logPrior is still drifting"); !errors.Is(err, ErrNotConverged) || result.Steps != 2000 {
		t.Errorf("error %v after %d steps", err, result.Steps)
	}
	assertClose(t, "the answer", paramValues(p.Params[:1]), require(s.Average(p.Params[0])), 0)

	p, l = newBayesianRidge(r.x, r.y)
	resumed := require(NewSAGD(p, l, nil))
	require(0, resumed.UnmarshalBinary(require(s.MarshalBinary())))
	_, err = resumed.Solve(t.Context())
	assertErrorContains(t, err, "logPrior is still drifting")
}

func TestOptimalityTestAtTheStepLimitChangesNoState(t *testing.T) {
	for name, build := range solverBuilders() {
		solved, _ := build(Settings{})
		result, _ := solved.Solve(t.Context())
		run, _ := build(Settings{})
		require(run.Run(t.Context(), result.Steps))
		actual := require(stateFormat.Decode(require(solved.MarshalBinary())))
		expected := require(stateFormat.Decode(require(run.MarshalBinary())))
		skipped := len(solved.engine.params) // Solve leaves the average there
		if actual.Visits != expected.Visits || !slices.Equal(actual.Chain, expected.Chain) ||
			!slices.EqualFunc(actual.Vars[skipped:], expected.Vars[skipped:], slices.Equal) {
			t.Errorf("%s: the state after Solve is %+v, expected %+v", name, actual, expected)
		}
	}
}

func TestShortPersistentChainsAreNotDrift(t *testing.T) {
	for seed := range uint64(6) {
		p, l, _ := hierarchicalProblem(20, 20)
		l.Length = 2
		if _, err := require(NewSAGD(p, l, &Settings{Seed: seed})).Solve(t.Context()); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestNoiseIsNotDrift(t *testing.T) {
	for seed := range uint64(5) {
		for description, settings := range map[string]Settings{
			"defaults": {}, "a constant step": {StepSize: Constant(0.05)}, "momentum": {Rule: Momentum{}},
			"Adam": {Rule: Adam{}, StepSize: Cosine(0.05, 2000)}, "replacement": {Order: WithReplacement},
		} {
			r := newRegression(100, 20, 0.05, seed%2 == 0, seed)
			p, _ := r.problem(5)
			settings.Seed = seed
			if _, err := require(NewSGD(p, &settings)).Solve(t.Context()); err != nil {
				t.Errorf("seed %d with %s: %v", seed, description, err)
			}
		}
	}
}

// Rounding makes the direction along which dummy variables cancel look like a weak column.
func TestRankDeficientProblemsConverge(t *testing.T) {
	for seed := range uint64(20) {
		r := newRegression(400, 5, 0, seed%2 == 0, seed)
		slices.Sort(r.y[:r.n/2]) // makes the partial sums of the gradient large
		for i := range r.n {
			row := r.row(i)
			clear(row[1:])
			row[1], row[2+i*3/r.n] = 0.7, 0.3
		}
		for _, name := range exactMethods {
			p, _ := r.problem(4)
			if result, err := require(methods[name](p, Settings{Seed: seed})).Solve(t.Context()); result.Status != Converged {
				t.Errorf("%s with seed %d: %v, %v", name, seed, result.Status, err)
			}
		}
	}
}
