package emalgo

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/validate"
)

// A signSymmetry says what the log joint does when an unconstrained coordinate changes its sign.
type signSymmetry struct {
	isScale         bool   // every term is unchanged, once the reflected latent variables have changed sign too
	reflected       []bool // for each latent variable
	needsPositive   bool   // the log joint is undefined just below zero, as for a standard deviation
	isDefinedAtZero bool
}

// findSignSymmetry tests coordinate j at a random perturbation of an iterate. The data may be symmetric by chance, as
// when every group has the same counts, so the test compares individual terms and not modes or sums.
func (f *fit) findSignSymmetry(state *iterate, j int) (signSymmetry, error) {
	if f.coordinates.bounds[j] != bijector.Unbounded {
		return signSymmetry{}, nil
	}
	test := symmetryTest{sparsity: f.terms.sparsity, coordinate: j}
	test.point = probePoint{slices.Clone(state.u), f.joint.fromRowLayout(state.mode)}
	random := rand.New(rand.NewPCG(f.settings.Seed, 2))
	for k := range test.point.u {
		test.point.u[k] += 0.01 * (1 + random.Float64()) * f.coordinates.units[k]
	}
	for i := range test.point.z {
		test.point.z[i] *= 1 + 0.01*random.Float64()
		test.point.z[i] += 0.01 * random.Float64() * f.getConditionalStdDev(state, i)
	}
	magnitude := math.Abs(state.u[j]) + 0.1*f.coordinates.units[j]
	reflected, isScale := test.findReflection(magnitude, f.model)
	tiny := 1e-9 * magnitude
	isUndefinedBelow := !validate.IsFinite(floats.Sum(test.evaluateTerms(-tiny, test.point.z)))
	isUndefinedAbove := !validate.IsFinite(floats.Sum(test.evaluateTerms(tiny, test.point.z)))
	isUndefinedAtZero := !validate.IsFinite(floats.Sum(test.evaluateTerms(0, test.point.z)))
	if test.err != nil {
		return signSymmetry{}, test.err
	}
	counts := convertSlice([]bool{!isScale, isUndefinedBelow, isUndefinedAbove, isUndefinedAtZero}, collective.BoolToFloat)
	err := f.comm.AllReduce(counts)
	return signSymmetry{counts[0] == 0, reflected, counts[1] > 0 && counts[2] == 0, counts[3] == 0}, err
}

// getConditionalStdDev returns the conditional standard deviation of latent variable i in the Laplace approximation.
func (f *fit) getConditionalStdDev(state *iterate, i int) float64 {
	slot, width := f.joint.slots[i], f.joint.width
	return state.factor[slot*width+slot%width]
}

// A symmetryTest evaluates the terms at a probe point with one coordinate replaced. It keeps its first error.
type symmetryTest struct {
	sparsity   *sparsityDetector
	point      probePoint
	coordinate int
	err        error
}

// evaluate returns the terms, and the gradient in z of their sum with generic weights.
func (t *symmetryTest) evaluate(value float64, z []float64) (terms, gradient []float64) {
	p := t.sparsity
	t.point.u[t.coordinate] = value
	if t.err == nil {
		allTerms := slices.Repeat([]bool{true}, len(p.weight.data))
		gradient, t.err = p.evaluateDerivative(probePoint{t.point.u, z}, p.backward, p.weight, allTerms)
	}
	if t.err != nil {
		return nil, nil
	}
	return slices.Clone(p.backward.getOutput(1)), slices.Clone(gradient)
}

func (t *symmetryTest) evaluateTerms(value float64, z []float64) []float64 {
	terms, _ := t.evaluate(value, z)
	return terms
}

// findReflection returns the latent variables that must change sign with the coordinate, if it is a scale.
func (t *symmetryTest) findReflection(magnitude float64, m Model) (reflected []bool, isScale bool) {
	reflected = make([]bool, len(t.point.z))
	expected := t.evaluateTerms(magnitude, t.point.z)
	isSymmetric := func() bool {
		return validate.IsFinite(floats.Sum(expected)) &&
			slices.EqualFunc(expected, t.evaluateTerms(-magnitude, negateMarked(t.point.z, reflected)), isClose)
	}
	if isSymmetric() {
		return reflected, true // It enters through its square or its absolute value.
	}

	// A factor of latent variables has no effect where they are zero, except on their gradient.
	zeros := make([]float64, len(reflected))
	terms, gradient := t.evaluate(magnitude, zeros)
	otherTerms, otherGradient := t.evaluate(-2*magnitude, zeros)
	if t.err != nil || !slices.EqualFunc(terms, otherTerms, isClose) {
		return nil, false
	}
	for i := range reflected {
		reflected[i] = !isClose(gradient[i], otherGradient[i])
	}
	if isSymmetric() {
		return reflected, true
	}

	// An element without observations may be tied to the others by its prior, as in a time series.
	rest := reflected
	for _, node := range m.Latent {
		if slices.Contains(rest[:getSize(node)], true) {
			copy(rest, slices.Repeat([]bool{true}, getSize(node)))
		}
		rest = rest[getSize(node):]
	}
	return reflected, isSymmetric()
}

// negateMarked returns a copy of z in which the marked elements have the opposite sign.
func negateMarked(z []float64, reflected []bool) []float64 {
	z = slices.Clone(z)
	for i, isReflected := range reflected {
		if isReflected {
			z[i] = -z[i]
		}
	}
	return z
}

// isClose reports whether a and b are equal up to rounding, or both NaN.
func isClose(a, b float64) bool {
	return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) < 1e-12*math.Abs(a)
}
