package solvers

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/langevinsampler"
)

// These tests check the solvers against their published rates. Where θ is a vector of independent
// problems, each element is one trial.

// meanOf returns the mean of f over the trials, and its standard error.
func meanOf(trials []float64, f func(float64) float64) (mean, stdErr float64) {
	mapped := make([]float64, len(trials))
	for i, x := range trials {
		mapped[i] = f(x)
	}
	mean, sd := stat.MeanStdDev(mapped, nil)
	return mean, stat.StdErr(sd, float64(len(trials)))
}

func halfSquare(x float64) float64 { return x * x / 2 }

// location is the cost (θ − x)²/2 for examples x = ±1, so L = γ = M = 1, and the gap is θ²/2.
func location(m int) (Problem, []float64) {
	g, theta := gorgonia.NewGraph(), []float64{0}
	w, x := ops.Input(g, "w", theta, 1), ops.Zeros(g, "x", tensor.Float64, m)
	return Problem{
		Cost:   ops.Div(ops.Mean(ops.Square(ops.Sub(x, w))), 2),
		Params: gorgonia.Nodes{w},
		Data:   []Feed{{x, newDense([]float64{1, -1, 1, -1, 1, -1}, 6)}},
	}, theta
}

func TestNoiseFloorFallsWithTheBatch(t *testing.T) {
	const alpha = 0.2
	for _, m := range []int{1, 4, 16} {
		p, theta := location(m)
		var draws []float64
		s := require(NewSGD(p, &Settings{
			StepSize: Constant(alpha), Order: WithReplacement,
			Every:    25, // after which 0.4% of θ is left
			Callback: func(Progress) error { draws = append(draws, theta[0]); return nil },
		}))
		require(s.Run(t.Context(), 25*4000))
		gap, stdErr := meanOf(draws, halfSquare)
		exact, bound := alpha/(2*(2-alpha)*float64(m)), alpha/(2*float64(m)) // αLM/(2γm)
		if math.Abs(gap-exact) > 4*stdErr || gap > bound {
			t.Errorf("m = %d: the gap is %g ± %g, expected %g, and at most %g", m, gap, stdErr, exact, bound)
		}
	}
}

// noisyQuadraticProblem is the cost (θ − η)²/2 for fresh normal draws η, from θ = 1.
func noisyQuadraticProblem(trials int) (Problem, []float64) {
	g, theta := gorgonia.NewGraph(), make([]float64, trials)
	floats.AddConst(1, theta)
	w := ops.Input(g, "w", theta, trials)
	cost := ops.Div(ops.Square(ops.Sub(w, ops.Normal(g, tensor.Float64, trials))), 2)
	return Problem{Cost: cost, Params: gorgonia.Nodes{w}}, theta
}

func TestDecayingStepsConverge(t *testing.T) {
	const steps = 1000
	for name, schedule := range map[string]Schedule{
		"a/t": Inverse(1), "a/√t": InverseSqrt(0.5), "2/(2L+γn)": StronglyConvex(1, 1), "cosine": Cosine(0.1, steps),
	} {
		p, theta := noisyQuadraticProblem(2000)
		require(require(NewSGD(p, &Settings{StepSize: schedule})).Run(t.Context(), steps))
		exact := 0.5
		for n := 1; n <= steps; n++ {
			exact = exact*math.Pow(1-schedule(n), 2) + halfSquare(schedule(n))
		}
		gap, stdErr := meanOf(theta, halfSquare)
		if math.Abs(gap-exact) > 4*stdErr || name == "2/(2L+γn)" && gap > 1/(1+steps/2.0) {
			t.Errorf("%s: the gap is %g ± %g, expected %g", name, gap, stdErr, exact)
		}
	}
	assertClose(t, "the schedules at t = 4",
		[]float64{Inverse(3)(4), InverseSqrt(3)(4), StronglyConvex(2, 4)(4), Cosine(3, 6)(4), Cosine(3, 2)(4)},
		[]float64{0.75, 1.5, 0.125, 1.5, 0}, 1e-15)
}

