package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// TestKernelsMatchPortableLoops runs every kernel on guarded memory.
func TestKernelsMatchPortableLoops(t *testing.T) {
	forEachNativeSet(t, func(t *testing.T, s *instructionSet) {
		for _, typ := range floatTypes {
			for _, test := range []func(*testing.T, *instructionSet, Type){
				checkElementwise, checkSpecialValues, checkTranspose, checkNoise, checkReductions, checkGemm, checkIndexing,
			} {
				test(t, s, typ)
			}
		}
		checkTranspose(t, s, Int)
		checkIndexing(t, s, Int)
		checkBFloat16(t, s)
		for _, k := range s.kernels {
			if k != stopKernel && isSupported(k.op) && !executedKernels[s.lookupKernel(k)] {
				t.Errorf("no test ran %v", k)
			}
		}
	})
}

// listLengths covers every remainder, and one and two iterations of each loop. The longest is eight vectors of noise.
func listLengths(s *instructionSet) (ns []int) {
	lanes := s.laneCount(Float32)
	for n := range 2*lanes + 1 {
		ns = append(ns, n+1)
	}
	return append(ns, 3*lanes, 4*lanes-1, 4*lanes, 4*lanes+1, 5*lanes+3, 11*lanes-1, 23*lanes+2)
}

// listCombinations lists the ways to choose n layouts.
func listCombinations(n int, choices ...layout) (all [][]layout) {
	if n == 0 {
		return [][]layout{nil}
	}
	for _, rest := range listCombinations(n-1, choices...) {
		for _, l := range choices {
			all = append(all, append([]layout{l}, rest...))
		}
	}
	return all
}

func checkElementwise(t *testing.T, s *instructionSet, typ Type) {
	rng := newSeededRand()
	for _, op := range listOps(elementwise) {
		c := Call{Op: op, Type: typ, From: Float32 + Float64 - typ, Rows: 2}
		for _, arguments := range listCombinations(op.Arity(), padded, perRow) {
			for _, c.Cols = range listLengths(s) {
				newFixture(withLayouts(c, append([]layout{padded}, arguments...)...), rng, drawEighths).assertMatchesPortable(t, s)
			}
		}
		for range 60 {
			c.Rows, c.Cols, c.From = 1+rng.IntN(4), 1+rng.IntN(20), Type(rng.IntN(3))
			choices := []layout{dense, padded, columnMajor, nonUnitStride, dense, dense, perRow, perColumn, scalar}
			layouts := []layout{choices[rng.IntN(4)]}
			for range op.Arity() {
				layouts = append(layouts, choices[rng.IntN(len(choices))])
			}
			f := newFixture(withLayouts(c, layouts...), rng, drawEighths)
			if op != Convert && rng.IntN(2) == 0 {
				*f.usedOperands()[1+rng.IntN(op.Arity())] = f.Dst // in place
			}
			f.assertMatchesPortable(t, s)
		}
	}
}

var basicSpecialValues = []float64{0, math.Copysign(0, -1), 1, -1, 2, 0.5, math.Inf(1), math.Inf(-1), math.NaN()}

// listSpecialValues adds the limits of both types' ranges, and the arguments at which exp overflows or underflows.
func listSpecialValues() []float64 {
	x := slices.Clone(basicSpecialValues)
	for _, a := range []float64{
		0x1p-1074, 0x1.8p-1030, 0x1p-1022, 0x1p-600, 0x1p-149, 0x1.8p-130, 0x1p-126, 1e-20, 1 - 0x1p-24, 1.5, 2.5, 3.5, 20,
		40, 87, 88.7, 88.8, 100, 103.5, 104, 708, 709.7, 709.8, 740, 745, 746, 0x1p23 + 1, 0x1p52 + 1, 1e20, 1e30,
		math.MaxFloat32, 1e160, 1e300, math.MaxFloat64,
	} {
		x = append(x, a, -a)
	}
	return x
}

