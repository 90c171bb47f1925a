package kernel

import "math"

// Op is what a Call computes. The comment on each is the equivalent loop body,
// for r < Rows and c < Cols. A, B and C stand for A[r,c], B[r,c] and C[r,c].
// The numeric values and their order have no meaning: see descriptors. The zero value is no op.
type Op uint8

// Elementwise ops. Dst may alias an argument that has the same strides.
// They are vectorised when Dst.Col is one element and each argument's Col is one element or zero.
// Copy is also vectorised as a transposition: Dst.Col and A.Row of one element.
// On Int, only those for which SupportsInt holds are defined, and a result that overflows is an error.
const (
	Copy            Op = iota + 1 // Dst = A
	Convert                       // Dst = A, where A has the type From
	Neg                           // Dst = −A
	Abs                           // Dst = |A|
	Sign                          // Dst = −1, 0, 1 or NaN
	Floor                         // Dst = ⌊A⌋
	Ceil                          // Dst = ⌈A⌉
	Sqrt                          // Dst = √A
	Exp                           // Dst = exp A
	Expm1                         // Dst = exp A − 1
	Log                           // Dst = log A
	Log1p                         // Dst = log(1 + A)
	Sigmoid                       // Dst = 1/(1 + exp −A)
	SigmoidTail                   // Dst = Sigmoid(−|A|), the smaller of Sigmoid(A) and 1 − Sigmoid(A)
	Softplus                      // Dst = log(1 + exp A)
	Tanh                          // Dst = tanh A
	Sin                           // Dst = sin A
	Cos                           // Dst = cos A
	Lgamma                        // Dst = log Γ(A), and NaN for A < 0
	Digamma                       // Dst = ψ(A), and NaN for A < 0
	Trigamma                      // Dst = ψ′(A), and NaN for A < 0
	Polygamma                     // Dst = the Bth derivative of ψ at A, for integer B ≥ 2, and NaN for A < 0
	Add                           // Dst = A + B
	Sub                           // Dst = A − B
	Mul                           // Dst = A·B
	Div                           // Dst = A/B
	Max                           // Dst = max(A, B), NaN if either is
	Min                           // Dst = min(A, B), NaN if either is
	MulNoNaN                      // Dst = 0 if A or B is 0, else A·B
	DivNoNaN                      // Dst = 0 if A is 0 or B is infinite, else A/B
	SigmoidGrad                   // Dst = A·B·(1 − B)
	Pow                           // Dst = A to the power B
	Less                          // Dst = 1 if A < B, else 0
	LessEq                        // Dst = 1 if A ≤ B, else 0
	Equal                         // Dst = 1 if A == B, else 0
	NotEqual                      // Dst = 1 if A != B, else 0
	SigmoidFromTail               // Dst = A if B < 0, else 1 − A
	MulAdd                        // Dst = A·B + C
	MulSub                        // Dst = A·B − C
	NegMulAdd                     // Dst = C − A·B
	Select                        // Dst = B if A != 0, else C

	// Noise, from Threefry-2x32-20. The key is the one Int at B, and the counter is the pair (i/2, Depth), where
	// i = Bases[A.Slot].Shift + A.Offset + r·A.Row + c·A.Col counts elements and addresses no memory.
	// It is vectorised when Dst.Col is one element and A.Col is 1. Float64 noise is the Float32 noise, widened.
	Uniform // Dst ~ U(0, 1), never 0 or 1
	Normal  // Dst ~ N(0, 1)

	// Reductions along the columns into Dst[r]; Dst.Col is ignored. With Accumulate, Dst's old value is included.
	// They are vectorised horizontally, when each argument's Col is one element,
	// and vertically, when Dst.Row and each argument's Row is one element.
	Sum       // Dst[r] = Σ A
	Dot       // Dst[r] = Σ A·B
	DotNoNaN  // Dst[r] = Σ MulNoNaN(A, B)
	ReduceMax // Dst[r] = max A, NaN if any is

	// Gemm is Dst[r,c] = Σ A[r,k]·B[k,c] over k < Depth, added to Dst's old value with Accumulate.
	// It is vectorised when Dst.Col and B.Col are one element. The other strides are free.
	Gemm

	// Indexing. B holds Ints, each in [0, Depth), and the indexed operand is offset by B·Step bytes.
	Gather  // Dst = A, indexed by B
	Scatter // Dst, indexed by B, += A. Dst's strides may be zero

	// Products in bfloat16, on Float32 alone. They are fast only if HasBFloat16. Copy keeps the bits of a pair.
	PackBFloat16 // Dst = A and B, each rounded to bfloat16, in the two halves of one element
	GemmBFloat16 // Gemm of pairs, in which the product of two pairs is their dot product

	// PrefetchHint computes nothing. It hints that the Cols consecutive elements at A will be needed after the next
	// matrix products, which then prefetch them while they compute.
	PrefetchHint
)

