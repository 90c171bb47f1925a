package emalgo

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/validate"
)

// A latentTransform maps an unconstrained vector z to latent variables that are within their bounds.
type latentTransform struct {
	nodes    gorgonia.Nodes
	segments []latentSegment
	start    []float64 // z
}

// A latentSegment is a range of z whose elements have the same bounds.
type latentSegment struct {
	from, to int
	bounds   bijector.Interval
}

func newLatentTransform(m Model) (*latentTransform, error) {
	l := &latentTransform{nodes: m.Latent}
	starts, err := readValues(m.Latent...)
	if err != nil {
		return nil, err
	}
	for k, node := range m.Latent {
		values := starts[k]
		bounded, err := m.findConstraint(node, 0, boundedConstraint)
		if err != nil {
			return nil, err
		}
		b := bijector.Unbounded
		if bounded != nil {
			b = bounded.bounds
		}
		for i, x := range values {
			if values[i] = b.Unconstrain(x); !validate.IsFinite(values[i]) {
				return nil, newStartRangeError(formatElementName(node, i), x, b)
			}
		}
		if len(l.segments) == 0 || l.segments[len(l.segments)-1].bounds != b {
			l.segments = append(l.segments, latentSegment{from: len(l.start), bounds: b})
		}
		l.start = append(l.start, values...)
		l.segments[len(l.segments)-1].to = len(l.start)
	}
	return l, nil
}

// constrain returns the vector of the latent variables at z, and the log-Jacobian terms of the change of variables.
func (l *latentTransform) constrain(z *ops.Node) (values *ops.Node, terms []*ops.Node) {
	parts := make([]*ops.Node, len(l.segments))
	for k, segment := range l.segments {
		part := ops.Slice(z, 0, segment.from, segment.to)
		if parts[k] = segment.bounds.ConstrainOp(part); segment.bounds != bijector.Unbounded {
			terms = append(terms, segment.bounds.LogJacobianOp(part))
		}
	}
	return ops.Concat(0, parts...), terms
}

// getBounds returns the bounds of element i of z.
func (l *latentTransform) getBounds(i int) bijector.Interval {
	return l.segments[slices.IndexFunc(l.segments, func(segment latentSegment) bool { return i < segment.to })].bounds
}
