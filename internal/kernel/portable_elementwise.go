package kernel

func copyLoop[T number](c *Call, bases []Base) error {
	for r := range c.Rows {
		resolveRow[T](&c.Dst, bases, r).copyFrom(resolveRow[T](&c.A, bases, r), c.Cols)
	}
	return nil
}

func convertLoop[T, From number](c *Call, bases []Base) error {
	for r := range c.Rows {
		d, x := resolveRow[T](&c.Dst, bases, r), resolveRow[From](&c.A, bases, r)
		for i := range c.Cols {
			*d.at(i) = T(*x.at(i))
		}
	}
	return nil
}

func unaryLoop[T number](c *Call, bases []Base) error {
	f := descriptors[c.Op].unary
	for r := range c.Rows {
		d, x := resolveRow[T](&c.Dst, bases, r), resolveRow[T](&c.A, bases, r)
		for i := range c.Cols {
			*d.at(i) = T(f(float64(*x.at(i))))
		}
	}
	return nil
}

func naryLoop[T number](c *Call, bases []Base) error {
	f := descriptors[c.Op].nary
	for r := range c.Rows {
		d := resolveRow[T](&c.Dst, bases, r)
		x, y, z := argumentRows[T](c, bases, r)
		for i := range c.Cols {
			*d.at(i) = T(f(float64(*x.at(i)), float64(*y.at(i)), float64(*z.at(i))))
		}
	}
	return nil
}

// arithmeticLoop inlines the ops that cost less than a function call.
func arithmeticLoop[T number](c *Call, bases []Base) error {
	for r := range c.Rows {
		x, y, z := argumentRows[T](c, bases, r)
		applyArithmetic(c.Op, c.Cols, resolveRow[T](&c.Dst, bases, r), x, y, z)
	}
	return nil
}

func applyArithmetic[T number](op Op, n int, d, x, y, z stridedRow[T]) {
	switch op {
	case Add:
		for i := range n {
			*d.at(i) = *x.at(i) + *y.at(i)
		}
	case Sub:
		for i := range n {
			*d.at(i) = *x.at(i) - *y.at(i)
		}
	case Mul:
		for i := range n {
			*d.at(i) = *x.at(i) * *y.at(i)
		}
	case Div:
		for i := range n {
			*d.at(i) = *x.at(i) / *y.at(i)
		}
	case SigmoidGrad:
		for i := range n {
			*d.at(i) = *x.at(i) * (*y.at(i) * (1 - *y.at(i)))
		}
	case MulAdd:
		for i := range n {
			*d.at(i) = *x.at(i)**y.at(i) + *z.at(i)
		}
	case MulSub:
		for i := range n {
			*d.at(i) = *x.at(i)**y.at(i) - *z.at(i)
		}
	case NegMulAdd:
		for i := range n {
			*d.at(i) = *z.at(i) - *x.at(i)**y.at(i)
		}
	}
}
