package mcmc

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/sagd-go/sagd/internal/ir"
)

const storedDirectory = "../../langevinsampler/testdata/version1/"

// chainValues is every stored value of a chain, with the keys of expected.json.
type chainValues struct {
	Started, WarmupDone, RowsChecked, MidStep bool

	StepCount, CheckedStepCount, RetryCount               int
	LastAdaptationStep, NextAdaptationStep, NextCheckStep int

	NoiseKey                  int
	MomentumLimit, Kick       float64
	Position, Momentum, Scale [][]float64

	StepSize, Friction, RejectionSum, DivergenceCount, PersistentUniform []float64
}

func readValues(c *Chain) chainValues {
	v := chainValues{
		Started: c.Started, WarmupDone: c.WarmupDone, RowsChecked: c.rowsChecked, MidStep: c.midStep,
		StepCount: c.Steps, CheckedStepCount: c.checkedStepCount, RetryCount: c.retryCount,
		LastAdaptationStep: c.lastAdaptationStep, NextAdaptationStep: c.nextAdaptationStep,
		NextCheckStep: c.nextCheckStep,
		NoiseKey:      ir.Elements[int](c.key)[0], MomentumLimit: c.momentumLimit, Kick: c.kickFraction.At(0),
		StepSize: c.stepSize.Floats(), Friction: c.friction.Floats(),
		RejectionSum: c.rejectionSum.Floats(), DivergenceCount: c.divergenceCount.Floats(),
	}
	for i, x := range c.Position {
		v.Position, v.Momentum = append(v.Position, x.Floats()), append(v.Momentum, c.momentum[i].Floats())
	}
	for _, scale := range c.metric.listStoredVariables() {
		v.Scale = append(v.Scale, scale.node.Floats())
	}
	if m, ok := c.transition.(metropolis); ok {
		v.PersistentUniform = m.persistentUniform.Floats()
	}
	return v
}

type storedConfig struct {
	Method                   Method
	StepSize                 float64
	Float32, ScalarPotential bool
}

// newChain returns a chain with the layout of a stored sampler. The values of V do not affect the layout.
func (s storedConfig) newChain(t *testing.T) *Chain {
	g, dtype := new(ir.Graph), ir.Float64
	if s.Float32 {
		dtype = ir.Float32
	}
	x, rate := g.Var("x", dtype, ir.Shape{2, 2}), g.Var("rate", dtype, ir.Shape{2})
	v := ir.Add(ir.Reshape(ir.Sum(x, 1), rate.Shape), rate)
	if s.ScalarPotential {
		v = ir.Reshape(ir.Sum(v, 0), nil)
	}
	if s.Method == Auto && s.StepSize == 0 {
		s.Method = Metropolis
	}
	c, err := New(Config{
		Dynamics: Dynamics{Method: s.Method, StepSize: s.StepSize}, Potential: v, Latent: []*ir.Node{x, rate},
		Chains: 2, CheckEachStep: true,
	})
	assertNoError(t, err)
	return c
}

func TestVersion1StatesDecodeToTheValuesThatWereSaved(t *testing.T) {
	var cases []struct {
		File   string
		Config storedConfig
		State  chainValues
	}
	data, err := os.ReadFile(storedDirectory + "expected.json")
	assertNoError(t, err)
	assertNoError(t, json.Unmarshal(data, &cases))
	if len(cases) != 24 {
		t.Fatalf("expected.json has %d cases, expected 24", len(cases))
	}
	for _, c := range cases {
		data, err := os.ReadFile(storedDirectory + c.File)
		assertNoError(t, err)
		restored := c.Config.newChain(t)
		assertNoError(t, restored.UnmarshalValidated(data))
		if actual := readValues(restored); !reflect.DeepEqual(actual, c.State) {
			t.Errorf("%s decodes to\n%+v, expected\n%+v", c.File, actual, c.State)
		}
	}
}

// A sampler leaves some counters at zero, and a solver does not.
func TestEveryCounterIsStoredUnderItsVersion1Name(t *testing.T) {
	saved, restored := storedConfig{}.newChain(t), storedConfig{}.newChain(t)
	saved.counters = counters{true, true, 1, true, true, 2, 3, 4, 5, 6, 7}
	data, err := saved.MarshalBinary()
	assertNoError(t, err)
	assertNoError(t, restored.UnmarshalBinary(data))
	if restored.counters != saved.counters {
		t.Errorf("restored %+v, expected %+v", restored.counters, saved.counters)
	}
	for name := range strings.FieldsSeq(
		"Started Warm RowsChecked Paused Steps Counted Replayed Tuned NextTune NextCheck Limit") {
		if !bytes.Contains(data, append([]byte{byte(len(name))}, name...)) {
			t.Errorf("the gob has no field %s", name)
		}
	}
}

func TestImpossibleValuesAreRefused(t *testing.T) {
	data, err := os.ReadFile(storedDirectory + "metropolis-float64-adapted.state")
	assertNoError(t, err)
	for message, damage := range map[string]func(*Chain){
		"counters":        func(c *Chain) { c.Steps = -c.Steps },
		"x[0,1,1] is NaN": func(c *Chain) { c.Position[0].Set(3, math.NaN()) },
		"ρ[0,0] is +Inf":  func(c *Chain) { c.momentum[1].Set(0, math.Inf(1)) },
		"δ[0,0] is -0.5":  func(c *Chain) { c.stepSize.Set(0, -0.5) },
		"γ[0,0] is 8":     func(c *Chain) { c.friction.Set(0, 8) },
		"scale[0,0] is 0": func(c *Chain) { c.metric.(*diagonalMetric).scale[1].Set(0, 0) },

		"persistent uniform[0,0] is 2": func(c *Chain) { c.transition.(metropolis).persistentUniform.Set(0, 2) },
		"rejection sum[0,0] is 100":    func(c *Chain) { c.rejectionSum.Set(0, 100) },
	} {
		source, target := storedConfig{}.newChain(t), storedConfig{}.newChain(t)
		assertNoError(t, source.UnmarshalBinary(data))
		damage(source)
		damaged, err := source.MarshalBinary()
		assertNoError(t, err)
		expected := readValues(target)
		if err := target.UnmarshalValidated(damaged); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("the error is %v, expected %q", err, message)
		}
		if !reflect.DeepEqual(readValues(target), expected) {
			t.Errorf("%s: the refused state changed the chain", message)
		}
	}
}
