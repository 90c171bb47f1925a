package emalgo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/validate"
)

// A solution is a fit linearised in its coordinates, from which the delta method gives all the estimates.
// Its exported fields are stored in the JSON of a Result.
type solution struct {
	params, latent gorgonia.Nodes // nil after json.Unmarshal

	Inputs            []inputDescription `json:"Inputs"`
	Values            floatVector        `json:"Values"`   // of the elements of the parameters
	Jacobian          floatMatrix        `json:"Jacobian"` // of the Values, with a row for each coordinate
	Covariance        floatMatrix        `json:"Covariance"`
	Noise             floatMatrix        `json:"Noise"`     // the Monte Carlo covariance
	Scale             floatVector        `json:"Scale"`     // of each coordinate, in which Null is measured
	Null              floatMatrix        `json:"Null"`      // the directions in which the likelihood is constant
	Divergent         floatMatrix        `json:"Divergent"` // those in which its maximum is at infinity
	Limits            floatMatrix        `json:"Limits"`    // the Values at two distances towards that maximum
	HasActiveBoundary bool               `json:"HasActiveBoundary"`
}

// An inputDescription identifies a node of Params or Latent outside its graph.
type inputDescription struct {
	Name     string `json:"Name"`
	Size     int    `json:"Size"`
	IsLatent bool   `json:"IsLatent"`
}

// newSolution linearises the parameters at u, with the covariance of q.
func (f *fit) newSolution(q *quadraticModel, u []float64) (*solution, error) {
	c, variable := f.coordinates, f.newVariable("u", len(u))
	copy(variable.data, u)
	compiled := f.compileValues(f.buildJacobian(c.buildParams(f.graphBuilder, variable.node), variable))
	if err := compiled.run(); err != nil {
		return nil, err
	}
	covariance, mcCovariance, step := q.computeCovariance(), q.computeStepCovariance(), q.computeNewtonStep()
	for j, se := range q.computeStdErrs() {
		if se > 0 { // Add the second-order error of Newton's step, and the rounding of the draws to float32.
			stepError := step.AtVec(j)*step.AtVec(j)/se + 1e-7*se
			if !q.iterate.divergence.includesCoordinate(j) {
				mcCovariance.SetSym(j, j, mcCovariance.At(j, j)+stepError*stepError)
			}
		}
	}
	s := &solution{
		params: f.model.Params, latent: f.model.Latent, Values: c.computeParams(u), Scale: q.iterate.scale,
		Jacobian:   copyRows(mat.NewDense(len(u), len(c.elements), compiled.getOutput(0))),
		Covariance: copyRows(covariance), Noise: copyRows(mcCovariance),
		HasActiveBoundary: slices.Contains(q.activeBounds, true),
	}
	for k, n := range slices.Concat(s.params, s.latent) {
		s.Inputs = append(s.Inputs, inputDescription{n.Name(), getSize(n), k >= len(s.params)})
	}
	for _, v := range q.nullSpace {
		s.Null = append(s.Null, v.RawVector().Data)
	}
	if d := q.iterate.divergence; d != nil {
		for _, v := range d.directions {
			s.Divergent = append(s.Divergent, v.RawVector().Data)
		}
		for _, distance := range []float64{1e6, 1e12} {
			far := floats.AddScaledTo(make([]float64, len(u)), u, distance, d.ray.RawVector().Data)
			s.Limits = append(s.Limits, c.computeParams(far))
		}
	}
	return s, nil
}

// Derive estimates each element of a node that is a function of the parameters, with a standard error by the delta
// method. It uses the estimates in r, whatever the Params hold by now. The node may be in any graph. A Result that
// json.Unmarshal has read finds its parameters by name, in the graph of the node.
//
// A node that is computed from a latent variable or from a random node is rejected.
func (r *Result) Derive(node *gorgonia.Node) ([]Estimate, error) {
	if r == nil || r.solution == nil || node == nil {
		return nil, errors.New("emalgo: Derive needs a node, and a Result with standard errors that Fit returned")
	}
	estimates, err := r.solution.derive(node)
	if err != nil {
		return nil, fmt.Errorf("emalgo: Derive: %w", err)
	}
	return estimates, nil
}

