package mcmc

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// In equilibrium each element of the momentum is standard normal, so a much larger one means that the chain is either
// descending from a distant start or unstable. A descent cannot greatly exceed the terminal momentum |∇V|/γ, at which
// friction balances its initial gradient. An unstable chain passes any such limit long before it overflows.
const (
	momentumThreshold      = 30  // below which the chain is always stable
	terminalMomentumMargin = 4   // the factor by which a descent may exceed its terminal momentum
	stabilityCheckInterval = 256 // the maximum number of steps in a segment
	maxRetryCount          = 12  // of one segment
)

// A recovery monitors an uncorrected chain for divergence at the end of each segment of steps, and rolls it back.
// If the step size is adapted, it halves that of the unstable rows and replays the segment.
type recovery struct {
	*hamiltonian
	step     stepFunc
	evaluate routine

	maxMomentum, limit                          *ir.Node
	computeMaxMomentum, computeTerminalMomentum routine // both write maxMomentum
	computePotential, halveStepSizes            routine

	start, end ir.Snapshot // the state at the start and at the end of the segment
	stepSizes  ir.Snapshot // before the first replay
}

func newRecovery(h *hamiltonian, step stepFunc, evaluate routine, observers []exec.Assign) *recovery {
	r := &recovery{hamiltonian: h, step: step, evaluate: evaluate}
	r.maxMomentum, r.limit = h.newVariable("max momentum", nil), h.newParameter("momentum limit")
	momentum, force := h.Potential().Full(0), h.Potential().Full(0) // the maxima of each row
	for i, g := range h.metric.scaleGradient(h.Gradient(), r.limit.Const(1)) {
		nanUnlessFinite := ir.Sub(h.Position[i], h.Position[i])
		momentum = ir.Max(momentum, h.reduceRows(ir.ReduceMax, ir.Add(ir.Abs(h.momentum[i]), nanUnlessFinite)))
		force = ir.Max(force, h.reduceRows(ir.ReduceMax, ir.Abs(g)))
	}
	terminalMomentum := ir.Add(momentum, ir.Div(force, h.friction))
	r.computeMaxMomentum = h.program.add(assign(r.maxMomentum, reduceMaxAll(momentum)))
	r.computeTerminalMomentum = h.program.add(assign(r.maxMomentum, reduceMaxAll(terminalMomentum)))

	variables := slices.Concat(h.Position, h.momentum, []*ir.Node{h.key, h.kickFraction})
	if h.settings.CheckEachStep {
		variables = slices.Concat(variables, h.cache[0].listNodes(), []*ir.Node{h.rejectionSum, h.divergenceCount})
	} else {
		r.computePotential = h.program.add(assign(h.Potential(), h.evaluateTerms(h.layout, h.Position)[0].value))
	}
	if h.Adapts() {
		isStable := ir.Mul(ir.Less(momentum, r.limit), ir.IsFinite(h.Potential()))
		r.halveStepSizes = h.program.add(h.reduceStepSize(ir.Sub(isStable.Const(1), isStable), 0.5))
		variables = append(variables, findAccumulators(observers)...)
	} else if h.settings.CheckEachStep {
		variables = append(variables, h.stepSize)
	}
	r.start.Vars, r.end.Vars = variables, append([]*ir.Node{h.Potential()}, variables...)
	r.stepSizes.Vars = []*ir.Node{h.stepSize}
	return r
}

// findAccumulators returns the variables that the observers both read and write. A replay overwrites the others.
func findAccumulators(observers []exec.Assign) []*ir.Node {
	var written, sources []*ir.Node
	for _, o := range observers {
		written, sources = append(written, o.Dst), append(sources, o.Src)
	}
	read := ir.TopologicalSort(sources...)
	return slices.DeleteFunc(written, func(v *ir.Node) bool { return !slices.Contains(read, v) })
}

