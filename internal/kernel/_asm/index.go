package main

// indexKernels gather and scatter entire rows, or single elements. They stop at an index out of range.
func indexKernels(t floatType) (kernels []kernel) {
	for _, op := range []string{"Gather", "Scatter"} {
		for _, variant := range []string{"vs", strided} {
			emit := func(m builder, unroll int) { m.emitIndexing(op == "Scatter", variant, unroll) }
			kernels = append(kernels, kernel{op, t, variant, emit})
		}
	}
	return kernels
}

func (m builder) emitIndexing(scatter bool, variant string, unroll int) {
	dst, src, index := m.loadPointer(argDst), m.loadPointer(argA), m.loadPointer(argB)
	move := func(apply func(k mapping, dst integer)) {
		indexed := m.loadIndexOffset(index)
		if scatter {
			m.Update(indexed, plus, dst)
			sum := func(x []vec) vec { return m.add(x[0], x[1]) }
			apply(mapping{m.typ, []input{m.newInput(indexed, m.typ), m.newInput(src, m.typ)}, sum}, indexed)
		} else {
			m.Update(indexed, plus, src)
			apply(mapping{m.typ, []input{m.newInput(indexed, m.typ)}, func(x []vec) vec { return x[0] }}, dst)
		}
	}
	mapRow := func(k mapping, dst integer) { m.mapRow(k, dst, "vv", unroll) }
	m.emitMatrixLoop(variant, []integer{dst, src, index}, func() { move(m.mapElement) }, func() { move(mapRow) })
}

// loadIndexOffset checks the bounds of the index at p, and returns its offset in bytes.
func (m builder) loadIndexOffset(p integer) integer {
	k := m.newRegister(integer{&value{word: &address{base: p}}})
	m.emitIf(k, less, imm(0), m.Stop)
	m.emitIf(k, greaterEqual, field("depth"), m.Stop)
	m.Update(k, times, field("step"))
	return k
}
