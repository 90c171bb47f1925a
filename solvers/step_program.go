package solvers

import (
	"context"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A stepProgram is the compiled part of a step: the gradient, the update rule, the proximal step and the average.
type stepProgram struct {
	model    *model
	estimate *estimate

	rule         updater
	gorgoniaRule *gorgoniaRule    // in place of rule
	average      *runningAverage  // nil without Settings.AverageFrom
	allReduce    *allReduceBuffer // nil for a single process
	watch        watchedMeans

	gradient        []*ir.Node    // placeholders, which also hold the gradients that Step is handed
	assignments     []exec.Assign // all that follows the gradient
	ruleState       []*ir.Node
	clearOnRollback []*ir.Node

	estimatorLoop, suppliedGradientLoop *exec.Loop // a step on the estimator's gradient, and on that handed to Step
}

func newStepProgram(m *model, settings *Settings, e *estimate) *stepProgram {
	p := &stepProgram{model: m, estimate: e}
	if settings.AverageFrom > 0 {
		p.average = newRunningAverage(m)
	}
	p.watch = watchedMeans{sums: zerosLike(mapNodes(e.watch, toFloat64), "sum"), means: make([]float64, len(e.watch))}
	p.buildUpdate(settings.Rule)
	if m.comm != nil {
		p.allReduce = newAllReduceBuffer(m, slices.Concat(e.gradient, e.watch))
	}
	p.estimatorLoop = p.compile(e.gradient, e.extraAssignments)
	return p
}

// buildUpdate builds the assignments of the rule, the proximal step and the average.
func (p *stepProgram) buildUpdate(rule Rule) {
	m := p.model
	p.gradient = mapNodes(m.params, func(x *ir.Node) *ir.Node { return m.graph.Input("gradient", x.Type, x.Shape) })
	next := m.project(m.params)
	if stock, ok := rule.(Stock); ok {
		p.gorgoniaRule = newGorgoniaRule(stock, m.params, p.gradient)
	} else {
		p.rule = newUpdater(m.graph, rule)
		for i, theta := range m.params {
			moved, rate, stateUpdates := p.rule.buildUpdate(theta, p.gradient[i])
			next[i], p.assignments = m.proximal[i].apply(moved, rate), append(p.assignments, stateUpdates...)
		}
	}
	p.ruleState = destinations(p.assignments)
	p.clearOnRollback = p.ruleState
	p.assignments = append(p.assignments, assignEach(m.params, next)...)
	if p.average != nil {
		p.assignments = append(p.assignments, p.average.buildUpdate(next)...)
	}
	if p.estimate.postUpdate != nil {
		extra := p.estimate.postUpdate(next)
		p.assignments, p.clearOnRollback = append(p.assignments, extra...), slices.Concat(p.ruleState, destinations(extra))
	}
}

// compile joins a gradient and the update in one body, so that the two fuse. The body is split only where Go code
// must read the gradient: for the allreduce, and for a Stock rule.
func (p *stepProgram) compile(gradient []*ir.Node, extra []exec.Assign) *exec.Loop {
	var bodies [][]exec.Assign
	body, watch := slices.Clone(extra), p.estimate.watch
	if p.allReduce != nil {
		pack, sums := p.allReduce.packContribution(slices.Concat(gradient, watch), p.model.workerWeight)
		bodies, body = append(bodies, append(body, pack...)), nil
		gradient, watch = sums[:len(gradient)], sums[len(gradient):]
	}
	for i, sum := range p.watch.sums {
		body = append(body, accumulate(sum, watch[i]))
	}
	if p.gorgoniaRule != nil {
		bodies = append(bodies, append(body, assignEach(p.gradient, gradient)...), p.assignments)
	} else {
		fused := ir.Substitute(substitutionMap(p.gradient, gradient), sources(p.assignments)...)
		bodies = append(bodies, append(body, assignEach(destinations(p.assignments), fused)...))
	}
	if e := p.estimate; e.chain != nil {
		return mustValue(e.chain.CompileBefore(p.model.loopSpec(nil, bodies), e.chainObservers))
	}
	return p.model.compileLoop(nil, bodies...)
}

// reduceGradient computes the gradient and sums it over the workers, if there are any. They all learn of loadErr,
// the error from loading this worker's batch.
func (p *stepProgram) reduceGradient(ctx context.Context, loop *exec.Loop, loadErr error) error {
	if p.allReduce == nil {
		return loadErr
	}
	if loadErr == nil {
		loadErr = loop.Run(0)
	}
	return p.allReduce.sum(ctx, loadErr)
}

// update runs the rest of a step of size alpha, which is number ruleSteps since the rule's state was cleared.
func (p *stepProgram) update(loop *exec.Loop, alpha float64, ruleSteps int, averageWeight float64) error {
	body := 0
	if p.allReduce != nil {
		body++
	}
	if p.watch.count++; p.average != nil {
		p.average.weight.Set(0, averageWeight)
	}
	if p.gorgoniaRule == nil {
		p.rule.setStepSize(alpha, ruleSteps)
		return loop.Run(body)
	}
	if err := loop.Run(body); err != nil {
		return err
	}
	if err := p.gorgoniaRule.step(); err != nil {
		return err
	}
	return loop.Run(body + 1)
}

// watchedMeans averages the nodes of Settings.Watch over steps.
type watchedMeans struct {
	sums  []*ir.Node
	count int
	means []float64
}

func (w *watchedMeans) reset() {
	clearEach(w.sums)
	w.count = 0
}

// read returns the means since reset, or the last ones if there has been no step since.
func (w *watchedMeans) read() []float64 {
	if w.count > 0 {
		for i, sum := range w.sums {
			w.means[i] = sum.At(0) / float64(w.count)
		}
	}
	return w.means
}