func checkSpecialValues(t *testing.T, s *instructionSet, typ Type) {
	for _, op := range listOps(elementwise) {
		x := listSpecialValues()
		if op.Arity() == 3 || op == SigmoidGrad { // an intermediate product may overflow or be flushed in only one
			x = basicSpecialValues
		}
		n := len(x)
		c := Call{Op: op, Type: typ, From: Float32 + Float64 - typ, Rows: []int{1, n, n * n}[op.Arity()-1], Cols: n}
		for _, l := range []layout{dense, nonUnitStride} {
			f := newFixture(withLayouts(c, l, l, l, l), newSeededRand(), drawEighths)
			for i, m := range f.matrices()[1:] {
				f.fill(m, 0, func(r, c int) float64 { return x[[]int{c, r % n, r / n}[i]] })
			}
			f.assertMatchesPortable(t, s)
		}
	}
}

func checkTranspose(t *testing.T, s *instructionSet, typ Type) {
	rng, n := newSeededRand(), s.laneCount(typ)
	for _, rows := range []int{1, n - 1, n, n + 1, 3 * n, 300} {
		for _, cols := range []int{1, n - 1, n, 2*n + 1, 270} {
			c := Call{Op: Copy, Type: typ, Rows: rows, Cols: cols}
			newFixture(withLayouts(c, padded, columnMajor), rng, drawEighths).assertMatchesPortable(t, s)
			newFixture(withLayouts(c, columnMajor, dense), rng, drawEighths).assertMatchesPortable(t, s)
		}
	}
}

func checkNoise(t *testing.T, s *instructionSet, typ Type) {
	rng := newSeededRand()
	for _, op := range []Op{Uniform, Normal} {
		for _, layouts := range listCombinations(2, dense, padded, columnMajor) {
			for _, cols := range listLengths(s) {
				c := Call{Op: op, Type: typ, Rows: 2, Cols: cols, Depth: rng.IntN(1 << 30)}
				f := newFixture(withLayouts(c, layouts[0], layouts[1], scalar), rng, drawEighths)
				*(*int)(f.element(f.matrices()[2], 0, 0)) = int(rng.Uint64())
				f.assertMatchesPortable(t, s)
			}
		}
	}
}

func checkReductions(t *testing.T, s *instructionSet, typ Type) {
	rng := newSeededRand()
	check := func(op Op, rows, cols int, layouts ...layout) {
		c := withLayouts(Call{Op: op, Type: typ, Rows: rows, Cols: cols, Accumulate: rng.IntN(2) == 0}, layouts...)
		f := newFixture(c, rng, drawEighths)
		f.assertMatchesPortable(t, s)
		a, r0, c0 := f.matrices()[1], rng.IntN(rows), rng.IntN(cols)
		for _, special := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			f.fill(a, 0, func(r, c int) float64 { return ifElse(r == r0 && c == c0, special, -float64(1+c%7)) })
			f.assertMatchesPortable(t, s)
		}
	}
	for _, op := range []Op{Sum, Dot, DotNoNaN, ReduceMax} {
		for _, n := range listLengths(s) {
			check(op, 3, n, nonUnitStride, padded, perColumn)
			check(op, n, 1+rng.IntN(9), perRow, columnMajor, columnMajor)
			check(op, n, 3, perRow, columnMajor, perColumn)
			check(op, n, 3, perRow, perColumn, columnMajor)
			check(op, n, 2, perRow, nonUnitStride, dense)
		}
		check(op, 2, horizontalBlockCols+5, perRow, dense, dense)
		check(op, 9, 2*verticalBlockCols+5, perRow, columnMajor, columnMajor)
	}
}

