package lower

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// BuildOrPoison returns the node that construct creates. If construct Fails, it returns a poisoned node: one that
// carries the error, which Check reports. If an operand is already poisoned, it returns that operand.
func BuildOrPoison(name string, operands []*gorgonia.Node, construct func() *gorgonia.Node) *gorgonia.Node {
	return buildOrPoison(name, nil, operands, construct)
}

// BuildOrPoisonIn is BuildOrPoison for a node of the given graph g.
func BuildOrPoisonIn(name string, g *gorgonia.ExprGraph, operands []*gorgonia.Node,
	construct func() *gorgonia.Node) *gorgonia.Node {
	if g != nil && reflect.ValueOf(g).Elem().IsZero() { // adding a node to it would panic
		g = nil
	}
	return buildOrPoison(name, g, operands, func() *gorgonia.Node {
		if g == nil {
			ir.Fail("the graph is nil, or was not created by gorgonia.NewGraph")
		}
		return construct()
	})
}

func buildOrPoison(name string, g *gorgonia.ExprGraph, operands []*gorgonia.Node,
	construct func() *gorgonia.Node) (n *gorgonia.Node) {
	for _, x := range operands {
		if x == nil {
			continue
		}
		if op, isIROp := x.Op().(*Op); isIROp && op.err != nil {
			return x
		}
		g = cmp.Or(g, x.Graph())
	}
	err := ir.Try(func() {
		for _, x := range operands {
			Check(x)
		}
		n = construct()
	})
	if err == nil {
		return n
	}
	t, names := ir.Float64, make([]string, len(operands))
	for i, x := range operands {
		if names[i] = "nil"; Err(x) == nil {
			names[i] = x.Name()
			if x.Dtype() == gorgonia.Float32 {
				t = ir.Float32
			}
		}
	}
	if len(names) > 0 {
		name += "(" + strings.Join(names, ", ") + ")"
	}
	poisoned := &Op{name: name, err: fmt.Errorf("%s: %w", name, err)}
	return poisoned.addToGraph(cmp.Or(g, gorgonia.NewGraph()), t, nil, nil)
}
