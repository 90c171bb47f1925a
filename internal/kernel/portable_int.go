package kernel

import (
	"fmt"
	"math"
	"unsafe"
)

// An intFunction is the exact form of an elementwise op on Int. It reports false if the result overflows.
type intFunction func(a, b, c int) (result int, ok bool)

var intFunctions = map[Op]intFunction{
	Neg:      func(a, _, _ int) (int, bool) { return -a, a != math.MinInt },
	Abs:      func(a, _, _ int) (int, bool) { return max(a, -a), a != math.MinInt },
	Sign:     func(a, _, _ int) (int, bool) { return min(max(a, -1), 1), true },
	Floor:    func(a, _, _ int) (int, bool) { return a, true },
	Ceil:     func(a, _, _ int) (int, bool) { return a, true },
	Add:      func(a, b, _ int) (int, bool) { return addChecked(a, b) },
	Sub:      func(a, b, _ int) (int, bool) { return a - b, a-b < a == (b > 0) },
	Mul:      func(a, b, _ int) (int, bool) { return mulChecked(a, b) },
	Max:      func(a, b, _ int) (int, bool) { return max(a, b), true },
	Min:      func(a, b, _ int) (int, bool) { return min(a, b), true },
	Less:     func(a, b, _ int) (int, bool) { return ifElse(a < b, 1, 0), true },
	LessEq:   func(a, b, _ int) (int, bool) { return ifElse(a <= b, 1, 0), true },
	Equal:    func(a, b, _ int) (int, bool) { return ifElse(a == b, 1, 0), true },
	NotEqual: func(a, b, _ int) (int, bool) { return ifElse(a != b, 1, 0), true },
	Select:   func(a, b, c int) (int, bool) { return ifElse(a != 0, b, c), true },
}

func addChecked(a, b int) (int, bool) { return a + b, a+b > a == (b > 0) }

func mulChecked(a, b int) (int, bool) {
	return a * b, a == 0 || a*b/a == b && (a != -1 || b != math.MinInt)
}

// SupportsInt reports whether the elementwise op is defined on Int.
func (op Op) SupportsInt() bool { return op == Copy || op == Convert || intFunctions[op] != nil }

// EvalInt is Eval for Int. It returns an error if the result overflows.
func EvalInt(op Op, a, b, c int) (int, error) {
	result, ok := intFunctions[op](a, b, c)
	if !ok {
		return 0, newOverflowError(op, []int{a, b, c}[:op.Arity()]...)
	}
	return result, nil
}

func newOverflowError(op Op, operands ...int) error {
	return fmt.Errorf("%v of %v overflows int: convert the operands to float64", op, operands)
}

// selectIntLoop chooses the loop for a Call on Int. Those that compute check each result for overflow.
func selectIntLoop(c *Call) loop {
	switch {
	case intFunctions[c.Op] != nil:
		return intFunctions[c.Op].mapElements
	case c.Op == Sum, c.Op == Dot:
		return sumInts
	case c.Op == Gemm:
		return multiplyIntMatrices
	case c.Op == Scatter:
		return scatterInts
	}
	return selectTypedLoop[int](c)
}

func (f intFunction) mapElements(c *Call, bases []Base) error {
	for r := range c.Rows {
		d := resolveRow[int](&c.Dst, bases, r)
		x, y, z := argumentRows[int](c, bases, r)
		for i := range c.Cols {
			result, ok := f(*x.at(i), *y.at(i), *z.at(i))
			if !ok {
				return newOverflowError(c.Op, []int{*x.at(i), *y.at(i)}[:c.Op.Arity()]...)
			}
			*d.at(i) = result
		}
	}
	return nil
}

// addProducts adds Σ x·y over n elements to *total, which it first clears unless accumulate is set.
func addProducts(total *int, accumulate bool, n int, x, y stridedRow[int]) error {
	sum := ifElse(accumulate, *total, 0)
	for i := range n {
		product, ok := mulChecked(*x.at(i), *y.at(i))
		if !ok {
			return newOverflowError(Mul, *x.at(i), *y.at(i))
		}
		if _, ok := addChecked(sum, product); !ok {
			return newOverflowError(Sum, sum, product)
		}
		sum += product
	}
	*total = sum
	return nil
}

// intOnes is a row that repeats 1.
var intOnes = stridedRow[int]{first: unsafe.Pointer(&[]int{1}[0])}

func sumInts(c *Call, bases []Base) error {
	for r := range c.Rows {
		d := resolveRow[int](&c.Dst, bases, r)
		x, y, _ := argumentRows[int](c, bases, r)
		if err := addProducts(d.at(0), c.Accumulate, c.Cols, x, ifElse(c.Op == Sum, intOnes, y)); err != nil {
			return err
		}
	}
	return nil
}

func multiplyIntMatrices(c *Call, bases []Base) error {
	columns := c.B.transposed()
	for r := range c.Rows {
		d, a := resolveRow[int](&c.Dst, bases, r), resolveRow[int](&c.A, bases, r)
		for i := range c.Cols {
			if err := addProducts(d.at(i), c.Accumulate, c.Depth, a, resolveRow[int](&columns, bases, i)); err != nil {
				return err
			}
		}
	}
	return nil
}

func scatterInts(c *Call, bases []Base) error {
	for r := range c.Rows {
		d, x, index := resolveRow[int](&c.Dst, bases, r), resolveRow[int](&c.A, bases, r), resolveRow[int](&c.B, bases, r)
		for i := range c.Cols {
			k := *index.at(i)
			if uint(k) >= uint(c.Depth) {
				return c.newIndexError(k)
			}
			if err := addProducts(d.shifted(k*c.Step).at(i), true, 1, x.shifted(i*x.stride), intOnes); err != nil {
				return err
			}
		}
	}
	return nil
}
