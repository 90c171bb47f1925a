package ops

import (
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
	"github.com/sagd-go/sagd/internal/lower"
)

// MatMul is the matrix product, as NumPy's matmul: a vector is a row on the left and a column on the right,
// and axes before the last two broadcast.
func MatMul(a, b *Node) *Node {
	return lower.ApplyPreservingInt("MatMul", func(args []*ir.Node) *ir.Node {
		a, b := args[0], args[1]
		i, j := len(a.Shape), len(b.Shape)
		if i == 0 || j == 0 || a.Shape[i-1] != b.Shape[max(j-2, 0)] {
			ir.Fail("shapes %v and %v cannot be multiplied", a.Shape, b.Shape)
		}
		if i == 1 {
			a = ir.ExpandDims(a, 0)
		}
		product := applyAsColumn(b, func(b *ir.Node) *ir.Node { return ir.MatMul(a, b) })
		if i == 1 {
			return squeezeAxes(product, len(product.Shape)-min(j, 2))
		}
		return product
	}, a, b)
}

// applyAsColumn extends a function of matrices to a vector.
func applyAsColumn(b *ir.Node, f func(*ir.Node) *ir.Node) *ir.Node {
	if len(b.Shape) != 1 {
		return f(b)
	}
	out := f(ir.ExpandDims(b, 1))
	return squeezeAxes(out, len(out.Shape)-1)
}

// Diag is the square matrix with the vector x on its diagonal.
func Diag(x *Node) *Node {
	return unaryOp("Diag", x, func(x *ir.Node) *ir.Node {
		if len(x.Shape) != 1 {
			ir.Fail("shape %v is not that of a vector", x.Shape)
		}
		return ir.Diagonal(x)
	})
}

// Diagonal is the diagonal of a square matrix, or of each one in the last two axes.
func Diagonal(a *Node) *Node { return unaryOp("Diagonal", a, ir.DiagonalOf) }

// Tril is a square matrix with zeros above its diagonal.
func Tril(a *Node) *Node {
	return unaryOp("Tril", a, func(a *ir.Node) *ir.Node {
		column := a.Graph.Iota(a.Type, ir.SquareSize(a))
		return ir.Select(ir.Map(kernel.LessEq, column, ir.ExpandDims(column, 1)), a, a.Const(0))
	})
}

// Cholesky is the lower triangular L with L·Lᵀ = a, for a symmetric a in the last two axes. It holds NaN if a is not
// positive definite. It is unrolled over the columns, which suits matrices of up to some dozens of them.
func Cholesky(a *Node) *Node { return unaryFloatOp("Cholesky", a, ir.Cholesky) }

// SolveLower is the x with l·x = b, where b is a vector or a matrix. It reads only the lower triangle of l,
// and is unrolled like Cholesky.
func SolveLower(l, b *Node) *Node {
	return binaryFloatOp("SolveLower", l, b, func(l, b *ir.Node) *ir.Node {
		return applyAsColumn(b, func(b *ir.Node) *ir.Node { return ir.SolveLower(l, b) })
	})
}
