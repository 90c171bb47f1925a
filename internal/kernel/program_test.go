package kernel

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

// TestMain seeds the property tests, unless the command line does.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func drawGaussian(rng *rand.Rand) float64 { return 3 * rng.NormFloat64() }

// splitCall splits c into two Calls along its rows, or else its columns, if that dimension is longer than 1.
func splitCall(c Call, at int, rows bool) []Call {
	row, col := 0, 0
	if rows {
		row = at % c.Rows
	} else if !c.Op.IsReduction() {
		col = at % c.Cols
	}
	if row+col == 0 {
		return []Call{c}
	}
	head, tail := c, c.submatrix(row, col, c.Rows-row, c.Cols-col)
	if rows {
		head.Rows = row
	} else {
		head.Cols = col
	}
	if c.Op == Gemm {
		tail.A, tail.B = c.A.offsetBy(row, 0), c.B.offsetBy(0, col)
	}
	return []Call{head, tail}
}

func TestBitsDoNotDependOnSplitsOrAlignment(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *instructionSet) {
		for _, op := range append(listOps(elementwise, noise, reduction), Gemm) {
			rapid.Check(t, func(r *rapid.T) {
				c := Call{
					Op: op, Type: rapid.SampledFrom(floatTypes).Draw(r, "type"), Accumulate: rapid.Bool().Draw(r, "add"),
					Rows: rapid.IntRange(1, 3).Draw(r, "rows"), Cols: rapid.IntRange(1, 100).Draw(r, "cols"),
				}
				if op.accumulates() {
					c.Rows, c.Depth = rapid.IntRange(1, 40).Draw(r, "more rows"), rapid.IntRange(1, 9).Draw(r, "depth")
				}
				layouts := rapid.SliceOfN(rapid.SampledFrom([]layout{dense, padded, columnMajor}), 4, 4).Draw(r, "layouts")
				if op.IsNoise() {
					layouts[2] = scalar
				}
				rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
				draw := drawGaussian
				if op.IsElementwise() && op.CostPerByte() > lowCost && op != Sigmoid {
					draw = drawPositive // the payload of a NaN result is unspecified
				}
				f := newFixture(withLayouts(c, layouts...), rng, draw)
				original := f.runAndRestore(t, s, f.Call)
				f.realign(1)
				f.prefetchBytes = rng.IntN(200)
				chunks := splitCall(f.Call, rapid.IntRange(1, 99).Draw(r, "at"), rapid.Bool().Draw(r, "between rows"))
				if !bytes.Equal(original, f.runAndRestore(t, s, chunks...)) {
					r.Fatalf("%+v differs from %+v", f.Call, chunks)
				}
			})
		}
	})
}

// realign moves a copy of an argument to one element further on, in new memory.
func (f *fixture) realign(i int) {
	if old := f.memory[i]; old != nil {
		m := f.matrices()[i]
		first := int(uintptr(f.element(m, 0, 0)) - uintptr(unsafe.Pointer(&old[0])))
		shifted := slices.Concat(make([]byte, m.typ.Size()), old)
		f.bases[i] = Base{unsafe.Pointer(&shifted[0]), m.typ.Size() + first - m.Offset}
	}
}

func TestLongCallsHavePreemptionPoints(t *testing.T) {
	const long = 2*preemptionBudget + 77
	forEachNativeSet(t, func(t *testing.T, s *instructionSet) {
		for _, c := range []Call{
			withLayouts(Call{Op: Sub, Rows: 1, Cols: long}, dense, scalar, nonUnitStride),
			withLayouts(Call{Op: Sub, Rows: long / 20, Cols: 20}, dense, dense, perRow),
			withLayouts(Call{Op: Uniform, Rows: 1, Cols: long}, dense, dense, scalar),
			withLayouts(Call{Op: Copy, Rows: 300, Cols: 600}, dense, columnMajor),
			withLayouts(Call{Op: Sum, Rows: 1, Cols: long}, dense, dense),
			withLayouts(Call{Op: Sum, Rows: long / 3, Cols: 3}, dense, columnMajor),
			withLayouts(Call{Op: Gather, Rows: 1, Cols: long, Depth: 5, Step: 4}, dense, scalar, dense),
			withLayouts(Call{Op: Gemm, Rows: 256, Cols: 256, Depth: 256}, dense, dense, dense),
		} {
			if p := s.link([]Call{c}); len(p.steps) < 2 {
				t.Errorf("%+v has no preemption point", c)
			}
			newFixture(c, newSeededRand(), drawEighths).assertMatchesPortable(t, s)
		}
	})
}

