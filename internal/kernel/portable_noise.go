package kernel

import (
	"math"
	"math/bits"
)

func noiseLoop[T number](c *Call, bases []Base) error {
	key := uint64(*resolveRow[int](&c.B, bases, 0).at(0))
	first := bases[c.A.Slot].Shift + c.A.Offset
	for r := range c.Rows {
		d := resolveRow[T](&c.Dst, bases, r)
		for i := range c.Cols {
			count := uint32(first + r*c.A.Row + i*c.A.Col)
			x, y := threefry(key, count/2, uint32(c.Depth))
			if odd := count%2 == 1; c.Op == Normal {
				*d.at(i) = T(boxMuller(x, y, odd))
			} else {
				*d.at(i) = T(toUnitInterval(ifElse(odd, y, x), 23))
			}
		}
	}
	return nil
}

// threefry is Threefry-2x32-20 of the counter (x, y). The key's low word comes first.
func threefry(key uint64, x, y uint32) (uint32, uint32) {
	k0, k1 := uint32(key), uint32(key>>32)
	k2 := k0 ^ k1 ^ 0x1BD11BDA
	x, y = x+k0, y+k1
	rotations := [2][4]int{{13, 15, 26, 6}, {17, 29, 16, 24}}
	for i := range uint32(5) {
		for _, n := range &rotations[i%2] {
			x += y
			y = bits.RotateLeft32(y, n) ^ x
		}
		k0, k1, k2 = k1, k2, k0
		x, y = x+k0, y+k1+i+1
	}
	return x, y
}

// toUnitInterval maps the high n bits of x to the midpoint of one of 2ⁿ equal subintervals of (0, 1).
func toUnitInterval(x uint32, n int) float32 {
	return (float32(x>>(32-n)) + 0.5) / float32(uint32(1)<<n)
}

// boxMuller is the Box–Muller transform. The angle is in [−π/2, π/2), and y's lowest bit is the sign of the cosine.
func boxMuller(x, y uint32, odd bool) float32 {
	radius, angle := math.Sqrt(-2*math.Log(float64(toUnitInterval(x, 31)))), float64(int32(y))*(math.Pi*0x1p-32)
	if odd {
		return float32(radius * math.Cos(angle) * ifElse(y%2 == 1, 1., -1))
	}
	return float32(radius * math.Sin(angle))
}
