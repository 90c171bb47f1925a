package main

// A distribution computes two adjacent elements from the two words of one Threefry block.
type distribution func(m builder, x, y vec) (even, odd vec)

// noiseKernels work in 32-bit lanes, whatever the type of Dst.
func noiseKernels(t floatType) (kernels []kernel) {
	for _, variant := range []string{"v", strided} {
		emit := func(d distribution) func(builder, int) {
			return func(m builder, unroll int) { m.withType(single).emitNoise(d, t, variant, unroll) }
		}
		kernels = append(kernels, kernel{"Uniform", t, variant, emit(builder.uniform)})
		kernels = append(kernels, kernel{"Normal", t, variant, emit(builder.normal)})
	}
	return kernels
}

// A noiseEmitter holds the registers of a noise kernel while it is being emitted.
type noiseEmitter struct {
	builder
	distribution distribution
	to           floatType
	key          func(i int) vec
	dst, count   integer // the address and the counter of the first element
}

func (m builder) emitNoise(d distribution, to floatType, variant string, unroll int) {
	s := noiseEmitter{m, d, to, m.keySchedule(), m.loadPointer(argDst), m.sumFromBase(argA, baseShift)}
	m.emitMatrixLoop(variant, []integer{s.dst, s.count}, s.emitElement, func() { s.emitRow(unroll) })
}

func (s noiseEmitter) draw(count vec) (even, odd vec) {
	x, y := s.threefry(s.key, s.Shift(opShiftRight, count, 1))
	return s.distribution(s.builder, x, y)
}

func (s noiseEmitter) emitElement() {
	even, odd := s.draw(s.Splat(s.count))
	parity := s.Unary(opFromInt, s.Binary(opAnd, s.Splat(s.count), s.constBits(1)))
	s.storeFirstTo(s.to, s.dst, s.selectLess(parity, 1, even, odd))
}

// drawBlocks draws two blocks that start at an even count. The lanes' counters are in the order that Zip undoes.
func (s noiseEmitter) drawBlocks(b block) (first, second vec) {
	n := s.newRegister(s.count)
	s.Update(n, plus, b.index)
	even, odd := s.draw(s.addInt(s.Splat(n), s.constLanes(func(i int) uint64 {
		return uint64(b.offset + i/4*4 + i%2*2 + i/2%2*s.laneCount())
	})))
	return s.Zip(even, odd, 0), s.Zip(even, odd, 1)
}

func (s noiseEmitter) emitRow(unroll int) {
	index, remaining, width := s.newRegister(s.count), s.newRegister(field("cols")), s.laneCount()
	s.Update(index, and, imm(1))
	s.emitIf(index, notEqual, imm(0), s.emitElement)
	s.Update(remaining, minus, index)
	s.emitFullBlocks(index, remaining, 2*width, unroll, func(pairs []block) {
		s.interleave(len(pairs), func(j int) {
			first, second := s.drawBlocks(pairs[j])
			s.storeTo(s.to, s.dst, pairs[j], first)
			s.storeTo(s.to, s.dst, block{index: index, offset: pairs[j].offset + width}, second)
		})
	})
	s.emitIf(remaining, greater, imm(0), func() {
		last, second := s.drawBlocks(block{index: index})
		s.emitIf(remaining, greater, imm(width), func() {
			s.storeTo(s.to, s.dst, block{index: index}, last)
			s.Update(index, plus, imm(width))
			s.Update(remaining, minus, imm(width))
			s.set(last, s.Binary(opOr, second, second))
		})
		s.storeTo(s.to, s.dst, s.partialBlock(index, remaining), last)
	})
}

// keySchedule stores the twelve words that Threefry adds in scratch memory, and returns a function that loads them. The
// counter's second word, the same for every element, is added to the second of them.
func (m builder) keySchedule() func(i int) vec {
	p, scratch := m.loadPointer(argB), m.Scratch()
	low, high := m.Broadcast(address{base: p}), m.Broadcast(address{base: p, offset: 4})
	key := [3]vec{low, high, m.Binary(opXor, m.Binary(opXor, low, high), m.constBits(0x1BD11BDA))}
	word := func(i int) address { return address{base: scratch, offset: i * m.vectorBytes()} }
	for i := range 6 {
		extra := vec{&value{lanes: []uint64{uint64(i)}}}
		if i == 0 {
			extra = m.Splat(m.newRegister(field("depth")))
		}
		m.Store(word(2*i), key[i%3], mask{})
		m.Store(word(2*i+1), m.addInt(key[(i+1)%3], extra), mask{})
	}
	return func(i int) vec { return m.Load(word(i), mask{}) }
}

// threefry is Threefry-2x32-20.
func (m builder) threefry(key func(i int) vec, count vec) (x, y vec) {
	x, y = m.addInt(count, key(0)), key(1)
	for i := 1; i <= 5; i++ {
		for _, n := range [2][4]int{{17, 29, 16, 24}, {13, 15, 26, 6}}[i%2] {
			x = m.addInt(x, y)
			y = m.Binary(opXor, m.Shift(opRotateLeft, y, n), x)
		}
		x, y = m.addInt(x, key(2*i)), m.addInt(y, key(2*i+1))
	}
	return x, y
}

// toUnitInterval maps the high n bits of x to the midpoint of one of 2ⁿ equal subintervals of (0, 1).
func (m builder) toUnitInterval(x vec, n int) vec {
	cell := 1 / float64(int64(1)<<n)
	return m.horner(m.Unary(opFromInt, m.Shift(opShiftRight, x, 32-n)), cell/2, cell)
}

func (m builder) uniform(x, y vec) (even, odd vec) {
	return m.toUnitInterval(x, 23), m.toUnitInterval(y, 23)
}

// normal is the Box–Muller transform. The angle is in [−π/2, π/2), and y's lowest bit is the sign of the cosine.
func (m builder) normal(x, y vec) (even, odd vec) {
	radius := m.Unary(opSqrt, m.mul(m.logOfParts(m.FrexpNormal(m.toUnitInterval(x, 31))), m.constant(-2)))
	t := m.mul(m.Unary(opFromInt, y), m.constant(0x1p-31))
	complement := m.Binary(opXor, m.sub(m.abs(t), m.constant(1)), m.Shift(opShiftLeft, y, 31))
	sineTerm := func(t vec) vec { return m.mul(m.mul(m.poly(m.mul(t, t), quarterSine), t), radius) }
	return sineTerm(t), sineTerm(complement)
}
