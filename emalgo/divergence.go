package emalgo

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sagd-go/sagd/internal/validate"
)

// A divergence describes a maximum at infinity, as separation or a vanishing overdispersion causes.
type divergence struct {
	directions []*mat.VecDense // a basis of the subspace in which the information vanishes
	ray        *mat.VecDense   // along which the likelihood rises to its supremum, one Newton step long
}

// includesCoordinate reports whether coordinate j goes to infinity. The receiver may be nil.
func (d *divergence) includesCoordinate(j int) bool {
	return d != nil && slices.ContainsFunc(d.directions, func(v *mat.VecDense) bool { return v.AtVec(j) != 0 })
}

// includesAll reports whether every coordinate goes to infinity. The receiver may be nil.
func (d *divergence) includesAll() bool { return d != nil && len(d.directions) == d.ray.Len() }

// findRadialDivergence tests whether the likelihood is no lower when all the parameters are multiplied by the same
// large factor, and clearly lower when they are divided by it. It needs no derivatives, which complete separation
// makes too noisy to use.
func (f *fit) findRadialDivergence(state *iterate) (*divergence, error) {
	p := len(state.u)
	d := &divergence{ray: mat.NewVecDense(p, slices.Clone(state.u))}
	for _, factor := range []float64{2, 4, 16, 1e-3} {
		u := slices.Clone(state.u)
		for j, r := range f.coordinates.bounds {
			u[j] = r.Unconstrain(factor * r.Constrain(u[j]))
		}
		probe, err := f.evaluateIterate(u, state)
		if err != nil {
			return nil, err
		}
		if loss := state.logLik - probe.logLik; factor > 1 && !isNegligible(loss) || factor < 1 && !(loss > minGain) {
			return nil, nil
		}
	}
	for j := range p {
		d.directions = append(d.directions, mat.NewVecDense(p, nil))
		d.directions[j].SetVec(j, 1)
	}
	return d, nil
}

// findCoordinateDivergence tests each coordinate with a huge standard error for a maximum at infinity along its own
// axis. It needs no derivatives, which are too noisy to use once the variance of a latent variable has nearly vanished.
func (f *fit) findCoordinateDivergence(q *quadraticModel) (*divergence, error) {
	for j, se := range q.computeStdErrs() {
		u := q.iterate.u
		for _, step := range []float64{math.Copysign(f.coordinates.units[j], u[j]), u[j] / 4} {
			if length := math.Abs(step); se < 5*length || length <= math.Abs(u[j])/100 {
				continue
			}
			ray := mat.NewVecDense(len(u), nil)
			ray.SetVec(j, step)
			candidate := &divergence{[]*mat.VecDense{ray}, ray}
			if d, err := f.confirmDivergence(q.iterate, candidate); d != nil || err != nil {
				return d, err
			}
		}
	}
	return nil, nil
}

// confirmDivergence returns a candidate if the likelihood is flat along its ray, and otherwise nil.
func (f *fit) confirmDivergence(state *iterate, candidate *divergence) (*divergence, error) {
	if candidate == nil {
		return nil, nil
	}
	for j, r := range f.coordinates.bounds {
		if validate.IsFinite(r.Constrain(math.Copysign(math.Inf(1), candidate.ray.AtVec(j)))) &&
			candidate.includesCoordinate(j) {
			return nil, nil // It approaches a finite bound, which newQuadraticModel adds to the active set.
		}
	}
	if isFlat, err := f.isFlatAlongRay(state, candidate.ray); !isFlat {
		return nil, err
	}
	return candidate, nil
}

// findVanishingCurvature solves the generalised eigenproblem of two information matrices for the directions that have
// lost a third of their curvature or more. A Newton step on an exponential tail loses 63%.
func findVanishingCurvature(before, after *quadraticModel) *divergence {
	p, count := after.score.Len(), len(after.eigenpairs)
	if count == 0 {
		return nil
	}
	whitening := mat.NewDense(p, count, nil)
	for k, a := range after.eigenpairs {
		for j := range p {
			whitening.Set(j, k, a.direction.AtVec(j)/math.Sqrt(math.Abs(a.curvature)))
		}
	}
	var ratios, vectors mat.Dense
	var eigen mat.EigenSym
	ratios.Product(whitening.T(), before.information, whitening)
	if !eigen.Factorize(mat.NewSymDense(count, ratios.RawMatrix().Data), true) {
		return nil
	}
	eigen.VectorsTo(&vectors)

	d, variances := &divergence{ray: mat.NewVecDense(p, nil)}, make([]float64, p)
	for k, ratio := range eigen.Values(nil) {
		if ratio > 1.5 {
			v := mat.NewVecDense(p, nil)
			v.MulVec(whitening, vectors.ColView(k))
			d.directions = append(d.directions, v)
			d.ray.AddScaledVec(d.ray, mat.Dot(v, after.score), v)
			for j := range p {
				variances[j] += v.AtVec(j) * v.AtVec(j)
			}
		}
	}
	// Exclude the coordinates with a finite limit: the fraction of their variance in this subspace is about the
	// remaining gain in log-likelihood.
	for j, se := range after.computeStdErrs() {
		if variances[j] < 0.1*se*se {
			for _, v := range append(d.directions, d.ray) {
				v.SetVec(j, 0)
			}
		}
	}
	if d.ray.Norm(2) == 0 {
		return nil
	}
	return d
}

// isNegligible reports whether a decrease in the log-likelihood is within the tolerances of a supremum.
func isNegligible(loss float64) bool { return -minGain < loss && loss < boundaryGain }

// isFlatAlongRay finds the distance at which the log-likelihood has decreased by 1 along −ray, and reports whether it
// is constant over a third of that distance along ray. At a finite maximum it would decrease by 1/9.
func (f *fit) isFlatAlongRay(state *iterate, ray *mat.VecDense) (bool, error) {
	computeLoss := func(distance float64) (float64, error) {
		u := slices.Clone(state.u)
		floats.AddScaled(u, distance, ray.RawVector().Data)
		probe, err := f.evaluateIterate(u, state)
		if err != nil {
			return 0, err
		}
		return state.logLik - probe.logLik, nil
	}
	const maxProbes, maxDistance = 20, 100
	flat, undefined := 0.0, math.Inf(1) // distances in the opposite direction
	for range maxProbes {
		distance := min(max(1.5*flat, 4), (flat+undefined)/2)
		switch loss, err := computeLoss(-distance); {
		case err != nil || distance > maxDistance || validate.IsFinite(loss) && loss < -minGain:
			return false, err
		case !validate.IsFinite(loss):
			undefined = distance
		case loss < 1:
			flat = distance
		default:
			loss, err = computeLoss(max(distance/3, 4))
			return err == nil && isNegligible(loss), err
		}
	}
	return false, nil
}
