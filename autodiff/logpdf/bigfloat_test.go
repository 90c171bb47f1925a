package logpdf_test

import (
	"math"
	"math/big"
)

// precision is in bits. It leaves 100 after the worst cancellation and a finite difference.
const precision = 256

type bigFloat = *big.Float

func toBig(x float64) bigFloat { return new(big.Float).SetPrec(precision).SetFloat64(x) }

func add(terms ...bigFloat) bigFloat {
	sum := toBig(0)
	for _, term := range terms {
		sum.Add(sum, term)
	}
	return sum
}

func sub(a, b bigFloat) bigFloat { return toBig(0).Sub(a, b) }
func mul(a, b bigFloat) bigFloat { return toBig(0).Mul(a, b) }
func div(a, b bigFloat) bigFloat { return toBig(0).Quo(a, b) }

func shift(x bigFloat, c float64) bigFloat { return add(x, toBig(c)) }
func scale(x bigFloat, c float64) bigFloat { return mul(x, toBig(c)) }

func toFloat(x bigFloat) float64 {
	rounded, _ := x.Float64()
	return rounded
}

// sumOddSeries is x + sign·x³/3 + x⁵/5 + …: atanh x for a sign of 1, and atan x for −1.
func sumOddSeries(x bigFloat, sign float64) bigFloat {
	sum, power, ratio := toBig(0), x, scale(mul(x, x), sign)
	for n := 1.0; power.Sign() != 0 && power.MantExp(nil) > -precision; n += 2 {
		sum, power = add(sum, div(power, toBig(n))), mul(power, ratio)
	}
	return sum
}

var (
	bigLog2  = scale(sumOddSeries(div(toBig(1), toBig(3)), 1), 2)
	bigLogPi = bigLog(sub( // Machin's formula
		scale(sumOddSeries(div(toBig(1), toBig(5)), -1), 16), scale(sumOddSeries(div(toBig(1), toBig(239)), -1), 4)))
)

func bigLog(x bigFloat) bigFloat {
	mantissa := toBig(0)
	exponent := x.MantExp(mantissa)
	return add(scale(sumOddSeries(div(shift(mantissa, -1), shift(mantissa, 1)), 1), 2), scale(bigLog2, float64(exponent)))
}

func bigExp(x bigFloat) bigFloat {
	exponent := math.Round(toFloat(x) / math.Ln2)
	sum, term, rest := toBig(0), toBig(1), sub(x, scale(bigLog2, exponent))
	for n := 1.0; term.Sign() != 0 && term.MantExp(nil) > -precision; n++ {
		sum, term = add(sum, term), div(mul(term, rest), toBig(n))
	}
	return sum.SetMantExp(sum, int(exponent))
}

// bigLgamma raises x to 100 by the recurrence, where these terms of Stirling's series leave an error below 1e-28.
func bigLgamma(x bigFloat) bigFloat {
	product := toBig(1)
	for ; toFloat(x) < 100; x = shift(x, 1) {
		product = mul(product, x)
	}
	sum := add(sub(mul(shift(x, -0.5), bigLog(x)), x), scale(add(bigLog2, bigLogPi), 0.5))
	power := x
	for _, c := range [][2]float64{{1, 12}, {-1, 360}, {1, 1260}, {-1, 1680}, {1, 1188}, {-691, 360360}} {
		sum, power = add(sum, div(toBig(c[0]), scale(power, c[1]))), mul(power, mul(x, x))
	}
	return sub(sum, bigLog(product))
}