func TestAveragingIsAsGoodAsTheSampleMean(t *testing.T) {
	const steps = 2000
	p, theta := noisyQuadraticProblem(2000)
	require(require(NewSGD(p, &Settings{StepSize: Constant(0.5), AverageFrom: 1, MaxSteps: steps})).Solve(t.Context()))
	if gap, stdErr := meanOf(theta, halfSquare); math.Abs(gap-0.5/steps) > 4*stdErr {
		t.Errorf("the gap is %g ± %g, expected %g", gap, stdErr, 0.5/steps)
	}
}

func TestLinearRates(t *testing.T) {
	const seeds = 20
	r := newRegression(50, 3, 0.1, false, 11)
	best, l := r.optimum(), 0.0
	for i := range r.n {
		l = max(l, floats.Dot(r.row(i), r.row(i))+r.lambda)
	}
	var eigen mat.EigenSym
	eigen.Factorize(r.hessian(best), false)
	gamma, n := eigen.Values(nil)[0], float64(r.n)
	gap := func(w []float64) float64 { return r.objective(w) - r.objective(best) }
	start := gap(make([]float64, r.d))

	// assertLinearRate fails unless the mean error after each round is under first·rate^round.
	assertLinearRate := func(name string, solver func(Problem, Settings) *Solver, steps int, alpha, first, rate float64,
		relativeError func([]float64) float64) {
		means := make([]float64, 8)
		for seed := range uint64(seeds) {
			p, theta := r.problem(1)
			s := solver(p, Settings{StepSize: Constant(alpha), Order: WithReplacement, Seed: seed})
			for round := range means {
				require(s.Run(t.Context(), steps))
				means[round] += relativeError(theta) / seeds
			}
		}
		for round, mean := range means {
			if bound := first * math.Pow(rate, float64(round+1)); mean > bound || rate > 0.5 {
				t.Errorf("%s: after round %d the error is %g, and its bound %g·%gⁿ", name, round+1, mean, first, rate)
			}
		}
	}

	alpha, m := 0.1/l, math.Ceil(60*l/gamma)
	rho := 1/(m*alpha*gamma*(1-2*alpha*l)) + 2*alpha*l/(1-2*alpha*l)
	assertLinearRate("SVRG", func(p Problem, s Settings) *Solver {
		return require(NewSVRG(p, &SVRGSettings{s, int(m), RandomIterate}))
	}, int(m), alpha, start, rho, gap)

	// Corollary 1 of Defazio, Bach and Lacoste-Julien.
	alpha = 1 / (2 * (gamma*n + l))
	assertLinearRate("SAGA", func(p Problem, s Settings) *Solver { return require(methods["SAGA"](p, s)) },
		4*r.n, alpha, floats.Dot(best, best)+n/(gamma*n+l)*start, math.Pow(1-alpha*gamma, 4*n),
		func(w []float64) float64 { return math.Pow(floats.Distance(w, best, 2), 2) })
}

// secondMoment is the cost (θ − ξ²)²/2 for ξ ~ N(0, 1), with the published chain from ξ₀ = 2. The optimum is 1.
func secondMoment(trials int, delta float64, length int) (Problem, Langevin, []float64) {
	g, theta := gorgonia.NewGraph(), make([]float64, trials)
	start := make([]float64, trials)
	floats.AddConst(2, start)
	w, xi := ops.Input(g, "w", theta, trials), ops.Input(g, "xi", start, trials)
	return Problem{Cost: ops.Div(ops.Square(ops.Sub(w, ops.Square(xi))), 2), Params: gorgonia.Nodes{w}},
		Langevin{
			Latent: gorgonia.Nodes{xi}, Potential: ops.Div(ops.Square(xi), 2), Chains: Restart, Length: length,
			Dynamics: langevinsampler.Dynamics{Method: langevinsampler.Euler, StepSize: delta, Friction: 2},
		}, theta
}