func (s *solution) derive(node *gorgonia.Node) ([]Estimate, error) {
	if err := ops.Err(node); err != nil {
		return nil, err
	}
	params, latent, err := s.findInputs(node)
	if err != nil {
		return nil, err
	}
	if err := checkDeterministic(node, latent); err != nil {
		return nil, err
	}
	b := newGraphBuilder(context.Background(), 0)
	values, change := b.newVariable("values", len(s.Values)), b.newVariable("change", len(s.Scale))
	jacobian := ops.Const(b.g, s.Jacobian.toDense().RawMatrix().Data, len(s.Scale), len(s.Values))
	theta := ops.Add(values.node, ops.MatMul(change.node, jacobian))
	args, offset := ops.Args{}, 0
	for k, param := range params {
		if param != nil {
			args[param] = ops.Reshape(ops.Slice(theta, 0, offset, offset+getSize(param)), param.Shape()...)
		}
		offset += s.Inputs[k].Size
	}
	y := ops.In(b.g, ops.Call(node, args))
	compiled := b.compileValues(y, b.buildJacobian(y, change))

	var results [][]Estimate
	for _, point := range append(floatMatrix{s.Values}, s.Limits...) {
		copy(values.data, point)
		if err := compiled.run(); err != nil {
			return nil, err
		}
		gradients := mat.NewDense(len(s.Scale), getSize(y), compiled.getOutput(1))
		results = append(results, s.applyDeltaMethod(compiled.getOutput(0), gradients))
	}
	estimates := results[0]
	for i := range estimates {
		e := &estimates[i]
		if e.Kind == AtInfinity && len(s.Limits) > 0 {
			*e = takeLimit(*e, results[1][i], results[2][i])
		}
		if e.Name = formatElementName(node, i); math.IsNaN(e.Value) {
			return nil, fmt.Errorf("%s is NaN at the estimates", e.Name)
		}
	}
	return estimates, nil
}

// takeLimit returns the limit of a function of parameters that go to infinity if it is finite, as that of exp(s) is
// for s → −∞, and otherwise e. The other estimates are of the same function at increasing distances.
func takeLimit(e, far, limit Estimate) Estimate {
	switch {
	case !(math.Abs(limit.Value-far.Value) <= 1e-3*math.Abs(far.Value-e.Value)) || !validate.IsFinite(limit.Value):
		return e
	case limit.Kind == Regular && limit.StdErr > 1e-6*math.Abs(limit.Value-e.Value):
		return limit
	}
	return Estimate{Value: limit.Value, Kind: AtBoundary}
}

// findInputs returns the Params and the Latent nodes. Without the original nodes it searches the graph of node by name,
// and a parameter that is not there is nil.
func (s *solution) findInputs(node *gorgonia.Node) (params, latent gorgonia.Nodes, err error) {
	if s.params != nil {
		return s.params, s.latent, nil
	}
	byName := map[string]*gorgonia.Node{}
	l := lower.New()
	if _, err := l.Node(node); err != nil {
		return nil, nil, err
	}
	for _, n := range l.Inputs() {
		byName[n.Name()] = n
	}
	for _, input := range s.Inputs {
		switch n := byName[input.Name]; {
		case n != nil && getSize(n) != input.Size:
			return nil, nil, fmt.Errorf("%q has %d elements, but had %d in the fit", input.Name, getSize(n), input.Size)
		case !input.IsLatent:
			params = append(params, n)
		case n != nil:
			latent = append(latent, n)
		}
	}
	return params, latent, nil
}

