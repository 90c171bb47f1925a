package main

// transposeKernels copy square blocks, a vector wide. The instruction's rows and cols count blocks.
func transposeKernels(t floatType) []kernel {
	return []kernel{{"Copy", t, "transpose", func(m builder, _ int) {
		dst, src, sineTerm := m.loadPointer(argDst), m.loadPointer(argA), imm(m.vectorBytes())
		down := m.advance(m.newRegister(imm(0)), argDst.row(), imm(m.laneCount()))
		m.emitFor(field("rows"), []induction{{dst, down}, {src, sineTerm}}, func() {
			corner, from := m.newRegister(dst), m.newRegister(src)
			m.emitFor(field("cols"), []induction{{corner, sineTerm}}, func() {
				rows := make([]vec, m.laneCount())
				for i := range rows {
					rows[i] = m.Load(address{base: from}, mask{})
					m.Update(from, plus, argA.col())
				}
				m.transpose(rows)
				to := m.newRegister(corner)
				for _, row := range rows {
					m.Store(address{base: to}, row, mask{})
					m.Update(to, plus, argDst.row())
				}
			})
		})
	}}}
}

// transpose swaps the off-diagonal quadrants of 2×2 blocks, then of 4×4 blocks, and so on.
func (m builder) transpose(rows []vec) {
	for n := 1; n < len(rows); n *= 2 {
		odd := m.Compare(notEqual, m.constLanes(func(i int) uint64 { return m.typ.encode(float64(i & n)) }), m.constant(0))
		for i := range rows {
			if i&n == 0 {
				upper, lower := rows[i], rows[i+n]
				rows[i] = m.Select(odd, m.Swap(lower, n*m.typ.size), upper)
				rows[i+n] = m.Select(odd, lower, m.Swap(upper, n*m.typ.size))
			}
		}
	}
}
