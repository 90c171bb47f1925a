package solvers

import (
	"context"
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/mcmc"
)

// A langevinEstimator is SAGD's estimator: it runs a chain in each step, and averages the gradient along it.
type langevinEstimator struct {
	noisyEstimator
	settings Langevin
	data     *dataset

	initialStates   []*ir.Node // where chains start: the latents' first values, or a table with a row for each example
	perExampleState bool       // initialStates is that table
	automaticBurnIn bool

	uncheckedPotential *ir.Node // V, until the independence of its rows has been tested for Workers

	sums         []*ir.Node // over the retained states
	inverseCount hostScalar // 1 over the number of those states
}

func newLangevinEstimator(m *model, l Langevin, seed uint64) *langevinEstimator {
	e := &langevinEstimator{
		noisyEstimator: newNoisyEstimator(m, estimate{}), settings: l.withDefaults(), data: m.data,
		automaticBurnIn: l.Length == 0 && l.Burn == 0, inverseCount: newHostScalar(m.graph, "1/K"),
	}
	l, e.latent = e.settings, m.lowerOutputs("Langevin.Latent", l.Latent)
	config := mcmc.Config{
		Dynamics:     mcmc.Dynamics(l.Dynamics),
		Potential:    m.substituteBatch(m.lowerNode("Langevin.Potential", l.Potential))[0],
		Latent:       e.latent,
		Start:        m.substituteBatch(m.lowerNodes("Langevin.Start", l.Start)...),
		Scale:        m.substituteBatch(m.lowerNodes("Langevin.Scale", l.Scale)...),
		PoolRows:     m.data != nil || l.Chains == Given || l.Start != nil,
		ZeroMomentum: l.Chains == Restart && l.Dynamics.Method == mcmc.Euler,
		Seed:         ^seed,
	}
	if m.comm != nil {
		e.checkRowShapes()
		e.uncheckedPotential = config.Potential
	}
	switch {
	case l.Chains == Restart && l.Start == nil:
		e.initialStates = zerosLike(e.latent, "ξ₀")
		config.Start = e.initialStates
	case l.Chains == Warm && m.data != nil && !slices.ContainsFunc(e.latent, m.data.lacksRows):
		e.perExampleState, config.Persistent = true, true
		e.initialStates = mapNodes(e.latent, func(x *ir.Node) *ir.Node {
			return m.data.addColumn("ξ", x.Type, ir.Shape{x.Shape.Size() / m.data.batchSize})
		})
		config.Start = zipNodes(reshapeLike, takeEach(e.initialStates, m.data.index), e.latent)
	}
	e.chain = mustValue(mcmc.New(config))
	return e
}

func reshapeLike(x, like *ir.Node) *ir.Node { return ir.Reshape(x, like.Shape) }

// meanOverChain is the mean of x over the retained states: g̃ = K⁻¹ Σ ∇f(θ; ξₖ), if x is ∇f.
func (e *langevinEstimator) meanOverChain(x *ir.Node) *ir.Node {
	if !x.DependsOn(e.latent...) {
		return x
	}
	sum := x.ZerosLike("sum")
	if e.settings.Exponent == 0 && e.countRetainedStates(e.settings.Length) == 1 {
		e.chainObservers = append(e.chainObservers, exec.Assign{Dst: sum, Src: e.chain.At(x)[0]})
		return sum
	}
	e.sums, e.chainObservers = append(e.sums, sum), append(e.chainObservers, accumulate(sum, e.chain.At(x)[0]))
	return ir.Mul(sum, e.inverseCount.matchType(x))
}

// countRetainedStates returns how many states enter the mean, in a chain of the given length.
func (e *langevinEstimator) countRetainedStates(length int) int {
	return (length - e.settings.Burn) / e.settings.Thin
}

// storeLatents writes the chain's last state to the latent nodes, and to the per-example table.
func (e *langevinEstimator) storeLatents() []exec.Assign {
	assigns := assignEach(e.latent, e.chain.Position)
	if e.perExampleState {
		old := takeEach(e.initialStates, e.data.index)
		changes := zipNodes(ir.Sub, zipNodes(reshapeLike, e.chain.PersistentPosition(), old), old)
		assigns = append(assigns, addRows(e.initialStates, e.data.index, e.data.maskDuplicates(changes))...)
	}
	return assigns
}

// prepareStep runs the chain of step t.
func (e *langevinEstimator) prepareStep(ctx context.Context, t int) error {
	isNew := t == 1 || e.chain.Steps == 0 // as it is after resharding
	if t == 1 || isNew && !e.perExampleState {
		for i, states := range e.initialStates {
			for rows := range slices.Chunk(states.Bytes(), len(e.latent[i].Bytes())) {
				copy(rows, e.latent[i].Bytes())
			}
		}
	}
	length, err := e.applyExponent(t)
	if err != nil {
		return err
	}
	count, thin := e.countRetainedStates(length), e.settings.Thin
	e.inverseCount.set(1 / float64(count))
	clearEach(e.sums)
	if err := e.beginChain(ctx, isNew); err != nil {
		return err
	}
	if err := e.chain.Run(ctx, length-count*thin, 0); err != nil {
		return err
	}
	if err := e.chain.Run(ctx, count*thin, thin); err != nil {
		return err
	}
	return e.checkRowIndependence()
}

// applyExponent sets δ for step t, and returns the chain's length.
func (e *langevinEstimator) applyExponent(t int) (length int, err error) {
	if e.settings.Exponent == 0 {
		return e.settings.Length, nil
	}
	factor := math.Pow(float64(t), e.settings.Exponent)
	if !e.chain.Adapts() {
		err = e.chain.SetStepSize(e.settings.Dynamics.StepSize / factor)
	}
	return int(min(math.Round(float64(e.settings.Length)*factor*factor), math.MaxInt32)), err
}

// beginChain starts or continues the chain, with its automatic burn-in. Begin may adapt the chain, which is more
// accurate at equilibrium, so a chain that continues has its burn-in first.
func (e *langevinEstimator) beginChain(ctx context.Context, isNew bool) error {
	restart := e.settings.Chains != Warm || e.perExampleState
	continues := !restart && !isNew
	if e.automaticBurnIn && continues {
		e.chain.Invalidate()
		if err := e.runBurnIn(ctx); err != nil {
			return err
		}
	}
	if err := e.chain.Begin(ctx, restart); err != nil || !e.automaticBurnIn || continues {
		return err
	}
	return e.runBurnIn(ctx)
}

// runBurnIn runs the chain until V has stopped falling. Under a log-concave density in r dimensions V has a variance
// of at most r, so at equilibrium a change of 4√r is rare.
func (e *langevinEstimator) runBurnIn(ctx context.Context) error {
	const stepsPerWindow, maxWindows = 10, 50
	previous, stableWindowsNeeded := 0.0, 1
	for window := 0; ; window++ {
		if err := e.chain.Evaluate(); err != nil {
			return err
		}
		potential := 0.0
		for row := range e.chain.Rows() {
			potential += e.chain.Potential().At(row)
		}
		if window > 0 {
			if stableWindowsNeeded--; math.Abs(potential-previous) > 4*math.Sqrt(float64(countElements(e.latent))) {
				stableWindowsNeeded = 2 // the end of the transient is too small to show in V
			}
		}
		if previous = potential; stableWindowsNeeded == 0 || window == maxWindows {
			return nil
		}
		if err := e.chain.Run(ctx, stepsPerWindow, 0); err != nil {
			return err
		}
	}
}
