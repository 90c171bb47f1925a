package exec

import (
	"bytes"
	"errors"
	"flag"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

var programCount = flag.Uint64("programs", 300, "the number of random programs on which each property is tested")

// assertAssignsClose compares the variables that two copies of one random program assigned.
func assertAssignsClose(t *testing.T, seed uint64, got, expected []Assign) {
	t.Helper()
	for i := range got {
		a, b := got[i].Dst.Floats(), expected[i].Dst.Floats()
		tolerance := map[ir.Type]float64{ir.Float32: 2e-3, ir.Float64: 1e-10}[got[i].Dst.Type]
		maxError := floats.Distance(a, b, math.Inf(1))
		if floats.HasNaN(a) || maxError > tolerance*(1+floats.Norm(b, math.Inf(1))) {
			t.Fatalf("seed %d: assignment %d of shape %v is off by %g", seed, i, got[i].Dst.Shape, maxError)
		}
	}
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustCompile(t *testing.T, assigns ...Assign) *Plan {
	t.Helper()
	p, err := Compile(assigns...)
	assertNoError(t, err)
	return p
}

func TestPlansAgreeWithTheReference(t *testing.T) {
	for seed := range *programCount {
		program, duplicate := newRandomProgram(seed), newRandomProgram(seed)
		got, expected := program.buildAssigns(), duplicate.buildAssigns()
		assertNoError(t, mustCompile(t, got...).Run())
		assertNoError(t, assignByReference(expected))
		assertAssignsClose(t, seed, got, expected)
		for i, v := range program.variables {
			assigned := slices.ContainsFunc(got, func(a Assign) bool { return a.Dst == v })
			if !assigned && !bytes.Equal(v.Bytes(), duplicate.variables[i].Bytes()) {
				t.Fatalf("seed %d: input %d was changed", seed, i)
			}
		}
	}
}

func TestLoopsAgreeWithPlans(t *testing.T) {
	for seed := range *programCount {
		program, duplicate := newRandomProgram(seed), newRandomProgram(seed)
		got, expected := program.buildAssigns(), duplicate.buildAssigns()
		half := len(got) / 2
		loop, err := CompileLoop(LoopSpec{program.variables[:1], [][]Assign{got[:half], got[half:]}})
		assertNoError(t, err)
		assertNoError(t, loop.Prepare())
		plans := []*Plan{mustCompile(t, expected[:half]...), mustCompile(t, expected[half:]...)}
		for _, body := range []int{1, 0, 1} {
			program.variables[0].Set(0, float64(body))
			duplicate.variables[0].Set(0, float64(body))
			assertNoError(t, loop.Run(body))
			assertNoError(t, plans[body].Run())
		}
		assertAssignsClose(t, seed, got, expected)
	}
}

func TestNestedLoopsAgreeWithPlans(t *testing.T) {
	for seed := range *programCount {
		program, duplicate := newRandomProgram(seed), newRandomProgram(seed)
		got, expected := program.buildAssigns(), duplicate.buildAssigns()
		third, last := (len(got)+1)/3, len(program.variables)-1
		varying := []*ir.Node{program.variables[0], program.variables[last]}
		for _, a := range got {
			varying = append(varying, a.Dst)
		}
		inner, outer, err := CompileNestedLoops(
			LoopSpec{program.variables[:1], [][]Assign{got[:third]}},
			LoopSpec{varying, [][]Assign{got[third : 2*third], got[2*third:]}})
		assertNoError(t, err)
		assertNoError(t, outer.Prepare())
		plans := []*Plan{
			mustCompile(t, expected[:third]...), mustCompile(t, expected[third:2*third]...),
			mustCompile(t, expected[2*third:]...),
		}
		for round := range 2 {
			program.variables[last].Set(0, float64(round))
			duplicate.variables[last].Set(0, float64(round))
			assertNoError(t, errors.Join(inner.Prepare(), inner.Run(0), outer.Run(0), outer.Run(1)))
			assertNoError(t, errors.Join(plans[0].Run(), plans[1].Run(), plans[2].Run()))
		}
		assertAssignsClose(t, seed, got, expected)
	}
}

func TestOnlyTheFirstOuterBodyReusesInnerInvariants(t *testing.T) {
	calls := 0
	triple := &ir.CustomCall{Do: func(dst unsafe.Pointer, args []unsafe.Pointer) error {
		calls, *(*float64)(dst) = calls+1, 3**(*float64)(args[0])
		return nil
	}}
	x := new(ir.Graph).Var("x", ir.Float64, nil).Fill(1)
	y, tripled := x.ZerosLike("y"), triple.Apply(ir.Float64, nil, x)
	inner, outer, err := CompileNestedLoops(
		LoopSpec{Bodies: [][]Assign{{{y, ir.Add(y, tripled)}}}}, LoopSpec{Bodies: [][]Assign{{{x, tripled}}, {{x, tripled}}}})
	assertNoError(t, err)
	assertNoError(t, errors.Join(outer.Prepare(), inner.Prepare(), inner.Run(0), inner.Run(0), outer.Run(0)))
	if calls != 1 || y.At(0) != 6 || x.At(0) != 3 {
		t.Errorf("%d calls gave %v and %v, expected 1, 6 and 3", calls, y.At(0), x.At(0))
	}
	if assertNoError(t, outer.Run(1)); x.At(0) != 9 {
		t.Errorf("the second body gave %v, expected 9", x.At(0))
	}
}

// buildNetworkStep is a step of gradient descent on a network that is large enough for threads and tiled products.
func buildNetworkStep(seed uint64, rows int) (assigns []Assign) {
	s := newRandomProgram(seed)
	s.variables = nil
	h := s.randomVariable(ir.Shape{rows, 70})
	for _, width := range []int{300, 50, 1} {
		w, b := s.randomVariable(ir.Shape{h.Shape[1], width}), s.randomVariable(ir.Shape{width})
		h = ir.Map(kernel.Tanh, ir.Add(ir.Scale(ir.MatMul(h, w), 0.1), b))
	}
	for i, g := range ir.Grad(ir.Square(h), s.variables...) {
		assigns = append(assigns, Assign{s.variables[i], ir.Sub(s.variables[i], ir.Scale(g, 0.01))})
	}
	return assigns
}

func TestNetworkAgreesWithTheReference(t *testing.T) {
	for seed := range uint64(2) {
		got, expected := buildNetworkStep(seed, 203), buildNetworkStep(seed, 203)
		assertNoError(t, mustCompile(t, got...).Run())
		assertNoError(t, assignByReference(expected))
		assertAssignsClose(t, seed, got, expected)
	}
}

func TestBitsDoNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	compare := func(label string, n uint64, build func() []Assign) {
		var expected []byte
		for _, threads := range []int{1, 2, 7} {
			runtime.GOMAXPROCS(threads)
			assigns := build()
			assertNoError(t, mustCompile(t, assigns...).Run())
			var got []byte
			for _, a := range assigns {
				got = append(got, a.Dst.Bytes()...)
			}
			if expected != nil && !bytes.Equal(got, expected) {
				t.Fatalf("%s %d: %d threads give other bits than one", label, n, threads)
			}
			expected = got
		}
	}
	for seed := range *programCount {
		compare("seed", seed, func() []Assign { return newRandomProgram(seed).buildAssigns() })
	}
	// On few threads, tiles of up to 128 rows hold several partial sums. The last may be short, or missing.
	for seed, rows := range []uint64{1, 32, 48, 61, 64, 72, 90, 121, 128, 181, 256, 421, 601, 841} {
		compare("rows", rows, func() []Assign { return buildNetworkStep(uint64(seed), int(rows)) })
	}
}

func TestPlansRunFromSeveralGoroutines(t *testing.T) {
	results := make([][]Assign, 4)
	var all sync.WaitGroup
	for i := range results {
		results[i] = buildNetworkStep(1, 256)
		p := mustCompile(t, results[i]...)
		all.Go(func() {
			for range 30 {
				if err := p.Run(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	for _, r := range results[1:] {
		if !bytes.Equal(r[1].Dst.Bytes(), results[0][1].Dst.Bytes()) {
			t.Error("equal plans gave different results")
		}
	}
}

func TestRunAllocatesNothingAndLeavesNoGoroutine(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	p := mustCompile(t, buildNetworkStep(1, 256)...)
	if n := testing.AllocsPerRun(20, func() { assertNoError(t, p.Run()) }); n > 0 {
		t.Errorf("a run makes %g allocations", n)
	}
	if len(sharedPool.workers) == 0 {
		t.Fatal("the plan started no worker")
	}
	for slices.ContainsFunc(sharedPool.workers, func(h *worker) bool { return h.state.Load() != exited }) {
		time.Sleep(time.Millisecond) // a worker that never exits fails by the test's timeout
	}
}

func TestAssignmentsAreSimultaneous(t *testing.T) {
	var g ir.Graph
	a, b := g.Var("a", ir.Float64, ir.Shape{2, 2}), g.Var("b", ir.Float64, ir.Shape{2, 2})
	c := a.ZerosLike("c")
	copy(ir.Elements[float64](a), []float64{1, 2, 3, 4})
	copy(ir.Elements[float64](b), []float64{5, 6, 7, 8})
	copy(ir.Elements[float64](c), []float64{0, 1, 0, 0})
	assertNoError(t, mustCompile(t, Assign{a, b}, Assign{b, a}, Assign{c, ir.Transpose(c, 1, 0)}).Run())
	expected := []float64{5, 6, 7, 8, 1, 2, 3, 4, 0, 0, 1, 0}
	if got := slices.Concat(a.Floats(), b.Floats(), c.Floats()); !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestOneRowOfATableIsReadAndUpdatedInPlace(t *testing.T) {
	var g ir.Graph
	table, i := g.Var("table", ir.Float64, ir.Shape{3, 2}).Fill(1), g.Var("i", ir.Int, ir.Shape{1, 1})
	row := ir.Gather(table, i, 0, "rows")
	double := Assign{table, ir.Add(table, ir.Scatter(row, i, 0, table.Shape, "rows"))}
	loop, err := CompileLoop(LoopSpec{[]*ir.Node{i}, [][]Assign{{double}}})
	assertNoError(t, err)
	assertNoError(t, loop.Prepare())
	for _, index := range []float64{2, 0, 2} {
		i.Set(0, index)
		assertNoError(t, loop.Run(0))
	}
	if got, expected := table.Floats(), []float64{2, 2, 1, 1, 4, 4}; !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestAnIndexOutOfRangeIsNamed(t *testing.T) {
	for _, indices := range []int{1, 5, 100_000} {
		var g ir.Graph
		index := g.Var("index", ir.Int, ir.Shape{indices})
		index.Set(indices-1, 3)
		picked := ir.Take(g.Var("table", ir.Float32, ir.Shape{3}), index, 0, "herds")
		var got *kernel.IndexError
		err := mustCompile(t, Assign{picked.ZerosLike(""), picked}).Run()
		if !errors.As(err, &got) || *got != (kernel.IndexError{Label: "herds", Index: 3, Len: 3}) {
			t.Errorf("%d indices: got %v", indices, err)
		}
	}
}

func TestMisuseIsAnError(t *testing.T) {
	var g ir.Graph
	x, unbound := g.Var("x", ir.Float64, nil), g.Input("y", ir.Float64, nil)
	for expected, assigns := range map[string][]Assign{
		"y has no value":      {{x, unbound}},
		"x is assigned twice": {{x, x}, {x, x}},
		"only a variable":     {{ir.Exp(x), x}},
		"of shape (2)":        {{x, ir.Expand(x, ir.Shape{2})}},
	} {
		p, err := Compile(assigns...)
		if err == nil {
			err = p.Run()
		}
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}