// eulerMoment is the exact mean of ξₖ² over the first K states of that chain.
func eulerMoment(delta float64, length int) (mean float64) {
	xx, xp, pp, keep := 4.0, 0.0, 0.0, 1-2*delta
	for range length {
		mean += xx / float64(length)
		xx, xp, pp = xx+2*delta*xp+delta*delta*pp,
			keep*xp-delta*xx+delta*keep*pp-delta*delta*xp,
			keep*keep*pp-2*keep*delta*xp+delta*delta*xx+4*delta
	}
	return mean
}

func TestBiasBound(t *testing.T) {
	const c1, c2 = 4, 12 // the constants of Qiu and Wang (2020) for this problem; one pair must serve for all K and δ
	for _, delta := range []float64{0.4, 0.1, 0.025} {
		for _, length := range []int{1, 2, 3, 30, 300, 3000} {
			p, l, theta := secondMoment(2000, delta, length)
			require(require(NewSAGD(p, l, &Settings{StepSize: Constant(1)})).Run(t.Context(), 1)) // θ₁ = −g̃(0)
			bias, stdErr := meanOf(theta, func(x float64) float64 { return x - 1 })
			squared, _ := meanOf(theta, func(x float64) float64 { return (x - 1) * (x - 1) })
			time := float64(length) * delta
			if exact := eulerMoment(delta, length) - 1; math.Abs(bias-exact) > 4*stdErr+1e-12 {
				t.Errorf("δ = %g, K = %d: the bias is %g ± %g, expected %g", delta, length, bias, stdErr, exact)
			}
			if math.Abs(bias) > c1*(1/time+delta) || squared > c2*(1/time+delta*delta) {
				t.Errorf("δ = %g, K = %d: the bias is %g and the squared error %g", delta, length, bias, squared)
			}
		}
	}
}

func TestSAGDConvergesOnTheConvexSchedule(t *testing.T) {
	p, l, _ := secondMoment(400, 0.4, 4)
	l.Exponent = 0.5
	p.Proximal = []Proximal{{Set: Box{-10, 10}}}
	s := require(NewSAGD(p, l, &Settings{StepSize: InverseSqrt(0.5), AverageFrom: 1}))
	done, theta, exact, bound := 0, 0.0, 0.0, math.Inf(1)
	for _, steps := range []int{16, 64, 256} {
		require(s.Run(t.Context(), steps-done))
		for done < steps {
			done++
			root := math.Sqrt(float64(done))
			theta += 0.5 / root * (eulerMoment(0.4/root, 4*done) - theta)
			exact += (theta - exact) / float64(done)
		}
		average := require(s.Average(p.Params[0]))
		if mean, stdErr := meanOf(average, func(x float64) float64 { return x }); math.Abs(mean-exact) > 4*stdErr {
			t.Errorf("T = %d: the average is %g ± %g, expected %g", steps, mean, stdErr, exact)
		}
		gap, _ := meanOf(average, func(x float64) float64 { return halfSquare(x - 1) })
		if scaled := gap * math.Sqrt(float64(steps)); scaled < bound {
			bound = scaled
		} else {
			t.Errorf("T = %d: √T times the gap has grown from %g to %g", steps, bound, scaled)
		}
	}
}

func TestSAGDConvergesOnTheNonConvexSchedule(t *testing.T) {
	// F = −E cos(θ − ξ) = −cos θ/√e, so G < 1.
	p, l, theta := secondMoment(400, 0.4, 20)
	floats.AddConst(1, theta)
	p.Cost, l.Exponent = ops.Neg(ops.Cos(ops.Sub(p.Params[0], l.Latent[0]))), 0.3
	s := require(NewSAGD(p, l, &Settings{StepSize: Inverse(0.8)}))
	last := math.Inf(1)
	for _, steps := range []int{4, 28, 224} {
		require(s.Run(t.Context(), steps))
		squared, _ := meanOf(theta, func(x float64) float64 { return math.Pow(math.Sin(x), 2) / math.E })
		if squared > last/2 {
			t.Errorf("E‖g‖² fell only from %g to %g", last, squared)
		}
		last = squared
	}
}
