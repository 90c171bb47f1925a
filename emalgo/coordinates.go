package emalgo

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/validate"
)

const maxFreeParams = 500

// coordinates map an unconstrained vector u to parameters that satisfy their constraints. A bounded element is a
// bijector of one coordinate. A covariance matrix is L·Lᵀ, and its elements are the entries of the Cholesky factor L.
type coordinates struct {
	params       gorgonia.Nodes
	isCovariance []bool              // for each parameter, whether it is a covariance matrix
	elements     []element           // of all the parameters, in order
	bounds       []bijector.Interval // of each coordinate's element
	start        []float64           // u
	shears       []shear             // applied to the elements
	units        []float64           // a step of at most 1 in each coordinate that does not saturate the terms
}

// An element is one scalar of a parameter.
type element struct {
	name          string
	coordinate    int     // or −1 for a constant
	constant      float64 // the value, if coordinate is −1
	isFixed       bool    // by Fixed
	holdsEstimate bool    // Fixed holds it where an earlier Fit left it
	bounds        bijector.Interval
	isFactorEntry bool // of a covariance matrix
}

func newCoordinates(m Model) (*coordinates, error) {
	c := &coordinates{params: m.Params}
	starts, err := readValues(m.Params...)
	if err != nil {
		return nil, err
	}
	for k, param := range m.Params {
		values := starts[k]
		matrix, _ := m.findConstraint(param, 0, covarianceConstraint)
		c.isCovariance = append(c.isCovariance, matrix != nil)
		if matrix != nil {
			if values, err = computeCholeskyFactor(param, values); err != nil {
				return nil, err
			}
		}
		for i, value := range values {
			if err := c.addElement(m, param, i, value); err != nil {
				return nil, err
			}
			if len(c.start) > maxFreeParams {
				return nil, fmt.Errorf("Model.Params has more than %d free elements, which is the limit", maxFreeParams)
			}
		}
	}
	if len(c.start) == 0 {
		return nil, errors.New("every parameter is Fixed, which leaves nothing to fit")
	}
	return c, nil
}

// addElement appends element i of the last parameter, with its starting value.
func (c *coordinates) addElement(m Model, param *ops.Node, i int, value float64) error {
	fixed, err := m.findConstraint(param, i, fixedConstraint)
	if err != nil {
		return err
	}
	if fixed != nil && fixed.value != nil {
		value = *fixed.value
	}
	bounded, err := m.findConstraint(param, i, boundedConstraint)
	if err != nil {
		return err
	}
	e := element{name: formatElementName(param, i), coordinate: -1, constant: value, isFixed: fixed != nil}
	e.holdsEstimate = e.isFixed && fixed.value == nil && isLastEstimate(param, i, value)
	if e.bounds = bijector.Unbounded; bounded != nil {
		e.bounds = bounded.bounds
	}
	isFree := !e.isFixed
	if e.isFactorEntry = c.isCovariance[len(c.isCovariance)-1]; e.isFactorEntry {
		if e.isFixed || bounded != nil {
			return fmt.Errorf("%q is a Covariance, and can have no other constraint", param.Name())
		}
		row, column := i/param.Shape()[0], i%param.Shape()[0]
		if isFree = column <= row; column == row {
			e.bounds = bijector.Positive
		}
	}

	u := e.bounds.Unconstrain(value)
	if !validate.IsFinite(u) {
		return newStartRangeError(e.name, value, e.bounds)
	}
	if isFree {
		e.coordinate = len(c.start)
		c.start, c.bounds, c.units = append(c.start, u), append(c.bounds, e.bounds), append(c.units, 1)
	}
	c.elements = append(c.elements, e)
	return nil
}

// computeCholeskyFactor returns the lower Cholesky factor of a covariance matrix. A zero row first gets a variance of
// 1.
func computeCholeskyFactor(param *ops.Node, values []float64) ([]float64, error) {
	n := param.Shape()[0]
	for i := range n {
		if floats.Norm(values[i*n:][:n], 1) == 0 {
			values[i*n+i] = 1
		}
	}
	matrix := mat.NewDense(n, n, values)
	var cholesky mat.Cholesky
	if !mat.EqualApprox(matrix, matrix.T(), 1e-10) || math.IsNaN(floats.Sum(values)) ||
		!cholesky.Factorize(mat.NewSymDense(n, values)) {
		return nil, fmt.Errorf("%q must start as a symmetric positive definite matrix, or as zeros", param.Name())
	}
	return mat.DenseCopyOf(cholesky.RawU().T()).RawMatrix().Data, nil
}

// buildParams returns the vector of the elements of all the parameters, as a function of u.
func (c *coordinates) buildParams(b *graphBuilder, u *ops.Node) *ops.Node {
	var parts []*ops.Node
	rest := c.elements
	for k, param := range c.params {
		entries := make([]*ops.Node, getSize(param))
		for i, e := range rest[:len(entries)] {
			entries[i] = b.newConstant(e.constant, 1)
			if e.coordinate >= 0 {
				entries[i] = e.bounds.ConstrainOp(ops.Slice(u, 0, e.coordinate, e.coordinate+1))
			}
		}
		part := ops.Concat(0, entries...)
		if c.isCovariance[k] {
			l := ops.Reshape(part, param.Shape()...)
			part = ops.Reshape(ops.MatMul(l, ops.Transpose(l)), -1)
		}
		parts, rest = append(parts, part), rest[len(entries):]
	}
	values := ops.Concat(0, parts...)
	if len(c.shears) == 0 {
		return values
	}
	sources := convertSlice(c.shears, func(h shear) int { return h.source })
	factors := slices.Concat(convertSlice(c.shears, func(h shear) []float64 { return h.factors })...)
	return ops.Add(values, ops.MatMul(ops.Take(values, ops.Const(b.g, sources), 0),
		ops.Const(b.g, factors, len(sources), len(c.elements))))
}

// computeParams evaluates buildParams at u. It runs no compiled program, so it also works after a cancellation.
func (c *coordinates) computeParams(u []float64) []float64 {
	values := c.computeEntries(u)
	rest := values
	for k, param := range c.params {
		if c.isCovariance[k] {
			n := param.Shape()[0]
			l := mat.NewDense(n, n, slices.Clone(rest[:n*n]))
			mat.NewDense(n, n, rest[:n*n]).Mul(l, l.T())
		}
		rest = rest[getSize(param):]
	}
	return values
}

// computeEntries returns the elements at u, with the Cholesky factor in place of each covariance matrix.
func (c *coordinates) computeEntries(u []float64) []float64 {
	entries := make([]float64, len(c.elements))
	for i, e := range c.elements {
		if entries[i] = e.constant; e.coordinate >= 0 {
			entries[i] = e.bounds.Constrain(u[e.coordinate])
		}
	}
	for _, s := range c.shears { // A source is changed only by later shears.
		for i, factor := range s.factors {
			if factor != 0 {
				entries[i] += factor * entries[s.source]
			}
		}
	}
	return entries
}

// newStartRangeError reports a starting value that is outside its bounds.
func newStartRangeError(name string, value float64, b bijector.Interval) error {
	return fmt.Errorf("%s starts at %g, which is not between %g and %g", name, value, b.Lower, b.Upper)
}
