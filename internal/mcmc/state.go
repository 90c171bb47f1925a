package mcmc

import (
	"cmp"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A state holds the variables and counters that every method has.
type state struct {
	*layout
	counters
	statistics

	// Position holds ξ: a variable for each latent, behind the chain axis if there is one.
	Position []*ir.Node

	momentum []*ir.Node // ρ, which is standard normal in equilibrium for any metric
	stepSize *ir.Node   // δ
	friction *ir.Node   // γ
	key      *ir.Node   // advanced at each step
	noise    []*ir.Node // η: standard normal draws for key, shaped like Position

	// kickFraction is the length of the next unchecked BAOAB step's kick, in units of δ.
	// It is 1 while the last half kick of the previous step is deferred, and ½ otherwise.
	kickFraction *ir.Node
}

// counters is the part of the state that is not in variables.
type counters struct {
	Started, WarmupDone bool
	Steps               int // including those of the warm-up

	rowsChecked        bool
	midStep            bool    // the chain has started in the middle of a step
	checkedStepCount   int     // of the steps that the statistics cover
	retryCount         int     // of segments that were replayed with a smaller step size
	lastAdaptationStep int     // the value of Steps before the last step of adaptation
	nextAdaptationStep int     // the value of Steps at which Begin adapts again
	nextCheckStep      int     // the value of Steps at which an unchecked chain next evaluates V
	momentumLimit      float64 // beyond which the chain has diverged; 0 while the momentum is below momentumThreshold
}

func newState(s *settings, stepSizeShape ir.Shape) *state {
	st := &state{layout: &s.layout, statistics: newStatistics(&s.layout)}
	st.rowsChecked = s.SkipRowCheck
	st.key = s.graph.Var("key", ir.Int, nil).Seed(s.Seed)
	st.kickFraction = s.newVariable("kick fraction", nil).Fill(0.5)
	st.stepSize = s.newVariable("δ", stepSizeShape).Fill(cmp.Or(s.StepSize, initialStepSize))
	if !s.adaptsStepSize() {
		stepSizeShape = nil
	}
	st.friction = s.newVariable("γ", stepSizeShape).Fill(s.Friction)
	for _, latent := range s.Latent {
		x := s.newVariable(latent.Name, s.addChainAxis(latent.Shape))
		st.Position, st.momentum = append(st.Position, x), append(st.momentum, x.ZerosLike("ρ"))
		st.noise = append(st.noise, ir.Noise(kernel.Normal, s.dtype, x.Shape, st.key))
	}
	return st
}

// drawUniform returns a new stream of uniform draws, one for each row.
func (s *state) drawUniform() *ir.Node { return ir.Noise(kernel.Uniform, s.dtype, s.rowShape, s.key) }

// Snapshot saves the state for Rollback. It allocates only the first time.
func (c *Chain) Snapshot() {
	if c.snapshot.Vars == nil {
		c.snapshot.Vars = c.listStoredNodes()
	}
	c.snapshot.Save()
	c.snapshotCounters = c.counters
}

// Rollback restores the state of the last Snapshot.
func (c *Chain) Rollback() {
	c.snapshot.Restore()
	c.counters = c.snapshotCounters
	c.Invalidate()
}
