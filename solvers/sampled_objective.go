package solvers

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A sampledObjective evaluates the objective on a sample, over all the workers, and never changes θ.
// Its vectors have the elements of all the parameters, one after another. After the first error, which stays in err,
// its methods do nothing and return meaningless values.
type sampledObjective struct {
	*model
	*sample
	ctx  context.Context
	loop *exec.Loop
	err  error

	input, output  []*ir.Node // shaped as θ
	value, penalty *ir.Node   // the cost and Proximal's penalty, at input
	slope          *ir.Node
}

// The bodies of a sampledObjective's loop.
const (
	gradientBody = iota
	hessianProductBody
	projectionBody
	valueBody
	slopeBody
)

func newSampledObjective(ctx context.Context, m *model, x *sample) *sampledObjective {
	o := &sampledObjective{model: m, sample: x, ctx: ctx}
	o.input, o.output = zerosLike(m.params, "input"), zerosLike(m.params, "output")
	for _, scalar := range []**ir.Node{&o.value, &o.penalty, &o.slope} {
		*scalar = m.graph.Var("scalar", ir.Float64, nil)
	}
	projected, slope := m.project(o.input), m.graph.Const(ir.Float64, 0)
	for i, g := range x.gradient {
		slope = ir.Add(slope, ir.SumAll(ir.Mul(toFloat64(g), toFloat64(o.input[i]))))
	}
	rounded := m.graph.BFloat16
	defer func() { m.graph.BFloat16 = rounded }()
	m.graph.BFloat16 = false
	o.loop = m.compileLoop(m.params,
		append(assignEach(o.output, x.gradient), exec.Assign{Dst: o.value, Src: toFloat64(x.cost)}),
		assignEach(o.output, ir.Pullback(ir.Grad(x.cost, m.params...), o.input, m.params)),
		append(assignEach(o.output, projected), exec.Assign{Dst: o.penalty, Src: m.proximalPenalty(projected)}),
		[]exec.Assign{{Dst: o.value, Src: toFloat64(ir.Substitute(substitutionMap(m.params, o.input), x.cost)[0])}},
		[]exec.Assign{{Dst: o.slope, Src: slope}},
	)
	return o
}

// runUnlessFailed calls work, unless there has been an error or the context has ended.
func (o *sampledObjective) runUnlessFailed(work func() error) {
	if o.err == nil {
		o.err = o.ctx.Err()
	}
	if o.err == nil {
		o.err = work()
	}
}

func (o *sampledObjective) run(body int) { o.runUnlessFailed(func() error { return o.loop.Run(body) }) }

// allReduceMean turns this worker's sums over count batches into means over all the workers.
func (o *sampledObjective) allReduceMean(sums []float64, count int) []float64 {
	floats.Scale(o.workerWeight/float64(count), sums)
	o.runUnlessFailed(func() error { return o.comm.AllReduce(sums) })
	return sums
}

// computeGradient returns the gradient of the smooth part, and the mean absolute cost of a batch.
func (o *sampledObjective) computeGradient() (gradient []float64, magnitude float64) {
	count := countElements(o.params)
	sums, batchGradient := make([]float64, count+1), make([]float64, count)
	for batch := range o.batchCount {
		o.runUnlessFailed(func() error { return o.loadSampleBatch(batch) })
		o.run(gradientBody)
		floats.Add(sums[:count], flatten(batchGradient, o.output))
		sums[count] += math.Abs(o.value.At(0))
	}
	o.allReduceMean(sums, o.batchCount)
	return sums[:count], sums[count]
}

// multiplyHessian returns Hv for the smooth part.
func (o *sampledObjective) multiplyHessian(v []float64) []float64 {
	sum, product := make([]float64, len(v)), make([]float64, len(v))
	largest := floats.Norm(v, math.Inf(1)) // float32 could not hold v or Hv unscaled
	unflatten(o.input, floats.ScaleTo(product, 1/largest, v))
	for batch := range o.hessianBatchCount {
		o.runUnlessFailed(func() error { return o.loadHessianBatch(batch) })
		o.run(hessianProductBody)
		floats.AddScaled(sum, largest, flatten(product, o.output))
	}
	return o.allReduceMean(sum, o.hessianBatchCount)
}

// measureHessianRows returns the root mean square of each element of Hv, for a new v from draw with each batch.
func (o *sampledObjective) measureHessianRows(draw func(v []float64)) []float64 {
	const minProbeCount = 16
	sum, v := make([]float64, countElements(o.params)), make([]float64, countElements(o.params))
	count := o.hessianBatchCount * ((minProbeCount + o.hessianBatchCount - 1) / o.hessianBatchCount)
	for probe := range count {
		draw(v)
		unflatten(o.input, v)
		o.runUnlessFailed(func() error { return o.loadHessianBatch(probe % o.hessianBatchCount) })
		o.run(hessianProductBody)
		for j, x := range flatten(v, o.output) {
			sum[j] += x * x
		}
	}
	for j, x := range o.allReduceMean(sum, count) {
		sum[j] = math.Sqrt(x)
	}
	return sum
}

// projectPoint moves point into the parameters' sets, and returns Proximal's penalty there.
func (o *sampledObjective) projectPoint(point []float64) (penalty float64) {
	unflatten(o.input, point)
	o.run(projectionBody)
	flatten(point, o.output)
	return o.penalty.At(0)
}

// evaluateValuesAndSlope returns the smooth part at each of the points, on the same batches. It also returns the mean
// of its derivative at θ along direction, and the standard error of that mean, which is 0 for an exact sample.
func (o *sampledObjective) evaluateValuesAndSlope(points [][]float64, direction []float64, batchCount int) (
	values []float64, slope, stdErr float64,
) {
	sums := make([]float64, len(points)+2)
	for batch := range batchCount {
		o.runUnlessFailed(func() error { return o.loadSampleBatch(batch) })
		for i, point := range points {
			unflatten(o.input, point)
			o.run(valueBody)
			sums[2+i] += o.value.At(0)
		}
		if !o.exact {
			unflatten(o.input, direction)
			o.run(slopeBody)
			batchSlope := o.allReduceMean([]float64{o.slope.At(0)}, 1)[0]
			sums[0] += batchSlope
			sums[1] += batchSlope * batchSlope
		}
	}
	o.allReduceMean(sums, batchCount)
	return sums[2:], sums[0], math.Sqrt(max(sums[1]-sums[0]*sums[0], 0) / float64(batchCount))
}