func TestRunConsumesThePrefetchRange(t *testing.T) {
	forEachNativeSet(t, func(t *testing.T, s *instructionSet) {
		f := newFixture(withLayouts(Call{Op: Add, Rows: 1, Cols: 1024}, dense, dense, dense), newSeededRand(), drawEighths)
		p := s.link([]Call{f.Call})
		var prefetch PrefetchRange
		prefetch.Set(f.bases[1].Ptr, 1536)
		for _, expected := range []int{512, 0, 0} {
			if err := p.Run(f.bases, &prefetch); err != nil || int(prefetch.end-prefetch.next) != expected {
				t.Errorf("got %v with %d bytes left, expected %d", err, int(prefetch.end-prefetch.next), expected)
			}
		}
	})
}

func TestIndexOutOfRange(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *instructionSet) {
		for _, op := range []Op{Gather, Scatter} {
			for _, index := range []layout{perRow, dense} {
				for _, invalid := range []int{-1, 3, 1 << 30} {
					c := Call{Op: op, Rows: 4, Cols: 9, Depth: 3, Step: 400, Label: "rows"}
					f := newFixture(withLayouts(c, dense, dense, index), newSeededRand(), drawEighths)
					*(*int)(f.element(f.matrices()[2], 2, 5)) = invalid
					p := s.link([]Call{f.Call})
					var got *IndexError
					if !errors.As(p.Run(f.bases, new(PrefetchRange)), &got) || *got != (IndexError{"rows", invalid, 3}) {
						t.Errorf("%v of index %d: got %v", op, invalid, got)
					}
				}
			}
		}
	})
}

func TestRunAllocatesNothing(t *testing.T) {
	forEachSet(t, func(t *testing.T, s *instructionSet) {
		calls := []Call{withLayouts(Call{Op: Gemm, Rows: 16, Cols: minRepackCols, Depth: 16}, dense, pageStride, dense)}
		for _, op := range append(listOps(elementwise, noise, reduction, indexing), Gemm) {
			calls = append(calls, withLayouts(Call{Op: op, Rows: 9, Cols: 9, Depth: 2}, dense, dense, dense, dense))
		}
		for _, c := range calls {
			f := newFixture(c, newSeededRand(), drawPositive)
			p := s.link([]Call{f.Call})
			if n := testing.AllocsPerRun(3, func() {
				Prefetch(f.bases[0].Ptr, 200)
				if err := p.Run(f.bases, new(PrefetchRange)); err != nil {
					t.Fatal(err)
				}
			}); n > 0 {
				t.Errorf("%v allocates %v times", c.Op, n)
			}
		}
	})
}

func TestRunRestoresTheFloatingPointMode(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	x := []float64{0x1p-520, 1}
	p := Link([]Call{{Op: Mul, Type: Float64, Rows: 1, Cols: 1, Dst: Operand{Offset: 8}}})
	if err := p.Run([]Base{baseOf(x)}, new(PrefetchRange)); err != nil {
		t.Fatal(err)
	}
	if runtime.GOARCH == "amd64" && selectedSet != &portable && x[1] != 0 {
		t.Errorf("the kernel's product is %v, expected 0 from flush-to-zero", x[1])
	}
	if x[0]*x[0] == 0 {
		t.Error("a product in Go was flushed to zero after Run")
	}
}
