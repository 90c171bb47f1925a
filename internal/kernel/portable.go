package kernel

import "unsafe"

type (
	float  interface{ float32 | float64 }
	number interface{ float | int }
)

// A loop executes a Call in Go.
type loop func(c *Call, bases []Base) error

// selectPortableLoop returns the Go implementation of c.
func selectPortableLoop(c *Call) loop {
	switch c.Type {
	case Float32:
		return selectTypedLoop[float32](c)
	case Float64:
		return selectTypedLoop[float64](c)
	}
	return selectIntLoop(c)
}

func selectTypedLoop[T number](c *Call) loop {
	switch c.Op {
	case Copy:
		return copyLoop[T]
	case Convert:
		return [...]loop{
			Float32: convertLoop[T, float32], Float64: convertLoop[T, float64], Int: convertLoop[T, int],
		}[c.From]
	case Add, Sub, Mul, Div, SigmoidGrad, MulAdd, MulSub, NegMulAdd:
		return arithmeticLoop[T]
	case Gemm:
		return gemmLoop[T]
	case PackBFloat16:
		return packBFloat16Loop
	case GemmBFloat16:
		return gemmBFloat16Loop
	case Gather:
		return gatherLoop[T]
	case Scatter:
		return scatterLoop[T]
	}
	switch {
	case c.Op.IsNoise():
		return noiseLoop[T]
	case c.Op.IsReduction():
		return reduceLoop[T]
	case c.Op.Arity() == 1:
		return unaryLoop[T]
	}
	return naryLoop[T]
}

// A stridedRow is one row of an Operand, resolved to memory.
type stridedRow[T number] struct {
	first  unsafe.Pointer
	stride int
}

func resolveRow[T number](o *Operand, bases []Base, r int) stridedRow[T] {
	b := &bases[o.Slot]
	return stridedRow[T]{unsafe.Add(b.Ptr, b.Shift+o.Offset+r*o.Row), o.Col}
}

func (l stridedRow[T]) at(i int) *T { return (*T)(unsafe.Add(l.first, i*l.stride)) }

func (l stridedRow[T]) shifted(bytes int) stridedRow[T] {
	return stridedRow[T]{unsafe.Add(l.first, bytes), l.stride}
}

func (l stridedRow[T]) isContiguous() bool { return l.stride == int(unsafe.Sizeof(T(0))) }

func (l stridedRow[T]) slice(n int) []T { return unsafe.Slice((*T)(l.first), n) }

// copyFrom sets the first n elements to those of src.
func (l stridedRow[T]) copyFrom(src stridedRow[T], n int) {
	if n > 4 && l.isContiguous() && src.isContiguous() {
		copy(l.slice(n), src.slice(n))
		return
	}
	for i := range n {
		*l.at(i) = *src.at(i)
	}
}

// argumentRows returns row r of A, B and C. Those that the op does not use repeat A.
func argumentRows[T number](c *Call, bases []Base, r int) (x, y, z stridedRow[T]) {
	x = resolveRow[T](&c.A, bases, r)
	y, z = x, x
	if c.Op.Arity() > 1 {
		y = resolveRow[T](&c.B, bases, r)
	}
	if c.Op.Arity() > 2 {
		z = resolveRow[T](&c.C, bases, r)
	}
	return x, y, z
}
