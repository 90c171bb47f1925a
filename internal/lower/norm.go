package lower

import (
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// matchNorm matches √(Σ x²) and (Σ xᵖ)^(1/p), which gorgonia.Norm builds. For any other node x is nil.
func matchNorm(n *gorgonia.Node) (x *gorgonia.Node, p float64) {
	if squared := matchOpChain(n, "sqrt", "sumOp", "square"); squared != nil {
		return squared[0], 2
	}
	if power := matchOpChain(n, "^", "sumOp", "^"); power != nil {
		if p = floatConstantValue(power[1]); float32(1/p) == float32(floatConstantValue(children(n)[1])) {
			return power[0], p
		}
	}
	return nil, 0
}

// withStableNorm wraps the rule of a root so that a norm is lowered to ir.Norm, whose powers cannot overflow.
func withStableNorm(r rule) rule {
	return func(s opContext, args []*ir.Node) *ir.Node {
		operand, p := matchNorm(s.node)
		if operand == nil || p < 1 || math.Mod(p, 2) != 0 && opName(operand) != "abs" || TypeOf(operand) == ir.Int {
			return r(s, args)
		}
		x, sum := s.Node(operand), children(s.node)[0]
		axes := opContext{s.Scope, sum, privateOp(sum)}.getReductionAxes(x)
		if castToNode(ir.Sum(ir.Map(kernel.Pow, x, x.Const(p)), axes...), sum) != args[0] {
			return r(s, args) // The scope replaces the sum or the power.
		}
		return ir.Norm(x, p, axes...)
	}
}
