package lower

import (
	"fmt"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

// An inputBinding connects an IR variable to the Gorgonia input whose value it holds.
type inputBinding struct {
	node     *gorgonia.Node
	variable *ir.Node
	isFed    bool
	buffer   unsafe.Pointer // holds a copy of a value that cannot be used in place
	view     *tensor.Dense  // that value, if it is a tensor that is not contiguous in row-major order
}

func (l *Lowering) newInput(n *gorgonia.Node) *ir.Node {
	l.checkDistinct(n, "give each input its own name when it is created, with gorgonia.WithName")
	CheckNoSet((*parentsOf(n.Graph()))[n])
	v := l.Graph.Input(*nameOf(n), TypeOf(n), ShapeOf(n))
	l.inputs[v] = &inputBinding{node: n, variable: v}
	return v
}

func (in *inputBinding) ensureBuffer() unsafe.Pointer {
	if in.buffer == nil {
		in.buffer = ir.Alloc(in.variable.Shape.Size() * in.variable.Type.Size())
	}
	return in.buffer
}

// Bind points the variable of each input in use at the node's current value, so that assigning to the variable changes
// that value in place. A view that is not contiguous in row-major order is copied instead: see WriteBack. Bind
// allocates only the buffer for such a copy, once.
func (l *Lowering) Bind() (err error) {
	defer ir.Catch(&err) // the copy of a view may exceed the memory limit
	for _, in := range l.used {
		if in.isFed {
			continue
		}
		if err := in.bind(in.node.Value()); err != nil {
			return fmt.Errorf("%s %w", Name(in.node), err)
		}
		offset := uintptr(in.variable.Data) - uintptr(unsafe.Pointer(unsafe.SliceData(l.outputBuffer)))
		if offset < uintptr(len(l.outputBuffer)) {
			value := in.variable.Bytes()
			in.variable.Data = in.ensureBuffer()
			copy(in.variable.Bytes(), value)
		}
	}
	for _, hook := range l.bindHooks {
		if err := hook(); err != nil {
			return err
		}
	}
	return nil
}

// SetOutputBuffer registers the memory to which a plan writes its results. Bind copies any value that aliases it, so
// that a result can be the next run's input.
func (l *Lowering) SetOutputBuffer(results []byte) { l.outputBuffer = results }

// WriteBack copies the given variables to their nodes' values, after a plan has assigned to them. It skips those that
// Bind did not copy.
func (l *Lowering) WriteBack(variables ...*ir.Node) {
	for _, v := range variables {
		in := l.inputs[v]
		if in == nil || in.isFed || v.Data != in.buffer {
			continue
		}
		if in.view != nil {
			copyStrided(v, in.view, true)
		} else if data, _, err := locateElements(in.node.Value(), v); err == nil {
			copy(unsafe.Slice((*byte)(data), len(v.Bytes())), v.Bytes())
		}
	}
}

func (in *inputBinding) bind(value gorgonia.Value) error {
	data, view, err := locateElements(value, in.variable)
	if err != nil {
		return err
	}
	if in.variable.Data, in.view = data, view; view != nil {
		in.variable.Data = in.ensureBuffer()
		copyStrided(in.variable, view, false)
	}
	return nil
}

// Load copies a value into a variable of its type and shape. The error has no subject: the caller prefixes the name of
// the value's owner.
func Load(v *ir.Node, value gorgonia.Value) error {
	data, view, err := locateElements(value, v)
	switch {
	case err != nil:
		return err
	case view != nil:
		copyStrided(v, view, false)
	default:
		copy(v.Bytes(), unsafe.Slice((*byte)(data), len(v.Bytes())))
	}
	return nil
}
