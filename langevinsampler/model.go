package langevinsampler

import (
	"cmp"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/modelcheck"
)

// A model is the user's potential, lowered to IR in unconstrained coordinates. Its graph builders may ir.Fail.
type model struct {
	lowering  *lower.Lowering
	nodes     gorgonia.Nodes // the user's latents
	bounds    []Interval
	objective modelcheck.Model

	latents       []*ir.Node // the variables that hold the values of nodes
	unconstrained []*ir.Node // the chain's coordinates; for a latent without bounds, the latent itself
	constrained   []*ir.Node // the latents as functions of unconstrained

	logJacobian *ir.Node // of constrained, summed to the shape of V
	potential   *ir.Node // V − logJacobian, as a function of unconstrained
}

func newModel(v *gorgonia.Node, latent gorgonia.Nodes, bounds map[*gorgonia.Node]Interval) *model {
	m := &model{lowering: lower.New(), nodes: slices.Clone(latent)}
	potential := m.lowerNode("V", v)
	m.latents, m.logJacobian = m.lowerNodes("Latent", latent), potential.Full(0)
	for n := range bounds {
		if m.findLatent(n) < 0 {
			ir.Fail("Bounds has a node that is not among the latents")
		}
	}
	for i, x := range m.latents {
		if x.Kind != ir.KindVar || m.findLatent(latent[i]) < i {
			ir.Fail("the latent %s must be an input of the graph, and be listed once", latent[i].Name())
		}
		b, hasBounds := bounds[latent[i]]
		u := x
		switch {
		case !hasBounds || b == unbounded:
			b = unbounded
		case !(b.Lower < b.Upper):
			ir.Fail("Bounds of %s has Lower = %v and Upper = %v, an empty interval", x.Name, b.Lower, b.Upper)
		default:
			u = x.Graph.Input(x.Name, x.Type, x.Shape)
		}
		constrained, logJacobian := b.constrain(u)
		m.bounds = append(m.bounds, b)
		m.unconstrained, m.constrained = append(m.unconstrained, u), append(m.constrained, constrained)
		if rowCount := potential.Shape.Size(); u != x && u.Shape.Size()%rowCount == 0 { // else mcmc rejects the shapes
			rowSums := ir.Sum(ir.Reshape(logJacobian, ir.Shape{rowCount, u.Shape.Size() / rowCount}), 1)
			m.logJacobian = ir.Add(m.logJacobian, ir.Reshape(rowSums, potential.Shape))
		}
	}
	m.potential = ir.Sub(m.toUnconstrained(potential)[0], m.logJacobian)
	return m
}

// findLatent returns the index of n among the latents, or −1.
func (m *model) findLatent(n *gorgonia.Node) int { return slices.Index(m.nodes, n) }

// countElements returns the number of elements of all the latents.
func (m *model) countElements() (count int) {
	for _, x := range m.latents {
		count += x.Shape.Size()
	}
	return count
}

// lowerNode lowers the node of the parameter with the given name.
func (m *model) lowerNode(name string, n *gorgonia.Node) *ir.Node {
	if n == nil {
		ir.Fail("%s is nil", name)
	}
	lowered, err := m.lowering.Node(n)
	if err != nil {
		ir.Fail("%s: %w", name, err)
	}
	return lowered
}

func (m *model) lowerNodes(name string, nodes gorgonia.Nodes) (lowered []*ir.Node) {
	for i, n := range nodes {
		lowered = append(lowered, m.lowerNode(fmt.Sprintf("%s[%d]", name, i), n))
	}
	return lowered
}

// lowerOptionalNodes lowers a list that is empty or has a node or nil for each latent, to one entry for each latent.
func (m *model) lowerOptionalNodes(name string, nodes gorgonia.Nodes) []*ir.Node {
	if len(nodes) != 0 && len(nodes) != len(m.nodes) {
		ir.Fail("%s has %d nodes, but there are %d latents", name, len(nodes), len(m.nodes))
	}
	lowered := make([]*ir.Node, len(m.nodes))
	for i, n := range nodes {
		if n != nil {
			lowered[i] = m.lowerNode(fmt.Sprintf("%s[%d]", name, i), n)
		}
	}
	return lowered
}

// buildStart returns Settings.Start in unconstrained coordinates.
func (m *model) buildStart(nodes gorgonia.Nodes) []*ir.Node {
	start := m.lowerOptionalNodes("Start", nodes)
	for i, x := range start {
		start[i] = m.bounds[i].unconstrainStart(cmp.Or(x, m.latents[i]))
	}
	return start
}

// checkStart returns an error if a latent that has no node in start holds a value outside its bounds.
func (m *model) checkStart(start gorgonia.Nodes) error {
	for i, x := range m.latents {
		b := m.bounds[i]
		if b == unbounded || len(start) > 0 && start[i] != nil {
			continue
		}
		values := x.Floats()
		if j := slices.IndexFunc(values, func(v float64) bool { return v < b.Lower || v > b.Upper }); j >= 0 {
			return &DivergenceError{
				Variable: x.Name, Index: x.Shape.Unravel(j), Cause: fmt.Sprint("is ", values[j]),
				Advice: fmt.Sprintf("start within its bounds, %v and %v", b.Lower, b.Upper),
			}
		}
	}
	return nil
}

// toUnconstrained rewrites functions of the latents as functions of the unconstrained coordinates.
func (m *model) toUnconstrained(functions ...*ir.Node) []*ir.Node {
	substitutions := map[*ir.Node]*ir.Node{}
	for i, x := range m.latents {
		if m.constrained[i] != x {
			substitutions[x] = m.constrained[i]
		}
	}
	return ir.Substitute(substitutions, functions...)
}

func newDense(shape ir.Shape, elements []float64) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(elements))
}