// checkDeterministic rejects a node that is computed from a random node or from one of the latent nodes.
func checkDeterministic(node *gorgonia.Node, latent gorgonia.Nodes) (err error) {
	defer ir.Catch(&err)
	l := lower.New()
	if random := findRandomNode(l, node); random != nil {
		return fmt.Errorf("%s is computed from the random %s, so it is not a function of the parameters alone",
			lower.Name(node), lower.Name(random))
	}
	for _, n := range l.Inputs() {
		if slices.Contains(latent, n) {
			return fmt.Errorf("%s depends on the latent variable %q, so it is not a function of the parameters alone",
				lower.Name(node), n.Name())
		}
	}
	return nil
}

// estimateParams returns the estimates of the elements of the parameters, and their covariance.
func (s *solution) estimateParams(c *coordinates, activeBounds []bool) ([]Estimate, *mat.SymDense) {
	jacobian := s.Jacobian.toDense()
	estimates := s.applyDeltaMethod(s.Values, jacobian)
	for i, element := range c.elements {
		e := &estimates[i]
		e.Name, e.bounds = element.name, &element.bounds
		switch {
		case element.isFixed:
			e.Kind, e.holdsEstimate = Held, element.holdsEstimate
		case element.coordinate >= 0 && activeBounds[element.coordinate]:
			e.Kind, e.StdErr, e.MCError = AtBoundary, 0, 0
		}
		if e.Kind != Regular {
			jacobian.SetCol(i, make([]float64, len(activeBounds)))
		}
	}
	var full mat.Dense
	full.Product(jacobian.T(), s.Covariance.toDense(), jacobian)
	return estimates, mat.NewSymDense(len(estimates), full.RawMatrix().Data)
}

// applyDeltaMethod makes the estimates of functions whose gradients in the coordinates are the columns of jacobian.
func (s *solution) applyDeltaMethod(values []float64, jacobian *mat.Dense) []Estimate {
	estimates, covariance, mcCovariance := make([]Estimate, len(values)), s.Covariance.toDense(), s.Noise.toDense()
	for i, value := range values {
		gradient := jacobian.ColView(i)
		e := Estimate{Value: value, StdErr: math.Sqrt(max(0, mat.Inner(gradient, covariance, gradient)))}
		switch {
		case math.IsInf(value, 0) || s.isDivergent(gradient):
			e.Kind, e.StdErr = AtInfinity, math.Inf(1)
		case s.isUnidentified(gradient):
			e.Kind, e.StdErr = Unidentified, math.Inf(1)
		case e.StdErr > 0:
			e.MCError = math.Sqrt(max(0, mat.Inner(gradient, mcCovariance, gradient)))
		case s.HasActiveBoundary:
			e.Kind, e.StdErr = AtBoundary, 0
		case e.StdErr == 0:
			e.Kind = Held
		}
		estimates[i] = e
	}
	return estimates
}

// isUnidentified reports whether a function changes along a direction in which the likelihood is flat. It compares
// within the coordinates of that direction, since a shear may give the gradient a far larger entry elsewhere.
func (s *solution) isUnidentified(gradient mat.Vector) bool {
	return slices.ContainsFunc(s.Null, func(flat floatVector) bool {
		change, norm := 0.0, 0.0
		for j, x := range flat {
			if slope := gradient.AtVec(j) / s.Scale[j]; math.Abs(x) > 1e-3 {
				change, norm = change+x*slope, math.Hypot(norm, slope)
			}
		}
		return math.Abs(change) > 3e-3*norm
	})
}

// isDivergent reports whether a function changes along a direction towards infinity. It does not if the contributions
// of the coordinates cancel, as those of an intercept and a contrast can.
func (s *solution) isDivergent(gradient mat.Vector) bool {
	squaredChange, squaredTotal := 0.0, 0.0
	for _, direction := range s.Divergent {
		change, total := 0.0, 0.0
		for j, x := range direction {
			change, total = change+x*gradient.AtVec(j), total+math.Abs(x*gradient.AtVec(j))
		}
		squaredChange, squaredTotal = squaredChange+change*change, squaredTotal+total*total
	}
	return squaredChange > 1e-3*squaredTotal
}
