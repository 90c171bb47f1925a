package kernel

import "slices"

// strided is the variant that processes one element at a time. The others have a letter for each argument: v (vector)
// if its rows are contiguous, and s (scalar) if each row repeats one element.
const strided = "strided"

// linkElementwise links an elementwise, noise or packing op, and reports whether there is a kernel for it.
func (l *linker) linkElementwise(c Call) bool {
	if c.Op == Convert && c.From == c.Type {
		c.Op = Copy
	}
	if !l.hasKernel(c, strided) || c.Op == Convert && c.From == Int {
		return false
	}
	if c.Op.IsNoise() {
		c.B.Row, c.B.Col = 0, 0
	}
	if size := c.Type.Size(); c.Dst.Row == size && c.Dst.Col != size {
		c = c.transposed()
	}
	c = c.flattened()
	if l.isTranspose(c) {
		l.linkTranspose(c)
		return true
	}
	variant := c.selectVariant()
	if !l.hasKernel(c, variant) && descriptors[c.Op].commutative {
		c.A, c.B = c.B, c.A
		variant = c.selectVariant()
	}
	if !l.hasKernel(c, variant) {
		variant = strided
	}
	for _, chunk := range c.chunks() {
		l.emit(chunk.Rows*chunk.Cols, l.newRowInstruction(chunk, variant))
		if c.Op == Sin || c.Op == Cos {
			l.emitGoCall(&chunk, ifElse(c.Type == Float32, fixLargeTrigArguments[float32], fixLargeTrigArguments[float64]))
		}
	}
	return true
}

// fixLargeTrigArguments applies Sin or Cos in Go to the large arguments that their kernels copy to Dst unchanged.
func fixLargeTrigArguments[T float](c *Call, bases []Base) error {
	for r := range c.Rows {
		d := resolveRow[T](&c.Dst, bases, r)
		for i := range c.Cols {
			if x := *d.at(i); x*x > 1 {
				*d.at(i) = T(Eval(c.Op, float64(x), 0, 0))
			}
		}
	}
	return nil
}

// newRowInstruction returns an instruction for a kernel that iterates over each row in turn.
func (l *linker) newRowInstruction(c Call, variant string) instruction {
	if variant == strided { // the kernel adds the row stride at the end of a row
		for _, o := range c.usedOperands() {
			o.Row -= c.Cols * o.Col
		}
	}
	return l.newInstruction(c, variant)
}

func (c Call) transposed() Call {
	for _, o := range c.operands() {
		*o = o.transposed()
	}
	c.Rows, c.Cols = c.Cols, c.Rows
	return c
}

// flattened returns c with the same elements in the same order, merged into one row if the strides allow.
func (c Call) flattened() Call {
	if c.Cols == 1 {
		return c.transposed()
	}
	if !slices.ContainsFunc(c.usedOperands(), func(o *Operand) bool { return o.Row != c.Cols*o.Col }) {
		c.Rows, c.Cols = 1, c.Rows*c.Cols
	}
	return c
}

// selectVariant returns the variant that matches the strides. There may be no such kernel.
func (c Call) selectVariant() string {
	arguments, elementSize := c.usedOperands()[1:], c.Type.Size()
	if c.Cols == 1 || c.Dst.Col != elementSize {
		return strided
	}
	if c.Op == Convert {
		elementSize = c.From.Size()
	} else if c.Op.IsNoise() {
		arguments, elementSize = arguments[:1], 1
	}
	var letters []byte
	for _, o := range arguments {
		switch o.Col {
		case elementSize:
			letters = append(letters, 'v')
		case 0:
			letters = append(letters, 's')
		default:
			return strided
		}
	}
	return string(letters)
}

func (l *linker) isTranspose(c Call) bool {
	size, lanes := c.Type.Size(), l.laneCount(c.Type)
	return c.Op == Copy && c.Dst.Col == size && c.A.Row == size && c.A.Col > size && min(c.Rows, c.Cols) >= lanes
}

// linkTranspose copies square blocks that are one vector wide. The last row and column of blocks may overlap others.
func (l *linker) linkTranspose(c Call) {
	const block = 256
	side := l.laneCount(c.Type)
	splitAxis := func(n int) (starts, counts []int) {
		for start, length := range splitRange(n-n%side, block) {
			starts, counts = append(starts, start), append(counts, length/side)
		}
		if n%side > 0 {
			starts, counts = append(starts, n-side), append(counts, 1)
		}
		return starts, counts
	}
	rows, rowBlocks := splitAxis(c.Rows)
	cols, colBlocks := splitAxis(c.Cols)
	for i, row := range rows {
		for j, col := range cols {
			blocks := c.submatrix(row, col, rowBlocks[i], colBlocks[j])
			l.emit(blocks.Rows*blocks.Cols*side*side, l.newInstruction(blocks, "transpose"))
		}
	}
}

func (l *linker) linkIndexing(c Call) {
	c = c.flattened()
	variant := c.selectVariant()
	if variant != "vs" {
		variant = strided
	}
	for _, chunk := range c.chunks() {
		in := l.newRowInstruction(chunk, variant)
		in.indexingCall = &c
		l.emit(chunk.Rows*chunk.Cols, in)
	}
}
