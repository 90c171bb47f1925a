package lower

import (
	"cmp"
	"slices"
	"sync/atomic"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// Build constructs the IR of an op from the IR of its arguments. It may Fail.
type Build func(args []*ir.Node) *ir.Node

// An Op is a Gorgonia op that constructs its own IR. Exactly one of build, transform and err is set: it is a function
// of its arguments, a transformation of other nodes, or poisoned.
type Op struct {
	name   string
	serial uint32 // prevents Gorgonia from merging the node with any other
	node   *gorgonia.Node

	build     func(s *Scope, args []*ir.Node) *ir.Node
	transform func(s *Scope) *ir.Node
	err       error

	// capturedOperands lists the operands that are not the node's children. For a function those are the constants that
	// are in no graph, with nil at the position of each child. A transformation captures all its operands, and its
	// children are their leaves.
	capturedOperands []*gorgonia.Node

	standalone standalonePlan
}

var serialCounter atomic.Uint32

// addToGraph creates the node of o in g.
func (o *Op) addToGraph(g *gorgonia.ExprGraph, t ir.Type, shape ir.Shape, children gorgonia.Nodes) *gorgonia.Node {
	o.serial = serialCounter.Add(1)
	recordMerges(g, children...)
	o.node = gorgonia.NewUniqueNode(gorgonia.WithType(nodeType(t, shape)), gorgonia.WithOp(o),
		gorgonia.WithChildren(children), gorgonia.In(g), gorgonia.WithShape(shape...))
	return o.node
}

// lower is the IR of o, given that of its node's children.
func (o *Op) lower(s *Scope, values []*ir.Node) *ir.Node {
	if o.transform != nil {
		return o.transform(s.With(children(o.node), values))
	}
	args := make([]*ir.Node, len(o.capturedOperands))
	for i, n := range o.capturedOperands {
		if n == nil {
			args[i], values = values[0], values[1:]
		} else {
			args[i] = s.Node(n)
		}
	}
	return o.build(s, args)
}

// Apply creates the node for a function of args. It infers the type and shape by calling build on placeholders.
func Apply(name string, build Build, args ...*gorgonia.Node) *gorgonia.Node {
	return BuildOrPoison(name, args, func() *gorgonia.Node {
		return newFunctionNode(name, func(_ *Scope, args []*ir.Node) *ir.Node { return build(args) }, args)
	})
}

func newFunctionNode(name string, build func(*Scope, []*ir.Node) *ir.Node, args []*gorgonia.Node) *gorgonia.Node {
	o := &Op{name: name, build: build, capturedOperands: make([]*gorgonia.Node, len(args))}
	scratch := New()
	var inGraph gorgonia.Nodes
	var placeholders []*ir.Node
	for i, x := range args {
		if x.Graph() == nil {
			o.capturedOperands[i] = x
		} else {
			inGraph, placeholders = append(inGraph, x), append(placeholders, newPlaceholder(scratch.Graph, x))
		}
	}
	out := o.lower(scratch.root, placeholders)
	if len(inGraph) == 0 && out.Kind == ir.KindConst { // arithmetic on numbers alone gives a number
		if out.Type == ir.Int {
			return gorgonia.NewConstant(out.Integer)
		}
		return gorgonia.NewConstant(out.Value)
	}
	return o.addToGraph(CommonGraph(inGraph...), out.Type, out.Shape, inGraph)
}

// CommonGraph returns the graph of the nodes, ignoring constants that are in none. It Fails unless there is exactly
// one.
func CommonGraph(nodes ...*gorgonia.Node) (g *gorgonia.ExprGraph) {
	for _, n := range nodes {
		if g = cmp.Or(g, n.Graph()); n.Graph() != nil && n.Graph() != g {
			ir.Fail("the nodes are in different graphs: bring them into one with ops.In")
		}
	}
	if g == nil {
		ir.Fail("no argument is in a graph: create tensors with ops.Const or ops.Input")
	}
	return g
}

// NewSource creates a node in g that has no operands.
func NewSource(name string, g *gorgonia.ExprGraph, t ir.Type, shape ir.Shape,
	build func(*ir.Graph) *ir.Node) *gorgonia.Node {
	o := &Op{name: name, build: func(s *Scope, _ []*ir.Node) *ir.Node { return build(s.l.Graph) }}
	return o.addToGraph(g, t, shape, nil)
}

// NewNoise creates a node in g of draws from distribution, which is kernel.Uniform or kernel.Normal.
func NewNoise(name string, g *gorgonia.ExprGraph, distribution kernel.Op, t ir.Type, shape ir.Shape) *gorgonia.Node {
	o := &Op{name: name, build: func(s *Scope, _ []*ir.Node) *ir.Node { return ir.Noise(distribution, t, shape, s.Key()) }}
	return o.addToGraph(g, t, shape, nil)
}

// Transform creates a node in g whose IR is returned by transform. That function lowers the operands itself, so they
// may be in any graph.
func Transform(name string, g *gorgonia.ExprGraph, t ir.Type, shape ir.Shape, operands []*gorgonia.Node,
	transform func(*Scope) *ir.Node) *gorgonia.Node {
	o := &Op{name: name, transform: transform, capturedOperands: operands}
	return o.addToGraph(g, t, shape, findLeaves(g, operands))
}

// findLeaves lists the inputs and random nodes of g, or of any graph if g is nil, on which the roots depend. They
// become the children of a transformation's node, for Gorgonia's own machines and Grad.
func findLeaves(g *gorgonia.ExprGraph, roots []*gorgonia.Node) gorgonia.Nodes {
	reachable := ir.ListPostOrder(roots, func(n *gorgonia.Node) []*gorgonia.Node {
		if isTransform(n) && n.Graph() == g {
			return children(n)
		}
		return operands(n)
	})
	return slices.Clone(slices.DeleteFunc(reachable, func(n *gorgonia.Node) bool {
		return isTransform(n) || len(children(n)) > 0 || g != nil && n.Graph() != g || isConstant(n)
	}))
}

func isTransform(n *gorgonia.Node) bool {
	op, isIROp := n.Op().(*Op)
	return isIROp && op.transform != nil
}
