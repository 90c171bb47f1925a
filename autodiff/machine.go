package autodiff

import (
	"errors"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// A Machine is a gorgonia.VM that computes a cost and its gradients. It is not safe for concurrent use.
type Machine struct {
	graph    *gorgonia.ExprGraph
	f        *Func
	bindings []*lower.OutputBinding
	reads    []lower.Read // they are the last outputs of f
}

var _ gorgonia.VM = (*Machine)(nil)

// NewMachine replaces both gorgonia.Grad(cost, wrt...) and gorgonia.NewTapeMachine.
// After RunAll, cost.Value(), the Grad() of each of the inputs wrt, and the target of each gorgonia.Read hold the
// results. Other nodes get no value. Without wrt, the cost may have any shape.
//
// If gorgonia.Grad has been called on the cost, the nodes that it returned receive this machine's gradients.
// Gorgonia's derivative rules are never used. A graph that has a gorgonia.Set statement is refused.
func NewMachine(cost *gorgonia.Node, wrt ...*gorgonia.Node) (*Machine, error) {
	m := &Machine{f: &Func{}}
	if err := ir.Try(func() { m.selectOutputs(cost, wrt) }); err != nil {
		return nil, wrapError(err)
	}
	if err := m.f.compile(lower.New()); err != nil {
		return nil, err
	}
	for i, binding := range m.bindings {
		binding.Variable = m.f.results[i]
	}
	return m, nil
}

// selectOutputs lists the machine's outputs in m.f, and creates a binding for each that is not a Read.
func (m *Machine) selectOutputs(cost *gorgonia.Node, wrt gorgonia.Nodes) {
	add := func(o Output, n *gorgonia.Node) {
		m.f.outputs = append(m.f.outputs, o)
		m.bindings = append(m.bindings, &lower.OutputBinding{Node: n, IsGrad: o.kind == gradientOutput})
	}
	lower.Check(cost)
	if shape := lower.ShapeOf(cost); len(wrt) > 0 && shape.Size() > 1 {
		ir.Fail("the cost must be a scalar, but %s has shape %v", lower.Name(cost), shape)
	}
	m.graph = lower.CommonGraph(cost)
	lower.CheckNoSet(m.graph.AllNodes())
	if !cost.IsVar() {
		add(Value(cost), cost)
	}
	seen := map[*gorgonia.Node]bool{}
	for _, x := range wrt {
		if lower.CheckFloat(x); !x.IsVar() {
			ir.Fail("%s is not an input: use Compile for its gradient", lower.Name(x))
		}
		if !seen[x] {
			seen[x] = true
			add(Gradient(cost, x), x)
		}
	}
	lower.CheckDifferentiable(cost, wrt)
	differentiated := listDifferentiatedInputs(cost, wrt)
	for _, x := range differentiated {
		if !seen[x.Deriv()] {
			seen[x.Deriv()] = true
			add(Value(x.Deriv()), x.Deriv())
		}
	}
	m.f.beforeLowering = func(l *lower.Lowering) {
		l.MustLower(cost)
		for _, x := range wrt {
			l.MustLower(x) // a gradient can only be attached to an input that has a value
		}
		if len(differentiated) > 0 {
			for i, g := range l.Gradients(cost, differentiated...) {
				l.Define(differentiated[i].Deriv(), g)
			}
		}
	}
	m.reads = lower.ListReads(m.graph)
	for _, r := range m.reads {
		m.f.outputs = append(m.f.outputs, Value(r.Node))
	}
}

// listDifferentiatedInputs lists the inputs for which gorgonia.Grad has built a gradient of cost. An input whose
// gradient node may belong to another cost is listed only if it is in wrt.
func listDifferentiatedInputs(cost *gorgonia.Node, wrt gorgonia.Nodes) (inputs gorgonia.Nodes) {
	if cost.Deriv() == nil {
		return nil
	}
	costs := lower.FindGradCosts(cost.Graph())
	for _, x := range cost.Graph().Inputs() {
		if costs[x].Contains(cost) && (len(costs[x]) == 1 || wrt.Contains(x)) {
			inputs = append(inputs, x)
		}
	}
	return inputs
}

var errMachineClosed = errors.New("autodiff: the Machine is closed, or was not created by NewMachine")

func (m *Machine) isOpen() bool { return m != nil && m.f != nil }

// RunAll computes the results from the current values of the inputs. Each run overwrites the last one's gradients.
func (m *Machine) RunAll() error {
	if !m.isOpen() {
		return errMachineClosed
	}
	if err := m.f.Run(); err != nil {
		return err
	}
	for _, binding := range m.bindings {
		binding.Attach()
	}
	results := m.f.results[len(m.f.results)-len(m.reads):]
	for i, r := range m.reads {
		lower.Store(r.Into, results[i], r.Node.Dtype())
	}
	return nil
}

// Reset does nothing, since a run leaves nothing to clear.
func (m *Machine) Reset() {}

// Close detaches the cost and the gradients from the nodes, so that another machine can use the graph. It does nothing
// if the machine is not open.
func (m *Machine) Close() error {
	if !m.isOpen() {
		return nil
	}
	for _, binding := range m.bindings {
		binding.Detach()
	}
	m.f, m.bindings, m.reads = nil, nil, nil
	return nil
}

// Seed restarts the draws of the random nodes and of dropout. A new Machine has the seed 0.
func (m *Machine) Seed(seed uint64) {
	if m.isOpen() {
		m.f.Seed(seed)
	}
}

// SetTraining switches the graph's dropout and batch normalisation between training, in which they start,
// and evaluation. It keeps the running statistics. The mode belongs to the ops, so it holds for every machine.
// Unlike gorgonia.NewTapeMachine, NewMachine does not reset it.
func (m *Machine) SetTraining(training bool) error {
	if !m.isOpen() {
		return errMachineClosed
	}
	return wrapError(lower.SetTraining(m.graph, training))
}
