package mcmc

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A diagonalMetric has a scale for each element of each latent.
type diagonalMetric struct {
	state   *state
	scale   []*ir.Node
	adapted []int // the indices of the latents whose scale is adapted
}

// newDiagonalMetric uses the given scales. Missing ones start at 1, and are adapted if adapts is set.
func newDiagonalMetric(s *state, given []*ir.Node, adapts bool) *diagonalMetric {
	m := &diagonalMetric{state: s}
	for i, x := range s.Position {
		scale := getOptional(given, i)
		if scale == nil && adapts {
			scale, m.adapted = s.newVariable("scale", s.poolShape(x.Shape)).Fill(1), append(m.adapted, i)
		}
		m.scale = append(m.scale, cmp.Or(scale, x.Const(1)))
	}
	return m
}

func (m *diagonalMetric) drift(position, momentum []*ir.Node, t *ir.Node) []*ir.Node {
	displacement := m.scaleGradient(momentum, t) // L = Lᵀ
	return mapIndexed(position, func(i int, x *ir.Node) *ir.Node { return ir.Add(x, displacement[i]) })
}

func (m *diagonalMetric) scaleGradient(gradient []*ir.Node, t *ir.Node) []*ir.Node {
	return mapIndexed(gradient, func(i int, g *ir.Node) *ir.Node {
		return ir.Mul(ir.Mul(broadcastRows(t, m.state.Position[i]), m.scale[i]), g)
	})
}

func (m *diagonalMetric) buildAdaptation(gradient []*ir.Node, sampleWeight, updateWeight *ir.Node) metricAdaptation {
	a := metricAdaptation{maxStdDev: sampleWeight.Const(1), coversAllLatents: len(m.adapted) == len(m.scale)}
	for _, i := range m.adapted {
		scale := m.scale[i]
		positionVariance, addPosition := buildWelfordVariance(m.state.Position[i], sampleWeight)
		gradientVariance, addGradient := buildWelfordVariance(gradient[i], sampleWeight)
		a.accumulate = slices.Concat(a.accumulate, addPosition, addGradient)
		estimate := estimateScale(averageTo(positionVariance, scale.Shape), averageTo(gradientVariance, scale.Shape))
		a.update = append(a.update, assign(scale, interpolateScale(scale, estimate, updateWeight)))
		a.pool = append(a.pool, m.state.poolChains(scale)...)
		a.maxStdDev = ir.Max(a.maxStdDev, m.state.reduceRows(ir.ReduceMax, ir.Div(ir.Sqrt(positionVariance), scale)))
	}
	return a
}

// buildWelfordVariance returns a variable for the running variance of x, and Welford's update of it.
// A weight of 1 resets it.
func buildWelfordVariance(x, weight *ir.Node) (variance *ir.Node, update []exec.Assign) {
	mean, variance := x.ZerosLike("mean"), x.ZerosLike("variance")
	hasHistory := ir.Less(weight, x.Const(1))
	deviation := ir.Sub(x, mean)
	increment := ir.Mul(weight, deviation)
	next := ir.Mul(ir.Sub(x.Const(1), weight), ir.Add(variance, ir.Mul(increment, deviation)))
	return variance, []exec.Assign{
		assign(mean, ir.Select(hasHistory, ir.Add(mean, increment), x)),
		assign(variance, ir.Select(hasHistory, next, x.Const(0))),
	}
}

// estimateScale returns (Var ξ / Var ∇V)^¼. For independent Gaussians, that equals the standard deviation after any two
// distinct states. Where the gradient is constant, it returns a multiple of the standard deviation of ξ.
func estimateScale(positionVariance, gradientVariance *ir.Node) *ir.Node {
	const constantGradientGrowth = 30
	stdDev := ir.Sqrt(positionVariance)
	estimate := ir.Sqrt(ir.Div(stdDev, ir.Sqrt(gradientVariance)))
	return ir.Select(ir.Less(stdDev.Const(0), gradientVariance), estimate, ir.Scale(stdDev, constantGradientGrowth))
}

// interpolateScale moves log scale a fraction weight of the way to log estimate, if that is finite.
func interpolateScale(scale, estimate, weight *ir.Node) *ir.Node {
	const maxGrowth = 1000
	logRatio := ir.Log(ir.Min(ir.Div(estimate, scale), scale.Const(maxGrowth)))
	return ir.Select(ir.IsFinite(logRatio), ir.Mul(scale, ir.Exp(ir.Mul(weight, logRatio))), scale)
}

func (m *diagonalMetric) checkBounded() error {
	for _, i := range m.adapted {
		for j, scale := range m.scale[i].Floats() {
			if scale > MaxScale {
				cause := fmt.Sprintf("spreads without limit, to a scale of %.2g", scale)
				return m.state.newDivergenceError(m.state.Position[i].Name, m.scale[i], j, cause, warmupAdvice)
			}
		}
	}
	return nil
}

func (m *diagonalMetric) listStoredVariables() (variables []storedVariable) {
	for _, i := range m.adapted {
		variables = append(variables, withRange(minPositive, maxFinite, m.scale[i])...)
	}
	return variables
}
