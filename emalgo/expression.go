package emalgo

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// An expression is the IR of a log joint, with its data bound. Its only unbound variables are two vectors,
// which hold the elements of all the Params and of all the Latent nodes.
type expression struct {
	root, params, latent *ir.Node
}

// lowerLogJoint lowers Model.LogJoint, and rejects one that is computed from a random node.
func lowerLogJoint(m Model) (e expression, err error) {
	defer ir.Catch(&err)
	l := lower.New()
	e.params, e.latent = defineAsSlices(l, m.Params), defineAsSlices(l, m.Latent)
	lower.CheckFloat(m.LogJoint)
	e.root = l.MustLower(m.LogJoint)
	if random := findRandomNode(l, m.LogJoint); random != nil {
		return e, fmt.Errorf("Model.LogJoint is computed from the random %s: replace random nodes with Latent inputs",
			lower.Name(random))
	}
	return e, l.Bind()
}

// defineAsSlices lowers the inputs as consecutive slices of one new vector, which it returns.
func defineAsSlices(l *lower.Lowering, inputs gorgonia.Nodes) *ir.Node {
	vector, offset := l.Graph.Input("", ir.Float64, ir.Shape{countElements(inputs)}), 0
	for _, n := range inputs {
		l.Define(n, ir.Reshape(ir.Slice(vector, 0, offset, getSize(n), 1), lower.ShapeOf(n)))
		offset += getSize(n)
	}
	return vector
}

// findRandomNode returns a source of noise that node is computed from, or nil. It may Fail.
func findRandomNode(l *lower.Lowering, node *gorgonia.Node) *gorgonia.Node {
	isRandom := ir.Dependents(ir.TopologicalSort(l.MustLower(node)), l.Key())
	if !isRandom[l.MustLower(node)] {
		return nil
	}
	for {
		var operands gorgonia.Nodes
		for children := node.Graph().From(node.ID()); children.Next(); {
			operands = append(operands, children.Node().(*gorgonia.Node))
		}
		i := slices.IndexFunc(operands, func(n *gorgonia.Node) bool { return isRandom[l.MustLower(n)] })
		if i < 0 {
			return node
		}
		node = operands[i]
	}
}

// A logJointFunc builds terms that add up to the log joint, from vectors of the parameters and the latent variables.
type logJointFunc func(params, latent *ops.Node) *ops.Node

// newLogJointFunc calls the user's graph, or its vectorised form if a Go loop has unrolled it over the groups.
func newLogJointFunc(m Model, e expression) (build logJointFunc, err error) {
	defer ir.Catch(&err)
	if terms := vectoriseUnrolledSum(e); terms != nil {
		return expression{terms, e.params, e.latent}.call, nil
	}
	return func(params, latent *ops.Node) *ops.Node {
		return ops.Call(m.LogJoint, unpackInputs(latent, m.Latent, unpackInputs(params, m.Params, ops.Args{})))
	}, nil
}

// call makes a node that copies e into whichever IR graph it is lowered to.
func (e expression) call(params, latent *ops.Node) *ops.Node {
	operands := []*ops.Node{params, latent}
	return lower.BuildOrPoison("LogJoint", operands, func() *ops.Node {
		return lower.Transform("LogJoint", params.Graph(), e.root.Type, e.root.Shape, operands,
			func(s *lower.Scope) *ir.Node {
				g := s.Key().Graph
				leaves := map[*ir.Node]*ir.Node{e.params: s.Node(params), e.latent: s.Node(latent)}
				for _, n := range ir.TopologicalSort(e.root) {
					if n.Kind == ir.KindConst {
						leaves[n] = g.Const(n.Type, n.Value)
					} else if n.Kind == ir.KindVar && leaves[n] == nil {
						leaves[n] = g.Input(n.Name, n.Type, n.Shape)
						leaves[n].Data = n.Data
					}
				}
				return ir.Substitute(leaves, e.root)[0]
			})
	})
}
