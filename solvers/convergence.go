package solvers

import (
	"math"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// roundingTolerance is how many units in the last place two numbers must differ by to count as different.
const roundingTolerance = 16

// A convergenceMonitor estimates the distance from θ to its limit, by extrapolating the moves of successive rounds
// as a geometric series. A short move alone proves nothing, since the step may be tiny or the cost flat.
type convergenceMonitor struct {
	previous                      []*ir.Node
	move, norm                    *ir.Node
	compareParams, compareAverage *exec.Plan
}

// convergenceState persists from round to round.
type convergenceState struct {
	StepSizeSum       float64 // since the last round
	MeanGradientNorm  float64 // the last round's move over its StepSizeSum
	MaxNorm           float64 // the largest ‖θ‖ so far
	ConsecutivePasses int     // how many rounds in a row were within the tolerance
}

func newConvergenceMonitor(m *model, average *runningAverage) *convergenceMonitor {
	c := &convergenceMonitor{
		previous: zerosLike(mapNodes(m.params, toFloat64), "previous θ"),
		move:     m.graph.Var("move", ir.Float64, nil),
		norm:     m.graph.Var("norm", ir.Float64, nil),
	}
	compileComparison := func(current []*ir.Node) *exec.Plan {
		return compilePlan(append(assignEach(c.previous, current),
			exec.Assign{Dst: c.move, Src: norm(zipNodes(ir.Sub, current, c.previous))},
			exec.Assign{Dst: c.norm, Src: norm(current)})...)
	}
	if c.compareParams = compileComparison(mapNodes(m.params, toFloat64)); average != nil {
		c.compareAverage = compileComparison(average.means)
	}
	return c
}

// updateConvergence compares θ, or its average, with that of the last call.
func (s *engine) updateConvergence() error {
	c, state := s.convergence, &s.Convergence
	if c == nil {
		return nil
	}
	comparison := c.compareParams
	if s.AverageCount > 0 {
		comparison = c.compareAverage
	}
	if err := comparison.Run(); err != nil || state.StepSizeSum == 0 {
		return err
	}
	move, paramNorm := c.move.At(0), c.norm.At(0)
	gradientNorm, distance := move/state.StepSizeSum, math.Inf(1)
	switch ratio := gradientNorm / state.MeanGradientNorm; {
	case move <= roundingTolerance*s.epsilon()*paramNorm && (s.hasAutomaticStep() || state.ConsecutivePasses > 0):
		distance = 0 // a step that is known to be long enough no longer moves θ
	case ratio < 1:
		distance = move * max(1, ratio/(1-ratio))
	}
	state.StepSizeSum, state.MeanGradientNorm, state.MaxNorm = 0, gradientNorm, max(state.MaxNorm, paramNorm)
	state.ConsecutivePasses++
	if distance > s.Tolerance*max(paramNorm, math.Sqrt(s.epsilon())*state.MaxNorm) { // the limit may be 0
		state.ConsecutivePasses = 0
	}
	return nil
}
