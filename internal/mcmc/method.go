package mcmc

import (
	"cmp"
	"fmt"

	"github.com/sagd-go/sagd/internal/validate"
)

// Method selects the transition. Package langevinsampler describes each.
type Method uint8

// The methods. Auto is BAOAB, or Metropolis if the step size is adapted and V has a restricted domain.
const (
	Auto Method = iota
	BAOAB
	Euler
	Metropolis
	HMC
)

// methods is the only code that distinguishes the methods. A new one needs a constant, an entry here and a file.
var methods = [...]methodSpec{
	Auto: {name: "Auto"}, BAOAB: baoabSpec, Euler: eulerSpec, Metropolis: metropolisSpec, HMC: hmcSpec,
}

// A methodSpec holds a method's constructor, and the properties that the other parts depend on.
type methodSpec struct {
	name          string // part of the stored format
	newTransition func(*hamiltonian) transition

	corrected           bool    // each step ends in a Metropolis test
	hasTrajectory       bool    // Leapfrogs may be set, and Friction may not
	fixedFriction       float64 // the default γ, if the method needs one that is not adapted
	targetRejectionRate float64 // of step-size adaptation
	stabilityCondition  string  // appended to the advice to lower StepSize
}

func (m Method) String() string {
	if int(m) >= len(methods) {
		return fmt.Sprintf("Method(%d)", m)
	}
	return methods[m].name
}

// Dynamics has the fields of langevinsampler.Dynamics, which documents them and converts to it.
type Dynamics struct {
	Method    Method
	StepSize  float64
	Friction  float64
	Leapfrogs int
	Warmup    int
}

// validate returns an error for the first invalid setting.
func (d Dynamics) validate() error {
	switch {
	case int(d.Method) >= len(methods):
		return fmt.Errorf("unknown %v", d.Method)
	case d.Leapfrogs > 0 && !methods[d.Method].hasTrajectory:
		return fmt.Errorf("the Method is %v and Leapfrogs is %d, but only HMC takes Leapfrogs", d.Method, d.Leapfrogs)
	case d.Friction > 0 && methods[d.Method].hasTrajectory:
		return fmt.Errorf("the Friction is %v, but %v has none: each step redraws the momentum", d.Friction, d.Method)
	}
	return cmp.Or(validate.Optional("StepSize", d.StepSize), validate.Optional("Friction", d.Friction),
		validate.Optional("Leapfrogs", d.Leapfrogs), validate.Optional("Warmup", d.Warmup))
}

// applyDefaults chooses Metropolis for an adapted chain on a restricted domain. The gradient is unbounded near the
// boundary, so at any step size an uncorrected step that ends there is followed by an arbitrarily long one.
func (d *Dynamics) applyDefaults(restrictedDomain bool) {
	if d.Method == Auto && d.StepSize == 0 && restrictedDomain {
		d.Method = Metropolis
	}
	d.Method = cmp.Or(d.Method, BAOAB)
	d.Friction = cmp.Or(d.Friction, methods[d.Method].fixedFriction, 0.5)
	d.Leapfrogs = cmp.Or(d.Leapfrogs, 5)
	if d.StepSize == 0 {
		d.Warmup = cmp.Or(d.Warmup, 200)
	}
}
