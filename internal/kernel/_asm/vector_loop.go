package main

// A block is the part of a contiguous row that fits in one vector.
type block struct {
	index    integer // of the first element of its group of blocks
	offset   int     // in elements, from there
	length   integer // absent unless the block is partial
	laneMask mask
}

// emitVectorLoop iterates over n elements: groups of unroll blocks, then single blocks, then a masked remainder.
func (m builder) emitVectorLoop(n integer, unroll int, group func([]block)) {
	index, remaining := m.newRegister(imm(0)), m.newRegister(n)
	m.emitFullBlocks(index, remaining, m.laneCount(), unroll, group)
	m.emitIf(remaining, greater, imm(0), func() { group([]block{m.partialBlock(index, remaining)}) })
}

func (m builder) partialBlock(index, length integer) block {
	return block{index: index, length: length, laneMask: m.PrefixMask(length, 0)}
}

// emitFullBlocks iterates until fewer than width elements remain.
func (m builder) emitFullBlocks(index, remaining integer, width, unroll int, group func([]block)) {
	const (
		maxShortBody = 8  // steps, up to which a loop is memory-bound
		minLongBody  = 30 // steps, above which out-of-order execution cannot overlap two iterations
	)
	steps, counts := len(m.record(func() { group([]block{{index: index}}) })), []int{unroll, 1}
	if unroll > 2 && steps > minLongBody {
		counts = []int{unroll, 2, 1}
	}
	for _, count := range counts {
		blocks := make([]block, count)
		for i := range blocks {
			blocks[i] = block{index: index, offset: i * width}
		}
		iteration := func() {
			group(blocks)
			m.Update(index, plus, imm(count*width))
		}
		if count == unroll && steps <= maxShortBody {
			m.emitPrefetchingLoop(remaining, count*width, iteration)
		}
		m.emitGuardedCountdown(remaining, count*width, iteration)
	}
}

// emitPrefetchingLoop is emitGuardedCountdown with a prefetch in each iteration. It exits at the end of the range.
func (m builder) emitPrefetchingLoop(remaining integer, n int, iteration func()) {
	next, end := m.PrefetchBounds()
	done := m.newLabel()
	m.Branch(next, greaterEqual, end, done)
	m.emitDoWhile(next, less, end, func() {
		m.Branch(remaining, less, imm(n), done)
		m.prefetchVectors(1) // main memory can supply a quarter of the loop's own throughput
		iteration()
		m.Update(remaining, minus, imm(n))
	})
	m.BindLabel(done)
}

// prefetchVectors prefetches the next vectors of the PrefetchRange.
func (m builder) prefetchVectors(vectors int) {
	next, _ := m.PrefetchBounds()
	for offset := 0; offset < vectors*m.vectorBytes(); offset += cacheLine {
		m.Prefetch(address{base: next, offset: offset}, 2)
	}
	m.Update(next, plus, imm(vectors*m.vectorBytes()))
}

// setPrefetchRange sets the PrefetchRange to the operand a. The instruction's cols is its size in bytes.
func setPrefetchRange(m builder, _ int) {
	next, end := m.PrefetchBounds()
	at := m.loadPointer(argA)
	m.Update(next, assign, at)
	m.Update(at, plus, field("cols"))
	m.Update(end, assign, at)
}

// emitOverlappingLoop is an emitVectorLoop that may visit an element twice, but only within one group. On targets where
// masks are slow, it ends with two full blocks that overlap.
func (m builder) emitOverlappingLoop(n integer, unroll int, group func([]block)) {
	if m.target.info().cheapMasks {
		m.emitVectorLoop(n, unroll, group)
		return
	}
	index, remaining, width := m.newRegister(imm(0)), m.newRegister(n), m.laneCount()
	remainder := m.newRegister(remaining)
	m.Update(remainder, and, imm(width-1))
	m.emitIf(remainder, notEqual, imm(0), func() { m.Update(remaining, minus, imm(width)) })
	m.emitFullBlocks(index, remaining, m.laneCount(), unroll, group)
	m.emitIf(remaining, greater, imm(0), func() {
		m.Update(remaining, plus, index)
		group([]block{{index: index}, {index: remaining}})
	})
	m.emitIf(remaining, less, imm(0), func() { group([]block{m.partialBlock(index, remainder)}) })
}

func (m builder) blockAddress(p integer, b block) address {
	return address{p, b.index, m.typ.size, b.offset * m.typ.size}
}

func (m builder) load(p integer, b block) vec     { return m.Load(m.blockAddress(p, b), b.laneMask) }
func (m builder) store(p integer, b block, v vec) { m.Store(m.blockAddress(p, b), v, b.laneMask) }

// halfBlock is part 0 or 1 of a block of float32 lanes, as a block of float64 ones.
func (m builder) halfBlock(b block, part int) block {
	b.offset += part * m.laneCount()
	if b.length.value != nil {
		b.laneMask = m.PrefixMask(b.length, part)
	}
	return b
}

// loadFrom is load from elements of type t, which may be wider than the lanes.
func (m builder) loadFrom(t floatType, p integer, b block) vec {
	if t == m.typ {
		return m.load(p, b)
	}
	wide := m.withType(t)
	return m.Narrow(wide.load(p, wide.halfBlock(b, 0)), wide.load(p, wide.halfBlock(b, 1)))
}

// storeFirstTo stores lane 0 as an element of type t.
func (m builder) storeFirstTo(t floatType, p integer, v vec) {
	if t != m.typ {
		v = m.Widen(v, 0)
	}
	m.withType(t).StoreFirst(address{base: p}, v)
}

// storeTo is store to elements of type t, which may be wider than the lanes.
func (m builder) storeTo(t floatType, p integer, b block, v vec) {
	if t == m.typ {
		m.store(p, b, v)
		return
	}
	wide := m.withType(t)
	for part := range 2 {
		wide.store(p, wide.halfBlock(b, part), m.Widen(v, part))
	}
}
