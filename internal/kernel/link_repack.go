package kernel

import "unsafe"

// If A's column stride is a multiple of the page size, its columns map to one L1 cache set and cause conflict misses. A
// wide product with such an A first copies each block of A to a padded buffer.
const (
	pageBytes      = 4096
	minRepackCols  = 128
	repackRows     = 96
	repackRowBytes = 1024
	cacheLine      = 64
	repackStride   = repackRowBytes + cacheLine
)

func (l *linker) shouldRepack(c Call) bool {
	return c.A.Col > 0 && c.A.Col%pageBytes == 0 && c.Cols >= minRepackCols && min(c.Rows, c.Depth) >= l.laneCount(c.Type)
}

// linkRepacked links the product as a nested Program, whose Bases are those of Dst, A, B and the padded buffer.
func (l *linker) linkRepacked(original Call) {
	c, size := original, original.Type.Size()
	c.Dst.Slot, c.A.Slot, c.B.Slot = 0, 1, 2
	block := Operand{Slot: 3, Row: repackStride, Col: size}
	inner := linker{instructionSet: l.instructionSet}
	for _, p := range l.splitBlocks(c, repackRows, repackRowBytes/size) {
		inner.linkElementwise(Call{Op: Copy, Type: c.Type, Rows: p.Rows, Cols: p.Depth, Dst: block, A: p.A})
		p.A = block
		inner.linkTiles(p)
	}
	inner.flush()
	l.emitGoCall(&original, func(c *Call, bases []Base) error {
		var memory [repackRows*repackStride + cacheLine]byte
		p := unsafe.Pointer(&memory)
		innerBases := [...]Base{bases[c.Dst.Slot], bases[c.A.Slot], bases[c.B.Slot], {p, int(-uintptr(p) % cacheLine)}}
		for _, s := range inner.steps {
			execute(s.code, &innerBases[0], new(PrefetchRange))
		}
		return nil
	})
}
