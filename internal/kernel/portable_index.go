package kernel

import "fmt"

func (c *Call) newIndexError(index int) error {
	return &IndexError{Label: c.Label, Index: index, Len: c.Depth}
}

func gatherLoop[T number](c *Call, bases []Base) error {
	cols, depth, step := c.Cols, uint(c.Depth), c.Step
	for r := range c.Rows {
		d, x, index := resolveRow[T](&c.Dst, bases, r), resolveRow[T](&c.A, bases, r), resolveRow[int](&c.B, bases, r)
		for i := range cols {
			k := *index.at(i)
			if uint(k) >= depth {
				return c.newIndexError(k)
			}
			if index.stride == 0 { // one index for the whole row
				d.copyFrom(x.shifted(k*step), cols)
				break
			}
			*d.at(i) = *x.shifted(k * step).at(i)
		}
	}
	return nil
}

func scatterLoop[T number](c *Call, bases []Base) error {
	cols, depth, step := c.Cols, uint(c.Depth), c.Step
	for r := range c.Rows {
		d, x, index := resolveRow[T](&c.Dst, bases, r), resolveRow[T](&c.A, bases, r), resolveRow[int](&c.B, bases, r)
		for i := range cols {
			k := *index.at(i)
			if uint(k) >= depth {
				return c.newIndexError(k)
			}
			to := d.shifted(k * step)
			if index.stride == 0 { // one index for the whole row
				applyArithmetic(Add, cols, to, to, x, x)
				break
			}
			*to.at(i) += *x.at(i)
		}
	}
	return nil
}

// findIndexError finds the index at which an assembly kernel stopped.
func (c *Call) findIndexError(bases []Base) error {
	for r := range c.Rows {
		index := resolveRow[int](&c.B, bases, r)
		for i := range c.Cols {
			if k := *index.at(i); uint(k) >= uint(c.Depth) {
				return c.newIndexError(k)
			}
		}
	}
	return fmt.Errorf("%s: the indices were modified concurrently with the run", c.Label)
}
