package solvers

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/modelcheck"
	"github.com/sagd-go/sagd/internal/validate"
)

// A model is a Problem in the IR.
type model struct {
	lowering *lower.Lowering
	graph    *ir.Graph
	nodes    gorgonia.Nodes // the parameters
	params   []*ir.Node
	proximal []Proximal // for each parameter
	cost     *ir.Node
	watch    []*ir.Node
	data     *dataset

	objectives []modelcheck.Model // for errors that name the data at fault

	comm         *collective.Communicator
	workerWeight float64 // of this worker in the objective

	key      *ir.Node // of the random nodes: firstKey plus the number of the step
	firstKey int

	outputs       []*ir.Node        // the user's inputs that the solver writes to
	loopInvariant map[*ir.Node]bool // the variables that only the user changes
	direction     []*ir.Node
}

// newModel checks the settings, and replaces their Seed by that of rank 0. langevin is nil except for SAGD.
func newModel(p Problem, langevin *Langevin, s *Settings) *model {
	s.check()
	l := lower.New()
	m := &model{lowering: l, graph: l.Graph, nodes: slices.Clone(p.Params), key: l.Key()}
	m.loopInvariant = map[*ir.Node]bool{}
	m.comm, m.graph.BFloat16 = collective.NewCommunicator(s.Workers), s.BFloat16
	s.Seed = mustValue(collective.Broadcast(m.comm, s.Seed))
	m.firstKey = ir.Elements[int](m.key.Seed(m.comm.DeriveSeed(s.Seed)))[0]
	m.cost = ir.SumAll(m.lowerNode("Problem.Cost", p.Cost))
	lower.CheckFloat(p.Cost)
	m.watch = mapNodes(m.lowerNodes("Settings.Watch", s.Watch), ir.SumAll)
	m.params = m.lowerOutputs("Problem.Params", p.Params)
	used := ir.TopologicalSort(m.cost)
	for _, theta := range m.params {
		if !slices.Contains(used, theta) {
			ir.Fail("the cost does not depend on the parameter %s", theta.Name)
		}
	}
	m.data = newDataset(m.lowerFeeds(p.Data), p.Weights, s.Order, m.comm.DeriveSeed(s.Seed))
	m.checkObjectives(p, langevin)
	m.reduceDatasetSize(p.Weights)
	m.assignProximals(p.Proximal, s.Rule)
	return m
}

// lowerNode lowers the node that the user gave in a role.
func (m *model) lowerNode(role string, n *gorgonia.Node) *ir.Node {
	if n == nil {
		ir.Fail("%s is nil", role)
	}
	out, err := m.lowering.Node(n)
	if err != nil {
		ir.Fail("%s: %w", role, err)
	}
	for _, v := range ir.TopologicalSort(out) {
		m.loopInvariant[v] = v != m.key && !slices.Contains(m.outputs, v)
	}
	return out
}

func (m *model) lowerNodes(role string, nodes gorgonia.Nodes) (out []*ir.Node) {
	for i, n := range nodes {
		out = append(out, m.lowerNode(fmt.Sprintf("%s[%d]", role, i), n))
	}
	return out
}

// lowerOutputs lowers inputs that the solver will write to.
func (m *model) lowerOutputs(role string, nodes gorgonia.Nodes) []*ir.Node {
	vars := m.lowerNodes(role, nodes)
	if len(vars) == 0 {
		ir.Fail("%s is empty", role)
	}
	for i, v := range vars {
		switch {
		case !nodes[i].IsVar() || v.Type == ir.Int:
			ir.Fail("%s is among %s, but is not an input of floats", lower.Name(nodes[i]), role)
		case slices.Contains(m.outputs, v) || m.substituteBatch(v)[0] != v:
			ir.Fail("%s is listed twice, the second time in %s", v.Name, role)
		}
		m.outputs, m.loopInvariant[v] = append(m.outputs, v), false
	}
	return vars
}

func (m *model) lowerFeeds(given []Feed) (feeds []feed) {
	taken := slices.Clone(m.outputs)
	for i, f := range given {
		input := m.lowerNode(fmt.Sprintf("Problem.Data[%d].Input", i), f.Input)
		if slices.Contains(taken, input) {
			ir.Fail("%s is listed twice, the second time in Problem.Data", input.Name)
		}
		_, err := m.lowering.Feed(f.Input)
		ir.FailOnError(err)
		feeds, taken = append(feeds, newFeed(f, input)), append(taken, input)
		m.loopInvariant[feeds[i].table] = true
	}
	return feeds
}

