package kernel

func reduceLoop[T number](c *Call, bases []Base) error {
	for r := range c.Rows {
		d := resolveRow[T](&c.Dst, bases, r).at(0)
		x, y, _ := argumentRows[T](c, bases, r)
		switch total := reduceRow(c.Op, c.Cols, x, y); {
		case !c.Accumulate:
			*d = total
		case c.Op == ReduceMax:
			*d = max(*d, total)
		default:
			*d += total
		}
	}
	return nil
}

// reduceRow accumulates in float64, which keeps a long float32 sum accurate with a single accumulator.
func reduceRow[T number](op Op, n int, x, y stridedRow[T]) T {
	var sum float64
	switch op {
	case Sum:
		for i := range n {
			sum += float64(*x.at(i))
		}
	case Dot:
		for i := range n {
			sum += float64(*x.at(i)) * float64(*y.at(i))
		}
	case DotNoNaN:
		for i := range n {
			sum += mulNoNaN(float64(*x.at(i)), float64(*y.at(i)), 0)
		}
	default:
		largest := *x.at(0)
		for i := range n {
			largest = max(largest, *x.at(i))
		}
		return largest
	}
	return T(sum)
}

// gemmLoop adds four rows of B at a time to a row of Dst, in the order of k.
func gemmLoop[T number](c *Call, bases []Base) error {
	for r := range c.Rows {
		d, a := resolveRow[T](&c.Dst, bases, r), resolveRow[T](&c.A, bases, r)
		if !c.Accumulate {
			for i := range c.Cols {
				*d.at(i) = 0
			}
		}
		k := 0
		for ; k+4 <= c.Depth; k += 4 {
			addFourRows(c.Cols, d, a.shifted(k*a.stride), resolveRow[T](&c.B, bases, k), c.B.Row)
		}
		for ; k < c.Depth; k++ {
			broadcast := stridedRow[T]{first: a.shifted(k * a.stride).first}
			applyArithmetic(MulAdd, c.Cols, d, broadcast, resolveRow[T](&c.B, bases, k), d)
		}
	}
	return nil
}

func addFourRows[T number](n int, d, a, b0 stridedRow[T], rowStride int) {
	a0, a1, a2, a3 := *a.at(0), *a.at(1), *a.at(2), *a.at(3)
	b1, b2, b3 := b0.shifted(rowStride), b0.shifted(2*rowStride), b0.shifted(3*rowStride)
	for i := range n {
		*d.at(i) = *d.at(i) + a0**b0.at(i) + a1**b1.at(i) + a2**b2.at(i) + a3**b3.at(i)
	}
}
