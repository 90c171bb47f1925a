// Package lower translates Gorgonia graphs to IR, and binds the IR's variables to Gorgonia's values. Lowering never
// modifies a graph; hooks.go has the code that runs while a graph is built. No other package accesses Gorgonia's
// private types.
package lower

import (
	"unsafe"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A Lowering translates nodes of any number of Gorgonia graphs into one ir.Graph. It is not safe for concurrent use.
type Lowering struct {
	Graph *ir.Graph

	root                *Scope
	key                 *ir.Node
	noise               map[*gorgonia.Node]*ir.Node
	customCalls         map[*gorgonia.Node]*ir.CustomCall
	opStates            map[unsafe.Pointer]*ir.Node // the variables for an op's own state, by its address
	leafCounts          map[*gorgonia.ExprGraph]*leafCounts
	gradCosts           map[*gorgonia.ExprGraph]map[*gorgonia.Node]gorgonia.Nodes
	collisionCandidates map[*gorgonia.ExprGraph]gorgonia.Nodes
	dynamicSlices       map[*gorgonia.Node]bool // slices whose position is read at each Bind
	updates             []exec.Assign
	bindHooks           []func() error // called by Bind after it binds the inputs

	inputs       map[*ir.Node]*inputBinding
	used         []*inputBinding // those on which a result of Node depends
	reached      map[*ir.Node]bool
	outputBuffer []byte
}

// New returns an empty Lowering.
func New() *Lowering {
	l := &Lowering{
		Graph:               &ir.Graph{},
		noise:               map[*gorgonia.Node]*ir.Node{},
		customCalls:         map[*gorgonia.Node]*ir.CustomCall{},
		opStates:            map[unsafe.Pointer]*ir.Node{},
		leafCounts:          map[*gorgonia.ExprGraph]*leafCounts{},
		gradCosts:           map[*gorgonia.ExprGraph]map[*gorgonia.Node]gorgonia.Nodes{},
		collisionCandidates: map[*gorgonia.ExprGraph]gorgonia.Nodes{},
		dynamicSlices:       map[*gorgonia.Node]bool{},
		inputs:              map[*ir.Node]*inputBinding{},
		reached:             map[*ir.Node]bool{},
	}
	l.root = newScope(l, nil)
	l.key = l.Graph.Var("noise key", ir.Int, nil).Seed(0)
	return l
}

// Node returns the IR of n, which has n's shape. For an input it is a variable, the same one on every call.
func (l *Lowering) Node(n *gorgonia.Node) (out *ir.Node, err error) {
	defer ir.Catch(&err)
	return l.MustLower(n), nil
}

// MustLower is Node for a caller that has deferred ir.Catch: it Fails instead of returning an error.
func (l *Lowering) MustLower(n *gorgonia.Node) *ir.Node { return l.markUsed(l.root.Node(n)) }

// Input is Node for a node that must be an input.
func (l *Lowering) Input(n *gorgonia.Node) (v *ir.Node, err error) {
	defer ir.Catch(&err)
	if v = l.MustLower(n); !n.IsVar() {
		ir.Fail("%s is not an input", Name(n))
	}
	return v, nil
}

// Feed is Input for an input that the caller fills. Bind skips it, so it needs no value. Its variable has zeroed memory
// of its own, and the caller may redirect its Data or substitute for it.
func (l *Lowering) Feed(n *gorgonia.Node) (_ *ir.Node, err error) {
	defer ir.Catch(&err)
	v, err := l.Input(n)
	if err != nil {
		return nil, err
	}
	in := l.inputs[v]
	in.isFed, in.view, v.Data = true, nil, in.ensureBuffer()
	return v, nil
}

// Inputs lists the input nodes on which the results lowered so far depend.
func (l *Lowering) Inputs() gorgonia.Nodes {
	nodes := make(gorgonia.Nodes, len(l.used))
	for i, in := range l.used {
		nodes[i] = in.node
	}
	return nodes
}

// Key is the noise key of the random nodes and of dropout. The caller seeds it, and advances it for new draws.
func (l *Lowering) Key() *ir.Node { return l.key }

// Updates lists the changes that one evaluation makes to the ops' own state: the running statistics of batch
// normalisation. A caller that trains adds them to its plan.
func (l *Lowering) Updates() []exec.Assign {
	for _, u := range l.updates {
		l.markUsed(u.Src)
	}
	return l.updates
}

// Define makes value the IR of n, unless n has been lowered already.
func (l *Lowering) Define(n *gorgonia.Node, value *ir.Node) {
	if l.root.lowered[n] == nil {
		l.root.lowered[n] = castToNode(value, n)
	}
}

// Gradients returns the gradient of the sum of y with respect to each of wrt. It may Fail.
func (l *Lowering) Gradients(y *gorgonia.Node, wrt ...*gorgonia.Node) []*ir.Node {
	grads := make([]*ir.Node, len(wrt))
	var inputs []*ir.Node
	for i, x := range wrt {
		if CheckFloat(x); x.IsVar() {
			inputs = append(inputs, l.root.Node(x))
		} else {
			grads[i] = l.root.Grad(y, x)
		}
	}
	CheckFloat(y)
	inputGrads := ir.Grad(l.root.Node(y), inputs...)
	for i := range grads {
		if grads[i] == nil {
			grads[i], inputGrads = inputGrads[0], inputGrads[1:]
		}
		l.markUsed(grads[i])
	}
	return grads
}

// HVP returns the product of direction with the Hessian of the sum of y with respect to wrt. It may Fail.
func (l *Lowering) HVP(y, wrt, direction *gorgonia.Node) *ir.Node {
	CheckFloat(y)
	CheckFloat(wrt)
	CheckSameTypeAndShape(direction, wrt)
	return l.markUsed(l.root.Differentiate(y, wrt, func(y, x *ir.Node) *ir.Node {
		return ir.Pullback(ir.Grad(y, x), []*ir.Node{l.root.Node(direction)}, []*ir.Node{x})[0]
	}))
}

// markUsed records the inputs on which n depends, and returns n. Bind requires values only for those inputs.
func (l *Lowering) markUsed(n *ir.Node) *ir.Node {
	if !l.reached[n] {
		l.reached[n] = true
		if in := l.inputs[n]; in != nil {
			l.used = append(l.used, in)
		}
		for _, a := range n.Args {
			l.markUsed(a)
		}
	}
	return n
}
