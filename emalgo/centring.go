package emalgo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/validate"
)

// Limits on the residual curvature of a parameter, given the earlier ones, as a fraction of its own curvature.
const (
	collinearResidual        = 1e-2  // below it an unbounded parameter is centred
	collinearBoundedResidual = 1e-8  // the same for a bounded one, whose logarithm may be what enters linearly
	aliasedResidual          = 1e-26 // below it the collinearity is exact, apart from rounding
)

// A shear adds a multiple of one element of the parameters to others, which are unbounded.
// Adding −mean(x) times a slope to the intercept is the same as centring the covariate x.
type shear struct {
	source  int
	factors []float64 // for each element
}

// A hessianProduct multiplies a vector, with an entry for each element of the parameters, by the Hessian of the log
// joint.
type hessianProduct func(direction []float64) ([]float64, error)

// centreCovariates chooses the shears from the Hessian near point, and returns point in the new coordinates.
//
// With a covariate such as 1e6 ± 1, the information in the user's parameters is singular to working precision. Along
// the sheared directions the large terms cancel in each row, before they are squared and summed.
func (f *fit) centreCovariates(point probePoint) (probePoint, error) {
	c := f.coordinates
	product, err := f.newHessianProduct(c.computeParams(point.u), point.z)
	if err != nil {
		return point, err
	}
	shears, curvatures, err := findShears(c, product)
	if err != nil {
		return point, err
	}
	count, err := f.comm.AllReduceScalar(float64(len(point.z)))
	for i, e := range c.elements {
		if e.coordinate >= 0 && e.bounds == bijector.Unbounded && curvatures[i] > count {
			c.units[e.coordinate] = math.Sqrt(count / curvatures[i])
		}
	}
	if len(shears) > len(c.shears) {
		point.u = c.replaceShears(shears, point.u)
	}
	return point, err
}

// newHessianProduct evaluates the Hessian at random latent variables near z, so that their scales are not collinear
// with an intercept. It sums over the workers.
func (f *fit) newHessianProduct(params, z []float64) (hessianProduct, error) {
	theta, direction := f.newVariable("params", len(params)), f.newVariable("direction", len(params))
	latent := f.newVariable("z", len(z))
	constrained, _ := f.latents.constrain(latent.node)
	total := ops.Sum(f.logJoint(theta.node, constrained))
	compiled := f.compileValues(ops.JVP(ops.Grad(total, theta.node), theta.node, direction.node), total)
	copy(theta.data, params)
	random := rand.New(rand.NewPCG(f.settings.Seed, 1))
	for _, deviation := range []float64{1, 0.1, 1e-3, 0} {
		for i := range z {
			latent.data[i] = z[i] + deviation*random.NormFloat64()
		}
		if err := compiled.run(); err != nil {
			return nil, err
		}
		if validate.IsFinite(compiled.getOutput(1)[0]) {
			break
		}
	}
	return func(vector []float64) ([]float64, error) {
		copy(direction.data, vector)
		if err := compiled.run(); err != nil {
			return nil, err
		}
		product := slices.Clone(compiled.getOutput(0))
		return product, f.comm.AllReduce(product)
	}, nil
}

// A conjugateVector is a direction with its product with the Hessian.
type conjugateVector struct {
	direction, product []float64
	curvature          float64
}

// findShears runs Gram–Schmidt in the inner product of the Hessian, and makes a shear of each direction that loses most
// of its curvature. It also returns the absolute curvature of each element, after the shears.
func findShears(c *coordinates, product hessianProduct) (shears []shear, curvatures []float64, err error) {
	var basis []conjugateVector
	diagonal, curvatures := make([]float64, len(c.elements)), make([]float64, len(c.elements))
	for _, i := range c.listShearableElements() {
		threshold := collinearBoundedResidual
		if c.elements[i].bounds == bijector.Unbounded {
			threshold = collinearResidual
		}
		v := conjugateVector{direction: make([]float64, len(c.elements))}
		v.direction[i] = 1
		const passCount = 3 // for a collinear direction, since each pass leaves the rounding error of the last product
		for pass := range passCount {
			if v.product, err = product(v.direction); err != nil {
				return nil, nil, err
			}
			if pass == 0 {
				diagonal[i] = math.Abs(v.product[i])
			}
			if v.orthogonalise(basis); !(math.Abs(v.curvature) < threshold*diagonal[i]) {
				break
			}
		}
		residual := math.Abs(v.curvature)
		if !validate.IsFinite(residual) || diagonal[i] == 0 {
			continue
		}
		if curvatures[i] = diagonal[i]; residual < aliasedResidual*diagonal[i] {
			continue
		}
		if basis = append(basis, v); residual >= threshold*diagonal[i] {
			continue
		}
		s := newShear(i, v, diagonal)
		for k, e := range c.elements {
			if s.factors[k] != 0 && e.bounds != bijector.Unbounded {
				return nil, nil, fmt.Errorf("%s and %s both have bounds, and are too nearly collinear to fit: "+
					"centre their covariates, or remove one of the constraints", e.name, c.elements[i].name)
			}
		}
		shears, curvatures[i] = append(shears, s), residual
	}
	return shears, curvatures, nil
}

func (v *conjugateVector) orthogonalise(basis []conjugateVector) {
	for _, b := range basis {
		coefficient := floats.Dot(b.direction, v.product) / b.curvature
		floats.AddScaled(v.direction, -coefficient, b.direction)
		floats.AddScaled(v.product, -coefficient, b.product)
	}
	v.curvature = floats.Dot(v.direction, v.product)
}

// newShear keeps only the large components of v, so that an unrelated parameter remains a coordinate of its own.
func newShear(source int, v conjugateVector, diagonal []float64) shear {
	s := shear{source, make([]float64, len(diagonal))}
	for i, factor := range v.direction {
		if i != source && factor*factor*diagonal[i] > 4*math.Abs(v.curvature) {
			s.factors[i] = factor
		}
	}
	return s
}

// listShearableElements returns the free elements outside covariance matrices, with the unbounded ones first.
func (c *coordinates) listShearableElements() []int {
	var first, last []int
	for i, e := range c.elements {
		switch {
		case e.coordinate < 0 || e.isFactorEntry:
		case e.bounds == bijector.Unbounded:
			first = append(first, i)
		default:
			last = append(last, i)
		}
	}
	return append(first, last...)
}

// replaceShears sets the shears, and returns the coordinates that then give the same parameters as u did.
func (c *coordinates) replaceShears(shears []shear, u []float64) []float64 {
	entries := c.computeEntries(u)
	c.shears, u = shears, slices.Clone(u)
	for _, s := range slices.Backward(shears) { // back substitution: a shear changes only earlier elements
		floats.AddScaled(entries, -entries[s.source], s.factors)
	}
	for _, i := range c.listShearableElements() {
		if e := c.elements[i]; e.bounds == bijector.Unbounded {
			u[e.coordinate] = entries[i]
		}
	}
	return u
}
