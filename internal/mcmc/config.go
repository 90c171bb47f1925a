package mcmc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
)

// Config describes a chain. All its nodes belong to one graph.
type Config struct {
	Dynamics

	// Potential is V: a scalar, or a term for each row of the latents, which are then independent.
	Potential *ir.Node

	// Latent are the variables ξ of Potential. The chain keeps its own Position and never writes to them.
	Latent []*ir.Node

	// Start has the initial position of each latent. A nil slice or entry means the latent's own value.
	// With Chains, each chain has its own draws of the noise that Potential does not share.
	Start []*ir.Node

	// Scale has, for each latent, an approximate standard deviation that broadcasts to its shape. A nil slice or entry
	// is adapted if the step size is, and is otherwise 1.
	Scale []*ir.Node

	// Chains is the length of a new first axis of independent chains. With 0 there is one chain and no such axis.
	Chains int

	// PoolRows makes all rows share one adapted step size and scale, as is needed if each run has other examples.
	PoolRows bool

	// ZeroMomentum starts the chain with ρ = 0. Otherwise ρ is drawn, so that a start in equilibrium stays there.
	ZeroMomentum bool

	// Persistent says that Start holds the PersistentPosition of an earlier run.
	Persistent bool

	// CheckEachStep makes every step a checked step, even without a Metropolis correction.
	CheckEachStep bool

	// SkipRowCheck disables the test of row independence. RecheckRows repeats it periodically.
	SkipRowCheck, RecheckRows bool

	// ModelKey is the noise key of the model's own random nodes, or nil.
	ModelKey *ir.Node

	Seed uint64
}

// settings is a validated Config with its defaults applied, and what follows from it.
type settings struct {
	Config
	layout
	method           methodSpec
	restrictedDomain bool // a step can leave the domain of V
	adaptsFriction   bool
}

// resolveSettings fails if config is invalid.
func resolveSettings(config Config) *settings {
	if err := cmp.Or(config.validate(), validate.Optional("Chains", config.Chains)); err != nil {
		ir.Fail("%w", err)
	}
	config.validateNodes()
	s := &settings{Config: config, layout: newLayout(config)}
	s.restrictedDomain = hasRestrictedDomain(s.Potential, s.Latent)
	s.applyDefaults(s.restrictedDomain)
	s.method = methods[s.Method]
	s.adaptsFriction = config.Friction == 0 && s.method.fixedFriction == 0
	s.CheckEachStep = s.CheckEachStep || s.method.corrected
	s.checkMemory()
	return s
}

func (s *settings) adaptsStepSize() bool { return s.StepSize == 0 }

// chooseStepSizeShape gives δ an element for each row if adaptation or a divergence can change it.
func (s *settings) chooseStepSizeShape() ir.Shape {
	switch {
	case s.adaptsStepSize():
		return s.poolShape(s.rowShape)
	case s.CheckEachStep && !s.method.corrected:
		return s.rowShape
	}
	return nil
}

// validateNodes fails unless the types and shapes of the nodes agree.
func (c Config) validateNodes() {
	v := c.Potential
	switch {
	case v == nil:
		ir.Fail("the potential V is missing")
	case v.Type == ir.Int:
		ir.Fail("V must be float32 or float64, not %v", v.Type)
	case len(c.Latent) == 0:
		ir.Fail("there is no latent variable to sample")
	case v.Shape.Size() > 1 && v.Shape[0] != v.Shape.Size():
		ir.Fail("V has shape %v: it must be a scalar, or have one term for each row", v.Shape)
	}
	for i, x := range c.Latent {
		switch rowCount := v.Shape.Size(); {
		case x.Kind != ir.KindVar:
			ir.Fail("latent %d is computed from other nodes: it must be an input", i)
		case slices.Index(c.Latent, x) < i:
			ir.Fail("the latent %s is listed twice", x.Name)
		case x.Type != v.Type:
			ir.Fail("the latent %s is %v, but V is %v", x.Name, x.Type, v.Type)
		case !v.DependsOn(x):
			ir.Fail("V does not depend on the latent %s, so its distribution is improper", x.Name)
		case rowCount > 1 && (len(x.Shape) == 0 || x.Shape[0] != rowCount):
			ir.Fail("V has a term for each of %d rows, but the latent %s has shape %v: sum V to a scalar",
				rowCount, x.Name, x.Shape)
		}
	}
	c.validatePerLatent("start", c.Start)
	c.validatePerLatent("scale", c.Scale)
	for i, scale := range c.Scale {
		if scale != nil && scale.DependsOn(c.Latent...) {
			ir.Fail("the scale of %s must not depend on the latents", c.Latent[i].Name)
		}
	}
}

// validatePerLatent fails unless nodes is empty or has, for each latent, nil or a node that broadcasts to it.
func (c Config) validatePerLatent(role string, nodes []*ir.Node) {
	if len(nodes) != 0 && len(nodes) != len(c.Latent) {
		ir.Fail("there are %d latents, but %d nodes for their %s", len(c.Latent), len(nodes), role)
	}
	for i, n := range nodes {
		if x := c.Latent[i]; n != nil && (n.Type != x.Type || !canBroadcast(n.Shape, x.Shape)) {
			ir.Fail("the %s of %s is %v of shape %v, which does not fit %v of shape %v",
				role, x.Name, n.Type, n.Shape, x.Type, x.Shape)
		}
	}
}

// checkMemory fails if the chain's variables and snapshots would together exceed the memory limit.
// It runs before any of them is allocated, and counts in floats, which do not overflow.
func (s *settings) checkMemory() {
	const rowCopies = 8
	latentCopies, chainCount := 6.0, max(s.Chains, 1)
	if s.adaptsStepSize() {
		latentCopies = 12
	}
	elementCount := float64(chainCount) * float64(s.rowCount) * (latentCopies*float64(s.rowSize) + rowCopies)
	if err := ir.CheckMemory(elementCount * float64(s.dtype.Size())); err != nil {
		latents := mapIndexed(s.Latent, func(_ int, x *ir.Node) string { return x.Name + " (" + x.Describe() + ")" })
		ir.Fail("with Chains = %d, the state of %s %w", chainCount, strings.Join(latents, ", "), err)
	}
}

func canBroadcast(from, to ir.Shape) bool {
	isCompatible := func(a, b int) bool { return a == 1 || a == b }
	return len(from) <= len(to) && slices.EqualFunc(from.PadRank(len(to)), to, isCompatible)
}

// getOptional returns nodes[i], or nil if nodes is empty.
func getOptional(nodes []*ir.Node, i int) *ir.Node {
	if len(nodes) == 0 {
		return nil
	}
	return nodes[i]
}
