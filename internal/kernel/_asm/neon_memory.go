package main

func (x neon) Constant(c vec) vec {
	d := newVec()
	x.add(d.value, func() {
		if len(c.lanes) == 1 && c.lanes[0] == 0 {
			x.clear(d.register())
		} else {
			x.emit("FMOVQ %d(%s), F%d", x.pool.internLanes(c, x.typ, x.builder().laneCount()), neonConstants, d.register())
		}
	})
	return d
}

func (x neon) clear(d int) { x.emit("VMOVI $0, V%d.B16", d) }

func (x neon) Splat(n integer) vec { return neon{x.neonFile, x.body, single}.duplicate(n) }

func (x neon) duplicate(n integer) vec {
	d := newVec()
	x.add(d.value, func() { x.emit("VDUP %s, V%d.%s", x.general(n), d.register(), x.lanes()) }, n.value)
	return d
}

func (x neon) PrefixMask(n integer, part int) mask {
	numbers := x.builder().constLanes(func(i int) uint64 { return uint64(part*x.builder().laneCount() + i) })
	return mask{x.encoded("CMGT", x.duplicate(n), numbers).value}
}

// printMaskedMove prints a load or store of the lanes of a PrefixMask, one by one, since NEON has no masked moves.
func (x neon) printMaskedMove(at address, laneMask mask, move func(lane int)) {
	x.emit("MOVD %s, %s", x.materialiseAddress(at), neonAddress)
	const perLane = 3 // instructions
	for lane := range x.builder().laneCount() {
		x.emit("VMOV V%d.%s[%d], %s", laneMask.register(), x.letter(), lane, neonWord)
		x.emit("CBZ %s, %d(PC)", neonWord, perLane*(x.builder().laneCount()-lane)-1)
		move(lane)
	}
}

func (x neon) Load(from address, laneMask mask) vec {
	d := newVec()
	x.add(d.value, func() {
		if laneMask.value == nil {
			x.emit("FMOVQ %s, F%d", x.memory(from), d.register())
			return
		}
		x.clear(neonSpare)
		x.printMaskedMove(from, laneMask, func(lane int) {
			x.emit("VLD1.P %d(%s), V%d.%s[%d]", x.typ.size, neonAddress, neonSpare, x.letter(), lane)
		})
		x.move(d.register(), neonSpare)
	}, append(from.reads(), laneMask.value)...)
	return d
}

func (x neon) Store(to address, a vec, laneMask mask) {
	x.add(nil, func() {
		if laneMask.value == nil {
			x.emit("FMOVQ F%d, %s", a.register(), x.memory(to))
			return
		}
		x.printMaskedMove(to, laneMask, func(lane int) {
			x.emit("VST1.P V%d.%s[%d], %d(%s)", a.register(), x.letter(), lane, x.typ.size, neonAddress)
		})
	}, append(to.reads(), a.value, laneMask.value)...)
}

func (x neon) Broadcast(from address) vec {
	d := newVec()
	emit := func() { x.emit("VLD1R (%s), [V%d.%s]", x.materialiseAddress(from), d.register(), x.lanes()) }
	x.add(d.value, emit, from.reads()...)
	return d
}

func (x neon) StoreFirst(to address, a vec) {
	x.add(nil, func() { x.emit("FMOV%s F%d, %s", x.letter(), a.register(), x.memory(to)) }, append(to.reads(), a.value)...)
}