// assignProximals finds the Proximal of each parameter.
func (m *model) assignProximals(entries []Proximal, rule Rule) {
	m.proximal = make([]Proximal, len(m.params))
	taken := make([]bool, len(m.params))
	for _, p := range entries {
		p.Set = mustValue(validate.Dereference("Proximal.Set", p.Set))
		if p.check(rule); len(p.Params) == 0 {
			p.Params = m.nodes
		}
		for _, n := range p.Params {
			switch i := slices.Index(m.nodes, n); {
			case i < 0:
				ir.Fail("Problem.Proximal names a node that is not among the Params")
			case taken[i]:
				ir.Fail("%s is listed twice in Problem.Proximal: one entry can hold L1, L2 and a Set", m.params[i].Name)
			default:
				p.checkProjection(rule, m.params[i])
				m.proximal[i], taken[i] = p, true
			}
		}
	}
}

// project moves a value of θ into its sets.
func (m *model) project(theta []*ir.Node) []*ir.Node {
	out := make([]*ir.Node, len(theta))
	for i, x := range theta {
		out[i] = m.proximal[i].project(x)
	}
	return out
}

// proximalPenalty is what Problem.Proximal adds to the objective at a value of θ, as a float64.
func (m *model) proximalPenalty(theta []*ir.Node) *ir.Node {
	penalty := m.graph.Const(ir.Float64, 0)
	for i, x := range theta {
		penalty = ir.Add(penalty, toFloat64(m.proximal[i].penalty(x)))
	}
	return penalty
}

// substituteBatch returns the nodes with the current batch in place of the inputs of Data.
func (m *model) substituteBatch(nodes ...*ir.Node) []*ir.Node {
	with := map[*ir.Node]*ir.Node{}
	if m.data != nil {
		for _, f := range m.data.feeds {
			with[f.input] = ir.Reshape(take(f.table, m.data.index), f.input.Shape)
		}
	}
	return ir.Substitute(with, nodes...)
}

// updateRunningStatistics returns the updates of batch normalisation's running means, if there are any.
func (m *model) updateRunningStatistics() []exec.Assign {
	updates := m.lowering.Updates()
	return assignEach(destinations(updates), m.substituteBatch(sources(updates)...))
}

// randomDirection is a fixed vector of the shape of θ, with a norm near 1.
func (m *model) randomDirection() []*ir.Node {
	if m.direction == nil {
		random, scale := rand.New(rand.NewPCG(1, 2)), 1/math.Sqrt(float64(countElements(m.params)))
		m.direction = zerosLike(m.params, "direction")
		for _, v := range m.direction {
			for i := range v.Shape.Size() {
				v.Set(i, scale*random.NormFloat64())
			}
		}
	}
	return m.direction
}

// epsilon is the rounding unit of the least precise of θ and the cost.
func (m *model) epsilon() float64 {
	if m.cost.Type == ir.Float32 || slices.ContainsFunc(m.params, func(x *ir.Node) bool { return x.Type == ir.Float32 }) {
		return 0x1p-23
	}
	return 0x1p-52
}

// compileLoop compiles a loop in which the user's inputs are invariant, and also the variables in held.
func (m *model) compileLoop(held []*ir.Node, bodies ...[]exec.Assign) *exec.Loop {
	return mustValue(exec.CompileLoop(m.loopSpec(held, bodies)))
}

func (m *model) loopSpec(held []*ir.Node, bodies [][]exec.Assign) exec.LoopSpec {
	varying := slices.DeleteFunc(ir.TopologicalSort(sources(slices.Concat(bodies...))...), func(n *ir.Node) bool {
		return n.Kind != ir.KindVar || m.loopInvariant[n] || slices.Contains(held, n)
	})
	return exec.LoopSpec{Varying: varying, Bodies: bodies}
}

// loadBatch selects the examples and the noise of step t.
func (m *model) loadBatch(t int) {
	if m.data != nil {
		m.data.selectBatch(t - 1)
	}
	*(*int)(m.key.Data) = m.firstKey + t
}

func (m *model) writeBackOutputs() { m.lowering.WriteBack(m.outputs...) }
