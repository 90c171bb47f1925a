package solvers

import (
	"context"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// The sizes of the samples on which optimality is tested.
const (
	sampleExampleCount  = 4096 // for the gradient of a stochastic objective, and the Hessian of an exact one
	hessianExampleCount = 512  // for the Hessian of a stochastic objective
	hessianRowsPerParam = 8    // for the Hessian of an exact objective, so that it has full rank
	minSampleBatchCount = 32
	minHessianBatches   = 8
	stepsPerSampleBatch = 32 // keeps the test a small part of the run
)

// The limits on iterations of conjugate gradients. Between the last two, an exact sample gets as many as make
// iterations × examples × elements of θ equal to hessianWork.
const (
	stochasticIterations = 16
	minExactIterations   = 32
	maxExactIterations   = 200
	hessianWork          = 1 << 28
)

// A sample is a sequence of batches. The mean of cost over them is the smooth part of the objective if the sample
// is exact, and otherwise an unbiased estimate of it from draws that differ in each pass.
type sample struct {
	cost     *ir.Node
	gradient []*ir.Node
	exact    bool

	batchCount      int
	loadSampleBatch func(batch int) error

	// Hessian-vector products use fewer batches, which are the same in each pass.
	hessianBatchCount int
	loadHessianBatch  func(batch int) error
	maxIterations     int // of conjugate gradients
}

// findExactLoss reports whether the objective is deterministic: a finite sum of the returned loss, or free of Data.
func (s *engine) findExactLoss() (loss *exampleLoss, exact bool, err error) {
	if exact = s.estimate.chain == nil && !s.cost.DependsOn(s.key); !exact || s.data == nil {
		return nil, exact, nil
	}
	if err = ir.Try(func() { loss = newExampleLoss(s.model, false) }); err == nil {
		exact, err = loss.isSeparable(s.model)
	}
	if err != nil {
		return nil, false, err
	}
	coupled, err := s.comm.AllReduceOr(!exact)
	return loss, !coupled, err
}

// newExactSample returns all the examples, in blocks. e is nil if there are no Data.
func (s *engine) newExactSample(e *exampleLoss) *sample {
	if e == nil {
		loadNothing := func(int) error { return nil }
		return &sample{
			cost: s.cost, gradient: ir.Grad(s.cost, s.params...), exact: true, maxIterations: maxExactIterations,
			batchCount: 1, loadSampleBatch: loadNothing, hessianBatchCount: 1, loadHessianBatch: loadNothing,
		}
	}
	b := newBlock(s.model, e, e.loss)
	cost := ir.Add(ir.Scale(ir.SumAll(ir.Mul(e.vectorise(b.rows, e.loss)[0], b.weight)), float64(b.count())), e.penalty)
	x := &sample{cost: cost, gradient: ir.Grad(cost, s.params...), exact: true, batchCount: b.count()}
	x.loadSampleBatch = func(batch int) error {
		b.load(batch)
		return nil
	}
	hessianRows := max(sampleExampleCount, hessianRowsPerParam*countElements(s.params))
	x.hessianBatchCount = min((hessianRows+b.length()-1)/b.length(), b.count())
	iterations := hessianWork / min(hessianRows, s.data.globalExampleCount) / countElements(s.params)
	x.maxIterations = min(max(iterations, minExactIterations), maxExactIterations)
	x.loadHessianBatch = func(batch int) error { return x.loadSampleBatch(batch * b.count() / x.hessianBatchCount) }
	return x
}

// newStochasticSample returns the batches, noise and chains of the steps that would come next.
// The caller restores the batch, the chain and the latents afterwards.
func (s *engine) newStochasticSample(ctx context.Context) *sample {
	x := &sample{cost: s.estimate.cost, gradient: s.estimate.gradient, maxIterations: stochasticIterations}
	x.batchCount, x.hessianBatchCount = minSampleBatchCount, minHessianBatches
	if d := s.data; d != nil {
		x.batchCount = max(min(sampleExampleCount/d.globalBatchSize, s.Steps/stepsPerSampleBatch), minSampleBatchCount)
		x.hessianBatchCount = min(max(hessianExampleCount/d.globalBatchSize, minHessianBatches), x.batchCount)
	}
	step := s.Steps + x.hessianBatchCount
	var storeLatents *exec.Plan // advances the per-example chains, as a step does
	chain := s.estimate.chain
	if chain != nil {
		storeLatents = compilePlan(s.estimate.extraAssignments...)
	}
	x.loadSampleBatch = func(int) error {
		step++
		if err := s.load(ctx, step); err != nil || chain == nil {
			return err
		}
		return storeLatents.Run()
	}
	positions := make([]*ir.Snapshot, x.hessianBatchCount) // of the chain
	x.loadHessianBatch = func(batch int) error {
		t := s.Steps + 1 + batch
		if positions[batch] != nil {
			s.loadBatch(t)
			positions[batch].Restore()
			chain.Invalidate()
			return nil
		}
		err := s.load(ctx, t)
		if chain != nil {
			positions[batch] = (&ir.Snapshot{Vars: chain.Position}).Save()
		}
		return err
	}
	return x
}
