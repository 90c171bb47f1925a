package solvers

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
)

// require returns the value of a call that must not fail.
func require[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDense[T ops.Element](data []T, shape ...int) *tensor.Dense {
	return tensor.New(tensor.WithShape(shape...), tensor.WithBacking(data))
}

func assertClose(t testing.TB, what string, actual, expected []float64, tolerance float64) {
	t.Helper()
	if len(actual) != len(expected) || floats.HasNaN(actual) || !(floats.Distance(actual, expected, math.Inf(1)) <= tolerance) {
		t.Errorf("%s is %v, expected %v within %g", what, actual, expected, tolerance)
	}
}

func assertErrorContains(t *testing.T, err error, substrings ...string) {
	t.Helper()
	for _, w := range substrings {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Errorf("the error is %v, expected one with %q", err, w)
		}
	}
}

// methods makes each of the solvers for finite sums.
var methods = map[string]func(Problem, Settings) (*Solver, error){
	"SGD":  func(p Problem, s Settings) (*Solver, error) { return NewSGD(p, &s) },
	"SVRG": func(p Problem, s Settings) (*Solver, error) { return NewSVRG(p, &SVRGSettings{Settings: s}) },
	"SAGA": func(p Problem, s Settings) (*Solver, error) { return NewSAGA(p, &SAGASettings{Settings: s}) },
}

var exactMethods = []string{"SVRG", "SAGA"}

// A regression is data for a linear model with the penalty λ‖w‖²/2, and a reference implementation in plain Go.
type regression struct {
	n, d     int
	x, y     []float64
	lambda   float64
	logistic bool // with y = ±1; otherwise least squares
}

func newRegression(n, d int, lambda float64, logistic bool, seed uint64) *regression {
	random := rand.New(rand.NewPCG(seed, 0))
	r := &regression{n: n, d: d, lambda: lambda, logistic: logistic}
	for range n {
		y := random.NormFloat64()
		for j := range d {
			x := random.NormFloat64()
			r.x, y = append(r.x, x), y+x/float64(j+1)
		}
		if logistic {
			y = math.Copysign(1, y)
		}
		r.y = append(r.y, y)
	}
	return r
}

func (r *regression) row(i int) []float64 { return r.x[i*r.d:][:r.d] }

// loss is that of one example, with its first two derivatives in x·w.
func (r *regression) loss(i int, w []float64) (value, slope, curvature float64) {
	u, y := floats.Dot(r.row(i), w), r.y[i]
	if !r.logistic {
		return (u - y) * (u - y) / 2, u - y, 1
	}
	p := 1 / (1 + math.Exp(y*u))
	return math.Log1p(math.Exp(-y * u)), -y * p, p * (1 - p)
}

// gradient is that of one example's loss, without the penalty.
func (r *regression) gradient(i int, w []float64) []float64 {
	_, slope, _ := r.loss(i, w)
	return floats.ScaleTo(make([]float64, r.d), slope, r.row(i))
}

func (r *regression) meanGradient(w []float64) []float64 {
	g := make([]float64, r.d)
	for i := range r.n {
		floats.AddScaled(g, 1/float64(r.n), r.gradient(i, w))
	}
	return g
}

func (r *regression) objective(w []float64) float64 {
	sum := 0.0
	for i := range r.n {
		value, _, _ := r.loss(i, w)
		sum += value
	}
	return sum/float64(r.n) + r.lambda*floats.Dot(w, w)/2
}

func (r *regression) hessian(w []float64) *mat.SymDense {
	h := mat.NewSymDense(r.d, nil)
	for j := range r.d {
		h.SetSym(j, j, r.lambda)
	}
	for i := range r.n {
		_, _, curvature := r.loss(i, w)
		h.SymRankOne(h, curvature/float64(r.n), mat.NewVecDense(r.d, r.row(i)))
	}
	return h
}

// optimum uses Newton's method.
func (r *regression) optimum() []float64 {
	w := make([]float64, r.d)
	for range 20 {
		g := r.meanGradient(w)
		floats.AddScaled(g, r.lambda, w)
		var step mat.VecDense
		require(0, step.SolveVec(r.hessian(w), mat.NewVecDense(r.d, g)))
		floats.Sub(w, step.RawVector().Data)
	}
	return w
}

// problem is the regression in batches of m, and the memory of its parameter.
func (r *regression) problem(m int) (Problem, []float64) {
	g, theta := gorgonia.NewGraph(), make([]float64, r.d)
	w := ops.Input(g, "w", theta, r.d)
	x, y := ops.Zeros(g, "x", tensor.Float64, m, r.d), ops.Zeros(g, "y", tensor.Float64, m)
	loss := ops.Div(ops.Square(ops.Sub(ops.MatMul(x, w), y)), 2)
	if r.logistic {
		loss = ops.Softplus(ops.Neg(ops.Mul(y, ops.MatMul(x, w))))
	}
	return Problem{
		Cost:   ops.Add(ops.Mean(loss), ops.Mul(r.lambda/2, ops.Sum(ops.Square(w)))),
		Params: gorgonia.Nodes{w},
		Data:   []Feed{{x, newDense(r.x, r.n, r.d)}, {y, newDense(r.y, r.n)}},
	}, theta
}

// quadraticProblem is the cost ‖θ − centre‖²/2 with no data, and the memory of θ, which starts at 0.
func quadraticProblem(centre ...float64) (Problem, []float64) {
	g, theta := gorgonia.NewGraph(), make([]float64, len(centre))
	x := ops.Input(g, "theta", theta, len(theta))
	cost := ops.Div(ops.Sum(ops.Square(ops.Sub(x, ops.Input(g, "centre", centre, len(theta))))), 2)
	return Problem{Cost: cost, Params: gorgonia.Nodes{x}}, theta
}

// paramValues copies the parameters, one after another.
func paramValues(params gorgonia.Nodes) (all []float64) {
	for _, p := range params {
		switch data := p.Value().Data().(type) {
		case float64:
			all = append(all, data)
		case []float64:
			all = slices.Concat(all, data)
		case []float32:
			for _, x := range data {
				all = append(all, float64(x))
			}
		}
	}
	return all
}
