package langevinsampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/validate"
)

// ProbeSettings configures Probe. The zero value selects the defaults.
type ProbeSettings struct {
	// Friction is the γ of the drift condition. The default is 2, as for Euler.
	Friction float64

	// Radius is that of the largest sphere, which should be far beyond the mass of exp(−V). The default is 10,000.
	Radius float64

	// Seed determines the random directions.
	Seed uint64
}

// Conditions reports on the assumptions under which Qiu and Wang (2020) bound the error of the Euler chain:
//
//   - V is bounded below;
//   - its curvature is bounded, ‖∇²V‖ ≤ ν;
//   - it is smooth, with polynomial growth;
//   - the drift (dissipativity) condition: ½⟨∇V(x), x⟩ ≥ βV(x) + γ²Cᵦ‖x‖² − α for some α and 0 < β < 1,
//     with Cᵦ = β(2 − β)/(8(1 − β)).
//
// They must hold at every point, so Probe can refute them within its radius, but cannot prove them.
type Conditions struct {
	// Spheres holds the measurements at each radius, in increasing order.
	Spheres []Sphere

	// Curvature is the largest observed ‖∇²V‖: a lower bound on ν.
	Curvature float64

	// Beta is the largest tested β for which the drift condition held on the largest sphere, with V measured from its
	// minimum, or 0. Alpha is the smallest α with which it then held at every evaluated point.
	Beta, Alpha float64

	// Refuted has a sentence for each condition that the measurements contradict.
	Refuted []string
}

// A Sphere holds the extreme values that Probe measured at one distance from the origin.
type Sphere struct {
	Radius    float64
	Least     float64 // the minimum of V
	Curvature float64 // the maximum of ‖∇²V‖
	Drift     float64 // the minimum of ⟨∇V(x), x⟩/‖x‖²
}

// Probe evaluates v, its gradient and its curvature on spheres about the origin whose radii double, in random
// directions and along some of the axes. A vector v is summed. nil settings select the defaults.
func Probe(ctx context.Context, v *gorgonia.Node, latent gorgonia.Nodes,
	settings *ProbeSettings) (_ *Conditions, err error) {
	defer func() { err = prefixError(err) }()
	if ctx == nil {
		return nil, errNilContext
	}
	config := *cmp.Or(settings, &ProbeSettings{})
	if err := errors.Join(validate.SetDefault("Friction", &config.Friction, 2),
		validate.SetDefault("Radius", &config.Radius, 1e4)); err != nil {
		return nil, err
	}
	evaluator, err := newPotentialEvaluator(v, latent, config.Seed)
	if err != nil {
		return nil, err
	}
	const sphereCount = 18
	c := &Conditions{}
	var points []probePoint
	for k := range sphereCount {
		sphere := Sphere{Radius: math.Ldexp(config.Radius, k+1-sphereCount), Least: math.Inf(1), Drift: math.Inf(1)}
		for _, direction := range evaluator.directions {
			p, err := evaluator.evaluateAt(ctx, direction, sphere.Radius)
			if err != nil {
				return nil, err
			}
			if sum := p.value + p.radialDerivative + p.curvature; math.IsNaN(sum) || math.IsInf(sum, 0) {
				c.addRefutation("V is not smooth with polynomial growth: at a distance of %.3g it is %.3g, "+
					"with curvature %.3g.", sphere.Radius, p.value, p.curvature)
				return c, nil
			}
			points = append(points, p)
			sphere.Least, sphere.Curvature = min(sphere.Least, p.value), max(sphere.Curvature, p.curvature)
			sphere.Drift = min(sphere.Drift, p.radialDerivative/(p.radius*p.radius))
		}
		c.Spheres, c.Curvature = append(c.Spheres, sphere), max(c.Curvature, sphere.Curvature)
	}
	c.checkAsymptotics()
	c.fitDriftCondition(points, config.Friction)
	return c, nil
}

func (c *Conditions) addRefutation(format string, args ...any) {
	c.Refuted = append(c.Refuted, fmt.Sprintf(format, args...))
}

// checkAsymptotics tests the outer spheres for a sustained trend in V, the curvature or the drift.
func (c *Conditions) checkAsymptotics() {
	n := len(c.Spheres)
	inner, middle, outer := c.Spheres[n-5], c.Spheres[n-3], c.Spheres[n-1]
	if decrease := middle.Least - outer.Least; inner.Least > middle.Least &&
		decrease > 0.9*(inner.Least-middle.Least) {
		c.addRefutation("V is not bounded below: it falls to %.3g at a distance of %.3g.", outer.Least, outer.Radius)
	}
	isGrowing := outer.Curvature > 1.5*middle.Curvature && middle.Curvature > 1.5*inner.Curvature
	if isGrowing && outer.Curvature == c.Curvature {
		c.addRefutation("The curvature is not bounded: it grows from %.3g to %.3g between distances of %.3g and %.3g.",
			inner.Curvature, outer.Curvature, inner.Radius, outer.Radius)
	}
	if outer.Drift <= 0 || outer.Drift < middle.Drift/1.5 && middle.Drift < inner.Drift/1.5 {
		c.addRefutation("V violates the drift condition: ⟨∇V, x⟩/‖x‖² is %.3g at a distance of %.3g, "+
			"and %.3g at %.3g.", inner.Drift, inner.Radius, outer.Drift, outer.Radius)
	}
}

// fitDriftCondition sets Beta and Alpha, by a geometric search over β.
func (c *Conditions) fitDriftCondition(points []probePoint, gamma float64) {
	minValue, maxRadius := math.Inf(1), c.Spheres[len(c.Spheres)-1].Radius
	for _, s := range c.Spheres {
		minValue = min(minValue, s.Least)
	}
	for beta := 0.9; beta > 1e-12; beta *= 0.9 {
		cBeta := beta * (2 - beta) / (8 * (1 - beta))
		alpha, holds := 0.0, true
		for _, p := range points {
			violation := beta*p.value + gamma*gamma*cBeta*p.radius*p.radius - p.radialDerivative/2
			alpha, holds = max(alpha, violation), holds && (p.radius < maxRadius || violation <= beta*minValue)
		}
		if holds {
			c.Beta, c.Alpha = beta, alpha
			return
		}
	}
}

// String returns a table of the spheres, followed by the conclusion.
func (c *Conditions) String() string {
	if c == nil {
		return "<nil>"
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "radius\tleast V\tcurvature\tdrift")
	for _, s := range c.Spheres {
		fmt.Fprintf(table, "%.3g\t%.3g\t%.3g\t%.3g\n", s.Radius, s.Least, s.Curvature, s.Drift)
	}
	table.Flush()
	for _, sentence := range c.Refuted {
		fmt.Fprintln(&out, sentence)
	}
	if len(c.Refuted) == 0 {
		fmt.Fprintf(&out, "No condition was refuted: ν ≥ %.3g, and the drift held with β = %.3g and α = %.3g.\n",
			c.Curvature, c.Beta, c.Alpha)
	}
	out.WriteString("A probe can refute the conditions, but cannot prove them: it evaluates only finitely many points.\n")
	return out.String()
}
