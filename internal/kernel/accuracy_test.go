package kernel

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"
)

var samples = flag.Int("samples", 1000, "how many arguments TestAccuracy tries for each function and type")

// An accuracy is the stated error of a function, as in docs/kernels.md.
type accuracy struct {
	ulps      float64
	floor     float64 // a smaller result is measured in the ulps of this one
	reference func(x bigFloat) bigFloat
	low       float64 // of the domain
}

var accuracies = map[Op]accuracy{
	Exp:         {2, 0, bigFloat.exp, math.Inf(-1)},
	Expm1:       {3, 0, bigFloat.expm1, math.Inf(-1)},
	Log:         {2, 0, bigFloat.log, 0},
	Log1p:       {2, 0, bigFloat.log1p, -1},
	Sigmoid:     {4, 0, bigFloat.sigmoid, math.Inf(-1)},
	SigmoidTail: {4, 0, bigFloat.sigmoidTail, math.Inf(-1)},
	Softplus:    {3, 0, bigFloat.softplus, math.Inf(-1)},
	Tanh:        {3, 0, bigFloat.tanh, math.Inf(-1)},
	Sin:         {2, 1, bigFloat.sin, math.Inf(-1)},
	Cos:         {2, 1, bigFloat.cos, math.Inf(-1)},
	Lgamma:      {4, 1, bigFloat.lgamma, 0},
	Digamma:     {8, 1, bigFloat.digamma, 0},
	Trigamma:    {4, 0, bigFloat.trigamma, 0},
}

// ulp is the spacing of a type's numbers at y.
func (a accuracy) ulp(t Type, y float64) float64 {
	digits, minNormal := 53, 0x1p-1022
	if t == Float32 {
		digits, minNormal = 24, 0x1p-126
	}
	_, exponent := math.Frexp(max(math.Abs(y), a.floor, minNormal))
	return math.Ldexp(1, exponent-digits)
}

// drawArgument usually returns a moderate value, and otherwise one of any magnitude that the type has.
func (a accuracy) drawArgument(t Type, rng *rand.Rand) float64 {
	exponents := map[Type]float64{Float32: 127, Float64: 1023}[t]
	for {
		u := 2*rng.Float64() - 1
		x := []float64{u, 4 * u, 20 * u, 0.73 * exponents * u, math.Copysign(math.Exp2(exponents*u), rng.NormFloat64())}
		if x := x[rng.IntN(len(x))]; x > a.low {
			return x
		}
	}
}

func TestAccuracy(t *testing.T) {
	for _, op := range Ops() {
		for _, typ := range floatTypes {
			if a, ok := accuracies[op]; ok {
				a.check(t, op, typ)
			}
		}
	}
}

func (a accuracy) check(t *testing.T, op Op, typ Type) {
	c := withLayouts(Call{Op: op, Type: typ, Rows: 1, Cols: *samples}, dense, dense)
	f := newFixture(c, newSeededRand(), func(rng *rand.Rand) float64 { return a.drawArgument(typ, rng) })
	m, references := f.matrices(), make([]bigFloat, c.Cols)
	for i := range references {
		references[i] = a.reference(newBigFloat(f.at(m[1], 0, i)))
	}
	for _, s := range listSupportedSets() {
		f.run(t, s)
		var worst, worstArgument float64
		for i, reference := range references {
			if e := a.measureError(typ, f.at(m[0], 0, i), reference); e > worst {
				worst, worstArgument = e, f.at(m[1], 0, i)
			}
		}
		t.Logf("%-8s %-8s %s: %.2f ulps at %v", s.name, op, typ, worst, worstArgument)
		if worst > a.ulps {
			t.Errorf("%s %s %s is off by more than the stated %v ulps", s.name, op, typ, a.ulps)
		}
	}
}

// The error of Pow grows with the exponent, and fastest in the portable loop.
func TestPowAccuracy(t *testing.T) {
	var a accuracy
	for _, typ := range floatTypes {
		rng := newSeededRand()
		f := newFixture(withLayouts(Call{Op: Pow, Type: typ, Rows: 1, Cols: *samples}, dense, dense, dense), rng,
			func(rng *rand.Rand) float64 { return a.drawArgument(typ, rng) })
		m, references := f.matrices(), make([]bigFloat, f.Cols)
		f.fill(m[2], 0, func(int, int) float64 { return rng.NormFloat64() * math.Exp2(9*rng.Float64()) })
		for i := range references {
			references[i] = newBigFloat(f.at(m[1], 0, i)).log().mul(newBigFloat(f.at(m[2], 0, i))).exp()
		}
		for _, s := range listSupportedSets() {
			f.run(t, s)
			var worst float64
			for i, reference := range references {
				x, y := f.at(m[1], 0, i), math.Abs(f.at(m[2], 0, i))
				stated := ifElse(s == &portable, 3+y+math.Abs(math.Log(x)), 1+y/16)
				worst = max(worst, a.measureError(typ, f.at(m[0], 0, i), reference)/stated)
			}
			if t.Logf("%-8s Pow      %s: %.2f of the stated error", s.name, typ, worst); worst > 1 {
				t.Fail()
			}
		}
	}
}

func TestSmallIntegerPowersAreExact(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *instructionSet) {
		for typ, limit := range map[Type]float64{Float32: 0x1p24, Float64: 0x1p53} {
			call := withLayouts(Call{Op: Pow, Type: typ, Rows: 9, Cols: 200}, dense, dense, dense)
			f := newFixture(call, newSeededRand(), drawEighths)
			m := f.matrices()
			f.fill(m[1], 0, func(_, c int) float64 { return float64(c - 100) })
			f.fill(m[2], 0, func(r, _ int) float64 { return float64(r) })
			f.run(t, s)
			for c := range f.Cols {
				for r, expected := 0, 1.; r < f.Rows && math.Abs(expected) < limit; r, expected = r+1, expected*float64(c-100) {
					if got := f.at(m[0], r, c); got != expected {
						t.Errorf("%s %d to the power %d is %v", typ, c-100, r, got)
					}
				}
			}
		}
	})
}

func (a accuracy) measureError(t Type, got float64, reference bigFloat) float64 {
	expected := reference.float()
	if t == Float32 {
		expected = float64(float32(expected))
	}
	if got == 0 && a.floor == 0 && math.Abs(expected) <= t.flushThreshold() {
		return 0
	}
	if math.IsNaN(got) || math.IsInf(got, 0) || math.IsInf(expected, 0) {
		return ifElse(got == expected, 0, math.Inf(1))
	}
	return math.Abs(newBigFloat(got).sub(reference).div(newBigFloat(a.ulp(t, expected))).float())
}
