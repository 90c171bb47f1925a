package main

// A machine is the abstract vector machine that kernels are written against, at one float type. Each instruction set
// implements it by adding steps to a body.
type machine interface {
	// Constant loads a constant into a register.
	Constant(c vec) vec
	// Unary, Binary and Fused apply an op to each lane. Their arguments may be constants.
	Unary(op vecOp, a vec) vec
	Binary(op vecOp, a, b vec) vec
	Fused(op vecOp, a, b, c vec) vec
	// Shift shifts or rotates each lane by n bits.
	Shift(op vecOp, a vec, n int) vec
	Compare(rel relation, a, b vec) mask
	Select(cond mask, yes, no vec) vec
	// SelectOrZero is Select with ifFalse = 0.
	SelectOrZero(cond mask, yes vec) vec
	// Frexp writes a as f·2ⁿ with f in [¾, 1½). Where log a is not finite, neither is n + log f. See frexpByBits.
	Frexp(a vec) (f, n vec)
	// FrexpNormal is Frexp for a positive, finite a that is not denormal.
	FrexpNormal(a vec) (f, n vec)

	// Swap exchanges adjacent groups of the given number of bytes.
	Swap(a vec, bytes int) vec
	// Zip interleaves the float32 lanes of a and b, from half 0 or 1 of each 16 bytes.
	Zip(a, b vec, half int) vec
	// Widen converts half 0 or 1 of the float32 lanes to float64, and Narrow undoes it.
	Widen(a vec, half int) vec
	Narrow(low, high vec) vec
	// Splat puts the low 32 bits of n in each lane.
	Splat(n integer) vec

	// PrefixMask selects the lanes of vector number part, 0 or 1, that are among the first n elements.
	PrefixMask(n integer, part int) mask
	// Load and Store access only the lanes of a PrefixMask, or all for the zero mask. Other lanes load as 0.
	Load(from address, only mask) vec
	Store(to address, a vec, only mask)
	// Broadcast loads one element into every lane, and StoreFirst stores lane 0.
	Broadcast(from address) vec
	StoreFirst(to address, a vec)
	Prefetch(at address, cacheLevel int)
	// PrefetchBounds returns the next address and the end of the PrefetchRange, which are preserved across kernels.
	PrefetchBounds() (next, end integer)

	// Update is dst = dst op src, where src may also be an immediate, a field or a word.
	Update(dst integer, op intOp, src integer)
	// Branch jumps if a rel b, and BindLabel defines the label at the current position.
	Branch(a integer, rel relation, b integer, to *label)
	BindLabel(l *label)
	// Next ends a kernel by jumping to that of the next instruction.
	Next()
	// Stop returns to Go.
	Stop()
	// Scratch is the address of memory that keeps its contents until Stop. It is aligned to a cache line.
	Scratch() integer
}

// A target is an instruction set.
type target interface {
	info() targetInfo
	machine(b *body, t floatType) machine
	// beginFunction prints the header of a kernel, whose steps then print themselves.
	beginFunction(name string)
	// printFile returns the assembly file, with a table of the named functions' addresses.
	printFile(table string, names []string) ([]byte, error)
}

// A targetInfo holds the properties of a target that kernels may depend on.
type targetInfo struct {
	name, arch  string
	vectorBytes int
	registers   [classCount]int // how many of each class may be allocated
	cheapMasks  bool            // whether a masked load or store costs no more than an unmasked one
	tileRows    int             // of the largest matrix-product tile
}

type vecOp int

const (
	opFloor vecOp = iota
	opCeil
	opSqrt
	opFromInt // of a signed 32-bit lane

	opAdd
	opSub
	opMul
	opDiv
	opMax // NaN if b is; unspecified if only a is, and between zeros
	opMin // likewise
	opAnd
	opOr
	opXor
	opAddInt

	opMulAdd    // a·b + c
	opMulSub    // a·b − c
	opNegMulAdd // c − a·b

	opShiftLeft
	opShiftRight // filling with zeros
	opRotateLeft
)

type intOp int

const (
	assign intOp = iota
	plus
	minus
	times
	and
)

// A relation compares floats, or signed integers.
type relation int

const (
	less relation = iota
	greaterEqual
	lessEqual
	greater
	equal
	notEqual  // true of NaN
	unordered // either is NaN
)

// negate returns the negation of a relation between integers.
func (r relation) negate() relation { return r ^ 1 }

// The kinds of value that a machine works on.
type (
	vec     struct{ *value }
	mask    struct{ *value }
	integer struct{ *value }
)

func newVec() vec { return vec{&value{class: vector}} }

// reservedRegister is a general register that the allocator never assigns. Its number is above those that it does.
func reservedRegister(number int) integer { return integer{&value{number: number, reserved: true}} }

// reads lists the values that a step depends on when it reads n.
func (n integer) reads() []*value {
	if n.word != nil {
		return n.word.reads()
	}
	return []*value{n.value}
}

// An address is base + index·scale + offset. The index may be absent, and scale is 1, 2, 4 or 8.
type address struct {
	base, index   integer
	scale, offset int
}

func (a address) reads() []*value { return []*value{a.base.value, a.index.value} }

// A floatType is the type of a lane.
type floatType struct {
	name           string
	size           int
	mantissa, bias int
}

var (
	single = floatType{"Float32", 4, 23, 127}
	double = floatType{"Float64", 8, 52, 1023}
)
