package mcmc

import (
	"fmt"
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

const minPositive, maxFinite = math.SmallestNonzeroFloat64, math.MaxFloat64

// A storedVariable is a variable that later steps depend on, with the range in which successful steps keep it.
type storedVariable struct {
	node         *ir.Node
	lower, upper float64
}

func withRange(lower, upper float64, nodes ...*ir.Node) []storedVariable {
	return mapIndexed(nodes, func(_ int, n *ir.Node) storedVariable { return storedVariable{n, lower, upper} })
}

// listStoredVariables returns the variables of all the parts. Their order is part of the stored format.
func (c *Chain) listStoredVariables() []storedVariable {
	const below, above = 1 - 1e-6, 1 + 1e-6 // allow for rounding to float32
	stepSize := storedVariable{c.stepSize, c.settings.StepSize * below, c.settings.StepSize * above}
	friction := storedVariable{c.friction, c.settings.Friction * below, c.settings.Friction * above}
	if c.Adapts() {
		stepSize.lower, stepSize.upper, friction.lower = minPositive, maxFinite, minPositive
	} else if !c.settings.method.corrected { // divergences reduce the step size
		stepSize.lower = 0
	}
	return slices.Concat(
		withRange(-maxFinite, maxFinite, slices.Concat(c.Position, c.momentum, []*ir.Node{c.key})...),
		[]storedVariable{{c.kickFraction, 0.5, 1}, stepSize, friction},
		[]storedVariable{{c.rejectionSum, 0, float64(c.checkedStepCount)}, {c.divergenceCount, 0, maxFinite}},
		c.transition.listStoredVariables(), c.metric.listStoredVariables())
}

func (c *Chain) listStoredNodes() (nodes []*ir.Node) {
	for _, v := range c.listStoredVariables() {
		nodes = append(nodes, v.node)
	}
	return nodes
}

// UnmarshalValidated is UnmarshalBinary for data that no checksum covers. It also refuses a state that violates an
// invariant of the chain. It overwrites the Snapshot.
func (c *Chain) UnmarshalValidated(data []byte) error {
	c.Snapshot()
	if err := c.UnmarshalBinary(data); err != nil {
		return err
	}
	if err := c.checkInvariants(); err != nil {
		c.Rollback()
		return fmt.Errorf("the chain's state is damaged: %w", err)
	}
	return nil
}

// checkInvariants returns an error for the first value that no sequence of successful steps can produce.
func (c *Chain) checkInvariants() error {
	if min(c.checkedStepCount, c.retryCount, c.lastAdaptationStep, c.nextAdaptationStep, c.nextCheckStep) < 0 ||
		max(c.checkedStepCount, c.lastAdaptationStep) > c.Steps || c.midStep && !c.transition.startsMidStep() ||
		!(c.momentumLimit == 0 || c.momentumLimit >= momentumThreshold) {
		return fmt.Errorf("its counters are inconsistent: %+v", c.counters)
	}
	variables := c.listStoredVariables()
	if !c.Started { // a failed start may leave any position and momentum
		variables = variables[len(c.Position)+len(c.momentum):]
	}
	for _, v := range variables {
		for j, value := range v.node.Floats() {
			if !(value >= v.lower && value <= v.upper) {
				return fmt.Errorf("%s is %v, outside [%.4g, %.4g]", v.node.ElementName(j), value, v.lower, v.upper)
			}
		}
	}
	return nil
}
