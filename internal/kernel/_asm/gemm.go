package main

import "fmt"

// A tile is the part of a matrix product that is summed in registers.
// The instruction's cols counts the elements of the last vector of a partial tile.
//
// A tile of full height packs its panel of B into the scratch memory. A packed tile reads that copy, and iterates over
// the instruction's rows while it prefetches the PrefetchRange and the next panel, which is the operand c.
type tile struct {
	rows, vectors   int
	partial, packed bool
	add             multiplyAdd
}

// A multiplyAdd is a·b + c, for the elements of some kind of product.
type multiplyAdd func(m builder, a, b, c vec) vec

const (
	tileVectors      = 3 // the width of the default tile
	shortTileVectors = 6 // the width of a tile of one or two rows, which must hide the latency of a multiply-add
	depthUnroll      = 4
	cacheLine        = 64
	prefetchRows     = 8 // the prefetch distance of B into the L1 cache, in rows
)

func gemmKernels(op string, add multiplyAdd, t floatType, s targetInfo) (kernels []kernel) {
	tiles := []tile{{rows: 1, vectors: shortTileVectors}, {rows: 2, vectors: shortTileVectors}}
	for vectors := 1; vectors <= tileVectors; vectors++ {
		for _, partial := range []bool{false, true} {
			for rows := 1; rows <= s.tileRows; rows *= 2 {
				tiles = append(tiles, tile{rows: rows, vectors: vectors, partial: partial})
			}
			tiles = append(tiles, tile{rows: s.tileRows, vectors: vectors, partial: partial, packed: true})
		}
	}
	for _, k := range tiles {
		k.add = add
		variant, emit := fmt.Sprintf("%dx%d", k.rows, k.vectors), k.emitUnpacked
		if k.partial {
			variant += "partial"
		}
		if k.packed {
			variant, emit = variant+"packed", k.emitPacked
		}
		kernels = append(kernels, kernel{op, t, variant, emit})
	}
	return kernels
}

// A microkernel holds the registers of a tile's kernel while it is being emitted.
type microkernel struct {
	builder
	tile
	last             func() mask // of the last vector
	sums             [][]vec
	a                []integer // one pointer for every three rows
	b, packedB       integer   // either may be absent
	aRow, aCol, bRow integer
}

func (t tile) newMicrokernel(m builder) *microkernel {
	last, aRow, aCol := t.lastMask(m), m.newRegister(argA.row()), m.newRegister(argA.col())
	return &microkernel{builder: m, tile: t, last: last, aRow: aRow, aCol: aCol}
}

// emitUnpacked computes one tile, reading B in place.
func (t tile) emitUnpacked(m builder, _ int) {
	p := t.newMicrokernel(m)
	p.initSums(m.loadPointer(argDst), m.loadPointer(argA))
	p.b, p.bRow = m.loadPointer(argB), m.newRegister(argB.row())
	if t.rows == m.target.info().tileRows {
		p.packedB = m.Scratch()
	}
	m.emitFor(field("depth"), nil, func() {
		p.prefetchRow(address{p.b, p.bRow, prefetchRows, 0}, 1)
		p.multiply(1)
	})
	p.storeSums(m.loadPointer(argDst))
}

// emitPacked computes a column of tiles from the packed copy of B.
func (t tile) emitPacked(m builder, _ int) {
	p := t.newMicrokernel(m)
	nextPanel, row := m.loadPointer(argC), m.newRegister(imm(0))
	end := m.advance(m.newRegister(nextPanel), field("depth"), argC.row())
	dst := func() integer { return m.advance(m.loadPointer(argDst), row, argDst.row()) }
	m.emitDoWhile(row, less, field("rows"), func() {
		p.initSums(dst(), m.advance(m.loadPointer(argA), row, p.aRow))
		p.packedB = m.Scratch()
		depth := m.newRegister(field("depth"))
		m.emitGuardedCountdown(depth, depthUnroll, func() {
			m.emitIf(nextPanel, less, end, func() {
				p.prefetchRow(address{base: nextPanel}, 2)
				m.Update(nextPanel, plus, argC.row())
			})
			next, last := m.PrefetchBounds()
			m.emitIf(next, less, last, func() { m.prefetchVectors(depthUnroll * 3 / 2) })
			p.multiply(depthUnroll)
		})
		m.emitGuardedCountdown(depth, 1, func() { p.multiply(1) })
		p.storeSums(dst())
		m.Update(row, plus, imm(t.rows))
	})
}

