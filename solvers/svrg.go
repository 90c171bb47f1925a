package solvers

import (
	"cmp"
	"context"
	"math/rand/v2"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
)

// SVRGSettings are the settings of SVRG. A nil pointer, like the zero value, gives the defaults.
type SVRGSettings struct {
	Settings
	Inner  int    // m, the number of steps between full gradients; by default one epoch, and at least 32
	Anchor Anchor // where the next full gradient is taken; LastIterate by default
}

// Anchor says with which θ a round of SVRG ends.
type Anchor int

// The three options.
const (
	LastIterate   Anchor = iota // option 1
	MeanIterate                 // option 2: the mean of the round's iterates
	RandomIterate               // option 3: one of them, drawn at random
)

// NewSVRG returns the stochastic variance-reduced gradient method of Johnson and Zhang. It converges linearly on a
// smooth and strongly convex sum over p.Data. Each round costs a pass over the data besides its steps,
// but unlike SAGA it needs no table of gradients.
func NewSVRG(p Problem, settings *SVRGSettings) (*Solver, error) {
	s := valueOrZero(settings)
	return newSolver(s.Workers, func() *engine { return newSVRG(p, s) })
}

// An svrgEstimator takes every example's gradient at the anchor, which moves after each round.
type svrgEstimator struct {
	finiteSumEstimator
	nextAnchor   *runningAverage            // of the round's iterates; nil for LastIterate
	anchorWeight func(round, j int) float64 // of an iterate in nextAnchor
}

func newSVRG(p Problem, settings SVRGSettings) *engine {
	ir.FailOnError(validate.Optional("SVRGSettings.Inner", settings.Inner))
	if settings.Anchor < LastIterate || settings.Anchor > RandomIterate {
		ir.Fail("SVRGSettings.Anchor is %d, which is none of LastIterate, MeanIterate and RandomIterate", settings.Anchor)
	}
	v := newControlVariate(newModel(p, nil, &settings.Settings), true)
	if v.compact && countElements(v.residuals) <= countElements(v.rows) {
		v.allocateTable() // it saves a second gradient in each step, and is smaller than the data
	} else {
		v.anchor = zerosLike(v.params, "anchor")
	}
	roundLength := cmp.Or(settings.Inner, max(v.data.stepsPerEpoch(), minRoundLength))
	e, graph := new(svrgEstimator), estimate{name: "SVRG"}
	if settings.Anchor != LastIterate {
		e.nextAnchor, e.anchorWeight = newRunningAverage(v.model), settings.Anchor.weights(roundLength, settings.Seed)
		graph.postUpdate, graph.state = e.nextAnchor.buildUpdate, e.nextAnchor.means
	}
	e.finiteSumEstimator = newFiniteSumEstimator(v, graph, roundLength)
	return newFiniteSumEngine(settings.Settings, e, &e.finiteSumEstimator)
}

func (e *svrgEstimator) prepareStep(_ context.Context, t int) error {
	if e.nextAnchor != nil {
		e.nextAnchor.weight.Set(0, e.anchorWeight((t-1)/e.roundLength, (t-1)%e.roundLength))
	}
	return nil
}

func (e *svrgEstimator) finishRound(int) (float64, error) {
	if e.nextAnchor != nil {
		if err := e.nextAnchor.copyToParams.Run(); err != nil {
			return 0, err
		}
		clearEach(e.nextAnchor.means)
	}
	return e.variate.computeFullGradient()
}

// weights gives the weight with which step j of a round, both counted from 0, enters the running mean.
func (a Anchor) weights(roundLength int, seed uint64) func(round, j int) float64 {
	if a == MeanIterate {
		return func(_, j int) float64 { return 1 / float64(j+1) }
	}
	source := new(rand.PCG)
	random := rand.New(source)
	return func(round, j int) float64 {
		// Each step up to the chosen one replaces the mean outright.
		if source.Seed(^seed, uint64(round)); j <= random.IntN(roundLength) {
			return 1
		}
		return 0
	}
}
