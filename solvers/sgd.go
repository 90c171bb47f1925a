package solvers

import (
	"cmp"
	"math/bits"

	"github.com/sagd-go/sagd/internal/ir"
)

// NewSGD returns stochastic gradient descent. Each step takes the gradient of the cost for a new minibatch of
// p.Data, if there are any, and for new draws of its random nodes. It suits any cost, and is the only choice for one
// that is random or not smooth, but its noise makes the last digits slow to come.
func NewSGD(p Problem, settings *Settings) (*Solver, error) {
	set := orZero(settings)
	return build(set.Workers, func() *engine { return newSGD(p, set) })
}

func newSGD(p Problem, set Settings) *engine {
	m := newModel(p, nil, &set)
	cost := m.fed(m.cost)[0]
	e := estimator{name: "SGD", gradient: ir.Grad(cost, m.params...), watch: m.fed(m.watch...), cost: cost}
	e.also = m.statistics()
	e.state = destinations(e.also)
	s := newStochastic(m, set, e)
	s.takesHanded = true
	return s
}

// newStochastic completes a solver whose estimate stays noisy at the optimum, so that its automatic step must decay
// and its answer be an average. Since noise hides progress over a short stretch, each round is as long as all before.
func newStochastic(m *model, settings Settings, e estimator) *engine {
	defaultLimit := settings.MaxSteps == 0
	settings.MaxSteps = cmp.Or(settings.MaxSteps, max(100*m.data.epoch(), 2000))
	if settings.automaticStep() && settings.AverageFrom == 0 {
		settings.AverageFrom = settings.MaxSteps/2 + 1
	}
	s := newEngine(m, settings, e)
	if s.defaultLimit = defaultLimit; defaultLimit && s.Tolerance == 0 {
		s.drift = new(driftMonitor)
	}
	first := max(m.data.epoch(), leastRound)
	s.nextRound = func(t int) int { return first << bits.Len(uint(t/first)) }
	s.endRound = s.look
	if s.automatic {
		s.decaySteps = float64(max(m.data.epoch(), 100))
		s.begin = s.measureStep
		s.endRound = func() {
			s.look()
			s.Retreats = 0
			s.Stale = s.Steps/first%7 == 1 // 1, 8, 64, … times the first round, for the curvature changes on the way
		}
	}
	return s
}
