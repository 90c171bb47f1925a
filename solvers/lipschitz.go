package solvers

import (
	"context"
	"math"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

const (
	minPowerIterations     = 32 // over all the batches
	maxCurvatureBatchCount = 1 << 17
	trialBatchCount        = 16 // on which the Armijo condition is tested
	maxHalvings            = 60

	// In data without outliers, the largest curvature of a batch is at most typicalCurvatureRatio times the mean one.
	// The excess is the OutlierFactor. With maxOutlierFactor, the step begins to decay after 100 epochs.
	typicalCurvatureRatio = 40
	maxOutlierFactor      = 20
)

// A lipschitzEstimator finds a safe step size, 1/L, where L is the largest curvature of the cost of any one batch.
// It measures L by power iteration on Hessian-vector products, and confirms the step by Armijo backtracking.
type lipschitzEstimator struct {
	engine                  *engine
	batchCount              int
	loop                    *exec.Loop
	direction               []*ir.Node
	curvature, step, excess *ir.Node
}

// The bodies of a lipschitzEstimator's loop.
const (
	powerIterationBody = iota
	trialStepBody
)

func newLipschitzEstimator(s *engine, batchCount int) *lipschitzEstimator {
	newVar := func(name string) *ir.Node { return s.graph.Var(name, ir.Float64, nil) }
	l := &lipschitzEstimator{engine: s, batchCount: max(batchCount, trialBatchCount)}
	l.direction = zerosLike(s.params, "direction")
	l.curvature, l.step, l.excess = newVar("L"), newVar("α"), newVar("excess")
	cost := s.estimate.cost
	gradient := ir.Grad(cost, s.params...)

	// A fixed random part keeps the direction from being orthogonal to the next batch.
	v := zipNodes(ir.Add, l.direction, scaleEach(s.randomDirection(), l.step.Const(0.1)))
	hv := ir.Pullback(gradient, v, s.params)
	length := norm(hv)
	unit := scaleEach(hv, ir.Div(length.Const(1), ir.Max(length, length.Const(1e-30))))
	power := append(assignEach(l.direction, unit), exec.Assign{Dst: l.curvature, Src: ir.Div(length, norm(v))})

	// With a curvature of at most 1/α, a step lowers the cost by α‖g‖²/2. The Armijo condition asks for half of that.
	moved := ir.Substitute(substitutionMap(s.params, zipNodes(ir.Sub, s.params, scaleEach(gradient, l.step))), cost)[0]
	sufficientDecrease := ir.Scale(ir.Mul(l.step, ir.Square(norm(gradient))), 0.25)
	rounding := ir.Scale(ir.Abs(cost), roundingTolerance*s.epsilon())
	excess := ir.Add(toFloat64(ir.Sub(ir.Sub(moved, cost), rounding)), sufficientDecrease)

	l.loop = s.compileLoop(s.params, power, []exec.Assign{accumulate(l.excess, excess)})
	return l
}

// measureStepSize sets BaseStepSize and OutlierFactor from the batches of the coming steps. Each is the minimum
// over the workers, since the curvature of the mean cost is at most the largest curvature of any worker's cost.
func (l *lipschitzEstimator) measureStepSize(ctx context.Context) error {
	s := l.engine
	ctx = s.localContext(ctx)
	largest, meanOfOthers, err := l.measureCurvature(ctx)
	if err != nil {
		return err
	}
	initial, outlierFactor := 1/largest, 1.0
	if math.IsInf(initial, 0) {
		initial = 1
	}
	step, err := l.findArmijoStep(ctx, initial)
	if step >= 1/largest { // otherwise the curvature is not what limits the step
		outlierFactor = min(max(largest/(typicalCurvatureRatio*meanOfOthers), 1), maxOutlierFactor)
	}
	if err == nil {
		step, _, err = s.comm.AllReduceMinMax(step)
	}
	if err == nil {
		outlierFactor, _, err = s.comm.AllReduceMinMax(outlierFactor)
	}
	if err == nil {
		s.BaseStepSize, s.OutlierFactor, s.StepSizeStale = step/s.program.rule.gain, outlierFactor, false
	}
	return err
}

// measureCurvature returns the largest curvature of a batch, and the mean of the other batches'.
func (l *lipschitzEstimator) measureCurvature(ctx context.Context) (largest, meanOfOthers float64, err error) {
	clearEach(l.direction)
	sum, count := 0.0, min(l.batchCount, maxCurvatureBatchCount)
	err = l.forEachBatch(ctx, l.engine.Steps+1, count, func() error {
		for range max(2, minPowerIterations/l.batchCount) {
			if err := l.loop.Run(powerIterationBody); err != nil {
				return err
			}
		}
		if curvature := l.curvature.At(0); isFiniteNonNegative(curvature) {
			largest, sum = max(largest, curvature), sum+curvature
		} else {
			clearEach(l.direction)
		}
		return nil
	})
	return largest, (sum - largest) / float64(count-1), err
}

// findArmijoStep halves a step until it meets the Armijo condition. That covers what the local curvature does not
// show: a kink, the flat tail of a loss, or the boundary of the cost's domain.
func (l *lipschitzEstimator) findArmijoStep(ctx context.Context, step float64) (float64, error) {
	for halvings := range maxHalvings {
		trial := math.Ldexp(step, -halvings)
		if excess, err := l.measureArmijoExcess(ctx, trial, l.engine.Steps+1, trialBatchCount); err != nil || excess <= 0 {
			return trial, err
		}
	}
	return min(step, 1), nil // no step lowers the cost, which the first divergence check will report
}

// measureArmijoExcess returns by how much a step misses the sufficient decrease, summed over count batches from that
// of step first.
func (l *lipschitzEstimator) measureArmijoExcess(ctx context.Context, step float64, first, count int) (float64, error) {
	l.step.Set(0, step)
	l.excess.Set(0, 0)
	err := l.forEachBatch(ctx, first, count, func() error { return l.loop.Run(trialStepBody) })
	return l.excess.At(0), err
}

func (l *lipschitzEstimator) forEachBatch(ctx context.Context, first, count int, visit func() error) error {
	err := l.loop.Prepare()
	for t := first; t < first+count && err == nil; t++ {
		if err = ctx.Err(); err == nil {
			err = l.engine.load(ctx, t)
		}
		if err == nil {
			err = visit()
		}
	}
	return err
}
