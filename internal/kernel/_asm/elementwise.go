package main

// A mapping is the loop body of an elementwise kernel.
type mapping struct {
	to     floatType // of Dst's elements
	inputs []input
	f      func(x []vec) vec
}

// An input loads an argument, one block or one element at a time, from the address in a register.
type input struct {
	block   func(b block) vec
	element func() vec
}

// newInput reads elements of type t.
func (m builder) newInput(p integer, t floatType) input {
	return input{
		func(b block) vec { return m.loadFrom(t, p, b) },
		func() vec {
			v := m.withType(t).Broadcast(address{base: p})
			if t != m.typ {
				return m.Narrow(v, v)
			}
			return v
		}}
}

// strided is the variant that processes one element at a time, with any strides. It gives the same bits as the others,
// and its unmasked stores allow store-to-load forwarding to the next kernel.
// The others have a letter for each input: v if its rows are contiguous, and s if each row is one scalar.
const strided = "strided"

// emitMatrixLoop emits the loops over the instruction's rows and cols. The pointers are those of Dst, A, B and C.
func (m builder) emitMatrixLoop(variant string, pointers []integer, emitElement, emitRow func()) {
	var rows, cols []induction
	for i, a := range []arg{argDst, argA, argB, argC}[:len(pointers)] {
		rows, cols = append(rows, induction{pointers[i], a.row()}), append(cols, induction{pointers[i], a.col()})
	}
	if variant == strided {
		emitRow = func() { m.emitFor(field("cols"), cols, emitElement) }
	}
	m.emitFor(field("rows"), rows, emitRow)
}

func (m builder) mapElement(k mapping, dst integer) {
	var x []vec
	for _, in := range k.inputs {
		x = append(x, in.element())
	}
	m.storeFirstTo(k.to, dst, k.f(x))
}

func (m builder) mapRow(k mapping, dst integer, variant string, unroll int) {
	x := make([]vec, len(k.inputs))
	for i, in := range k.inputs {
		if variant[i] == 's' {
			x[i] = in.element()
		}
	}
	m.emitOverlappingLoop(field("cols"), unroll, func(blocks []block) {
		y := make([]vec, len(blocks))
		m.interleave(len(blocks), func(j int) {
			for i, in := range k.inputs {
				if variant[i] == 'v' {
					x[i] = in.block(blocks[j])
				}
			}
			y[j] = k.f(x)
		})
		for j, b := range blocks { // after every load, since blocks may overlap
			m.storeTo(k.to, dst, b, y[j])
		}
	})
}
