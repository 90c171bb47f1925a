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

func TestEpochCountsMatchProbabilities(t *testing.T) {
	rapid.Check(t, func(c *rapid.T) {
		weights := append(rapid.SliceOfN(rapid.SampledFrom([]float64{0, 1, 2.5, 100}), 0, 20).Draw(c, "weights"), 1)
		n := len(weights)
		probabilities := normaliseWeights(weights, n)
		s := newIndexStream(n, Shuffled, rapid.Uint64().Draw(c, "seed"), probabilities)
		if rapid.Bool().Draw(c, "equal") {
			s.cumulative, probabilities = nil, normaliseWeights(slices.Repeat([]float64{1}, n), n)
		}
		counts, epoch := make([]float64, n), rapid.IntRange(0, 1000).Draw(c, "epoch")
		for j := range n {
			counts[s.at(epoch*n+j)]++
		}
		for i, count := range counts {
			if math.Abs(count-probabilities[i]*float64(n)) >= 1 {
				c.Fatalf("the counts are %v for the chances %v", counts, probabilities)
			}
		}
	})
}

// With 7 examples in batches of 3, each step's mean of x is known, and any short batch would show.
func TestBatchesCrossEpochs(t *testing.T) {
	p, theta := location(3)
	examples := newDense([]float64{0, 9, 3, 9, 6, 9, 9, 9, 12, 9, 15, 9, 18, 9}, 7, 2)
	p.Data[0].Examples = require(examples.Slice(nil, gorgonia.S(0))).(*tensor.Dense) // a column, so with gaps
	s := require(NewSGD(p, &Settings{StepSize: Constant(1), Order: InOrder}))
	for _, expected := range []float64{3, 12, 7, 9, 11} {
		require(s.Run(t.Context(), 1))
		assertClose(t, "the mean of the batch", theta, []float64{expected}, 1e-14)
	}
}

func TestBadProblemsAreRefused(t *testing.T) {
	r := newRegression(6, 2, 0, false, 18)
	for substrings, invalidate := range map[string]func(*Problem, *Settings){
		"Problem.Cost is nil":      func(p *Problem, _ *Settings) { p.Cost = nil },
		"Problem.Params is empty":  func(p *Problem, _ *Settings) { p.Params = nil },
		"Problem.Params[0] is nil": func(p *Problem, _ *Settings) { p.Params[0] = nil },
		"w is listed twice":        func(p *Problem, _ *Settings) { p.Params = append(p.Params, p.Params...) },
		"not an input":             func(p *Problem, _ *Settings) { p.Params[0] = p.Cost },
		"the parameter idle":       func(p *Problem, _ *Settings) { p.Params[0] = ops.Scalar(p.Cost.Graph(), "idle", 0.0) },
		"x is listed twice":        func(p *Problem, _ *Settings) { p.Data[1] = p.Data[0] },
		"Data[1].Input is nil":     func(p *Problem, _ *Settings) { p.Data[1].Input = nil },
		"no Examples":              func(p *Problem, _ *Settings) { p.Data[1].Examples = nil },
		"takes 3 of 5":             func(p *Problem, _ *Settings) { p.Data[1].Examples = newDense(r.y[:5], 5) },
		"are of float32":           func(p *Problem, _ *Settings) { p.Data[1].Examples = newDense(make([]float32, 6), 6) },
		"Examples (2, 6)":          func(p *Problem, _ *Settings) { p.Data[0].Examples = newDense(r.x, 2, 6) },
		"2 numbers for 6":          func(p *Problem, _ *Settings) { p.Weights = []float64{1, 1} },
		"Weights[5] is NaN":        func(p *Problem, _ *Settings) { p.Weights = []float64{5: math.NaN()} },
		"sum to 0":                 func(p *Problem, _ *Settings) { p.Weights = make([]float64, 6) },
		"L1 is -1":                 func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{L1: -1}} },
		"Lower below Upper":        func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{Set: Box{}}} },
		"Radius is 0":              func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{Set: Ball{}}} },
		"twice in Problem.Prox":    func(p *Problem, _ *Settings) { p.Proximal = []Proximal{{L1: 1}, {L2: 1}} },
		"miss the optimum": func(p *Problem, s *Settings) {
			p.Proximal, s.Rule = []Proximal{{Set: Ball{1}}}, Adam{}
		},
		"would miss the optimum": func(p *Problem, s *Settings) {
			p.Proximal, s.Rule = []Proximal{{Set: &Ball{1}}}, &Adam{}
		},
		"the Projection of w": func(p *Problem, s *Settings) {
			normalise := func(w []float64) { floats.Scale(5/max(floats.Norm(w, 2), 5), w) }
			p.Proximal, s.Rule = []Proximal{{Set: Projection(normalise)}}, Adam{}
		},
		"Beta2 is 1":          func(_ *Problem, s *Settings) { s.Rule = Adam{Beta2: 1} },
		"Stock.Solver is nil": func(_ *Problem, s *Settings) { s.Rule = Stock{} },
		"its own step size":   func(_ *Problem, s *Settings) { s.Rule, s.StepSize = Stock{}, Constant(1) },
		"Tolerance is NaN":    func(_ *Problem, s *Settings) { s.Tolerance = math.NaN() },
		"Order is 9":          func(_ *Problem, s *Settings) { s.Order = 9 },
		"gives -1 for step 1": func(_ *Problem, s *Settings) { s.StepSize = Constant(-1) },
		"Watch[0] is nil":     func(_ *Problem, s *Settings) { s.Watch = gorgonia.Nodes{nil} },
	} {
		for _, method := range methods {
			p, _ := r.problem(3)
			var settings Settings
			invalidate(&p, &settings)
			s, err := method(p, settings)
			if err == nil {
				_, err = s.Run(t.Context(), 1)
			}
			assertErrorContains(t, err, substrings)
		}
	}
	_, err := new(Solver).Run(t.Context(), 1)
	assertErrorContains(t, err, "NewSGD")
}

func TestBadChainsAreRefused(t *testing.T) {
	for substrings, invalidate := range map[string]func(Problem, *Langevin){
		"Potential is nil":     func(_ Problem, l *Langevin) { l.Potential = nil },
		"Latent is empty":      func(_ Problem, l *Langevin) { l.Latent = nil },
		"mu is listed twice":   func(p Problem, l *Langevin) { l.Latent = p.Params },
		"x is listed twice":    func(p Problem, l *Langevin) { l.Latent[0] = p.Data[0].Input },
		"no state is retained": func(_ Problem, l *Langevin) { l.Length, l.Burn = 5, 5 },
		"each of the 1":        func(p Problem, l *Langevin) { l.Start = p.Params },
		"Exponent is -1":       func(_ Problem, l *Langevin) { l.Exponent = -1 },
		"Friction":             func(_ Problem, l *Langevin) { l.Dynamics.Friction = -1 },
	} {
		p, l, _ := hierarchicalProblem(6, 2)
		invalidate(p, &l)
		_, err := NewSAGD(p, l, nil)
		assertErrorContains(t, err, substrings)
	}
}
