package exec

import (
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// matchMean returns the Sum that n divides by its number of terms, and that number. The Sum is nil if n is no mean.
func matchMean(n *ir.Node) (sum *ir.Node, termCount float64) {
	if !n.Is(kernel.Div) && !n.Is(kernel.Mul) {
		return nil, 0
	}
	if sum = n.Args[0]; sum.Kind == ir.KindView && sum.Layouts[0].Contiguous(sum.Args[0].Shape.Size()) {
		sum = sum.Args[0]
	}
	if sum.Op != kernel.Sum {
		return nil, 0
	}
	termCount = float64(sum.Args[0].Shape.Size() / sum.Shape.Size())
	if n.Is(kernel.Div) && n.Args[1] == n.Const(termCount) || n.Is(kernel.Mul) && n.Args[1].Equals(1/termCount) {
		return sum, termCount
	}
	return nil, 0
}

// guardMeanOverflow returns the view of n, given that of its plain form. If n is a mean, then wherever its sum is not
// finite it selects the sum of the divided terms, which cannot overflow. The plain form is kept elsewhere, since
// divided terms may underflow. This is done here so that the IR of a mean stays a multiple of a sum.
func (t *translator) guardMeanOverflow(n *ir.Node, plain stridedView) stridedView {
	sum, termCount := matchMean(n)
	if sum == nil {
		return plain
	}
	t.views[n] = plain
	// A divisor that is not a constant keeps the simplifier from moving the division back out of the sum.
	divisor := n.Graph.Input("term count", n.Type, nil)
	t.views[divisor] = t.translate(n.Const(termCount))
	divided := ir.SumTo(ir.Div(sum.Args[0], divisor), sum.Shape)
	return t.translate(ir.Select(ir.Sub(n, n), ir.Reshape(divided, n.Shape), n))
}
