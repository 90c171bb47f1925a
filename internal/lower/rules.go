package lower

import (
	"math"
	"slices"
	"strconv"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// A rule lowers one of Gorgonia's ops. The result needs only the node's elements in row-major order: see castToNode.
type rule func(s opContext, args []*ir.Node) *ir.Node

// rules is keyed by the name of the op's type.
var rules map[string]rule

func init() {
	first := func(_ opContext, args []*ir.Node) *ir.Node { return args[0] }
	rules = map[string]rule{
		"constantScalar": lowerConstant,
		"constantTensor": lowerConstant,
		"randomOp":       lowerRandom,

		"elemUnaryOp": withStableNorm(preserveChannelOrder(withFloatOperands(lowerUnary))),
		"elemBinOp":   withStableNorm(preserveChannelOrder(lowerBinary)),
		"minBetween":  func(_ opContext, args []*ir.Node) *ir.Node { return ir.Min(alignShapes(args)) },
		"maxBetween":  func(_ opContext, args []*ir.Node) *ir.Node { return ir.Max(alignShapes(args)) },
		"dtConvOp":    first,
		"Iop":         first,

		"sumOp": func(s opContext, args []*ir.Node) *ir.Node { return ir.Sum(args[0], s.getReductionAxes(args[0])...) },
		"maxOp": func(s opContext, args []*ir.Node) *ir.Node {
			return ir.ReduceMax(args[0], s.getReductionAxes(args[0])...)
		},
		"linAlgBinOp": lowerProduct,
		"tensordotOp": lowerTensordot,

		"reshapeOp": first,
		"sizeOp":    lowerSize,
		"repeatOp":  lowerRepeat,
		"transposeOp": func(s opContext, args []*ir.Node) *ir.Node {
			return ir.Transpose(args[0], s.intsField("pattern")...)
		},
		"concatOp":    lowerConcat,
		"sliceOp":     lowerSlice,
		"atOp":        lowerAt,
		"byIndicesOp": lowerByIndices,
		"diagFlatOp":  func(_ opContext, args []*ir.Node) *ir.Node { return ir.Diagonal(args[0]) },

		"softmaxOp":           lowerSoftmax,
		"sparsemaxOp":         lowerSparsemax,
		"dropoutOp":           lowerDropout,
		"BatchNormOp":         lowerBatchNorm,
		"GroupNormOp":         lowerGroupNorm,
		"im2colOp":            lowerIm2col,
		"maxPoolOp":           lowerMaxPool,
		"avgPoolOp":           lowerAveragePool,
		"globalAveragePoolOp": func(_ opContext, args []*ir.Node) *ir.Node { return ir.Mean(args[0], 2, 3) },
		"upsampleOp":          lowerUpsample,
		"ctcLossOp":           lowerCTCLoss,
	}
}

func ruleFor(op gorgonia.Op) rule {
	if r := rules[gorgoniaOpType(op)]; r != nil {
		return r
	}
	if _, ok := op.(logOfSoftmaxOp); ok {
		return lowerLogOfSoftmax
	}
	return lowerCustomOp
}

// withFloatOperands wraps a rule so that its Int operands are converted to float64.
func withFloatOperands(r rule) rule {
	return func(s opContext, args []*ir.Node) *ir.Node {
		for i, x := range args {
			if x.Type == ir.Int {
				args[i] = ir.Convert(x, ir.Float64)
			}
		}
		return r(s, args)
	}
}

func lowerConstant(s opContext, _ []*ir.Node) *ir.Node {
	if isMerged(s.node) {
		ir.Fail("Gorgonia has merged constants with different values, because they have the same name or differ only " +
			"in elements that it does not print: use ops.Const")
	}
	v := s.l.Graph.Var("a constant", TypeOf(s.node), ShapeOf(s.node))
	if err := Load(v, s.node.Value()); err != nil {
		ir.Fail("the constant %w", err)
	}
	if v.Shape.Size() == 1 {
		if v.Type == ir.Int {
			return v.Graph.IntConst(ir.Elements[int](v)[0])
		}
		return v.Const(v.At(0))
	}
	return v
}

// getNoise returns the draws of the node, which are the same in every scope.
func (s opContext) getNoise(distribution kernel.Op, shape ir.Shape) *ir.Node {
	if s.l.noise[s.node] == nil {
		s.l.noise[s.node] = ir.Noise(distribution, TypeOf(s.node), shape, s.l.key)
	}
	return s.l.noise[s.node]
}

func lowerRandom(s opContext, _ []*ir.Node) *ir.Node {
	const uniform, gaussian, maxTrials = 0, 1, 1 << 16
	s.l.checkDistinct(s.node, "draw noise with ops.Normal and ops.Uniform")
	a, b, shape := s.floatField("a"), s.floatField("b"), ShapeOf(s.node)
	switch s.enumField("which") {
	case uniform:
		return ir.Shift(ir.Scale(s.getNoise(kernel.Uniform, shape), b-a), a)
	case gaussian:
		return ir.Shift(ir.Scale(s.getNoise(kernel.Normal, shape), b), a)
	}
	if !(a >= 1 && a <= maxTrials) {
		ir.Fail("a binomial node needs from 1 to %d trials, not %v", maxTrials, a)
	}
	u := s.getNoise(kernel.Uniform, shape.PrependAxis(int(a)))
	return ir.Sum(ir.Less(u, u.Const(b)), 0)
}

var unaryOps = map[string]kernel.Op{
	"abs": kernel.Abs, "sign": kernel.Sign, "ceil": kernel.Ceil, "floor": kernel.Floor, "sin": kernel.Sin,
	"cos": kernel.Cos, "exp": kernel.Exp, "ln": kernel.Log, "neg": kernel.Neg, "sqrt": kernel.Sqrt,
	"tanh": kernel.Tanh, "sigmoid": kernel.Sigmoid, "log1p": kernel.Log1p, "expm1": kernel.Expm1,
	"softplus": kernel.Softplus,
}

var unaryPowers = map[string]float64{"square": 2, "cube": 3, "inv": -1, "invSqrt": -0.5}

func lowerUnary(s opContext, args []*ir.Node) *ir.Node {
	x, name := args[0], s.node.Op().String()
	if op, ok := unaryOps[name]; ok {
		return ir.Map(op, x)
	}
	if power, ok := unaryPowers[name]; ok {
		return ir.Map(kernel.Pow, x, x.Const(power))
	}
	if name == "log2" {
		return ir.Scale(ir.Log(x), math.Log2E)
	}
	return lowerCustomOp(s, args)
}

// binaryOps is in the order of Gorgonia's codes. It has > and ≥ as < and ≤ with the arguments swapped.
var binaryOps = []kernel.Op{
	kernel.Add, kernel.Sub, kernel.Mul, kernel.Div, kernel.Pow,
	kernel.Less, kernel.Less, kernel.LessEq, kernel.LessEq, kernel.Equal, kernel.NotEqual,
}

func lowerBinary(s opContext, args []*ir.Node) *ir.Node {
	const mul, greater, greaterEq = 2, 6, 8
	code := privateField(s.op, "ʘBinaryOperator").Elem().FieldByName("ʘBinaryOperatorType").Uint()
	for i, child := range children(s.node) {
		if args[1-i].Type == ir.Float64 && args[i].Type == ir.Float32 && isConstant(child) && child.IsScalar() {
			// Gorgonia has substituted float32(0.1) for 0.1, which prints alike. The digits give the value back.
			value, _ := strconv.ParseFloat(formatScalar(child), 64)
			args[i] = args[1-i].Const(value)
		}
	}
	a, b := alignShapes(args)
	if a.Kind == ir.KindConst { // Gorgonia keeps one constant for 2 and float32(2)
		a = ir.Convert(a, b.Type)
	} else if b.Kind == ir.KindConst {
		b = ir.Convert(b, a.Type)
	}
	if a.Type == ir.Int && !binaryOps[code].SupportsInt() {
		a, b = ir.Convert(a, ir.Float64), ir.Convert(b, ir.Float64)
	}
	switch {
	case code == greater || code == greaterEq:
		a, b = b, a
	case code == mul && b.Is(kernel.LessEq) && b.Args[0].Equals(0) && b.Args[1] == a: // Rectify
		return ir.Max(a, a.Const(0))
	}
	return ir.Map(binaryOps[code], a, b)
}

// alignShapes reshapes the second operand to the first if their sizes match, since Gorgonia treats (3) and (3, 1) as
// equal.
func alignShapes(args []*ir.Node) (a, b *ir.Node) {
	a, b = args[0], args[1]
	if a.Shape.Size() == b.Shape.Size() {
		b = ir.Reshape(b, a.Shape)
	}
	return a, b
}

// getReductionAxes lists the axes of a reduction.
func (s opContext) getReductionAxes(x *ir.Node) []int {
	if axes := s.intsField("along"); len(axes) > 0 {
		if len(slices.Compact(slices.Sorted(slices.Values(axes)))) < len(axes) {
			ir.Fail("the axes %v of the reduction are not distinct", axes)
		}
		return axes
	}
	return x.Shape.Axes()
}
