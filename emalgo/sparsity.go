package emalgo

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/sagd-go/sagd/autodiff/ops"
)

// A sparsityDetector finds which terms of the log joint depend on which latent variables, from the zeros of its
// derivatives. Unlike an analysis of the graph, this also detects the zeros of a design matrix.
type sparsityDetector struct {
	*graphBuilder
	u, z              variable
	units             []float64 // of u
	points            []probePoint
	direction, weight variable
	forward, backward program   // the second output of backward is the terms
	coefficients      []float64 // random and positive, so that no derivatives cancel
}

// A probePoint is a value of the coordinates and of the latent variables.
type probePoint struct{ u, z []float64 }

func newSparsityDetector(b *graphBuilder, u, z variable, units []float64, terms *ops.Node) *sparsityDetector {
	d := &sparsityDetector{graphBuilder: b, u: u, z: z, units: units}
	d.direction, d.weight = b.newVariable("direction", len(z.data)), b.newVariable("weight", getSize(terms))
	d.forward = b.compileValues(ops.JVP(terms, z.node, d.direction.node))
	d.backward = b.compileValues(ops.Grad(ops.Mul(terms, d.weight.node), z.node), terms)
	for range max(len(z.data), getSize(terms)) {
		d.coefficients = append(d.coefficients, 1+b.random.Float64())
	}
	return d
}

// addProbePoint adds a random perturbation of near at which the gradient is finite. At near itself, a scale of zero may
// make the derivatives in the latent variables vanish.
func (d *sparsityDetector) addProbePoint(near probePoint, uRadius float64) error {
	allTerms := slices.Repeat([]bool{true}, len(d.weight.data))
	for zRadius := 1.0; zRadius > 1e-12; zRadius, uRadius = zRadius/10, uRadius/10 {
		point := probePoint{slices.Clone(near.u), slices.Clone(near.z)}
		for j := range point.u {
			point.u[j] += uRadius * d.units[j] * d.random.Float64()
		}
		for i := range point.z {
			point.z[i] += zRadius * d.random.NormFloat64()
		}
		gradient, err := d.evaluateDerivative(point, d.backward, d.weight, allTerms)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(gradient, isNonFinite) {
			d.points = append(d.points, point)
			return nil
		}
	}
	d.points = append(d.points, near)
	return nil
}

// evaluateDerivative runs d.forward or d.backward, with a seed vector that is nonzero on set.
func (d *sparsityDetector) evaluateDerivative(at probePoint, f program, seed variable, set []bool) ([]float64, error) {
	copy(d.u.data, at.u)
	copy(d.z.data, at.z)
	clear(seed.data)
	for i, member := range set {
		if member {
			seed.data[i] = d.coefficients[i]
		}
	}
	if err := f.run(); err != nil {
		return nil, err
	}
	return f.getOutput(0), nil
}

// propagateNonzeros adds to the set to each output of f that is nonzero at some probe point when f is seeded on from.
func (d *sparsityDetector) propagateNonzeros(f program, seed variable, from, to []bool) error {
	for _, point := range d.points {
		derivative, err := d.evaluateDerivative(point, f, seed, from)
		if err != nil {
			return err
		}
		for i, x := range derivative {
			to[i] = to[i] || x != 0
		}
	}
	return nil
}

// findUnusedLatent returns the first latent variable on which no term depends, or −1.
func (d *sparsityDetector) findUnusedLatent() (int, error) {
	used := make([]bool, len(d.z.data))
	err := d.propagateNonzeros(d.backward, d.weight, slices.Repeat([]bool{true}, len(d.weight.data)), used)
	return slices.Index(used, false), err
}

// findLayout arranges the latent variables in independent rows.
func (d *sparsityDetector) findLayout() (layout, error) {
	terms := make([]bool, len(d.weight.data))
	label, err := labelComponents(len(d.z.data), func(set []bool) error {
		clear(terms)
		if err := d.propagateNonzeros(d.forward, d.direction, set, terms); err != nil {
			return err
		}
		return d.propagateNonzeros(d.backward, d.weight, terms, set)
	})
	if err != nil {
		return layout{}, err
	}
	l := newLayout(label)
	if l.width > maxGroupSize {
		return layout{}, fmt.Errorf("%w: one has %d", errGroupTooLarge, l.width)
	}
	return l, nil
}

// findTermRows returns the row of each term, with one forward pass for each bit of the row index. A term without latent
// variables is in row 0. If complement is true, it seeds the rows in which the bit is 0 instead.
func (d *sparsityDetector) findTermRows(l layout, complement bool) ([]int, error) {
	termRows := make([]int, len(d.weight.data))
	set, terms := make([]bool, len(d.z.data)), make([]bool, len(termRows))
	for bit := range bits.Len(uint(l.rowCount - 1)) {
		for i := range set {
			set[i] = l.getRow(i)>>bit&1 == 1 != complement
		}
		clear(terms)
		if err := d.propagateNonzeros(d.forward, d.direction, set, terms); err != nil {
			return nil, err
		}
		for t, reached := range terms {
			if reached {
				termRows[t] |= 1 << bit
			}
		}
	}
	return termRows, nil
}

// verifyPartition adds a probe point, and reports whether each term depends only on its row in termRows there.
func (d *sparsityDetector) verifyPartition(l layout, termRows []int, near probePoint) (bool, error) {
	if err := d.addProbePoint(near, 1e-6); err != nil {
		return false, err
	}
	newest := *d
	newest.points = d.points[len(d.points)-1:]
	ones, err := newest.findTermRows(l, false)
	if err != nil {
		return false, err
	}
	zeros, err := newest.findTermRows(l, true)
	if err != nil {
		return false, err
	}
	for t, row := range termRows {
		if ones[t]&^row != 0 || zeros[t]&row != 0 {
			return false, nil
		}
	}
	return true, nil
}
