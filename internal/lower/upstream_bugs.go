package lower

import (
	"math"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// checkFormula Fails if n is the root of a composite formula that Gorgonia builds incorrectly.
func checkFormula(n *gorgonia.Node) {
	switch {
	case isLogSumExp(n):
		ir.Fail("gorgonia.LogSumExp adds the maximum inside the logarithm: use ops.LogSumExp")
	case isOddNorm(n):
		ir.Fail("gorgonia.Norm with an odd p takes no absolute value: use ops.Norm, or ops.Pow for a signed power")
	case usesLogSoftmaxAsProbability(n):
		ir.Fail("gorgonia.Log or BinaryXent has turned a SoftMax into its logarithm, and this needs both: use ops.Softmax")
	}
}

// opName is the operator of an elementwise op of Gorgonia's, and otherwise the kind of the op.
func opName(n *gorgonia.Node) string {
	kind := gorgoniaOpType(n.Op())
	if kind == "elemUnaryOp" || kind == "elemBinOp" {
		kind, _, _ = strings.Cut(n.Op().String(), " ")
	}
	return kind
}

// matchOpChain follows first children from n while their ops have the given names, and returns the children of the last
// node. It returns nil if an op differs.
func matchOpChain(n *gorgonia.Node, names ...string) (args gorgonia.Nodes) {
	for _, name := range names {
		if opName(n) != name {
			return nil
		}
		args = children(n)
		n = args[0]
	}
	return args
}

// isLogSumExp matches ln(Σ exp(x − max x) + max x).
func isLogSumExp(n *gorgonia.Node) bool {
	shifted := matchOpChain(n, "ln", "+", "sumOp", "exp", "-")
	return shifted != nil && opName(shifted[1]) == "maxOp" && matchOpChain(n, "ln", "+")[1] == shifted[1]
}

// isOddNorm matches (Σ xᵖ)^(1/p) for an odd p, unless x is an absolute value.
func isOddNorm(n *gorgonia.Node) bool {
	x, p := matchNorm(n)
	return math.Mod(p, 2) == 1 && opName(x) != "abs"
}

// usesLogSoftmaxAsProbability matches log(1 − p) and p·log p, where Gorgonia has made p and log p one node.
// That happens only in a graph that was built before hooks.go was initialised.
func usesLogSoftmaxAsProbability(n *gorgonia.Node) bool {
	isLog := func(p *gorgonia.Node) bool {
		return opName(p) == "softmaxOp" && *fieldPointer[bool](privateOp(p), "isLog")
	}
	negated, difference, product := matchOpChain(n, "log1p", "neg"), matchOpChain(n, "ln", "-"), matchOpChain(n, "⊙")
	return negated != nil && isLog(negated[0]) ||
		difference != nil && floatConstantValue(difference[0]) == 1 && isLog(difference[1]) ||
		product != nil && product[0] == product[1] && isLog(product[0])
}

// floatConstantValue is the value of a scalar float constant, and NaN for any other node.
func floatConstantValue(n *gorgonia.Node) float64 {
	if isConstant(n) {
		switch value := n.Value().Data().(type) {
		case float64:
			return value
		case float32:
			return float64(value)
		}
	}
	return math.NaN()
}
