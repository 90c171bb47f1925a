package kernel

import (
	"math"
	"math/big"
	"sync"
)

// A bigFloat has 96 bits. Its functions use other formulas than the kernels, and are accurate to 70 bits.
type bigFloat struct{ *big.Float }

func newBigFloat(x float64) bigFloat { return bigFloat{big.NewFloat(x).SetPrec(96)} }

func (a bigFloat) add(b bigFloat) bigFloat { return bigFloat{new(big.Float).Add(a.Float, b.Float)} }
func (a bigFloat) sub(b bigFloat) bigFloat { return bigFloat{new(big.Float).Sub(a.Float, b.Float)} }
func (a bigFloat) mul(b bigFloat) bigFloat { return bigFloat{new(big.Float).Mul(a.Float, b.Float)} }
func (a bigFloat) div(b bigFloat) bigFloat { return bigFloat{new(big.Float).Quo(a.Float, b.Float)} }
func (a bigFloat) neg() bigFloat           { return bigFloat{new(big.Float).Neg(a.Float)} }

func (a bigFloat) float() float64 {
	x, _ := a.Float64()
	return x
}

var one, two = newBigFloat(1), newBigFloat(2)

// expm1 halves its argument, sums Taylor's series, and doubles back.
func (a bigFloat) expm1() bigFloat {
	if math.Abs(a.float()) > 2000 {
		return newBigFloat(math.Copysign(2000, a.float())).expm1()
	}
	if math.Abs(a.float()) > 1./64 {
		e := a.div(two).expm1()
		return e.mul(e.add(two))
	}
	sum := one
	for k := 11.; k > 1; k-- {
		sum = one.add(sum.mul(a).div(newBigFloat(k)))
	}
	return sum.mul(a)
}

func (a bigFloat) exp() bigFloat {
	if a.Sign() < 0 {
		return one.div(a.neg().exp())
	}
	return a.expm1().add(one)
}

// log and log1p take a step of Newton's method from a float64.
func (a bigFloat) log() bigFloat {
	mantissa := bigFloat{new(big.Float)}
	exponent := a.MantExp(mantissa.Float)
	y := newBigFloat(math.Log(mantissa.float()) + float64(exponent)*math.Ln2)
	return y.add(a.div(y.exp()).sub(one))
}

func (a bigFloat) log1p() bigFloat {
	if math.Abs(a.float()) > 0.5 {
		return a.add(one).log()
	}
	y := newBigFloat(math.Log1p(a.float()))
	return y.add(a.sub(y.expm1()).div(a.add(one)))
}

func (a bigFloat) sigmoid() bigFloat { return one.div(one.add(a.neg().exp())) }
func (a bigFloat) tanh() bigFloat    { e := a.add(a).expm1(); return e.div(e.add(two)) }

func (a bigFloat) sigmoidTail() bigFloat {
	return bigFloat{new(big.Float).Abs(a.Float)}.neg().sigmoid()
}

func (a bigFloat) softplus() bigFloat {
	if a.Sign() > 0 {
		return a.add(a.neg().softplus())
	}
	return a.exp().log1p()
}

// twoPi is 2π, with enough bits to reduce any float64. The Gauss–Legendre iteration doubles them at each step.
var twoPi = sync.OnceValue(func() bigFloat {
	root := func(x bigFloat) bigFloat { return bigFloat{new(big.Float).Sqrt(x.Float)} }
	a := bigFloat{big.NewFloat(1).SetPrec(1200)}
	b, t := root(a.div(two)), newBigFloat(0.25)
	for i := range 10 {
		gap := a.sub(b).div(two)
		a, b, t = a.sub(gap), root(a.mul(b)), t.sub(gap.mul(gap).mul(newBigFloat(float64(int(1)<<i))))
	}
	return two.mul(a).mul(a).div(t)
})

func (a bigFloat) cos() bigFloat { return a.add(twoPi().div(newBigFloat(4))).sin() }

func (a bigFloat) sin() bigFloat {
	turns, _ := a.div(twoPi()).Int(nil)
	x := bigFloat{a.sub(twoPi().mul(bigFloat{new(big.Float).SetInt(turns)})).SetPrec(96)}
	sum := one
	for k := 60.; k > 0; k -= 2 {
		sum = one.sub(sum.mul(x).mul(x).div(newBigFloat(k * (k + 1))))
	}
	return sum.mul(x)
}

// stirling steps a up to y ≥ 40, and returns y and Σ B₂ₖ·weight(2k)/y²ᵏ.
func (a bigFloat) stirling(step func(x bigFloat), weight func(n bigFloat) bigFloat) (y, sum bigFloat) {
	for y = a; y.float() < 40; y = y.add(one) {
		step(y)
	}
	sum, power := newBigFloat(0), one
	for k, b := range [][2]float64{{1, 6}, {-1, 30}, {1, 42}, {-1, 30}, {5, 66}, {-691, 2730}, {7, 6}} {
		power = power.mul(y).mul(y)
		sum = sum.add(newBigFloat(b[0]).mul(weight(newBigFloat(float64(2*k + 2)))).div(newBigFloat(b[1]).mul(power)))
	}
	return y, sum
}

func (a bigFloat) lgamma() bigFloat {
	const halfLogTwoPi, high = 0.91893853320467274178032973640561764, 0x0.eb3f8ep0
	product := one
	y, sum := a.stirling(func(x bigFloat) { product = product.mul(x) },
		func(n bigFloat) bigFloat { return one.div(n.mul(n.sub(one))) })
	constant := newBigFloat(high).add(newBigFloat(halfLogTwoPi - high))
	return y.sub(newBigFloat(0.5)).mul(y.log()).sub(y).add(constant).add(sum.mul(y)).sub(product.log())
}

func (a bigFloat) digamma() bigFloat {
	steps := newBigFloat(0)
	y, sum := a.stirling(func(x bigFloat) { steps = steps.add(one.div(x)) }, one.div)
	return y.log().sub(one.div(y.add(y))).sub(sum).sub(steps)
}

func (a bigFloat) trigamma() bigFloat {
	steps := newBigFloat(0)
	y, sum := a.stirling(func(x bigFloat) { steps = steps.add(one.div(x.mul(x))) }, func(bigFloat) bigFloat { return one })
	return one.add(one.div(y.add(y))).add(sum).div(y).add(steps)
}
