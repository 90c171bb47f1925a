package kernel

import "fmt"

// Cache blocking: a block of A stays in the L2 cache while it is multiplied by every panel of B. A panel is one
// register tile wide. Its first tile packs it into scratch memory, in the L1 cache, for the other tiles.
const (
	blockRows       = 192
	blockDepth      = 256
	productsPerWork = 8 // vector multiply-adds in a unit of work
)

func (l *linker) linkProduct(c Call) bool {
	if c.Op == GemmBFloat16 {
		return l.hasKernel(c, "1x1") && l.linkTiles(c)
	}
	if size := c.Type.Size(); c.Depth > 1 && c.A.Col == size && c.B.Row == size {
		l.linkDotProducts(c)
		return true
	}
	return c.Depth > 0 && (l.linkTiles(c) || l.linkTiles(c.transposedProduct()))
}

// transposedProduct is Dstᵀ = Bᵀ·Aᵀ.
func (c Call) transposedProduct() Call {
	c = c.transposed()
	c.A, c.B = c.B, c.A
	return c
}

// linkDotProducts links a product whose factors are both contiguous along the depth.
func (l *linker) linkDotProducts(c Call) {
	if c.Cols > c.Rows {
		c = c.transposedProduct()
	}
	for col := range c.Cols {
		column := c.B.offsetBy(0, col).transposed()
		column.Row = 0
		l.linkReduction(Call{
			Op: Dot, Type: c.Type, Accumulate: c.Accumulate, Rows: c.Rows, Cols: c.Depth,
			Dst: c.Dst.offsetBy(0, col), A: c.A, B: column,
		})
	}
}

// linkTiles links a product if the rows of Dst and B are contiguous. Each sum is in the order of k, whatever the tile.
func (l *linker) linkTiles(c Call) bool {
	if size := c.Type.Size(); c.Dst.Col != size || c.B.Col != size {
		return false
	}
	if l.shouldRepack(c) {
		l.linkRepacked(c)
		return true
	}
	var panels []Call
	for _, block := range l.splitBlocks(c, blockRows, blockDepth) {
		panels = l.appendPanels(panels, c, block)
	}
	for i, p := range panels {
		p.C = panels[(i+1)%len(panels)].B
		l.linkPanel(p)
	}
	return true
}

// splitBlocks splits a product by its rows and depth.
func (l *linker) splitBlocks(c Call, maxRows, maxDepth int) (blocks []Call) {
	maxDepth = min(maxDepth, scratchBytes/(l.tileVectors*l.vectorBytes))
	for row, rows := range splitRange(c.Rows, balancedBlockSize(c.Rows, maxRows, l.tileRows)) {
		for k, depth := range splitRange(c.Depth, balancedBlockSize(c.Depth, maxDepth, 1)) {
			block := c
			block.Rows, block.Depth, block.Accumulate = rows, depth, c.Accumulate || k > 0
			block.Dst, block.A, block.B = c.Dst.offsetBy(row, 0), c.A.offsetBy(row, k), c.B.offsetBy(k, 0)
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// balancedBlockSize returns a multiple of unit that splits n into the fewest near-equal blocks of at most limit.
func balancedBlockSize(n, limit, unit int) int {
	return ceilDiv(ceilDiv(n, ceilDiv(n, limit)), unit) * unit
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// appendPanels splits a block of the product c into panels.
func (l *linker) appendPanels(panels []Call, c, block Call) []Call {
	lanes := l.laneCount(c.Type)
	for col := 0; col < c.Cols; col += block.Cols {
		remaining, vectors := c.Cols-col, l.tileVectors
		if c.Rows <= 2 && remaining >= l.shortTileVectors*lanes {
			vectors = l.shortTileVectors
		} else if ceilDiv(remaining, lanes) == vectors+1 { // a last panel of one vector would be slow
			vectors--
		}
		block.Cols = min(remaining, vectors*lanes)
		panels = append(panels, block)
		block.Dst, block.B = block.Dst.offsetBy(0, block.Cols), block.B.offsetBy(0, block.Cols)
	}
	return panels
}

// linkPanel links one panel of one block. Its operand C is the next panel of B, to be prefetched.
func (l *linker) linkPanel(p Call) {
	lanes := l.laneCount(p.Type)
	vectors := ceilDiv(p.Cols, lanes)
	width, work := fmt.Sprint(vectors), p.Rows*vectors*p.Depth/productsPerWork
	if p.Cols %= lanes; p.Cols > 0 {
		width += "partial"
	}
	var code []instruction
	emitTiles := func(rows int, variant string) {
		tile := p
		tile.Rows = rows
		code = append(code, l.newInstruction(tile, variant))
		p.Rows, p.Dst, p.A = p.Rows-rows, p.Dst.offsetBy(rows, 0), p.A.offsetBy(rows, 0)
	}
	for rows := l.tileRows; rows > 0; rows /= 2 {
		variant := fmt.Sprintf("%dx%s", rows, width)
		if p.Rows >= rows {
			emitTiles(rows, variant)
		}
		if tiles := p.Rows / rows; tiles > 0 {
			code = l.emitPrefetch(code, tiles*p.Depth*l.vectorBytes*3/2)
			emitTiles(tiles*rows, variant+"packed")
		}
	}
	l.emit(work, code...)
}

// emitPrefetch appends an instruction that starts to prefetch at most the given bytes of the first hint. A packed tile
// prefetches three vectors for every two steps of its depth.
func (l *linker) emitPrefetch(code []instruction, bytes int) []instruction {
	if len(l.hints) == 0 {
		return code
	}
	hint := &l.hints[0]
	cols := min(hint.Cols, bytes/hint.Type.Size())
	code = append(code, l.newInstruction(Call{Op: PrefetchHint, A: hint.A, Cols: cols * hint.Type.Size()}, "set"))
	if *hint = hint.submatrix(0, cols, 1, hint.Cols-cols); hint.Cols == 0 {
		l.hints = l.hints[1:]
	}
	return code
}
