package lower

import (
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// Operand is a node or a plain Go number.
type Operand interface {
	*gorgonia.Node | float64 | float32 | int
}

// AsNode returns x if it is a node, and otherwise a constant that is in no graph.
func AsNode[T Operand](x T) *gorgonia.Node {
	if n, ok := any(x).(*gorgonia.Node); ok {
		return n
	}
	return gorgonia.NewConstant(x)
}

func isConstant(n *gorgonia.Node) bool { return strings.HasPrefix(gorgoniaOpType(n.Op()), "constant") }

// ApplyPromoted is Apply with the arguments promoted to one float type: that of the float nodes among them, or float64.
// Go numbers and int nodes are converted to it. Mixing float32 and float64 nodes is an error.
func ApplyPromoted(name string, build Build, args ...*gorgonia.Node) *gorgonia.Node {
	return applyWithPromotion(name, build, args, ir.Float64)
}

// ApplyPreservingInt is ApplyPromoted, except that the arguments stay Int if they are all integers.
func ApplyPreservingInt(name string, build Build, args ...*gorgonia.Node) *gorgonia.Node {
	return applyWithPromotion(name, build, args, ir.Int)
}

// Select creates the node for ir.Select. It is an Int if both branches are and a float could round one of them; the
// type of the condition is then ignored. Otherwise it is promoted as by ApplyPromoted.
func Select(name string, condition, yes, no *gorgonia.Node) *gorgonia.Node {
	const maxExactInFloat32 = 1 << 24
	operands := []*gorgonia.Node{condition, yes, no}
	build := func(args []*ir.Node) *ir.Node { return ir.Select(args[0], args[1], args[2]) }
	isSmallLiteral := func(n *gorgonia.Node) bool {
		value, ok := getIntLiteral(n)
		return ok && -maxExactInFloat32 <= value && value <= maxExactInFloat32
	}
	return BuildOrPoison(name, operands, func() *gorgonia.Node {
		if TypeOf(yes) != ir.Int || TypeOf(no) != ir.Int || isSmallLiteral(yes) && isSmallLiteral(no) {
			return ApplyPromoted(name, build, operands...)
		}
		intCondition := Apply(name, func(args []*ir.Node) *ir.Node {
			return ir.Convert(ir.Map(kernel.NotEqual, args[0], args[0].Const(0)), ir.Int)
		}, condition)
		return ApplyPreservingInt(name, build, intCondition, yes, no)
	})
}

// getIntLiteral returns the value of n, if n is a scalar integer constant.
func getIntLiteral(n *gorgonia.Node) (value int, ok bool) {
	if !isConstant(n) {
		return 0, false
	}
	value, ok = n.Value().Data().(int)
	return value, ok
}

func applyWithPromotion(name string, build Build, args []*gorgonia.Node, t ir.Type) *gorgonia.Node {
	return BuildOrPoison(name, args, func() *gorgonia.Node {
		isFixed := false
		for _, x := range args {
			switch argType := TypeOf(x); {
			case argType == ir.Int:
			case x.Graph() == nil && x.IsScalar():
				if !isFixed {
					t = ir.Float64
				}
			case isFixed && argType != t:
				ir.Fail("types %v and %v differ: change one with ops.Convert", t, argType)
			default:
				t, isFixed = argType, true
			}
		}
		return newFunctionNode(name, func(_ *Scope, values []*ir.Node) *ir.Node {
			for i, x := range values {
				values[i] = ir.Convert(x, t)
			}
			return build(values)
		}, args)
	})
}
