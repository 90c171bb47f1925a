package solvers

import (
	"context"
	"slices"
	"unsafe"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// An allReduceBuffer is the one buffer that workers sum in each step.
// It holds the estimate, the watched values, and two flags, so that stopping costs no message of its own.
type allReduceBuffer struct {
	comm              *collective.Communicator
	buffer            *ir.Node
	slots             []*ir.Node
	failed, cancelled *ir.Node

	cancellationPending bool // some worker's context may have ended
}

// newAllReduceBuffer has a slot for each of the values. It is in float32 only if all the parameters are.
func newAllReduceBuffer(m *model, values []*ir.Node) *allReduceBuffer {
	t := ir.Float32
	if slices.ContainsFunc(m.params, func(x *ir.Node) bool { return x.Type == ir.Float64 }) {
		t = ir.Float64
	}
	x := &allReduceBuffer{comm: m.comm}
	x.failed, x.cancelled = m.graph.Input("failed", t, nil), m.graph.Input("cancelled", t, nil)
	x.slots = mapNodes(values, func(v *ir.Node) *ir.Node { return m.graph.Input("summed", t, v.Shape) })
	vars := slices.Concat(x.slots, []*ir.Node{x.failed, x.cancelled})
	starts, end := make([]int, len(vars)), 0
	for i, v := range vars {
		if bytes := v.Shape.Size() * t.Size(); bytes >= ir.CacheLine {
			end += -end & (ir.CacheLine - 1)
		}
		starts[i], end = end, end+v.Shape.Size()*t.Size()
	}
	x.buffer = m.graph.Var("allreduce", t, ir.Shape{end / t.Size()})
	for i, v := range vars {
		v.Data = unsafe.Add(x.buffer.Data, starts[i])
	}
	return x
}

// packContribution returns the assignments that write the weighted values to the buffer, and nodes for their sums.
func (x *allReduceBuffer) packContribution(values []*ir.Node, weight float64) (pack []exec.Assign, sums []*ir.Node) {
	convert := func(v, like *ir.Node) *ir.Node { return ir.Convert(v, like.Type) }
	parts := mapNodes(zipNodes(convert, values, x.slots), func(v *ir.Node) *ir.Node { return ir.Scale(v, weight) })
	return assignEach(x.slots, parts), zipNodes(convert, x.slots, values)
}

// sum adds up the workers' buffers. If any worker has a failure, all return it.
func (x *allReduceBuffer) sum(ctx context.Context, failure error) (err error) {
	x.failed.Set(0, collective.BoolToFloat(failure != nil))
	x.cancelled.Set(0, collective.BoolToFloat(ctx.Err() != nil))
	if x.buffer.Type == ir.Float32 {
		err = x.comm.AllReduceUnchecked32(ir.Elements[float32](x.buffer))
	} else {
		err = x.comm.AllReduceUnchecked64(ir.Elements[float64](x.buffer))
	}
	if x.cancellationPending = x.cancelled.At(0) > 0; err == nil && x.failed.At(0) > 0 {
		return x.comm.PropagateError(failure)
	}
	return err
}

// checkCancelled returns the error of any worker's context, as of the last sum. x is nil for a single process.
func (x *allReduceBuffer) checkCancelled(ctx context.Context) error {
	switch {
	case x == nil:
		return ctx.Err()
	case x.cancellationPending:
		return x.comm.PropagateError(ctx.Err())
	}
	return nil
}