// A descriptor holds the properties of an Op.
type descriptor struct {
	name        string
	class       opClass
	arity       int
	commutative bool                          // A and B may be swapped
	cost        float64                       // lowCost if it is not set
	unary       func(a float64) float64       // the scalar form of an elementwise op of arity 1
	nary        func(a, b, c float64) float64 // the scalar form of an elementwise op of arity 2 or 3
}

type opClass uint8

const (
	elementwise opClass = iota + 1
	noise
	reduction
	matrixProduct
	indexing
	packing
	hint
)

// The costs of ops, in nanoseconds for each byte.
const lowCost, mediumCost, highCost = 0.03, 0.15, 0.4

var descriptors = [...]descriptor{
	Copy:            {name: "Copy", class: elementwise, arity: 1, unary: identity},
	Convert:         {name: "Convert", class: elementwise, arity: 1, unary: identity},
	Neg:             {name: "Neg", class: elementwise, arity: 1, unary: negate},
	Abs:             {name: "Abs", class: elementwise, arity: 1, unary: math.Abs},
	Sign:            {name: "Sign", class: elementwise, arity: 1, unary: sign},
	Floor:           {name: "Floor", class: elementwise, arity: 1, unary: math.Floor},
	Ceil:            {name: "Ceil", class: elementwise, arity: 1, unary: math.Ceil},
	Sqrt:            {name: "Sqrt", class: elementwise, arity: 1, cost: mediumCost, unary: math.Sqrt},
	Exp:             {name: "Exp", class: elementwise, arity: 1, cost: mediumCost, unary: exp},
	Expm1:           {name: "Expm1", class: elementwise, arity: 1, cost: mediumCost, unary: math.Expm1},
	Log:             {name: "Log", class: elementwise, arity: 1, cost: mediumCost, unary: log},
	Log1p:           {name: "Log1p", class: elementwise, arity: 1, cost: mediumCost, unary: math.Log1p},
	Sigmoid:         {name: "Sigmoid", class: elementwise, arity: 1, cost: mediumCost, unary: sigmoid},
	SigmoidTail:     {name: "SigmoidTail", class: elementwise, arity: 1, cost: mediumCost, unary: sigmoidTail},
	Softplus:        {name: "Softplus", class: elementwise, arity: 1, cost: mediumCost, unary: softplus},
	Tanh:            {name: "Tanh", class: elementwise, arity: 1, cost: mediumCost, unary: math.Tanh},
	Sin:             {name: "Sin", class: elementwise, arity: 1, cost: highCost, unary: math.Sin},
	Cos:             {name: "Cos", class: elementwise, arity: 1, cost: highCost, unary: math.Cos},
	Lgamma:          {name: "Lgamma", class: elementwise, arity: 1, cost: highCost, unary: lgamma},
	Digamma:         {name: "Digamma", class: elementwise, arity: 1, cost: highCost, unary: digamma},
	Trigamma:        {name: "Trigamma", class: elementwise, arity: 1, cost: highCost, unary: trigamma},
	Polygamma:       {name: "Polygamma", class: elementwise, arity: 2, cost: highCost, nary: polygammaAt},
	Add:             {name: "Add", class: elementwise, arity: 2, commutative: true, nary: add},
	Sub:             {name: "Sub", class: elementwise, arity: 2, nary: sub},
	Mul:             {name: "Mul", class: elementwise, arity: 2, commutative: true, nary: mul},
	Div:             {name: "Div", class: elementwise, arity: 2, nary: div},
	Max:             {name: "Max", class: elementwise, arity: 2, commutative: true, nary: maximum},
	Min:             {name: "Min", class: elementwise, arity: 2, commutative: true, nary: minimum},
	MulNoNaN:        {name: "MulNoNaN", class: elementwise, arity: 2, commutative: true, nary: mulNoNaN},
	DivNoNaN:        {name: "DivNoNaN", class: elementwise, arity: 2, nary: divNoNaN},
	SigmoidGrad:     {name: "SigmoidGrad", class: elementwise, arity: 2, nary: sigmoidGrad},
	Pow:             {name: "Pow", class: elementwise, arity: 2, cost: highCost, nary: pow},
	Less:            {name: "Less", class: elementwise, arity: 2, nary: less},
	LessEq:          {name: "LessEq", class: elementwise, arity: 2, nary: lessEq},
	Equal:           {name: "Equal", class: elementwise, arity: 2, commutative: true, nary: equal},
	NotEqual:        {name: "NotEqual", class: elementwise, arity: 2, commutative: true, nary: notEqual},
	SigmoidFromTail: {name: "SigmoidFromTail", class: elementwise, arity: 2, nary: sigmoidFromTail},
	MulAdd:          {name: "MulAdd", class: elementwise, arity: 3, commutative: true, nary: mulAdd},
	MulSub:          {name: "MulSub", class: elementwise, arity: 3, commutative: true, nary: mulSub},
	NegMulAdd:       {name: "NegMulAdd", class: elementwise, arity: 3, commutative: true, nary: negMulAdd},
	Select:          {name: "Select", class: elementwise, arity: 3, nary: selectNonzero},
	Uniform:         {name: "Uniform", class: noise, arity: 2, cost: mediumCost},
	Normal:          {name: "Normal", class: noise, arity: 2, cost: mediumCost},
	Sum:             {name: "Sum", class: reduction, arity: 1},
	Dot:             {name: "Dot", class: reduction, arity: 2},
	DotNoNaN:        {name: "DotNoNaN", class: reduction, arity: 2},
	ReduceMax:       {name: "ReduceMax", class: reduction, arity: 1},
	Gemm:            {name: "Gemm", class: matrixProduct, arity: 2},
	Gather:          {name: "Gather", class: indexing, arity: 2, cost: mediumCost},
	Scatter:         {name: "Scatter", class: indexing, arity: 2, cost: mediumCost},
	PackBFloat16:    {name: "PackBFloat16", class: packing, arity: 2},
	GemmBFloat16:    {name: "GemmBFloat16", class: matrixProduct, arity: 2},
	PrefetchHint:    {name: "PrefetchHint", class: hint, arity: 1},
}

// Ops returns every Op.
func Ops() (ops []Op) {
	for i := range descriptors[1:] {
		ops = append(ops, Op(i+1))
	}
	return ops
}

func (op Op) String() string { return descriptors[op].name }

// Arity returns how many of the operands A, B and C the op uses.
func (op Op) Arity() int { return descriptors[op].arity }

// IsElementwise reports whether the op has a scalar form, which Eval computes.
func (op Op) IsElementwise() bool { return descriptors[op].class == elementwise }

// IsNoise reports whether the op draws random numbers.
func (op Op) IsNoise() bool { return descriptors[op].class == noise }

// IsReduction reports whether the op reduces along the columns.
func (op Op) IsReduction() bool { return descriptors[op].class == reduction }

// IsIndexing reports whether B holds indices.
func (op Op) IsIndexing() bool { return descriptors[op].class == indexing }

// CostPerByte estimates the op's running time, in nanoseconds for each byte that it processes.
func (op Op) CostPerByte() float64 { return max(descriptors[op].cost, lowCost) }
