package integration

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/logpdf"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/emalgo"
	"github.com/sagd-go/sagd/langevinsampler"
	"github.com/sagd-go/sagd/solvers"
)

const checkedRowCount, checkedBatchSize = 240, 10

// simulateBinaryRows returns a covariate and a response of 0 or 1.
func simulateBinaryRows() (x, y []float64) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range checkedRowCount {
		x, y = append(x, random.NormFloat64()), append(y, float64(i%2))
	}
	return x, y
}

// A modelFault is a change to a logistic regression, with a part of the error message that it must cause.
type modelFault struct {
	expected       string
	corrupt        func(x, y []float64)
	columnResponse bool
	combine        func(prior, terms *gorgonia.Node) *gorgonia.Node // only a log-density is checked for these
}

var modelFaults = map[string]modelFault{
	"NaN covariate":   {expected: "x[137] is NaN", corrupt: func(x, _ []float64) { x[137] = math.NaN() }},
	"infinite x":      {expected: "x[4] is +Inf", corrupt: func(x, _ []float64) { x[4] = math.Inf(1) }},
	"column response": {expected: "combines y of shape", columnResponse: true},
	"coded 1 and 2": {expected: "y[1] is 2", corrupt: func(_, y []float64) {
		for i := range y {
			y[i]++
		}
	}},
	"repeated prior": {expected: "counts Sum(logpdf.Normal(u, 0, 1)) (a scalar)",
		combine: func(prior, terms *gorgonia.Node) *gorgonia.Node { return ops.Sum(ops.Add(ops.Sum(prior), terms)) }},
	"mean": {expected: "use Sum instead of Mean",
		combine: func(prior, terms *gorgonia.Node) *gorgonia.Node { return ops.Add(ops.Sum(prior), ops.Mean(terms)) }},
}

// faultyModel has the parameter w and the latent intercept u. Its inputs hold all the rows, or a batch from feeds.
type faultyModel struct {
	logJoint       *gorgonia.Node
	params, latent gorgonia.Nodes
	feeds          []solvers.Feed
}

func newFaultyModel(fault modelFault, rowCount int) faultyModel {
	xs, ys := simulateBinaryRows()
	if fault.corrupt != nil {
		fault.corrupt(xs, ys)
	}
	shape := []int{rowCount}
	if fault.columnResponse {
		shape = append(shape, 1)
	}
	g := gorgonia.NewGraph()
	x, y := ops.Input(g, "x", xs[:rowCount]), ops.Input(g, "y", ys[:rowCount], shape...)
	w, u := ops.Scalar(g, "w", 0.1), ops.Zeros(g, "u", gorgonia.Float64, 1)
	prior, terms := logpdf.Normal(u, 0, 1), logpdf.BernoulliLogit(y, ops.Add(ops.Mul(w, x), u))
	m := faultyModel{params: gorgonia.Nodes{w}, latent: gorgonia.Nodes{u}}
	m.logJoint = ops.Add(ops.Sum(prior), ops.Sum(terms))
	if fault.combine != nil {
		m.logJoint = fault.combine(prior, terms)
	}
	m.feeds = []solvers.Feed{
		{Input: x, Examples: tensor.New(tensor.WithBacking(xs))}, {Input: y, Examples: tensor.New(tensor.WithBacking(ys))},
	}
	return m
}

func assertFaultIsNamed(t *testing.T, err error, packageName string, fault modelFault) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), packageName+": ") || !strings.Contains(err.Error(), fault.expected) ||
		strings.Count(err.Error(), packageName+": ") != 1 || strings.Contains(err.Error(), "StepSize") {
		t.Errorf("got the error %v, expected one from %s with %q", err, packageName, fault.expected)
	}
}

func TestFitNamesModelFaults(t *testing.T) {
	for name, fault := range modelFaults {
		t.Run(name, func(t *testing.T) {
			m := newFaultyModel(fault, checkedRowCount)
			_, err := emalgo.Fit(t.Context(), emalgo.Model{LogJoint: m.logJoint, Params: m.params, Latent: m.latent}, nil)
			assertFaultIsNamed(t, err, "emalgo", fault)
		})
	}
}

func TestSamplerAndAnnealerNameModelFaults(t *testing.T) {
	for name, fault := range modelFaults {
		t.Run(name, func(t *testing.T) {
			m := newFaultyModel(fault, checkedRowCount)
			sampler, err := langevinsampler.New(ops.Neg(m.logJoint), m.latent, nil)
			if err == nil {
				err = sampler.Run(t.Context(), 10)
			}
			assertFaultIsNamed(t, err, "langevinsampler", fault)

			base := langevinsampler.Base{
				LogDensity: ops.Sum(logpdf.Normal(m.latent[0], 0, 1)),
				Draw:       gorgonia.Nodes{ops.Normal(m.logJoint.Graph(), gorgonia.Float64, 1)},
			}
			annealer, err := langevinsampler.NewAnnealer(ops.Neg(m.logJoint), m.latent, base,
				&langevinsampler.AnnealSettings{Temperatures: 10})
			if err == nil {
				_, err = annealer.Run(t.Context())
			}
			assertFaultIsNamed(t, err, "langevinsampler", fault)
		})
	}
}

func TestSolversNameModelFaults(t *testing.T) {
	constructors := map[string]func(p solvers.Problem, latent gorgonia.Nodes) (*solvers.Solver, error){
		"SGD":  func(p solvers.Problem, _ gorgonia.Nodes) (*solvers.Solver, error) { return solvers.NewSGD(p, nil) },
		"SVRG": func(p solvers.Problem, _ gorgonia.Nodes) (*solvers.Solver, error) { return solvers.NewSVRG(p, nil) },
		"SAGA": func(p solvers.Problem, _ gorgonia.Nodes) (*solvers.Solver, error) { return solvers.NewSAGA(p, nil) },
		"SAGD": func(p solvers.Problem, latent gorgonia.Nodes) (*solvers.Solver, error) {
			return solvers.NewSAGD(p, solvers.Langevin{Latent: latent, Potential: p.Cost}, nil)
		},
	}
	for method, construct := range constructors {
		for name, fault := range modelFaults {
			if fault.combine != nil && method != "SAGD" {
				continue
			}
			t.Run(method+"/"+name, func(t *testing.T) {
				m := newFaultyModel(fault, checkedBatchSize)
				solver, err := construct(solvers.Problem{Cost: ops.Neg(m.logJoint), Params: m.params, Data: m.feeds}, m.latent)
				if err == nil {
					_, err = solver.Solve(t.Context())
				}
				assertFaultIsNamed(t, err, "solvers", fault)
			})
		}
	}
}
