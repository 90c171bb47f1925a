package lower

import (
	"reflect"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

// A Read is a statement created by gorgonia.Read.
type Read struct {
	Node *gorgonia.Node
	Into *gorgonia.Value
}

// ListReads lists the Read statements of a graph. It may Fail.
func ListReads(g *gorgonia.ExprGraph) (reads []Read) {
	for _, n := range g.AllNodes() {
		if gorgoniaOpType(n.Op()) == "readOp" {
			if into := *fieldPointer[*gorgonia.Value](privateOp(n), "into"); into != nil {
				reads = append(reads, Read{children(n)[0], into})
			}
		}
	}
	return reads
}

// CheckNoSet Fails if one of the nodes is a statement created by gorgonia.Set. It has no defined effect to reproduce:
// the TapeMachine skips it, but changes the target if the source happens to be computed in its register.
func CheckNoSet(nodes gorgonia.Nodes) {
	for _, n := range nodes {
		if gorgoniaOpType(n.Op()) == "letOp" {
			ir.Fail("gorgonia.Set of %s is not supported: replace it with an Assign output of autodiff.Compile",
				Name(children(n)[0]))
		}
	}
}

// An OutputBinding exposes the memory of a variable as the Value or the Grad of a node.
type OutputBinding struct {
	Node     *gorgonia.Node
	Variable *ir.Node
	IsGrad   bool // Node must then be an input
	attached gorgonia.Value
}

// dualValue has the memory layout of Gorgonia's private pair of a value and its gradient.
type dualValue struct{ value, grad gorgonia.Value }

var dualType = func() reflect.Type {
	n := gorgonia.NewScalar(gorgonia.NewGraph(), tensor.Float64, gorgonia.WithValue(0.0), gorgonia.WithGrad(0.0))
	return reflect.TypeOf(*boundTo(n))
}()

// dualOf returns the dualValue that is bound to n, or nil.
func dualOf(n *gorgonia.Node) *dualValue {
	if bound := *boundTo(n); reflect.TypeOf(bound) == dualType {
		return (*dualValue)(reflect.ValueOf(bound).UnsafePointer())
	}
	return nil
}

// Attach binds the variable to the node, unless it is still bound. A tensor that has been replaced is never reused,
// since Gorgonia may have returned it to a pool.
func (b *OutputBinding) Attach() {
	if !b.IsGrad {
		if b.attached == nil || *boundTo(b.Node) != b.attached {
			b.attached = nil
			if b.Node.Dtype() != tensor.Bool {
				b.attached = Value(b.Variable)
			}
		}
		if b.Node.Dtype() == tensor.Bool {
			Store(&b.attached, b.Variable, tensor.Bool)
		}
		*boundTo(b.Node) = b.attached
		return
	}
	pair := dualOf(b.Node)
	if pair == nil {
		allocated := reflect.New(dualType.Elem())
		pair = (*dualValue)(allocated.UnsafePointer())
		pair.value, *boundTo(b.Node) = *boundTo(b.Node), allocated.Interface().(gorgonia.Value)
	}
	t, isTensor := pair.value.(*tensor.Dense)
	if isTensor && len(b.Variable.Shape) == 0 { // Adam cannot take a scalar that is held as a tensor
		pair.value, isTensor = Value(&ir.Node{Type: b.Variable.Type, Data: unsafe.Pointer(&t.Raw[0])}), false
	}
	attached, hasAttachedTensor := b.attached.(*tensor.Dense)
	isReplaced := b.attached == nil || pair.grad != b.attached
	if isReplaced || isTensor != hasAttachedTensor || isTensor && !slices.Equal(t.Shape(), attached.Shape()) {
		if isTensor { // a solver requires the gradient to have exactly the shape of the value
			b.attached = newDenseView(b.Variable, t.Shape())
		} else {
			b.attached = Value(&ir.Node{Type: b.Variable.Type, Data: b.Variable.Data})
		}
		pair.grad = b.attached
	}
}

// Detach undoes Attach, unless another value has been bound since.
func (b *OutputBinding) Detach() {
	if pair := dualOf(b.Node); b.IsGrad && pair != nil && pair.grad == b.attached {
		*boundTo(b.Node) = pair.value
	} else if !b.IsGrad && *boundTo(b.Node) == b.attached {
		*boundTo(b.Node) = nil
	}
	b.attached = nil
}

// OwnsGrad reports whether the gradient of n has memory of its own, which a solver must clear.
// Without gorgonia.BindDualValues a gradient can share its memory with other nodes, even with Gorgonia's constant 1.
func OwnsGrad(n *gorgonia.Node) bool { return dualOf(n) != nil }
