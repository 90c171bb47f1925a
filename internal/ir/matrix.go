package ir

import "slices"

// The functions in this file act on the last two axes. Cholesky and SolveLower unroll a loop over one of them, so they
// suit only small matrices.

// SquareSize returns n for matrices a of shape (…, n, n), and Fails for any other shape.
func SquareSize(a *Node) int {
	rank := len(a.Shape)
	if rank < 2 || a.Shape[rank-1] != a.Shape[rank-2] {
		Fail("shape %v is not that of a square matrix", a.Shape)
	}
	return a.Shape[rank-1]
}

// MatrixTranspose swaps the last two axes.
func MatrixTranspose(x *Node) *Node {
	axes, rank := x.Shape.Axes(), len(x.Shape)
	if rank < 2 {
		Fail("shape %v is not that of a matrix", x.Shape)
	}
	axes[rank-2], axes[rank-1] = rank-1, rank-2
	return Transpose(x, axes...)
}

// Diagonal is the square matrix that has the elements of x on its diagonal.
func Diagonal(x *Node) *Node {
	n := x.Shape.Size()
	diagonal := Layout{Shape: Shape{n}, Strides: []int{n + 1}}
	return Embed(Shape{n, n}, []*Node{ReshapeToAxis(x, 0, 1)}, []Layout{diagonal})
}

// DiagonalOf is the diagonal of each square matrix.
func DiagonalOf(a *Node) *Node {
	n := SquareSize(a)
	return Slice(Reshape(a, slices.Concat(a.Shape[:len(a.Shape)-2], Shape{n * n})), -1, 0, n, n+1)
}

// Cholesky is the lower triangular L with L·Lᵀ = (a + aᵀ)/2, by the right-looking algorithm. It contains NaN if that
// matrix is not positive definite.
func Cholesky(a *Node) *Node {
	n, rank := SquareSize(a), len(a.Shape)
	trailing := Scale(Add(a, MatrixTranspose(a)), 0.5)
	columns, layouts := make([]*Node, n), make([]Layout, n)
	for j := range n {
		first := Slice(trailing, -1, 0, 1, 1)
		columns[j] = Div(first, Sqrt(Slice(first, -2, 0, 1, 1)))
		layouts[j] = Layout{Shape: a.Shape.WithDim(rank-2, n-j).WithDim(rank-1, 1), Strides: a.Shape.Strides(),
			Offset: j*n + j}
		if remaining := n - j - 1; remaining > 0 {
			below := Slice(columns[j], -2, 1, remaining, 1)
			trailing = Sub(Slice(Slice(trailing, -2, 1, remaining, 1), -1, 1, remaining, 1), Mul(below, MatrixTranspose(below)))
		}
	}
	return Embed(a.Shape, columns, layouts)
}

// SolveLower solves l·x = b by forward substitution, for matrices b. It reads only the lower triangle of l.
func SolveLower(l, b *Node) *Node {
	n := SquareSize(l)
	if len(b.Shape) < 2 || b.Shape[len(b.Shape)-2] != n {
		Fail("shapes %v and %v do not form a system of equations", l.Shape, b.Shape)
	}
	rows := make([]*Node, n)
	for j := range n {
		column := Slice(l, -1, j, 1, 1)
		rows[j] = Div(Slice(b, -2, 0, 1, 1), Slice(column, -2, j, 1, 1))
		if remaining := n - j - 1; remaining > 0 {
			b = Sub(Slice(b, -2, 1, remaining, 1), Mul(Slice(column, -2, j+1, remaining, 1), rows[j]))
		}
	}
	return Concat(-2, rows...)
}
