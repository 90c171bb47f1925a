package gamma

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat/distuv"
)

// The integrals over z use the trapezoidal rule, whose error on smooth integrands with normal tails falls faster than
// any power of the step.
const (
	zLimit     = 10.0
	zNodeCount = 201
	zStep      = 2 * zLimit / (zNodeCount - 1)
)

var zGrid = floats.Span(make([]float64, zNodeCount), -zLimit, zLimit)

// Exact computes the likelihood and EM's Q function by quadrature.
//
// Both are sums of a smooth function of log x over the data. That function is interpolated on a fine grid, so their
// cost does not grow with the data.
type Exact struct {
	n, sum            float64
	logXGrid, weights []float64 // the grid, and the weight of each node in the sum
}

// NewExact returns the quadrature for the positive observations x.
func NewExact(x []float64) *Exact {
	const nodesPerUnit = 64
	weights := map[float64]float64{}
	for _, v := range x {
		position := math.Log(v) * nodesPerUnit
		node := math.Floor(position)
		u := position - node // The weights are those of cubic Lagrange interpolation through four nodes.
		weights[node-1] -= u * (u - 1) * (u - 2) / 6
		weights[node] += (u + 1) * (u - 1) * (u - 2) / 2
		weights[node+1] -= (u + 1) * u * (u - 2) / 2
		weights[node+2] += (u + 1) * u * (u - 1) / 6
	}
	e := &Exact{n: float64(len(x)), sum: floats.Sum(x)}
	for _, node := range slices.Sorted(maps.Keys(weights)) {
		e.logXGrid, e.weights = append(e.logXGrid, node/nodesPerUnit), append(e.weights, weights[node])
	}
	return e
}

// logJoint returns log p(x, z) + x at each node of z, as slope·log x + intercept.
func logJoint(p Params) (slope, intercept []float64) {
	slope, intercept = make([]float64, zNodeCount), make([]float64, zNodeCount)
	for j, z := range zGrid {
		k := p.shape(z)
		logGamma, _ := math.Lgamma(k)
		slope[j], intercept[j] = k-1, distuv.UnitNormal.LogProb(z)-logGamma
	}
	return slope, intercept
}

// LogLik returns the log-likelihood, with all its constants.
func (e *Exact) LogLik(p Params) float64 {
	slope, intercept := logJoint(p)
	joint := make([]float64, zNodeCount)
	total := e.n*math.Log(zStep) - e.sum
	for i, logX := range e.logXGrid {
		total += e.weights[i] * floats.LogSumExp(floats.AddScaledTo(joint, intercept, logX, slope))
	}
	return total
}

// Q returns θ ↦ Q(θ; θₖ), the mean of log p(x, z; θ) under p(z | x; θₖ).
func (e *Exact) Q(current Params) func(Params) float64 {
	slope, intercept := logJoint(current)
	joint, mass, massLogX := make([]float64, zNodeCount), make([]float64, zNodeCount), make([]float64, zNodeCount)
	for i, logX := range e.logXGrid {
		logMarginal := floats.LogSumExp(floats.AddScaledTo(joint, intercept, logX, slope))
		for j := range joint {
			w := e.weights[i] * math.Exp(joint[j]-logMarginal)
			mass[j] += w
			massLogX[j] += w * logX
		}
	}
	return func(p Params) float64 {
		slope, intercept := logJoint(p)
		return floats.Dot(slope, massLogX) + floats.Dot(intercept, mass) - e.sum
	}
}

// RunEM is [RunPublishedEM] with exact gradients.
func (e *Exact) RunEM(mSteps, updates int) []MStep {
	steps, from := make([]MStep, mSteps), InitialParams
	for k := range steps {
		steps[k], from = e.RunMStep(from, updates), Params{}
		for _, p := range steps[k].Updates {
			from.A += p.A / float64(updates)
			from.B += p.B / float64(updates)
		}
	}
	return steps
}

// RunMStep takes steps of exact gradient descent on −Q(θ; from)/n.
func (e *Exact) RunMStep(from Params, updates int) MStep {
	q := e.Q(from)
	meanQ := func(v []float64) float64 { return q(newParams(v)) / e.n }
	theta, step := []float64{from.A, from.B}, MStep{From: from}
	for t := 1; t <= updates; t++ {
		gradient := fd.Gradient(nil, meanQ, theta, &fd.Settings{Formula: fd.Central})
		floats.AddScaled(theta, stepSize/math.Sqrt(float64(t)), gradient)
		step.Updates = append(step.Updates, newParams(theta))
	}
	return step
}

// Maximise returns the maximum-likelihood estimate that has b ≥ 0, by the Nelder–Mead method.
func (e *Exact) Maximise() (Params, error) {
	problem := optimize.Problem{Func: func(v []float64) float64 { return -e.LogLik(newParams(v)) }}
	settings := optimize.Settings{Converger: &optimize.FunctionConverge{Absolute: 1e-8, Iterations: 30}}
	initial := []float64{InitialParams.A, InitialParams.B}
	result, err := optimize.Minimize(problem, initial, &settings, &optimize.NelderMead{})
	if err != nil {
		return Params{}, fmt.Errorf("maximising the exact likelihood: %w", err)
	}
	return Params{A: result.X[0], B: math.Abs(result.X[1])}, nil
}