func checkGemm(t *testing.T, s *instructionSet, typ Type) {
	rng, lanes := newSeededRand(), s.laneCount(typ)
	check := func(rows, depth, cols int, layouts ...layout) {
		c := Call{Op: Gemm, Type: typ, Rows: rows, Depth: depth, Cols: cols, Accumulate: rng.IntN(2) == 0}
		f := newFixture(withLayouts(c, layouts...), rng, drawEighths)
		if !c.Accumulate {
			f.fill(f.matrices()[0], 0, func(int, int) float64 { return math.NaN() })
		}
		if rng.IntN(4) == 0 {
			f.fill(matrix{&f.A, typ, 1, 1}, 0, func(int, int) float64 { return math.Inf(1) })
		}
		f.assertMatchesPortable(t, s)
	}
	for cols := 1; cols <= (s.shortTileVectors+1)*lanes; cols++ {
		for _, rows := range []int{1, 2, 3 + rng.IntN(2*s.tileRows), 4*s.tileRows - 1} {
			check(rows, 1+rng.IntN(11), cols, padded, []layout{dense, columnMajor, nonUnitStride}[rng.IntN(3)], padded)
		}
	}
	for _, layouts := range listCombinations(3, dense, columnMajor, nonUnitStride) {
		check(11, 6, 19, layouts...)
		check(19, 6, 1, layouts...)
	}
	check(blockRows+5, blockDepth+3, 4*lanes+1, dense, dense, dense)
	check(repackRows+5, 259, minRepackCols+1, dense, pageStride, dense)
	check(37, 501, 13, dense, columnMajor, dense)
}

func checkBFloat16(t *testing.T, s *instructionSet) {
	rng, x := newSeededRand(), append(listSpecialValues(), 1+0x1p-8, 1+0x3p-8, 1+0x1p-8+0x1p-20) // ties, and nearly one
	special := func(rng *rand.Rand) float64 { return ifElse(rng.IntN(2) == 0, x[rng.IntN(len(x))], rng.NormFloat64()) }
	for _, cols := range listLengths(s) {
		for _, l := range []layout{padded, nonUnitStride} {
			f := newFixture(withLayouts(Call{Op: PackBFloat16, Rows: 3, Cols: cols}, l, l, l), rng, special)
			if !bytes.Equal(f.runAndRestore(t, s, f.Call), f.runAndRestore(t, &portable, f.Call)) {
				t.Fatalf("%+v differs from the portable loop", f.Call)
			}
		}
	}
	pairs := func(rng *rand.Rand) float64 {
		low, high := roundToBFloat16(float32(drawEighths(rng))), roundToBFloat16(float32(1+rng.IntN(9)))
		return float64(math.Float32frombits(low | high<<16))
	}
	for cols := 1; cols <= (s.shortTileVectors+1)*s.laneCount(Float32); cols++ {
		for _, rows := range []int{1, 2, 4*s.tileRows - 1} {
			c := Call{Op: GemmBFloat16, Rows: rows, Depth: 1 + rng.IntN(11), Cols: cols, Accumulate: rng.IntN(2) == 0}
			f := newFixture(withLayouts(c, padded, []layout{dense, columnMajor}[rng.IntN(2)], padded), rng, pairs)
			f.fill(f.matrices()[0], 0, func(int, int) float64 { return drawEighths(rng) })
			f.assertMatchesPortable(t, s)
		}
	}
}

func checkIndexing(t *testing.T, s *instructionSet, typ Type) {
	rng := newSeededRand()
	for _, cols := range listLengths(s) {
		for _, index := range []layout{perRow, dense, scalar, perColumn} {
			c := Call{Op: Gather, Type: typ, Rows: 1 + rng.IntN(4), Cols: cols, Depth: 3, Step: (cols + 1) * typ.Size()}
			for _, table := range []layout{perColumn, scalar, padded} {
				c.Op = Gather
				newFixture(withLayouts(c, dense, table, index), rng, drawEighths).assertMatchesPortable(t, s)
				c.Op = Scatter
				newFixture(withLayouts(c, table, dense, index), rng, drawEighths).assertMatchesPortable(t, s)
			}
		}
	}
}