// lastMask recomputes the mask at each use if no register is free to hold it.
func (t tile) lastMask(m builder) func() mask {
	if !t.partial {
		return func() mask { return mask{} }
	}
	computeMask := func() mask { return m.PrefixMask(m.newRegister(field("cols")), 0) }
	if (t.rows+1)*t.vectors+1 == m.target.info().registers[vector] {
		return computeMask
	}
	cached := computeMask()
	return func() mask { return cached }
}

func (p *microkernel) vectorAt(base integer, j int) (address, mask) {
	at := address{base: base, offset: j * p.vectorBytes()}
	if j == p.vectors-1 {
		return at, p.last()
	}
	return at, mask{}
}

// forEachSum visits each accumulator with its address, and advances dst by a row at a time.
func (p *microkernel) forEachSum(dst integer, f func(sum vec, at address, laneMask mask)) {
	for _, sums := range p.sums {
		for j, sum := range sums {
			at, laneMask := p.vectorAt(dst, j)
			f(sum, at, laneMask)
		}
		p.Update(dst, plus, argDst.row())
	}
}

// initSums initialises a tile. When accumulating it loads Dst, so splitting the depth into blocks changes no bit.
func (p *microkernel) initSums(dst, a integer) {
	p.sums = make([][]vec, p.rows)
	for i := range p.sums {
		for range p.vectors {
			p.sums[i] = append(p.sums[i], p.newVariable(0))
		}
	}
	p.emitIfAccumulating(func() {
		p.forEachSum(dst, func(sum vec, at address, laneMask mask) { p.set(sum, p.Load(at, laneMask)) })
	})
	p.a = []integer{a}
	for i := 3; i < p.rows; i += 3 {
		p.a = append(p.a, p.advance(p.newRegister(a), imm(i), p.aRow))
	}
}

func (p *microkernel) storeSums(dst integer) {
	p.forEachSum(dst, func(sum vec, at address, laneMask mask) { p.Store(at, sum, laneMask) })
}

// prefetchRow prefetches one row of a panel, which need not start a cache line.
func (p *microkernel) prefetchRow(at address, cacheLevel int) {
	last := p.vectors*p.vectorBytes() - 1
	for ; at.offset < last+cacheLine; at.offset += cacheLine {
		p.Prefetch(address{at.base, at.index, at.scale, min(at.offset, last)}, cacheLevel)
	}
}

// multiply accumulates the given number of rank-1 updates, each a column of A times a row of B.
func (p *microkernel) multiply(steps int) {
	for k := range steps {
		p.outerProduct(k)
		for _, pointer := range p.a {
			p.Update(pointer, plus, p.aCol)
		}
		if !p.packed {
			p.Update(p.b, plus, p.bRow)
		}
	}
	if p.packedB.value != nil {
		p.Update(p.packedB, plus, imm(steps*p.vectors*p.vectorBytes()))
	}
}

// outerProduct loads each factor at its first use, and keeps the shorter side of the tile in registers.
func (p *microkernel) outerProduct(k int) {
	a, b := make([]vec, p.rows), make([]vec, p.vectors)
	for n := range p.rows * p.vectors {
		i, j := n/p.vectors, p.vectors-1-n%p.vectors
		if p.rows < p.vectors {
			i, j = n%p.rows, n/p.rows
		}
		if b[j].value == nil {
			b[j] = p.loadB(k, j)
		}
		if a[i].value == nil {
			at := address{base: p.a[i/3]}
			if i%3 > 0 {
				at.index, at.scale = p.aRow, i%3
			}
			a[i] = p.Broadcast(at)
		}
		p.set(p.sums[i][j], p.tile.add(p.builder, a[i], b[j], p.sums[i][j]))
	}
}

func (p *microkernel) loadB(k, j int) vec {
	packedAddress := address{base: p.packedB, offset: (k*p.vectors + j) * p.vectorBytes()}
	if p.packed {
		return p.Load(packedAddress, mask{})
	}
	b := p.Load(p.vectorAt(p.b, j))
	if p.packedB.value != nil {
		p.Store(packedAddress, b, mask{})
	}
	return b
}
