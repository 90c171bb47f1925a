package emalgo

import (
	"fmt"
	"math"
	"slices"

	"github.com/sagd-go/sagd/autodiff/ops"
)

var logRoot2Pi = math.Log(2*math.Pi) / 2

// logJointTerms is the log joint split into summands, as a function of u and z.
type logJointTerms struct {
	u, z        variable
	parts       []*ops.Node // vectors, whose elements add up to the log joint
	constrained *ops.Node   // the latent variables within their bounds
	sparsity    *sparsityDetector
}

func newLogJointTerms(b *graphBuilder, logJoint logJointFunc, c *coordinates, l *latentTransform,
	point probePoint) (*logJointTerms, error) {
	t := &logJointTerms{u: b.newVariable("u", len(c.start)), z: b.newVariable("z", len(l.start))}
	constrained, jacobians := l.constrain(t.z.node)
	parts, err := ops.Terms(logJoint(c.buildParams(b, t.u.node), constrained), t.z.node)
	if err != nil {
		return nil, err
	}
	t.constrained = constrained
	for _, part := range append(parts, jacobians...) {
		t.parts = append(t.parts, ops.Reshape(part, -1))
	}

	t.sparsity = newSparsityDetector(b, t.u, t.z, c.units, ops.Concat(0, t.parts...))
	for _, radius := range []float64{1e-6, 0.1} {
		if err := t.sparsity.addProbePoint(point, radius); err != nil {
			return nil, err
		}
	}
	i, err := t.sparsity.findUnusedLatent()
	if err == nil && i >= 0 {
		err = fmt.Errorf("Model.LogJoint does not vary with %s: add the log-density of that latent variable",
			formatFlatElementName(l.nodes, i))
	}
	return t, err
}

// A joint is the log joint with one term for each independent row of the latent variables. It is available as a
// function of w, and of x, where w = mode + factor·x in each row.
type joint struct {
	layout
	u, w, x      variable
	mode, factor variable
	termRows     []int     // the row of each of the terms
	chunkSize    int       // the number of draws that one run of a program processes
	atW, atX     *ops.Node // the value of each row; atX omits the log determinant of the factor
	constrained  *ops.Node // the constrained latent variables, as a function of x
}

func newJoint(b *graphBuilder, t *logJointTerms) (*joint, error) {
	l, err := t.sparsity.findLayout()
	if err != nil {
		return nil, err
	}
	n, d := l.rowCount, l.width
	j := &joint{layout: l, u: t.u, w: b.newVariable("w", n, d), x: b.newVariable("latent", n, d)}
	j.mode, j.factor = b.newVariable("mode", n, d), b.newVariable("factor", n, d, d)
	if j.termRows, err = t.sparsity.findTermRows(l, false); err != nil {
		return nil, err
	}
	const maxChunkElements = 8192 // elements of one tensor
	j.chunkSize = min(max(maxChunkElements/len(j.termRows), 1), 8)

	z := ops.Reshape(j.w.node, -1)
	if !isBlockIndex(l.slots, n*d) {
		z = ops.Take(z, ops.Const(b.g, l.slots), 0)
	}
	j.atW = ops.Call(j.sumTermsByRow(b, t.parts), ops.Args{t.z.node: z})
	if len(l.slots) < n*d {
		j.atW = ops.Add(j.atW, j.buildPaddingDensity(b))
	}

	w := ops.Add(j.mode.node, ops.Reshape(ops.MatMul(j.factor.node, ops.Reshape(j.x.node, n, d, 1)), n, d))
	j.atX = ops.Call(j.atW, ops.Args{j.w.node: w})
	j.constrained = ops.Call(ops.Call(t.constrained, ops.Args{t.z.node: z}), ops.Args{j.w.node: w})
	return j, ops.Err(j.atX)
}

// sumTermsByRow adds up the terms of each row.
func (j *joint) sumTermsByRow(b *graphBuilder, parts []*ops.Node) *ops.Node {
	type termSet struct {
		terms    *ops.Node
		termRows []int
	}
	var termSets []termSet
	rest := j.termRows
	for _, part := range parts {
		termRows := rest[:getSize(part)]
		rest = rest[len(termRows):]
		if k := slices.IndexFunc(termSets, func(t termSet) bool { return slices.Equal(t.termRows, termRows) }); k >= 0 {
			termSets[k].terms = ops.Add(termSets[k].terms, part)
		} else {
			termSets = append(termSets, termSet{part, termRows})
		}
	}

	total := b.newConstant(0, j.rowCount)
	for _, set := range termSets {
		if isBlockIndex(set.termRows, j.rowCount) {
			total = ops.Add(total, ops.Sum(ops.Reshape(set.terms, j.rowCount, -1), 1))
		} else {
			total = ops.Add(total, ops.SegmentSum(set.terms, ops.Const(b.g, set.termRows), j.rowCount))
		}
	}
	return total
}

// buildPaddingDensity returns the standard normal log-density of the padding slots, summed by row.
func (j *joint) buildPaddingDensity(b *graphBuilder) *ops.Node {
	empty := slices.Repeat([]float64{1}, j.rowCount*j.width)
	for _, slot := range j.slots {
		empty[slot] = 0
	}
	density := ops.Sub(ops.Mul(ops.Square(j.w.node), -0.5), logRoot2Pi)
	return ops.Sum(ops.Mul(density, ops.Const(b.g, empty, j.rowCount, j.width)), 1)
}

// isBlockIndex reports whether index is 0, …, count − 1, with each value repeated the same number of times.
func isBlockIndex(index []int, count int) bool {
	if len(index)%count != 0 {
		return false
	}
	for i, k := range index {
		if k != i/(len(index)/count) {
			return false
		}
	}
	return true
}

// loadIterate copies an iterate into the graph's inputs.
func (j *joint) loadIterate(state *iterate) {
	copy(j.u.data, state.u)
	copy(j.mode.data, state.mode)
	copy(j.factor.data, state.factor)
}

// toRowLayout converts z to w, and fromRowLayout is its inverse.
func (j *joint) toRowLayout(z []float64) []float64 {
	w := make([]float64, j.rowCount*j.width)
	for i, slot := range j.slots {
		w[slot] = z[i]
	}
	return w
}

func (j *joint) fromRowLayout(w []float64) []float64 {
	return convertSlice(j.slots, func(slot int) float64 { return w[slot] })
}
