package main

import "math"

// A reduction folds the columns of its arguments.
type reduction struct {
	op       string
	args     []arg
	identity float64
	fold     func(m builder, acc vec, x []vec) vec
	merge    func(m builder, a, b vec) vec
}

var reductions = []reduction{
	{"Sum", []arg{argA}, 0, func(m builder, acc vec, x []vec) vec { return m.add(acc, x[0]) }, builder.add},
	{"Dot", []arg{argA, argB}, 0, func(m builder, acc vec, x []vec) vec { return m.fma(x[0], x[1], acc) }, builder.add},
	{"DotNoNaN", []arg{argA, argB}, 0, func(m builder, acc vec, x []vec) vec {
		return m.fma(m.zeroWhereZero(x[1], x[0]), m.zeroWhereZero(x[0], x[1]), acc)
	}, builder.add},
	{"ReduceMax", []arg{argA}, math.Inf(-1), func(m builder, acc vec, x []vec) vec {
		return m.max(acc, x[0])
	}, builder.max},
}

func reductionKernels(t floatType) (kernels []kernel) {
	for _, r := range reductions {
		kernels = append(kernels, kernel{r.op, t, "horizontal", r.emitHorizontal})
		kernels = append(kernels, kernel{r.op, t, "vertical", r.emitVertical})
	}
	return kernels
}

func (m builder) emitIfAccumulating(then func()) {
	m.emitIf(field("accumulate"), notEqual, imm(0), then)
}

func (r reduction) loadPointers(m builder, stride func(arg) integer) (inductions []induction) {
	for _, a := range r.args {
		inductions = append(inductions, induction{m.loadPointer(a), stride(a)})
	}
	return inductions
}

func (r reduction) newAccumulators(m builder, n int) []vec {
	accumulators := make([]vec, n)
	for i := range accumulators {
		accumulators[i] = m.newVariable(r.identity)
	}
	return accumulators
}

// accumulate folds each block into its own accumulator.
func (r reduction) accumulate(m builder, accumulators []vec, inductions []induction, blocks []block) {
	for i, b := range blocks {
		var x []vec
		for _, c := range inductions {
			v := m.load(c.register, b)
			if b.laneMask.value != nil && r.identity != 0 {
				v = m.Select(b.laneMask, v, m.constant(r.identity))
			}
			x = append(x, v)
		}
		m.set(accumulators[i], r.fold(m, accumulators[i], x))
	}
}

// emitHorizontal reduces contiguous rows, one at a time.
func (r reduction) emitHorizontal(m builder, unroll int) {
	dst, inductions := m.loadPointer(argDst), r.loadPointers(m, arg.row)
	m.emitFor(field("rows"), append(inductions, induction{dst, argDst.row()}), func() {
		accumulators := r.newAccumulators(m, unroll)
		m.emitVectorLoop(field("cols"), unroll, func(group []block) { r.accumulate(m, accumulators, inductions, group) })
		acc, cols := accumulators[0], m.newRegister(field("cols"))
		m.emitIf(cols, greaterEqual, imm(unroll*m.laneCount()), func() {
			for n := unroll / 2; n > 0; n /= 2 {
				for i := range n {
					m.set(accumulators[i], r.merge(m, accumulators[i], accumulators[i+n]))
				}
			}
		})
		for lanes := m.laneCount() / 2; lanes > 0; lanes /= 2 {
			m.emitIf(cols, greater, imm(lanes), func() { m.set(acc, r.merge(m, acc, m.Swap(acc, lanes*m.typ.size))) })
		}
		m.emitIfAccumulating(func() { m.set(acc, r.merge(m, acc, m.Broadcast(address{base: dst}))) })
		m.StoreFirst(address{base: dst}, acc)
	})
}

// emitVertical reduces many rows at once, one in each lane.
func (r reduction) emitVertical(m builder, unroll int) {
	dst := m.loadPointer(argDst)
	m.emitVectorLoop(field("rows"), unroll, func(blocks []block) {
		accumulators, inductions := r.newAccumulators(m, len(blocks)), r.loadPointers(m, arg.col)
		m.emitFor(field("cols"), inductions, func() { r.accumulate(m, accumulators, inductions, blocks) })
		for i, b := range blocks {
			m.emitIfAccumulating(func() { m.set(accumulators[i], r.merge(m, accumulators[i], m.load(dst, b))) })
			m.store(dst, b, accumulators[i])
		}
	})
}
