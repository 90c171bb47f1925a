package kernel

import "math"

// A bfloat16 is the upper half of a float32. A pair is stored in 32 bits, with its first number in the low half.

// roundToBFloat16 rounds to nearest, ties to even. Like the processor, it treats a denormal as zero.
func roundToBFloat16(x float32) uint32 {
	const sign, exponent, quiet = 1 << 31, 0xff << 23, 1 << 22
	switch bits := math.Float32bits(x); {
	case math.IsNaN(float64(x)):
		return (bits | quiet) >> 16
	case bits&exponent == 0:
		return bits & sign >> 16
	default:
		return (bits + 0x7fff + bits>>16&1) >> 16
	}
}

func unpackBFloat16(pair float32) (first, second float32) {
	bits := math.Float32bits(pair)
	return math.Float32frombits(bits << 16), math.Float32frombits(bits >> 16 << 16)
}

func packBFloat16Loop(c *Call, bases []Base) error {
	for r := range c.Rows {
		d := resolveRow[float32](&c.Dst, bases, r)
		x, y, _ := argumentRows[float32](c, bases, r)
		for i := range c.Cols {
			*d.at(i) = math.Float32frombits(roundToBFloat16(*x.at(i)) | roundToBFloat16(*y.at(i))<<16)
		}
	}
	return nil
}

func gemmBFloat16Loop(c *Call, bases []Base) error {
	for r := range c.Rows {
		d, a := resolveRow[float32](&c.Dst, bases, r), resolveRow[float32](&c.A, bases, r)
		for i := range c.Cols {
			var sum float32
			if c.Accumulate {
				sum = *d.at(i)
			}
			for k := range c.Depth {
				a0, a1 := unpackBFloat16(*a.at(k))
				b0, b1 := unpackBFloat16(*resolveRow[float32](&c.B, bases, k).at(i))
				sum = sum + a1*b1 + a0*b0
			}
			*d.at(i) = sum
		}
	}
	return nil
}
