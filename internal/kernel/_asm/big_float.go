package main

import (
	"math/big"
	"sync"
)

const precision = 256

// A bigFloat is a number with far more digits than any coefficient needs.
type bigFloat struct{ *big.Float }

func newBig(x float64) bigFloat { return bigFloat{big.NewFloat(x).SetPrec(precision)} }

func (a bigFloat) add(b bigFloat) bigFloat { return bigFloat{new(big.Float).Add(a.Float, b.Float)} }
func (a bigFloat) sub(b bigFloat) bigFloat { return bigFloat{new(big.Float).Sub(a.Float, b.Float)} }
func (a bigFloat) mul(b bigFloat) bigFloat { return bigFloat{new(big.Float).Mul(a.Float, b.Float)} }
func (a bigFloat) div(b bigFloat) bigFloat { return bigFloat{new(big.Float).Quo(a.Float, b.Float)} }
func (a bigFloat) sqrt() bigFloat          { return bigFloat{new(big.Float).Sqrt(a.Float)} }

func (a bigFloat) float() float64 {
	x, _ := a.Float64()
	return x
}

// sumSeries sums terms until they are negligible. Term k is ratio(k) times term k−1.
func sumSeries(term bigFloat, ratio func(k float64) bigFloat) bigFloat {
	sum := term
	for k := 1.; term.Sign() != 0 && term.MantExp(nil) > -precision; k++ {
		term = term.mul(ratio(k))
		sum = sum.add(term)
	}
	return sum
}

// expSeries is Σ rᵏ/(k + 2)!.
func expSeries(r bigFloat) bigFloat {
	return sumSeries(newBig(0.5), func(k float64) bigFloat { return r.div(newBig(k + 2)) })
}

// pi is Newton's series for 6·arcsin ½.
func pi() bigFloat {
	ratio := func(k float64) bigFloat { return newBig((2*k - 1) * (2*k - 1)).div(newBig(8 * k * (2*k + 1))) }
	return sumSeries(newBig(3), ratio)
}

// atanhSeries is Σ 2zᵏ/(2k + 3).
func atanhSeries(z bigFloat) bigFloat {
	ratio := func(k float64) bigFloat { return z.mul(newBig(2*k + 1)).div(newBig(2*k + 3)) }
	return sumSeries(newBig(2).div(newBig(3)), ratio)
}

func (a bigFloat) log() bigFloat {
	if x := a.float(); x < 0.9 || x > 1.1 {
		return a.sqrt().log().mul(newBig(2))
	}
	s := a.sub(newBig(1)).div(a.add(newBig(1)))
	z := s.mul(s)
	return atanhSeries(z).mul(z).add(newBig(2)).mul(s)
}

// stirling is (a − ½)·log a − a.
func (a bigFloat) stirling() bigFloat { return a.sub(newBig(0.5)).mul(a.log()).sub(a) }

// lgammaLessConstant is log Γ(a) − ½·log 2π, by the recurrence up to a + 200 and Stirling's series.
func (a bigFloat) lgammaLessConstant() bigFloat {
	product := newBig(1)
	for range 200 {
		product, a = product.mul(a), a.add(newBig(1))
	}
	sum, power := a.stirling().sub(product.log()), a
	for _, inverse := range [][2]float64{{12, 1}, {-360, 1}, {1260, 1}, {-1680, 1}, {1188, 1}, {-360360, 691}, {156, 1}} {
		sum = sum.add(newBig(inverse[1]).div(newBig(inverse[0]).mul(power)))
		power = power.mul(a).mul(a)
	}
	return sum
}

// halfLogTwoPi follows from Γ(1) = 1.
var halfLogTwoPi = sync.OnceValue(func() bigFloat { return newBig(0).sub(newBig(1).lgammaLessConstant()) })

func (a bigFloat) lgamma() bigFloat { return a.lgammaLessConstant().add(halfLogTwoPi()) }

// derivative is a central difference, good to about half the digits.
func derivative(f func(bigFloat) bigFloat) func(bigFloat) bigFloat {
	h := newBig(0x1p-56)
	return func(x bigFloat) bigFloat { return f(x.add(h)).sub(f(x.sub(h))).div(h.add(h)) }
}
