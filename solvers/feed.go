package solvers

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// A feed is a Feed in the IR.
type feed struct {
	node      *gorgonia.Node
	input     *ir.Node
	table     *ir.Node // the examples, each with the shape of its part of the input
	batchSize int

	buffer     *ir.Node       // a copy of the next batch
	boundValue gorgonia.Value // the memory of buffer, as a Gorgonia value
}

func newFeed(f Feed, input *ir.Node) feed {
	examples := f.Examples
	if examples == nil || examples.Dims() == 0 || examples.Shape().TotalSize() == 0 {
		ir.Fail("the Feed of %s has no Examples", input.Name)
	}
	if examples.Dtype() != f.Input.Dtype() {
		ir.Fail("%s is of %v, but its Examples are of %v", input.Name, f.Input.Dtype(), examples.Dtype())
	}
	shape := ir.Shape(examples.Shape())
	out := feed{node: f.Input, input: input, batchSize: 1, buffer: input.ZerosLike(input.Name)}
	switch row := input.Shape; {
	case row.Equal(shape[1:]):
		out.table = input.Graph.Input(input.Name, input.Type, row.PrependAxis(shape[0]))
	case len(row) > 0 && isSameRowShape(row[1:], shape[1:]):
		out.table, out.batchSize = input.Graph.Input(input.Name, input.Type, row.WithDim(0, shape[0])), row[0]
	case isSameRowShape(row, shape[1:]):
		out.table = input.Graph.Input(input.Name, input.Type, row.PrependAxis(shape[0]))
	default:
		ir.Fail("%s has the shape %v, which is neither one of the Examples %v nor a batch of them", input.Name, row, shape)
	}
	out.table.Data, out.boundValue = rowMajorMemory(examples, input.Name), lower.Value(out.buffer)
	return out
}

// isSameRowShape reports whether two shapes are equal, or both hold one number.
func isSameRowShape(a, b ir.Shape) bool { return a.Equal(b) || a.Size() == 1 && b.Size() == 1 }

// rowMajorMemory returns the memory of the examples, or that of a copy if they are a view in another layout.
func rowMajorMemory(examples *tensor.Dense, name string) unsafe.Pointer {
	l := lower.New()
	v := l.MustLower(gorgonia.NewTensor(gorgonia.NewGraph(), examples.Dtype(), examples.Dims(),
		gorgonia.WithName("Feed.Examples of "+name), gorgonia.WithShape(examples.Shape()...), gorgonia.WithValue(examples)))
	ir.FailOnError(l.Bind())
	return v.Data
}

// bindBatchInputs binds each input to the solver's tensor, so that the user's machine computes on the same batch.
// The tensor is a copy because Gorgonia's machines may write to their inputs.
func (d *dataset) bindBatchInputs(batch int) error {
	if d == nil {
		return nil
	}
	for _, f := range d.feeds {
		if err := gorgonia.Let(f.node, f.boundValue); err != nil {
			return err
		}
	}
	d.copyBatch(batch)
	return nil
}

// copyBatch copies the numbered batch to the bound tensors.
func (d *dataset) copyBatch(batch int) {
	if d == nil {
		return
	}
	for k, f := range d.feeds {
		c, rows := d.columns[k], f.buffer.Bytes()
		for j := range d.batchSize {
			copy(rows[j*c.rowBytes:], c.row(d.stream.at(batch*d.batchSize+j)))
		}
	}
}

// checkInputsBound returns an error if the user has bound other values to the inputs, and binds the batch again.
func (d *dataset) checkInputsBound(batch int) error {
	if d == nil {
		return nil
	}
	for _, f := range d.feeds {
		if value := f.node.Value(); value == nil || value.Uintptr() != uintptr(f.buffer.Data) {
			return errors.Join(fmt.Errorf("%s was rebound, but the solver draws its batches from Problem.Data: "+
				"do not rebind it, or omit it from Data; it now holds the solver's batch again", f.input.Name),
				d.bindBatchInputs(batch))
		}
	}
	return nil
}
