package modelcheck

import (
	"math"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/validate"
)

// A cause is the data that make a result non-finite.
type cause struct {
	data      []element      // of inputs and constants
	operation *gorgonia.Node // the first whose result they make non-finite, if it is known
}

// A tracer searches depth first from a non-finite element, through the elements that made it so, for one that depends
// on the data alone. A branch that Where does not take is never visited.
type tracer struct {
	*evaluation
	dependsOnCandidate map[*ir.Node]bool // the nodes that depend on a possible cause
	visited            map[*ir.Node][]bool
}

// traceCause returns the cause of a non-finite element of the roots, or nil if none is due to the data.
func (e *evaluation) traceCause(roots []*ir.Node) *cause {
	candidates := slices.DeleteFunc(slices.Clone(e.order), func(n *ir.Node) bool {
		return e.findDataGuard(n) == nil && (!e.isData(n) || n.Kind == ir.KindView || e.isFinite(n))
	})
	t := tracer{e, ir.Dependents(e.order, candidates...), map[*ir.Node][]bool{}}
	for _, root := range roots {
		for i := range root.Shape.Size() {
			if x := (element{root, i}); !validate.IsFinite(e.getValue(x)) {
				if c := t.search(x, true); c != nil {
					return c
				}
			}
		}
	}
	return nil
}

// isData reports whether n depends on no variable, and is no literal.
func (e *evaluation) isData(n *ir.Node) bool {
	return !e.varying[n] && n.Kind != ir.KindConst && (n.Kind != ir.KindView || n.Args[0].Kind != ir.KindConst)
}

// findDataGuard returns the argument that can make n non-finite by being finite data:
// a divisor, or a condition that selects a non-finite literal.
func (e *evaluation) findDataGuard(n *ir.Node) *ir.Node {
	isNonFiniteLiteral := func(n *ir.Node) bool { return n.Kind == ir.KindConst && !validate.IsFinite(n.Value) }
	switch {
	case n.Is(kernel.Div) && e.isData(n.Args[1]):
		return n.Args[1]
	case n.Is(kernel.Select) && e.isData(n.Args[0]) && slices.ContainsFunc(n.Args, isNonFiniteLiteral):
		return n.Args[0]
	}
	return nil
}

// search returns the cause of x, which is non-finite, or is a zero that a logarithm or a division made so.
// infinitySuffices is whether an infinite x would make the root non-finite. It would not under Exp, for example.
func (t *tracer) search(x element, infinitySuffices bool) (c *cause) {
	if !t.dependsOnCandidate[x.node] {
		return nil
	}
	if t.visited[x.node] == nil {
		t.visited[x.node] = make([]bool, x.node.Shape.Size())
	}
	if t.visited[x.node][x.index] {
		return nil
	}
	t.visited[x.node][x.index] = true

	if c = t.explainLocally(x); c == nil {
		infinitySuffices = infinitySuffices && preservesInfinity(x.node)
		for _, argument := range t.listCausalArguments(x, infinitySuffices) {
			if c = t.search(argument, infinitySuffices); c != nil {
				break
			}
		}
	}
	if c != nil && c.operation == nil {
		c.operation = t.sources[x.node]
	}
	return c
}

func preservesInfinity(n *ir.Node) bool {
	if n.Kind != ir.KindMap && n.Kind != ir.KindReduce {
		return n.Kind != ir.KindCustomCall
	}
	if n.Is(kernel.Select) && slices.Contains(n.Args[0].Args, n.Args[1]) && slices.Contains(n.Args[0].Args, n.Args[2]) {
		return false // the larger or the smaller of two values
	}
	return slices.Contains([]kernel.Op{
		kernel.Add, kernel.Sub, kernel.Neg, kernel.Mul, kernel.Select, kernel.Convert, kernel.Sum, kernel.Dot,
		kernel.MulNoNaN, kernel.DotNoNaN,
	}, n.Op)
}

// listCausalArguments returns the arguments that account for x: the NaNs, else the infinities, else the zeros.
func (t *tracer) listCausalArguments(x element, infinitySuffices bool) []element {
	var nans, infinities, zeros []element
	for _, argument := range t.listArguments(x) {
		switch value := t.getValue(argument); {
		case math.IsNaN(value):
			nans = append(nans, argument)
		case math.IsInf(value, 0):
			infinities = append(infinities, argument)
		case value == 0:
			zeros = append(zeros, argument)
		}
	}
	switch {
	case len(nans) > 0 && !infinitySuffices:
		return nans
	case len(nans)+len(infinities) > 0:
		return append(nans, infinities...)
	case t.getValue(x) == 0 || x.node.Is(kernel.Log) || x.node.Is(kernel.Div):
		return zeros
	}
	return nil
}

// explainLocally returns the cause of x if x is non-finite data, or is the first non-finite result of finite data.
func (t *tracer) explainLocally(x element) *cause {
	n := x.node
	if validate.IsFinite(t.getValue(x)) {
		return nil
	}
	origin := x
	if guard := t.findDataGuard(n); guard != nil {
		origin = selectBroadcast(guard, n.Shape.Unravel(x.index))
		if n.Is(kernel.Div) && t.getValue(origin) != 0 ||
			n.Is(kernel.Select) && t.listArguments(x)[0].node.Kind != ir.KindConst {
			return nil
		}
	} else if !t.isData(n) || slices.ContainsFunc(t.listArguments(x), t.isNonFiniteData) {
		return nil
	}
	if data := t.collectData(origin, map[*ir.Node]bool{}); len(data) > 0 {
		return &cause{data: data}
	}
	return nil
}

func (t *tracer) isNonFiniteData(x element) bool {
	return t.isData(x.node) && !validate.IsFinite(t.getValue(x))
}

// collectData returns one element of each input and constant that x is computed from.
// It skips the zeros of a sum or maximum that has other terms, since those are the conditions that do not hold.
func (t *tracer) collectData(x element, visited map[*ir.Node]bool) (data []element) {
	if visited[x.node] {
		return nil
	}
	if visited[x.node] = true; x.node.Kind == ir.KindVar {
		return []element{x}
	}
	arguments := t.listArguments(x)
	if x.node.Is(kernel.Select) && arguments[0].node.Kind == ir.KindConst {
		arguments[0] = selectBroadcast(x.node.Args[0], x.node.Shape.Unravel(x.index))
	}
	skipsZeros := (x.node.Is(kernel.Add) || x.node.Kind == ir.KindReduce) && t.getValue(x) > 0
	for _, argument := range arguments {
		if !skipsZeros || t.getValue(argument) != 0 {
			data = append(data, t.collectData(argument, visited)...)
		}
	}
	return data
}
