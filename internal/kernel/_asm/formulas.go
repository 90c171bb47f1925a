package main

import (
	"math"
	"strings"
)

// A formula is an elementwise Op.
type formula struct {
	op       string
	variants string
	f        func(m builder, x []vec) vec
}

// Link swaps A and B where they commute, so that fewer variants are needed.
const (
	commutative2 = "vv vs"
	ordered2     = commutative2 + " sv"
	commutative3 = "vvv vvs vsv vss ssv"
	ordered3     = commutative3 + " svv svs"
)

var formulas = []formula{
	{"Copy", "v s", identity},
	function("Neg", builder.neg),
	function("Abs", builder.abs),
	function("Sign", builder.sign),
	unary("Floor", opFloor),
	unary("Ceil", opCeil),
	unary("Sqrt", opSqrt),
	function("Exp", builder.exp),
	function("Expm1", builder.expm1),
	function("Log", builder.log),
	function("Log1p", builder.log1p),
	function("Sigmoid", builder.sigmoid),
	function("SigmoidTail", builder.sigmoidTail),
	function("Softplus", builder.softplus),
	function("Tanh", builder.tanh),
	function("Sin", builder.sin),
	function("Cos", builder.cos),
	function("Lgamma", builder.lgamma),
	function("Digamma", builder.digamma),
	function("Trigamma", builder.trigamma),
	binary("Add", commutative2, builder.add),
	binary("Sub", ordered2, builder.sub),
	binary("Mul", commutative2, builder.mul),
	binary("Div", ordered2, builder.div),
	binary("Max", commutative2, builder.max),
	binary("Min", commutative2, builder.min),
	binary("MulNoNaN", commutative2, builder.mulNoNaN),
	binary("DivNoNaN", ordered2, builder.divNoNaN),
	binary("SigmoidGrad", ordered2, builder.sigmoidGrad),
	binary("SigmoidFromTail", "vv", builder.sigmoidFromTail),
	binary("Pow", ordered2, builder.pow),
	comparison("Less", ordered2, less),
	comparison("LessEq", ordered2, lessEqual),
	comparison("Equal", commutative2, equal),
	comparison("NotEqual", commutative2, notEqual),
	fused("MulAdd", opMulAdd),
	fused("MulSub", opMulSub),
	fused("NegMulAdd", opNegMulAdd),
	{"Select", ordered3, func(m builder, x []vec) vec { return m.Select(m.isNonzero(x[0]), x[1], x[2]) }},
}

func identity(_ builder, x []vec) vec { return x[0] }

func function(op string, f func(builder, vec) vec) formula {
	return formula{op, "v", func(m builder, x []vec) vec { return f(m, x[0]) }}
}

func unary(op string, v vecOp) formula {
	return function(op, func(m builder, a vec) vec { return m.Unary(v, a) })
}

func binary(op, variants string, f func(builder, vec, vec) vec) formula {
	return formula{op, variants, func(m builder, x []vec) vec { return f(m, x[0], x[1]) }}
}

func comparison(op, variants string, rel relation) formula {
	return binary(op, variants, func(m builder, a, b vec) vec {
		return m.Select(m.Compare(rel, a, b), m.constant(1), m.constant(0))
	})
}

func fused(op string, v vecOp) formula {
	return formula{op, commutative3, func(m builder, x []vec) vec { return m.Fused(v, x[0], x[1], x[2]) }}
}

func (m builder) sign(a vec) vec {
	return m.Select(m.Compare(less, m.constant(0), m.abs(a)), m.orSign(m.constant(1), a), a)
}

func (m builder) isNonzero(a vec) mask { return m.Compare(notEqual, a, m.constant(0)) }

// zeroWhereZero is x, with 0 in the lanes where condition is 0.
func (m builder) zeroWhereZero(condition, x vec) vec {
	return m.SelectOrZero(m.isNonzero(condition), x)
}

func (m builder) mulNoNaN(a, b vec) vec { return m.zeroWhereZero(a, m.zeroWhereZero(b, m.mul(a, b))) }

func (m builder) divNoNaN(a, b vec) vec {
	return m.zeroWhereZero(a, m.SelectOrZero(m.Compare(notEqual, m.abs(b), m.constant(math.Inf(1))), m.div(a, b)))
}

// min combines both argument orders with OR, so that a NaN or a −0 in either argument is propagated.
func (m builder) min(a, b vec) vec {
	return m.Binary(opOr, m.Binary(opMin, a, b), m.Binary(opMin, b, a))
}

func (m builder) max(a, b vec) vec {
	both := m.Binary(opAnd, m.Binary(opMax, a, b), m.Binary(opMax, b, a))
	return m.Select(m.Compare(unordered, a, b), m.constant(math.NaN()), both)
}

// listKernels returns the variants of the formula, which load type from, compute in type lanes and store type to.
func (f formula) listKernels(lanes, from, to floatType) (kernels []kernel) {
	variants := strings.Fields(f.variants)
	args := []arg{argA, argB, argC}[:len(variants[0])]
	for _, variant := range append(variants, strided) {
		kernels = append(kernels, kernel{f.op, to, variant, func(m builder, unroll int) {
			m = m.withType(lanes)
			k := mapping{to: to, f: func(x []vec) vec { return f.f(m, x) }}
			var pointers []integer
			for i, a := range args {
				pointers = append(pointers, m.loadPointer(a))
				k.inputs = append(k.inputs, m.newInput(pointers[i], from))
			}
			dst := m.loadPointer(argDst)
			m.emitMatrixLoop(variant, append([]integer{dst}, pointers...),
				func() { m.mapElement(k, dst) }, func() { m.mapRow(k, dst, variant, unroll) })
		}})
	}
	return kernels
}

func elementwiseKernels(t floatType) (kernels []kernel) {
	for _, f := range formulas {
		kernels = append(kernels, f.listKernels(t, t, t)...)
	}
	other := map[floatType]floatType{single: double, double: single}[t]
	return append(kernels, formula{"Convert", "v", identity}.listKernels(single, other, t)...)
}
