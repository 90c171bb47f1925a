package solvers

import (
	"cmp"
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/validate"
)

// A Rule turns a gradient estimate g into an update of θ. It is a Momentum, an Adam or a Stock.
type Rule interface{ rule() }

// Momentum is the heavy ball: v ← βv + g, then θ ← θ − αv.
type Momentum struct {
	Decay float64 // β; 0.9 by default
}

// Adam is the rule of Kingma and Ba, which scales each element's step by the size of its recent gradients.
type Adam struct {
	Beta1   float64 // β₁, the decay of the mean gradient; 0.9 by default
	Beta2   float64 // β₂, the decay of the mean squared gradient; 0.999 by default
	Epsilon float64 // ε, added to the root of the latter; 1e-8 by default
}

// Stock passes each gradient estimate to any gorgonia.Solver, whose own options then set the step size.
// It is slower than the other rules, and its state cannot be saved.
type Stock struct {
	Solver gorgonia.Solver
}

func (Momentum) rule() {}
func (Adam) rule()     {}
func (Stock) rule()    {}

// An updater is a Rule, instantiated for one solver.
type updater struct {
	// buildUpdate gives the new value of a parameter, the factor that multiplies a steady gradient in it,
	// and the changes to the rule's state.
	buildUpdate func(theta, g *ir.Node) (next, rate *ir.Node, stateUpdates []exec.Assign)

	// setStepSize prepares a step of size α, the tth since the state was cleared.
	setStepSize func(alpha float64, t int)

	// gain is how much further than αg the rule moves under a steady gradient.
	gain float64
}

func newUpdater(g *ir.Graph, rule Rule) updater {
	switch r := rule.(type) {
	case nil:
		return newGradientDescent(g)
	case Momentum:
		return r.updater(g)
	case Adam:
		return r.updater(g)
	}
	ir.Fail("Settings.Rule is a %T, but must be a Momentum, an Adam or a Stock", rule)
	return updater{}
}

func newGradientDescent(graph *ir.Graph) updater {
	alpha := newHostScalar(graph, "α")
	return updater{
		buildUpdate: func(theta, g *ir.Node) (*ir.Node, *ir.Node, []exec.Assign) {
			return ir.Sub(theta, ir.Mul(alpha.matchType(g), g)), alpha.matchType(g), nil
		},
		setStepSize: func(a float64, _ int) { alpha.set(a) },
		gain:        1,
	}
}

func (m Momentum) updater(graph *ir.Graph) updater {
	beta, u := decayOrDefault("Momentum.Decay", m.Decay, 0.9), newGradientDescent(graph)
	descend, gain := u.buildUpdate, 1/(1-beta)
	u.gain = gain
	u.buildUpdate = func(theta, g *ir.Node) (*ir.Node, *ir.Node, []exec.Assign) {
		velocity := theta.ZerosLike("velocity")
		v := ir.Add(ir.Scale(velocity, beta), g)
		next, alpha, _ := descend(theta, v)
		return next, ir.Scale(alpha, gain), []exec.Assign{{Dst: velocity, Src: v}}
	}
	return u
}

// updater keeps the moments as plain discounted sums, and leaves their factors 1 − β and the corrections for bias
// to two scalars. That saves a multiplication of each moment.
func (a Adam) updater(graph *ir.Graph) updater {
	beta1, beta2 := decayOrDefault("Adam.Beta1", a.Beta1, 0.9), decayOrDefault("Adam.Beta2", a.Beta2, 0.999)
	ir.FailOnError(validate.Optional("Adam.Epsilon", a.Epsilon))
	alpha, epsilon := newHostScalar(graph, "α"), newHostScalar(graph, "ε")
	return updater{
		buildUpdate: func(theta, g *ir.Node) (*ir.Node, *ir.Node, []exec.Assign) {
			first, second := theta.ZerosLike("first moment"), theta.ZerosLike("second moment")
			m := ir.Add(ir.Scale(first, beta1), g)
			v := ir.Add(ir.Scale(second, beta2), ir.Square(g))
			root := ir.Add(ir.Sqrt(v), epsilon.matchType(g))
			next := ir.Sub(theta, ir.Mul(alpha.matchType(g), ir.Div(m, root)))
			rate := ir.Div(ir.Scale(alpha.matchType(g), 1/(1-beta1)), root)
			return next, rate, []exec.Assign{{Dst: first, Src: m}, {Dst: second, Src: v}}
		},
		setStepSize: func(step float64, t int) {
			terms := func(beta float64) float64 { return (1 - math.Pow(beta, float64(t))) / (1 - beta) }
			root := math.Sqrt(terms(beta2))
			alpha.set(step * root / terms(beta1))
			epsilon.set(cmp.Or(a.Epsilon, 1e-8) * root)
		},
		gain: 1,
	}
}

func decayOrDefault(name string, beta, defaultValue float64) float64 {
	ir.FailOnError(validate.Fraction(name, beta))
	return cmp.Or(beta, defaultValue)
}

// A hostScalar is a number that the host sets before a step, kept in both float types.
type hostScalar struct{ float32Var, float64Var *ir.Node }

func newHostScalar(g *ir.Graph, name string) hostScalar {
	return hostScalar{g.Var(name, ir.Float32, nil), g.Var(name, ir.Float64, nil)}
}

func (s hostScalar) set(x float64) {
	*(*float32)(s.float32Var.Data), *(*float64)(s.float64Var.Data) = float32(x), x
}

// matchType is the scalar in the type of like.
func (s hostScalar) matchType(like *ir.Node) *ir.Node {
	if like.Type == ir.Float32 {
		return s.float32Var
	}
	return s.float64Var
}
