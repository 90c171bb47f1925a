package mcmc

import (
	"errors"
	"math"
	"slices"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

func assertNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLatent(rowCount int) *ir.Node { return new(ir.Graph).Var("x", ir.Float64, ir.Shape{rowCount}) }

func quadraticPotential(x *ir.Node, lambda float64) *ir.Node { return ir.Scale(ir.Square(x), lambda/2) }

// compileWithSum compiles a chain on v, with a variable that sums f over the observed states.
func compileWithSum(t testing.TB, v, x, f *ir.Node, config Config) (*Chain, *ir.Node) {
	t.Helper()
	config.Potential, config.Latent = v, []*ir.Node{x}
	c, err := New(config)
	assertNoError(t, err)
	sum := f.ZerosLike("sum")
	assertNoError(t, c.Compile([]exec.Assign{{Dst: sum, Src: ir.Add(sum, c.At(f)[0])}}))
	return c, sum
}

// runUpdate runs the chain for one update of SAGD.
func runUpdate(t testing.TB, c *Chain, restart bool, stepCount, thin int) {
	t.Helper()
	assertNoError(t, c.Begin(t.Context(), restart))
	assertNoError(t, c.Run(t.Context(), stepCount, thin))
}

// assertMean compares independent sums of count terms with the mean of a term, allowing for a relative bias.
func assertMean(t *testing.T, sums *ir.Node, count int, expected, bias float64) {
	t.Helper()
	mean, sd := stat.MeanStdDev(sums.Floats(), nil)
	mean, stdErr := mean/float64(count), sd/float64(count)/math.Sqrt(float64(sums.Shape.Size()))
	if !(math.Abs(mean-expected) <= 4.5*stdErr+bias*expected) {
		t.Errorf("the mean is %.5g ± %.2g, expected %.5g", mean, stdErr, expected)
	}
}

func TestEulerMatchesThePublishedRecurrence(t *testing.T) {
	const gamma, steps = 2.0, 7
	x := newLatent(1).Fill(0.8)
	c, sum := compileWithSum(t, ir.Exp(x), x, x, Config{
		Dynamics: Dynamics{Method: Euler, StepSize: 1, Friction: gamma}, ZeroMomentum: true,
	})
	eta := x.ZerosLike("η")
	draw, err := exec.Compile(assign(eta, c.noise[0]))
	assertNoError(t, err)
	for _, delta := range []float64{0.1, 0.03} {
		assertNoError(t, c.SetStepSize(delta))
		assertNoError(t, c.Begin(t.Context(), true))
		sum.Fill(0)
		key := (&ir.Snapshot{Vars: []*ir.Node{c.key}}).Save()
		xi, rho, total := 0.8, 0.0, 0.0
		for range steps {
			c.key.Advance()
			assertNoError(t, draw.Run())
			total += xi
			xi, rho = xi+delta*rho, (1-gamma*delta)*rho-delta*math.Exp(xi)+math.Sqrt(2*gamma*delta)*eta.At(0)
		}
		key.Restore()
		assertNoError(t, c.Run(t.Context(), steps, 1))
		if math.Abs(c.Position[0].At(0)-xi) > 1e-12 || math.Abs(sum.At(0)-total) > 1e-12 {
			t.Errorf("δ = %v: ξ is %v and the sum %v, expected %v and %v",
				delta, c.Position[0].At(0), sum.At(0), xi, total)
		}
	}
}

func TestAdaptedEulerReportsTheStepSizeThatItUses(t *testing.T) {
	x := newLatent(2)
	c, _ := compileWithSum(t, quadraticPotential(x, 1), x, x, Config{Dynamics: Dynamics{Method: Euler}})
	c.stepSize.Set(1, 2) // large enough for the limit to apply
	used := c.stepSize.ZerosLike("used")
	plan, err := exec.Compile(assign(used, c.transition.(euler).buildStepSize()))
	assertNoError(t, err)
	assertNoError(t, plan.Run())
	if actual, expected := c.StepSizes(), used.Floats(); !slices.Equal(actual, expected) {
		t.Errorf("StepSizes returns %v, expected %v", actual, expected)
	}
}

func TestUncheckedAndCheckedBAOABAgree(t *testing.T) {
	var ends [2][]float64
	for i := range ends {
		x := newLatent(5).Fill(1)
		config := Config{Dynamics: Dynamics{StepSize: 0.3}, CheckEachStep: i == 1}
		c, _ := compileWithSum(t, quadraticPotential(x, 2), x, x, config)
		runUpdate(t, c, false, 10, 0)
		assertNoError(t, c.Evaluate())
		runUpdate(t, c, false, 300, 7)
		ends[i] = c.Position[0].Floats()
	}
	if !slices.EqualFunc(ends[0], ends[1], func(a, b float64) bool { return math.Abs(a-b) < 1e-10 }) {
		t.Errorf("unchecked steps end at %v, and checked steps at %v", ends[0], ends[1])
	}
}

// countCalls returns x through an identity op that counts how often it runs forwards and backwards.
func countCalls(x *ir.Node, forward, backward *int) *ir.Node {
	newCountingCopy := func(count *int) func(unsafe.Pointer, []unsafe.Pointer) error {
		return func(dst unsafe.Pointer, args []unsafe.Pointer) error {
			*count++
			copy(unsafe.Slice((*float64)(dst), x.Shape.Size()), unsafe.Slice((*float64)(args[0]), x.Shape.Size()))
			return nil
		}
	}
	backwardOp := &ir.CustomCall{Do: newCountingCopy(backward)}
	op := &ir.CustomCall{Do: newCountingCopy(forward), Pullback: func(_ []*ir.Node, _, g *ir.Node) []*ir.Node {
		return []*ir.Node{backwardOp.Apply(g.Type, g.Shape, g)}
	}}
	return op.Apply(x.Type, x.Shape, x)
}

func TestAStepCostsOneGradient(t *testing.T) {
	var forward, backward int
	x := newLatent(1)
	y := countCalls(x, &forward, &backward)
	one := ir.Shift(ir.Scale(y, 0), 1)
	c, sum := compileWithSum(t, quadraticPotential(y, 1), x, one, Config{Dynamics: Dynamics{StepSize: 0.1}})
	runUpdate(t, c, true, 20, 0)
	forward, backward = 0, 0
	runUpdate(t, c, true, 20, 5)
	if forward != 20 || backward != 20 || sum.At(0) != 4 {
		t.Errorf("20 steps ran %d times forwards and %d backwards, and observed %v states", forward, backward,
			sum.At(0))
	}
}

func TestAnnealingEvaluatesOneGradientPerLeapfrogStep(t *testing.T) {
	const temperatures, leapfrogs = 10, 3
	var forward, backward int
	x := newLatent(1)
	draw := ir.Noise(kernel.Normal, x.Type, x.Shape, x.Graph.Var("key", ir.Int, nil))
	a, err := NewAnnealer(Config{
		Dynamics: Dynamics{StepSize: 0.3, Leapfrogs: leapfrogs}, Chains: 1,
		Potential: quadraticPotential(countCalls(x, &forward, &backward), 4), Latent: []*ir.Node{x},
		Start: []*ir.Node{draw},
	}, quadraticPotential(x, 1), temperatures, math.Sqrt)
	assertNoError(t, err)
	_, err = a.Run(t.Context(), false, func(int, int) {})
	assertNoError(t, err)
	if expected := 1 + (temperatures-1)*leapfrogs; forward != expected || backward != expected {
		t.Errorf("V ran %d times forwards and %d backwards, expected %d", forward, backward, expected)
	}
}

func TestWarmChainFollowsAStiffeningTarget(t *testing.T) {
	for _, config := range []Config{
		{}, {PoolRows: true}, {Dynamics: Dynamics{Method: HMC}}, {Dynamics: Dynamics{Method: Euler}},
	} {
		x := newLatent(200)
		lambda := x.Graph.Var("λ", x.Type, nil)
		v := ir.Mul(quadraticPotential(x, 1), lambda)
		c, sum := compileWithSum(t, v, x, v, config)
		for k := range 300 {
			lambda.Set(0, math.Pow(1e4, min(float64(k)/100, 1)))
			if k == 200 {
				sum.Fill(0)
			}
			runUpdate(t, c, false, 10, 1)
		}
		bias := 0.0
		if config.Method == Euler {
			bias = 0.03
		}
		assertMean(t, sum, 1000, 0.5, bias)
	}
}

func TestRestartFromAGivenDrawAndScale(t *testing.T) {
	for bias, d := range map[float64]Dynamics{0: {StepSize: 0.4}, 0.03: {Method: Euler, StepSize: 0.05}} {
		x := newLatent(2000)
		sigma, key := x.ZerosLike("σ").Fill(1e-3), x.Graph.Var("key", ir.Int, nil)
		start := ir.Mul(sigma, ir.Noise(kernel.Normal, x.Type, x.Shape, key))
		v := quadraticPotential(ir.Div(x, sigma), 1)
		c, sum := compileWithSum(t, v, x, v, Config{
			Dynamics: d, Start: []*ir.Node{start}, Scale: []*ir.Node{sigma},
		})
		for k := range 20 {
			key.Advance()
			sigma.Fill(math.Pow(10, float64(k-10)))
			runUpdate(t, c, true, 10, 10)
		}
		assertMean(t, sum, 20, 0.5, bias)
	}
}

func TestAdaptedUncheckedStepsAreReplayedInsideTheDomain(t *testing.T) {
	x := newLatent(200).Fill(1)
	c, sum := compileWithSum(t, ir.Sub(x, ir.Log(x)), x, x, Config{Dynamics: Dynamics{Method: BAOAB}})
	for range 200 {
		runUpdate(t, c, false, 10, 1)
		if minimum := slices.Min(c.Position[0].Floats()); !(minimum > 0) {
			t.Fatalf("a row is at %v", minimum)
		}
	}
	if c.retryCount == 0 {
		t.Error("no segment was replayed")
	}
	assertMean(t, sum, 2000, 2, 0.05)
}

func TestDivergenceNamesItsStep(t *testing.T) {
	for name, c := range map[string]struct {
		v                func(*ir.Node) *ir.Node
		start, step      float64
		earliest, latest int
	}{
		"slow growth": {func(x *ir.Node) *ir.Node { return quadraticPotential(x, 21) }, 0, 0.1, 100, 2000},
		"explosion":   {func(x *ir.Node) *ir.Node { return quadraticPotential(x, 1e4) }, 0, 0.1, 3, 6},
		"domain":      {func(x *ir.Node) *ir.Node { return ir.Sub(x, ir.Log(x)) }, 1, 0.9, 2, 300},
	} {
		x := newLatent(3).Fill(c.start)
		config := Config{Dynamics: Dynamics{Method: Euler, StepSize: c.step}, ZeroMomentum: true}
		chain, _ := compileWithSum(t, c.v(x), x, x, config)
		var err error
		for k := 0; k < 1000 && err == nil; k++ {
			assertNoError(t, chain.Begin(t.Context(), false))
			err = chain.Run(t.Context(), 10, 1)
		}
		var diverged *DivergenceError
		if !errors.As(err, &diverged) || diverged.Step < c.earliest || diverged.Step > c.latest {
			t.Errorf("%s: %v", name, err)
		}
		if findNonFinite(chain.Position[0]) >= 0 {
			t.Errorf("%s: the chain is left at %v", name, chain.Position[0].Floats())
		}
	}
}

func TestUpdatesResumeWithTheSameBits(t *testing.T) {
	var chains [2]*Chain
	for i := range chains {
		x := newLatent(4)
		chains[i], _ = compileWithSum(t, ir.Sub(ir.Exp(x), x), x, x, Config{})
	}
	for range 7 {
		runUpdate(t, chains[0], false, 10, 2)
	}
	saved, err := chains[0].MarshalBinary()
	assertNoError(t, err)
	assertNoError(t, chains[1].UnmarshalBinary(saved))
	for range 50 {
		runUpdate(t, chains[0], false, 10, 2)
		runUpdate(t, chains[1], false, 10, 2)
	}
	if a, b := chains[0].Position[0].Floats(), chains[1].Position[0].Floats(); !slices.Equal(a, b) {
		t.Errorf("the uninterrupted chain ends at %v, and the resumed one at %v", a, b)
	}
}

func TestAnUpdateAllocatesNothing(t *testing.T) {
	for _, d := range []Dynamics{{}, {Method: Euler, StepSize: 0.1}, {Method: HMC}} {
		x := newLatent(100)
		c, _ := compileWithSum(t, quadraticPotential(x, 1), x, x, Config{Dynamics: d})
		if n := testing.AllocsPerRun(1, func() {
			for range 50 {
				runUpdate(t, c, false, 10, 5)
			}
		}); n > 0 {
			t.Errorf("%v allocates %v times", d.Method, n)
		}
	}
}

// BenchmarkStep is one observed step on 100 independent Gaussians, where the chain's own work dominates.
func BenchmarkStep(b *testing.B) {
	for _, method := range []Method{Euler, BAOAB, Metropolis} {
		b.Run(method.String(), func(b *testing.B) {
			x := newLatent(100)
			config := Config{Dynamics: Dynamics{Method: method, StepSize: 0.1}}
			c, _ := compileWithSum(b, quadraticPotential(x, 1), x, x, config)
			runUpdate(b, c, false, 2, 1)
			b.ResetTimer()
			assertNoError(b, c.Run(b.Context(), b.N, 1))
		})
	}
}

// Runs of two steps, each from a fresh momentum, would leave the variance at 1/(1 − δ²/4) = 1.19.
func TestPersistentChainIsExactOnAGaussian(t *testing.T) {
	const rowCount = 20_000
	x := newLatent(rowCount)
	saved := x.ZerosLike("saved")
	c, sum := compileWithSum(t, quadraticPotential(x, 1), x, ir.Square(x),
		Config{Dynamics: Dynamics{StepSize: 0.8, Friction: 0.1}, Start: []*ir.Node{saved}, Persistent: true})
	save, err := exec.Compile(exec.Assign{Dst: saved, Src: c.PersistentPosition()[0]})
	assertNoError(t, err)
	for range 20 {
		sum.Fill(0)
		runUpdate(t, c, true, 2, 2)
		assertNoError(t, save.Run())
	}
	if actual := stat.Mean(sum.Floats(), nil); math.Abs(actual-1) > 4*math.Sqrt(2.0/rowCount) {
		t.Errorf("the variance is %v, expected 1", actual)
	}
}

// Unchecked steps put this mean at 5 to 40, since a few of them end near the pole at 0.
func TestDefaultChainIsUnbiasedNearAPole(t *testing.T) {
	const updateCount = 400
	for _, poolRows := range []bool{false, true} {
		x := newLatent(200)
		saved := x.ZerosLike("saved").Fill(3)
		c, sum := compileWithSum(t, ir.Sub(x, ir.Scale(ir.Log(x), 2)), x, x,
			Config{Start: []*ir.Node{saved}, Persistent: true, PoolRows: poolRows})
		save, err := exec.Compile(exec.Assign{Dst: saved, Src: c.PersistentPosition()[0]})
		assertNoError(t, err)
		for range updateCount {
			runUpdate(t, c, true, 3, 3)
			assertNoError(t, save.Run())
		}
		assertMean(t, sum, updateCount, 3, 0)
	}
}

func TestOnlyFunctionsOfTheLatentRestrictTheDomain(t *testing.T) {
	x := newLatent(3)
	y := x.ZerosLike("y")
	for v, expected := range map[*ir.Node]bool{
		ir.Softplus(ir.Mul(x, ir.Log(y))): false, ir.Div(ir.Exp(x), y): false, ir.Select(ir.Less(x, y), x, y): false,
		ir.Log(ir.Add(x, y)): true, ir.Div(y, x): true, ir.Sqrt(x): true,
		ir.Select(ir.Less(x, y), x, x.Const(math.Inf(1))): true,
	} {
		if hasRestrictedDomain(v, []*ir.Node{x}) != expected {
			t.Errorf("%v: expected %v", v.Op, expected)
		}
	}
}
