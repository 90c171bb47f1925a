package kernel

import "slices"

// A long reduction is split into blocks of columns (blocked summation), which also limits its rounding error. Vertical
// kernels read a few elements of each column, so their blocks have few columns.
const (
	horizontalBlockCols = 1 << 13
	verticalBlockCols   = 1 << 7
)

// linkReduction chooses the summation order from the strides and Cols alone, so splitting the rows changes no bit.
func (l *linker) linkReduction(c Call) bool {
	size := c.Type.Size()
	c.Dst.Col = 0
	horizontal := !slices.ContainsFunc(c.usedOperands()[1:], func(o *Operand) bool { return o.Col != size })
	vertical := !slices.ContainsFunc(c.usedOperands(), func(o *Operand) bool { return o.Row != size })
	switch {
	case vertical && (!horizontal || c.Cols == 1):
		l.linkReductionBlocks(c, "vertical", verticalBlockCols)
	case horizontal || c.Cols == 1:
		l.linkReductionBlocks(c, "horizontal", horizontalBlockCols)
	default:
		return c.Op == Dot && (l.linkWeightedSum(c, c.A, c.B) || l.linkWeightedSum(c, c.B, c.A))
	}
	return true
}

func (l *linker) linkReductionBlocks(c Call, variant string, length int) {
	for col, cols := range splitRange(c.Cols, length) {
		for row, rows := range splitRange(c.Rows, preemptionBudget/cols) {
			chunk := c.submatrix(row, col, rows, cols)
			chunk.Accumulate = c.Accumulate || col > 0
			l.emit(rows*cols, l.newInstruction(chunk, variant))
		}
	}
}

// linkWeightedSum links a Dot of contiguous columns with one row of weights, as a vector-matrix product.
func (l *linker) linkWeightedSum(c Call, columns, weights Operand) bool {
	return weights.Row == 0 && l.linkTiles(Call{
		Op: Gemm, Type: c.Type, Accumulate: c.Accumulate, Rows: 1, Cols: c.Rows, Depth: c.Cols,
		Dst: c.Dst.transposed(), A: weights, B: columns.transposed(),
	})
}
