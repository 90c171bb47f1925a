package lower

import (
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

func lowerSoftmax(s opContext, args []*ir.Node) *ir.Node {
	x := args[0]
	if len(x.Shape) == 0 {
		x = ir.ReshapeToAxis(x, 0, 1)
	}
	if x = ir.LogSoftmax(x, resolveSoftmaxAxis(s.intField("axis"), x.Shape)); s.boolField("isLog") {
		return x
	}
	return ir.Exp(x)
}

// resolveSoftmaxAxis follows Gorgonia: the default, −1, is axis 0 of a column vector and the last axis of any other
// shape, and every axis is taken modulo the rank.
func resolveSoftmaxAxis(axis int, shape ir.Shape) int {
	if axis == -1 && tensor.Shape(shape).IsColVec() {
		return 0
	}
	return axis % len(shape)
}

// lowerLogOfSoftmax builds Log of the softmax operand, which the IR simplifies to the stable form.
func lowerLogOfSoftmax(_ opContext, args []*ir.Node) *ir.Node { return ir.Log(args[1]) }

// lowerSparsemax is max(x − τ, 0). The threshold τ is the greatest (Σ S − 1)/|S| over the sets S of the top elements.
func lowerSparsemax(s opContext, args []*ir.Node) *ir.Node {
	x := ir.Sub(args[0], ir.StopGradient(ir.ReduceMax(args[0], s.intField("axis"))))
	axis := x.Shape.ResolveAxis(s.intField("axis"))
	candidate := ir.ExpandDims(x, axis+1)
	all := ir.ExpandDims(x, axis)
	inSupport := ir.Map(kernel.LessEq, candidate, all)
	thresholds := ir.Div(ir.Shift(ir.Sum(ir.Select(inSupport, all, x.Const(0)), axis+1), -1), ir.Sum(inSupport, axis+1))
	return ir.Max(ir.Sub(x, ir.ReduceMax(ir.Reshape(thresholds, x.Shape), axis)), x.Const(0))
}

// modeFields maps the type name of an op to the field that holds its training flag.
var modeFields = map[string]string{"dropoutOp": "isTraining", "BatchNormOp": "training"}

// SetTraining sets the mode of every op of g that has one. Unlike the op's own method, it keeps the running statistics.
func SetTraining(g *gorgonia.ExprGraph, training bool) (err error) {
	defer ir.Catch(&err)
	for _, n := range g.AllNodes() {
		if name := modeFields[gorgoniaOpType(n.Op())]; name != "" {
			*fieldPointer[bool](privateOp(n), name) = training
		} else if op, ok := n.Op().(gorgonia.TrainModeOp); ok {
			if err := op.SetTraining(training); err != nil {
				ir.Fail("%s: %w", Name(n), err)
			}
		}
	}
	return nil
}

// getTrainingFlag is a variable that Bind sets to 1 while the op is training, and to 0 otherwise.
func (s opContext) getTrainingFlag() *ir.Node {
	mode := fieldPointer[bool](s.op, modeFields[gorgoniaOpType(s.node.Op())])
	v := s.l.opStates[unsafe.Pointer(mode)]
	if v == nil {
		v = s.l.Graph.Var("training", TypeOf(s.node), nil)
		s.l.opStates[unsafe.Pointer(mode)] = v
		s.l.bindHooks = append(s.l.bindHooks, func() error {
			if v.Set(0, 0); *mode {
				v.Set(0, 1)
			}
			return nil
		})
	}
	return v
}

func lowerDropout(s opContext, args []*ir.Node) *ir.Node {
	x, p := args[0], s.floatField("probability")
	if !(p >= 0 && p <= 1) {
		ir.Fail("the probability of dropout is %v, not in [0, 1]", p)
	}
	if p == 0 {
		return x
	}
	dropped := ir.Scale(s.getTrainingFlag(), p)
	kept := ir.Less(dropped, s.getNoise(kernel.Uniform, x.Shape))
	return ir.Mul(x, ir.Select(kept, ir.Div(x.Const(1), ir.Sub(x.Const(1), dropped)), x.Const(0)))
}

// getRunningStatistic returns a variable that aliases the op's tensor in the field with the given name.
func (s opContext) getRunningStatistic(name string, prototype *ir.Node) *ir.Node {
	data := unsafe.Pointer(unsafe.SliceData((*fieldPointer[*tensor.Dense](s.op, name)).Raw))
	if s.l.opStates[data] == nil {
		s.l.opStates[data] = s.l.Graph.Input(name, prototype.Type, prototype.Shape)
		s.l.opStates[data].Data = data
	}
	return s.l.opStates[data]
}

func lowerBatchNorm(s opContext, args []*ir.Node) *ir.Node {
	x, training := args[0], s.getTrainingFlag()
	axes := x.Shape.Axes(1)
	batchMean := ir.Mean(x, axes...)
	runningMean := s.getRunningStatistic("runningMean", batchMean)
	runningVariance := s.getRunningStatistic("runningVariance", batchMean)
	if s.boolField("training") && slices.Max(runningVariance.Floats()) == 0 {
		runningVariance.Fill(1) // the initial value that NewTapeMachine sets
	}
	centred := ir.Sub(x, ir.Select(training, batchMean, runningMean))
	batchVariance := ir.Mean(ir.Square(centred), axes...)
	if s.outer == nil {
		n := float64(x.Shape.Size() / batchMean.Shape.Size())
		updateAverage := func(running, batch *ir.Node) exec.Assign {
			updated := ir.Lerp(running, batch, x.Const(s.floatField("momentum")))
			return exec.Assign{Dst: running, Src: ir.Select(training, updated, running)}
		}
		s.l.updates = append(s.l.updates,
			updateAverage(runningMean, batchMean), updateAverage(runningVariance, ir.Scale(batchVariance, n/max(n-1, 1))))
	}
	return standardise(centred, ir.Select(training, batchVariance, runningVariance), s.floatField("epsilon"))
}

func lowerGroupNorm(s opContext, args []*ir.Node) *ir.Node {
	x, groups := args[0], s.intField("numGroups")
	if len(x.Shape) < 2 || groups < 1 || x.Shape[1]%groups != 0 {
		ir.Fail("the channels of shape %v cannot be divided into %d groups", x.Shape, groups)
	}
	groups *= x.Shape[0]
	x = ir.Reshape(x, ir.Shape{groups, x.Shape.Size() / groups})
	centred := ir.Sub(x, ir.Mean(x, 1))
	return standardise(centred, ir.Mean(ir.Square(centred), 1), s.floatField("epsilon"))
}

func standardise(centred, variance *ir.Node, epsilon float64) *ir.Node {
	return ir.Mul(centred, ir.Div(variance.Const(1), ir.Sqrt(ir.Shift(variance, epsilon))))
}