// runSegment takes the steps of s. After cancellation or a *DivergenceError, the chain is back at the start of s.
func (r *recovery) runSegment(ctx context.Context, s segment) error {
	initial := r.counters
	r.start.Save()
	rollBack := func() {
		r.start.Restore()
		r.Steps, r.checkedStepCount, r.midStep = initial.Steps, initial.checkedStepCount, initial.midStep
	}
	for retry := 0; ; retry++ {
		if err := s.run(ctx, r.step); err != nil {
			rollBack()
			return err
		}
		checkPotential := r.Adapts() && r.settings.restrictedDomain || r.Steps >= r.nextCheckStep
		if stable, err := r.isStable(checkPotential); stable || err != nil {
			return err
		}
		if !r.Adapts() || retry == maxRetryCount {
			rollBack()
			err := r.locateDivergence(s.to - s.from)
			if rollBack(); retry > 0 {
				r.stepSizes.Restore()
			}
			r.counters, r.evaluated = initial, false
			return err
		}
		if retry == 0 {
			r.stepSizes.Save()
		}
		r.limit.Set(0, max(r.momentumLimit, momentumThreshold))
		if err := r.halveStepSizes(); err != nil {
			return err
		}
		rollBack()
		r.retryCount++
		r.nextAdaptationStep = 0
	}
}

// isStable reports whether the position is finite and the largest |ρ| is below momentumThreshold or momentumLimit.
// Unchecked steps can leave the domain of V with a finite gradient, so checkPotential also requires V to be finite.
func (r *recovery) isStable(checkPotential bool) (bool, error) {
	if checkPotential && !r.settings.CheckEachStep {
		if err := r.computePotential(); err != nil {
			return false, err
		}
		r.nextCheckStep = r.Steps + stabilityCheckInterval
	}
	if err := r.computeMaxMomentum(); err != nil {
		return false, err
	}
	maxMomentum, inDomain := r.maxMomentum.At(0), !checkPotential || findNonFinite(r.Potential()) < 0
	if maxMomentum < momentumThreshold && inDomain {
		r.momentumLimit = 0
		return true, nil
	}
	if r.momentumLimit == 0 {
		if err := r.setMomentumLimit(); err != nil {
			return false, err
		}
	}
	return maxMomentum < r.momentumLimit && inDomain, nil
}

// setMomentumLimit derives momentumLimit from the terminal momentum at the start of the segment.
func (r *recovery) setMomentumLimit() error {
	defer r.end.Save().Restore()
	r.start.Restore()
	if err := runInOrder(r.evaluate, r.computeTerminalMomentum); err != nil {
		return err
	}
	r.momentumLimit = momentumThreshold + terminalMomentumMargin*r.maxMomentum.At(0)
	if math.IsNaN(r.momentumLimit) || math.IsInf(r.momentumLimit, 0) {
		r.momentumLimit = momentumThreshold
	}
	return nil
}

// locateDivergence replays an unstable segment with a check after each step, and describes the first unstable state.
func (r *recovery) locateDivergence(stepCount int) error {
	limit := r.momentumLimit
	err := runInOrder(r.evaluate, r.checkFinite)
	r.start.Restore()
	for k, stable := 0, true; k < stepCount && stable && err == nil; k++ {
		if err = r.step(context.Background(), false); err == nil {
			r.momentumLimit = limit
			stable, err = r.isStable(true)
		}
	}
	if err != nil {
		return err
	}
	advice := "check that exp(−V) has a finite integral, and that V is smooth"
	if !r.Adapts() {
		advice = fmt.Sprintf("lower StepSize from %.4g or leave it 0 to have it adapted%s, and %s",
			slices.Max(r.stepSize.Floats()), r.settings.method.stabilityCondition, advice)
	}
	magnitude, momentumErr := r.describeMaxMomentum(advice)
	if err := r.checkFinitePotential(advice); err != nil && magnitude < r.momentumLimit {
		return err
	}
	return momentumErr
}
