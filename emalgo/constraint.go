package emalgo

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/validate"
)

// A Constraint restricts one node of a Model. Estimates and standard errors stay on the node's own scale.
//
// Where a constructor takes elements, they count through the node row by row, and none means all.
type Constraint struct {
	node     *gorgonia.Node
	elements []int
	kind     constraintKind
	bounds   bijector.Interval
	value    *float64 // of FixedAt
}

type constraintKind int

const (
	fixedConstraint constraintKind = iota
	boundedConstraint
	covarianceConstraint
)

// Fixed holds a parameter, or some of its elements, at the value that the node has when Fit is called.
// After an earlier Fit that is the estimate, so use FixedAt for the null hypothesis of a test.
func Fixed(param *gorgonia.Node, elements ...int) Constraint {
	return Constraint{node: param, elements: elements, kind: fixedConstraint}
}

// FixedAt holds a parameter, or some of its elements, at the given value, whatever the node holds.
func FixedAt(node *gorgonia.Node, value float64, elements ...int) Constraint {
	return Constraint{node: node, elements: elements, kind: fixedConstraint, value: &value}
}

// Positive keeps a parameter or a latent variable above zero. A start of zero is moved to 1.
func Positive(node *gorgonia.Node, elements ...int) Constraint {
	return Bounded(node, 0, math.Inf(1), elements...)
}

// Bounded keeps a parameter or a latent variable between two bounds, one of which may be infinite.
// A start on a bound is moved inside.
func Bounded(node *gorgonia.Node, lower, upper float64, elements ...int) Constraint {
	bounds := bijector.Interval{Lower: lower, Upper: upper}
	return Constraint{node: node, elements: elements, kind: boundedConstraint, bounds: bounds}
}

// Covariance keeps a square matrix parameter symmetric and positive definite.
// A variance that starts at zero is moved to 1, so zeros become the identity.
func Covariance(param *gorgonia.Node) Constraint {
	return Constraint{node: param, kind: covarianceConstraint}
}

func (c Constraint) validate(m Model) error {
	if c.node == nil {
		return errors.New("a constraint has no node")
	}
	if err := ops.Err(c.node); err != nil {
		return err
	}
	name, shape := c.node.Name(), c.node.Shape()
	isParam, isLatent := slices.Contains(m.Params, c.node), slices.Contains(m.Latent, c.node)
	switch {
	case !isParam && !isLatent:
		return fmt.Errorf("%q has a constraint, but is in neither Params nor Latent", name)
	case isLatent && c.kind != boundedConstraint:
		return fmt.Errorf("%q is latent, and can only be Positive or Bounded", name)
	case isLatent && len(c.elements) > 0:
		return fmt.Errorf("%q is latent, and can only be bounded as a whole", name)
	case c.kind == boundedConstraint && !(c.bounds.Lower < c.bounds.Upper):
		return fmt.Errorf("%q has the bounds %g and %g, with nothing between", name, c.bounds.Lower, c.bounds.Upper)
	case c.value != nil && !validate.IsFinite(*c.value):
		return fmt.Errorf("%q is FixedAt the value %g, which is not finite", name, *c.value)
	case c.kind == covarianceConstraint && (len(shape) != 2 || shape[0] != shape[1]):
		return fmt.Errorf("%q has the shape %v, but a covariance matrix is square", name, shape)
	}
	for _, i := range c.elements {
		if i < 0 || i >= getSize(c.node) {
			return fmt.Errorf("a constraint refers to element %d of %q, whose size is %d", i, name, getSize(c.node))
		}
	}
	return nil
}

// findConstraint returns the constraint of one kind on element i of a node, or nil.
func (m Model) findConstraint(node *gorgonia.Node, i int, kind constraintKind) (*Constraint, error) {
	var found *Constraint
	for k, c := range m.Constraints {
		if c.node != node || c.kind != kind || len(c.elements) > 0 && !slices.Contains(c.elements, i) {
			continue
		}
		if found != nil && found.bounds != c.bounds {
			return nil, fmt.Errorf("%s has two different pairs of bounds", formatElementName(node, i))
		}
		if found != nil && found.value != nil && c.value != nil && *found.value != *c.value {
			return nil, fmt.Errorf("%s is FixedAt both %g and %g", formatElementName(node, i), *found.value, *c.value)
		}
		if found == nil || c.value != nil {
			found = &m.Constraints[k]
		}
	}
	return found, nil
}
