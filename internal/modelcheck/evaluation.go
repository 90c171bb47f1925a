package modelcheck

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/validate"
)

// An evaluation computes an objective and its gradient, and stores every intermediate result.
type evaluation struct {
	objective *ir.Node
	gradients []*ir.Node
	order     []*ir.Node            // topological
	varying   map[*ir.Node]bool     // the nodes that depend on a variable or on noise
	results   map[*ir.Node]*ir.Node // the variable that holds the value of each node other than a view or a constant
	plan      *exec.Plan

	contributions map[*ir.Node][][]element // the cache of indexContributions, for one batch

	sources   map[*ir.Node]*gorgonia.Node
	consumers map[*gorgonia.Node]*gorgonia.Node // the first of each node

	tables   map[*ir.Node]*ir.Node // all the examples of each fed input
	examples []int                 // those of positive weight
	batch    []int                 // those that the fed inputs hold
}

// newEvaluation may Fail.
func newEvaluation(m Model) *evaluation {
	e := &evaluation{
		results: map[*ir.Node]*ir.Node{}, tables: map[*ir.Node]*ir.Node{},
		sources: map[*ir.Node]*gorgonia.Node{}, consumers: map[*gorgonia.Node]*gorgonia.Node{},
	}
	l := lower.New()
	e.objective = l.Annotate(m.Objective, e.recordSource)
	variables := loadVariables(l, m)
	e.bindFeeds(l, m)
	ir.FailOnError(l.Bind())

	_ = ir.Try(func() { e.gradients = ir.Grad(e.objective, variables...) }) // The objective alone may explain a failure.
	e.order = ir.TopologicalSort(append([]*ir.Node{e.objective}, e.gradients...)...)
	e.varying = ir.Dependents(e.order, append(variables, l.Key())...)
	var assignments []exec.Assign
	for _, n := range e.order {
		switch n.Kind {
		case ir.KindConst, ir.KindView:
		case ir.KindVar:
			e.results[n] = n
		default:
			e.results[n] = n.ZerosLike("intermediate result")
			assignments = append(assignments, exec.Assign{Dst: e.results[n], Src: n})
		}
	}
	var err error
	e.plan, err = exec.Compile(assignments...)
	ir.FailOnError(err)
	return e
}

func (e *evaluation) recordSource(source *gorgonia.Node, x *ir.Node) *ir.Node {
	if e.sources[x] == nil {
		e.sources[x] = source
	}
	for _, argument := range lower.Arguments(source) {
		if e.consumers[argument] == nil {
			e.consumers[argument] = source
		}
	}
	return x
}

// loadVariables returns copies of the parameters and latent variables. One that has no value holds zeros.
func loadVariables(l *lower.Lowering, m Model) (variables []*ir.Node) {
	values := m.Values
	for _, n := range slices.Concat(m.Params, m.Latent) {
		v, err := l.Feed(n)
		ir.FailOnError(err)
		if size := v.Shape.Size(); len(values) >= size {
			for i, value := range values[:size] {
				v.Set(i, value)
			}
			values = values[size:]
		} else if n.Value() != nil {
			ir.FailOnError(lower.Load(v, n.Value()))
		}
		variables = append(variables, v)
	}
	return variables
}

func (e *evaluation) bindFeeds(l *lower.Lowering, m Model) {
	for _, feed := range m.Feeds {
		input, err := l.Feed(feed.Input)
		ir.FailOnError(err)
		examples := feed.Examples
		table := l.MustLower(gorgonia.NewTensor(gorgonia.NewGraph(), examples.Dtype(), examples.Dims(),
			gorgonia.WithName("examples"), gorgonia.WithShape(examples.Shape()...), gorgonia.WithValue(examples)))
		e.tables[input] = table
		e.batch = make([]int, input.Shape.Size()*table.Shape[0]/table.Shape.Size())
	}
	if len(m.Feeds) > 0 {
		for i := range m.Feeds[0].Examples.Shape()[0] {
			if i >= len(m.Weights) || m.Weights[i] != 0 {
				e.examples = append(e.examples, i)
			}
		}
	}
}

// countBatches returns the number of batches that cover the examples, and 1 if there are no feeds.
func (e *evaluation) countBatches() int {
	if len(e.batch) == 0 {
		return 1
	}
	return (len(e.examples) + len(e.batch) - 1) / len(e.batch)
}

// evaluateBatch computes all the results for one batch. The last batch wraps around to the first examples.
func (e *evaluation) evaluateBatch(batchIndex int) error {
	for i := range e.batch {
		e.batch[i] = e.examples[(batchIndex*len(e.batch)+i)%len(e.examples)]
	}
	for input, table := range e.tables {
		rowBytes := len(table.Bytes()) / table.Shape[0]
		for i, example := range e.batch {
			copy(input.Bytes()[i*rowBytes:], table.Bytes()[example*rowBytes:][:rowBytes])
		}
	}
	e.contributions = map[*ir.Node][][]element{}
	return e.plan.Run()
}

// locateInData returns the index of an element of an input in the tensor that the user supplied, and its shape.
func (e *evaluation) locateInData(x element) (index int, shape ir.Shape) {
	table := e.tables[x.node]
	if table == nil {
		return x.index, x.node.Shape
	}
	rowSize := table.Shape.Size() / table.Shape[0]
	return e.batch[x.index/rowSize]*rowSize + x.index%rowSize, table.Shape
}

// getValue returns the value of an element.
func (e *evaluation) getValue(x element) float64 {
	for x.node.Kind == ir.KindView {
		x = element{x.node.Args[0], x.node.Layouts[0].SourceIndex(x.index)}
	}
	if x.node.Kind == ir.KindConst {
		return x.node.Value
	}
	return e.results[x.node].At(x.index)
}

// isFinite reports whether every element of n is finite.
func (e *evaluation) isFinite(n *ir.Node) bool {
	for i := range n.Shape.Size() {
		if !validate.IsFinite(e.getValue(element{n, i})) {
			return false
		}
	}
	return true
}
