package lower

import (
	"fmt"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// Annotate lowers root, and replaces the IR of each Gorgonia node by the result of annotate before any consumer of that
// node is lowered. It omits the nodes that a transformation such as Call lowers again with replaced arguments.
// It may Fail.
func (l *Lowering) Annotate(root *gorgonia.Node, annotate func(*gorgonia.Node, *ir.Node) *ir.Node) *ir.Node {
	usesTransform, annotated := map[*gorgonia.Node]bool{}, map[*gorgonia.Node]bool{}
	var visit func(n *gorgonia.Node, belowTransform bool)
	visit = func(n *gorgonia.Node, belowTransform bool) {
		if _, visited := usesTransform[n]; annotated[n] || visited && belowTransform {
			return
		}
		Check(n)
		usesTransform[n] = isTransform(n)
		for _, operand := range Arguments(n) {
			visit(operand, belowTransform || isTransform(n))
			usesTransform[n] = usesTransform[n] || usesTransform[operand]
		}
		// Lowering every level of nested transformations on its own would take quadratic time.
		if !belowTransform || !usesTransform[n] {
			l.root.lowered[n], annotated[n] = annotate(n, l.root.Node(n)), true
		}
	}
	visit(root, false)
	return l.MustLower(root)
}

// Arguments lists the nodes that n was built from, in order, including constants that are in no graph. It may Fail.
func Arguments(n *gorgonia.Node) gorgonia.Nodes {
	inGraph := operands(n)
	op, isIROp := n.Op().(*Op)
	if !isIROp || op.transform != nil {
		return inGraph
	}
	arguments := slices.Clone(op.capturedOperands)
	for i := range arguments {
		if arguments[i] == nil {
			arguments[i], inGraph = inGraph[0], inGraph[1:]
		}
	}
	return arguments
}

// FunctionName is the name of the function of package ops or logpdf that built n, and empty for any other node.
func FunctionName(n *gorgonia.Node) string {
	if op, isIROp := n.Op().(*Op); isIROp {
		return op.name
	}
	return ""
}

// IsMean reports whether n was built by ops.Mean or by gorgonia.Mean, which divides a sum by a product of SizeOf nodes.
func IsMean(n *gorgonia.Node) bool {
	summed := matchOpChain(n, "÷", "sumOp")
	if summed == nil {
		return FunctionName(n) == "Mean"
	}
	divisor := children(n)[1]
	if gorgoniaOpType(divisor.Op()) == "elemBinOp" {
		divisor = children(divisor)[1]
	}
	return opName(divisor) == "sizeOp" && children(divisor)[0] == summed[0]
}

// GivenName is the name that the user gave n, or empty. Gorgonia names any other constant after its value.
func GivenName(n *gorgonia.Node) string {
	if isConstant(n) && *nameOf(n) == fmt.Sprint(n.Value()) {
		return ""
	}
	return *nameOf(n)
}

// operatorName omits the flag that Gorgonia prints after an elementwise binary operator.
func operatorName(n *gorgonia.Node) string {
	return strings.TrimSuffix(strings.TrimSuffix(n.Op().String(), " false"), " true")
}

// Formula describes n for an error message, as nested calls down to the given depth. It may Fail.
func Formula(n *gorgonia.Node, depth int) string {
	const maxArguments = 4
	switch name := GivenName(n); {
	case name != "":
		return name
	case n.Op() == nil:
		return "input"
	case isConstant(n) && n.IsScalar():
		return fmt.Sprint(n.Value())
	case isConstant(n):
		return "Const"
	case len(Arguments(n)) == 0:
		return operatorName(n)
	case depth == 0:
		return "…"
	}
	var arguments []string
	for i, argument := range Arguments(n) {
		if i == maxArguments {
			arguments = append(arguments, "…")
			break
		}
		arguments = append(arguments, Formula(argument, depth-1))
	}
	return operatorName(n) + "(" + strings.Join(arguments, ", ") + ")"
}
