package lower

import (
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

func lowerProduct(s opContext, args []*ir.Node) *ir.Node {
	const matVec, dot, outer = 1, 2, 3
	a, b := args[0], args[1]
	switch s.enumField("āBinaryOperator") {
	case dot:
		return ir.MatMul(ir.ReshapeToAxis(a, 1, 2), ir.ReshapeToAxis(b, 0, 2))
	case outer:
		return ir.Mul(ir.ReshapeToAxis(a, 0, 2), ir.ReshapeToAxis(b, 1, 2))
	case matVec:
		b = ir.ReshapeToAxis(b, 0, 2)
	default:
		if s.boolField("transB") {
			b = ir.MatrixTranspose(b)
		}
	}
	if s.boolField("transA") {
		a = ir.MatrixTranspose(a)
	}
	if out := lowerConvolution(a, b); out != nil {
		return out
	}
	return ir.MatMul(a, b)
}

func lowerTensordot(s opContext, args []*ir.Node) *ir.Node {
	a, b, aAxes, bAxes := args[0], args[1], s.intsField("aAxes"), s.intsField("bAxes")
	a = ir.Transpose(a, slices.Concat(a.Shape.Axes(aAxes...), aAxes)...)
	b = ir.Transpose(b, slices.Concat(bAxes, b.Shape.Axes(bAxes...))...)
	summed := b.Shape[:len(bAxes)]
	if aSummed := a.Shape[len(a.Shape)-len(aAxes):]; !aSummed.Equal(summed) {
		ir.Fail("axes of lengths %v and %v cannot be summed together", aSummed, summed)
	}
	k := summed.Size()
	return ir.MatMul(ir.Reshape(a, ir.Shape{a.Shape.Size() / k, k}), ir.Reshape(b, ir.Shape{k, b.Shape.Size() / k}))
}
