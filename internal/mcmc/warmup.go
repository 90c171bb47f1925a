package mcmc

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

const warmupAdvice = "check that V is minus the log-density and that exp(−V) has a finite integral, " +
	"and if so start nearer to its mass or increase Warmup"

// A warmup adapts the step size, the metric and the friction, in the windows of the warm-up schedule.
type warmup struct {
	*hamiltonian
	step      stepFunc
	checkRows routine

	gain, sampleWeight, updateWeight              *ir.Node
	accumulate, updateMetric, pool, adaptFriction routine
	adaptsMetric                                  bool
}

func newWarmup(h *hamiltonian, step stepFunc, checkRows routine) *warmup {
	w := &warmup{
		hamiltonian: h, step: step, checkRows: checkRows, gain: h.newParameter("gain"),
		sampleWeight: h.newParameter("sample weight"), updateWeight: h.newParameter("update weight"),
	}
	m := h.metric.buildAdaptation(h.Gradient(), w.sampleWeight, w.updateWeight)
	target := h.settings.method.targetRejectionRate
	s := stepSizeAdaptation{h.stepSize, h.rejectionStatistic, w.gain, target, maxStepSize}
	if m.coversAllLatents {
		s.upperBound = maxWhitenedStepSize
	}
	w.accumulate = h.program.add(append([]exec.Assign{s.buildUpdate()}, m.accumulate...)...)
	w.updateMetric, w.adaptsMetric = h.program.add(m.update...), len(m.update) > 0
	w.pool = h.program.add(append(h.poolChains(h.stepSize), m.pool...)...)

	// Correlated elements have a standard deviation above their scale, and covering that distance needs less friction.
	const maxReduction = 20
	friction := ir.Div(h.friction.Const(h.settings.Friction), ir.Min(m.maxStdDev, h.friction.Const(maxReduction)))
	w.adaptFriction = h.program.add(assign(h.friction, averageTo(ir.Expand(friction, h.rowShape), h.friction.Shape)))
	return w
}

// poolChains sets an adapted variable to its geometric mean over the chains, each of which saw only part of the target.
func (l *layout) poolChains(v *ir.Node) []exec.Assign {
	if l.chainCount < 2 {
		return nil
	}
	return []exec.Assign{assign(v, ir.Exp(ir.Mean(ir.Log(v), 0)))}
}

// run is the first warm-up, or after that a re-adaptation to a target that has changed a little.
func (w *warmup) run(ctx context.Context, stepCount int) error {
	if !w.WarmupDone {
		return w.runInitialWarmup(ctx, stepCount)
	}
	first, final, updateWeight := splitReadaptation(stepCount)
	if err := w.runMetricWindow(ctx, first, readaptationGain, updateWeight); err != nil {
		return err
	}
	return w.runFinalWindow(ctx, final)
}

// runInitialWarmup returns a *DivergenceError if the chain does not reach equilibrium.
func (w *warmup) runInitialWarmup(ctx context.Context, stepCount int) error {
	growing, final := splitWarmup(stepCount)
	if err := w.runAdaptationWindows(ctx, growing); err != nil {
		return err
	}
	unboundedErr := w.metric.checkBounded() // before the chains are pooled
	if w.settings.adaptsFriction {
		if err := w.adaptFriction(); err != nil {
			return err
		}
	}
	before := w.Potential().Floats()
	if err := w.runFinalWindow(ctx, final); err != nil {
		return err
	}
	if err := cmp.Or(w.checkRows(), unboundedErr); err != nil {
		return err
	}
	if j := w.findUnconvergedRow(before); j >= 0 {
		cause := fmt.Sprintf("is still falling, from %.4g to %.4g in the last %d steps of the warm-up",
			before[j], w.Potential().At(j), final)
		return w.newDivergenceError("V", w.Potential(), j, cause, warmupAdvice)
	}
	if magnitude, err := w.describeMaxMomentum(warmupAdvice); magnitude > momentumThreshold {
		return err
	}
	return nil
}

// findUnconvergedRow returns a row whose V has fallen by more than equilibrium fluctuations explain, or −1.
func (w *warmup) findUnconvergedRow(before []float64) int {
	for j, previous := range before {
		if previous-w.Potential().At(j) > float64(divergentEnergyError+2*w.rowSize) {
			return j
		}
	}
	return -1
}

// runAdaptationWindows runs the growing windows. A transient window redraws the momentum at each step, which dissipates
// the energy of a distant start, and resets δ if it changes the metric.
func (w *warmup) runAdaptationWindows(ctx context.Context, stepCount int) error {
	const fullRefreshFriction = 1e15
	defer w.friction.Fill(w.settings.Friction)
	for current := scheduleWindow(window{}, true, stepCount); current.length > 0; {
		if w.friction.Fill(w.settings.Friction); current.transient {
			w.friction.Fill(fullRefreshFriction)
		}
		before := w.Potential().Floats()
		if err := w.runMetricWindow(ctx, current.length, initialGain, 1); err != nil {
			return err
		}
		next := scheduleWindow(current, w.findUnconvergedRow(before) >= 0, stepCount)
		if current.transient && next.length > 0 && w.adaptsMetric {
			w.stepSize.Fill(initialStepSize)
		}
		current = next
	}
	return nil
}

// runMetricWindow runs a window, and then updates the metric.
func (w *warmup) runMetricWindow(ctx context.Context, length int, gain func(int) float64, updateWeight float64) error {
	w.updateWeight.Set(0, updateWeight)
	return runInOrder(func() error { return w.runWindow(ctx, length, gain) }, w.updateMetric)
}

// runFinalWindow adapts δ to the final metric.
func (w *warmup) runFinalWindow(ctx context.Context, length int) error {
	return runInOrder(w.pool, func() error { return w.runWindow(ctx, length, finalGain) }, w.pool)
}

// runWindow takes steps, and after each updates δ and the statistics of the metric.
func (w *warmup) runWindow(ctx context.Context, length int, gain func(int) float64) error {
	takeStep := func() error {
		w.lastAdaptationStep = w.Steps
		return w.step(ctx, false)
	}
	for t := range length {
		w.gain.Set(0, gain(t))
		w.sampleWeight.Set(0, 1/float64(t+1))
		if err := runInOrder(ctx.Err, takeStep, w.accumulate); err != nil {
			return err
		}
	}
	return nil
}
