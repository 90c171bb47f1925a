package solvers

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
)

const (
	checkInterval = 256  // steps between checks, which are also made at each power of 2
	maxNormGrowth = 1e12 // of ‖θ‖ since the first step, beyond which θ has diverged
)

func isCheckDue(t int) bool { return t&(t-1) == 0 || t%checkInterval == 0 }

// A divergenceMonitor holds what checkDivergence needs.
type divergenceMonitor struct {
	lastValid            *rollbackPoint
	paramNorm, batchCost compiledScalar
}

func newDivergenceMonitor(s *engine) divergenceMonitor {
	return divergenceMonitor{s.newRollbackPoint(), newCompiledScalar(norm(s.params)), newCompiledScalar(s.estimate.cost)}
}

// checkDivergence tests that θ is finite and bounded and, if withCost is set, that the last batch's cost is finite.
// If not, the step controller rolls θ back.
func (s *engine) checkDivergence(withCost bool) error {
	paramNorm, err := s.divergence.paramNorm.evaluate()
	if err != nil {
		return err
	}
	if s.InitialNorm == 0 && paramNorm > 0 && validate.IsFinite(paramNorm) {
		s.InitialNorm = max(paramNorm, 1)
	}
	if !(paramNorm <= maxNormGrowth*s.InitialNorm) {
		param, index, value := findLargestElement(s.params, s.params)
		return s.controller.handleDivergence(DivergenceError{Name: param.Name, Index: index, Value: value})
	} else if !withCost {
		return nil
	}
	cost, err := s.divergence.batchCost.evaluate()
	if err == nil {
		cost, err = s.globalMean(cost)
	}
	if err != nil || validate.IsFinite(cost) {
		return err
	}
	return s.controller.handleDivergence(DivergenceError{Value: cost})
}

// checkAndSnapshot is checkDivergence, after which θ is the last valid value.
func (s *engine) checkAndSnapshot(withCost bool) error {
	err := s.checkDivergence(withCost)
	if err == nil {
		s.saveRollbackPoint(s.divergence.lastValid)
	}
	return err
}

// lastValidStep is the step after which θ last passed its check.
func (s *engine) lastValidStep() int { return ir.Elements[int](s.divergence.lastValid.counts)[0] }

// failWithDivergence restores the last valid θ, and returns the completed error.
func (s *engine) failWithDivergence(e DivergenceError) error {
	e.Step, e.StepSize, e.Good = s.Steps, s.LastStepSize, s.lastValidStep()
	if i := slices.IndexFunc(s.params, func(param *ir.Node) bool { return param.Name == e.Name }); i >= 0 {
		e.element = s.params[i].ElementName(e.Index)
	}
	if err := s.rollBack(s.divergence.lastValid); err != nil {
		return err
	}
	return s.failWith(s.explainNonFinite(&e))
}

// failWith returns err, and has the next run start with initialise.
func (s *engine) failWith(err error) error {
	s.Initialised, s.BacktrackCount = false, 0
	return err
}

// findLargestElement returns the first NaN among vars, or else their largest element, with its parameter.
func findLargestElement(vars, params []*ir.Node) (param *ir.Node, index int, value float64) {
	param = params[0]
	for i, v := range vars {
		for j := range v.Shape.Size() {
			if x := v.At(j); !math.IsNaN(value) && !(math.Abs(x) <= math.Abs(value)) {
				param, index, value = params[i], j, x
			}
		}
	}
	return param, index, value
}
