package emalgo

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/validate"
)

// buildResult builds the Result from the final quadratic model.
func (f *fit) buildResult(q *quadraticModel, status Status) (*Result, error) {
	state, posteriors := q.iterate, f.summarisePosteriors(q.iterate)
	u := state.u
	f.finalParams = f.coordinates.computeParams(u)
	var err error
	if status == Converged && f.settings.SAGD == nil {
		if q, state, err = f.takeFinalStep(q); err != nil {
			return nil, err
		}
		u = f.moveOntoBounds(state.u, q.activeBounds)
		f.finalParams = f.coordinates.computeParams(u)
		for j, r := range f.coordinates.bounds {
			if r == bijector.Unbounded && q.activeBounds[j] {
				u[j] = 0
			}
		}
		if err := f.recordIterate(&iterate{u: u, logLik: state.logLik}, nil); err != nil {
			return nil, err
		}
	}
	res := f.newResult(status)
	if res.solution, err = f.newSolution(q, u); err != nil {
		return nil, err
	}
	res.Estimates, res.Covariance = res.solution.estimateParams(f.coordinates, q.activeBounds)
	if err := f.annotateScales(res.Estimates, state); err != nil {
		return nil, err
	}
	if res.LogLik, res.LogLikError, err = f.estimateLogLik(state); err != nil {
		return nil, err
	}
	hasRegular := slices.ContainsFunc(res.Estimates, func(e Estimate) bool { return e.Kind == Regular })
	switch {
	case q.iterate.divergence != nil && !hasRegular:
		res.Status = NoMaximum
	case status == Converged && !(res.LogLikError <= 2*f.settings.Tolerance):
		res.Status = DrawLimit
	}
	if res.Status == Converged || res.Status == DrawLimit {
		if f.missedMode, err = f.findMissedMode(state); err != nil {
			return nil, err
		}
		if f.missedMode != "" {
			res.Status = Multimodal
		}
	}

	sampleSize := f.counts.groupCount
	if sampleSize == 1 {
		sampleSize = f.counts.latentCount
	}
	res.Latent = posteriors
	res.AIC = -2*res.LogLik + 2*float64(res.Free)
	res.BIC = -2*res.LogLik + math.Log(float64(cmp.Or(f.model.SampleSize, sampleSize)))*float64(res.Free)
	return res, nil
}

func (f *fit) newResult(status Status) *Result {
	return &Result{
		Free: len(f.coordinates.start), Groups: f.counts.groupCount, Trace: f.trace, Status: status,
		responses: f.responses,
	}
}

// buildInterruptedResult returns the last iterate, or the start if there is none, with NaN standard errors.
func (f *fit) buildInterruptedResult() *Result {
	res, nan := f.newResult(Interrupted), math.NaN()
	last := Iterate{Params: f.coordinates.computeParams(f.coordinates.start), LogLik: nan}
	if len(f.trace) > 0 {
		last = f.trace[len(f.trace)-1]
	}
	res.LogLik, res.LogLikError, res.AIC, res.BIC = last.LogLik, nan, nan, nan
	count := len(last.Params)
	res.Covariance = mat.NewSymDense(count, slices.Repeat([]float64{nan}, count*count))
	for i, element := range f.coordinates.elements {
		e := Estimate{Name: element.name, Value: last.Params[i], StdErr: nan, MCError: nan}
		if element.isFixed {
			e.Kind, e.StdErr, e.MCError = Held, 0, 0
		}
		res.Estimates = append(res.Estimates, e)
	}
	return res
}

// takeFinalStep applies one Newton step, and fixes at 0 each sign-symmetric scale parameter that is within 4·Tolerance
// standard errors of 0.
func (f *fit) takeFinalStep(q *quadraticModel) (*quadraticModel, *iterate, error) {
	u, isZeroScale := addStep(q.iterate.u, q.computeNewtonStep()), make([]bool, len(q.iterate.u))
	for j, se := range q.computeStdErrs() {
		isNearZero := se > 0 && math.Abs(u[j]) <= 4*f.settings.Tolerance*se || q.isFlatIn(j) && math.Abs(u[j]) < 1e-4
		if q.iterate.divergence.includesCoordinate(j) {
			u[j] = q.iterate.u[j]
		}
		if !isNearZero || q.iterate.divergence.includesCoordinate(j) {
			continue
		}
		symmetry, err := f.findSignSymmetry(q.iterate, j)
		if err != nil {
			return nil, nil, err
		}
		if isZeroScale[j] = symmetry.isScale || symmetry.needsPositive; !isZeroScale[j] {
			continue
		}
		if u[j] = 0; !symmetry.isDefinedAtZero {
			u[j] = q.iterate.u[j]
		}
	}

	state, err := f.evaluateIterate(u, q.iterate)
	if err != nil {
		return nil, nil, err
	}
	if !validate.IsFinite(state.logLik) {
		state = q.iterate
	}
	q, err = newQuadraticModel(q.iterate, f.coordinates, isZeroScale)
	return q, state, err
}

// moveOntoBounds returns u with each coordinate in activeBounds shifted until its element rounds to the bound. The log
// joint may be undefined there, so the log-likelihood is computed at u, where it is within boundaryGain of its limit. A
// covariance matrix stays positive definite, unless its first variance tends to zero.
func (f *fit) moveOntoBounds(u []float64, activeBounds []bool) []float64 {
	const underflow = 1e3
	u = slices.Clone(u)
	rest := f.coordinates.elements
	for _, param := range f.model.Params {
		for i, e := range rest[:getSize(param)] {
			if j := e.coordinate; j >= 0 && activeBounds[j] && (!e.isFactorEntry || i == 0) {
				u[j] += underflow * e.bounds.BoundDirection(u[j])
			}
		}
		rest = rest[getSize(param):]
	}
	return u
}

// annotateScales restricts the confidence interval of each unconstrained scale to the sign of its estimate. Under
// separation such a scale loses its information while its value stays small, and it is marked Unidentified.
func (f *fit) annotateScales(estimates []Estimate, state *iterate) error {
	const maxQuantile = 9 // no interval with a level below 1 is wider, in standard errors
	for i, element := range f.coordinates.elements {
		e := &estimates[i]
		if element.coordinate < 0 || element.isFactorEntry || math.Abs(e.Value) >= maxQuantile*e.StdErr {
			continue
		}
		symmetry, err := f.findSignSymmetry(state, element.coordinate)
		if err != nil {
			return err
		}
		if !symmetry.isScale && !symmetry.needsPositive {
			continue
		}
		if e.domain = &bijector.Positive; f.coordinates.start[element.coordinate] < 0 && e.Value < 0 {
			e.domain = &bijector.Interval{Lower: math.Inf(-1), Upper: 0}
		}
		if e.Value < e.domain.Lower {
			e.domain = nil // The fit stopped before it had restored the sign.
		}
		if e.Kind == AtInfinity && symmetry.isScale && math.Abs(e.Value) < f.coordinates.units[element.coordinate] {
			e.Kind = Unidentified
		}
	}
	return nil
}

func (f *fit) summarisePosteriors(state *iterate) []Posterior {
	var posteriors []Posterior
	i, count := 0, float64(len(state.batches))
	for _, node := range f.model.Latent {
		p := Posterior{Name: node.Name(), Mean: make([]float64, getSize(node)), StdDev: make([]float64, getSize(node))}
		for k := range p.Mean {
			deviation := state.moments[0][i] / count
			p.Mean[k] = state.constrainedMode[i] + deviation
			p.StdDev[k] = math.Sqrt(max(0, state.moments[1][i]/count-deviation*deviation))
			i++
		}
		posteriors = append(posteriors, p)
	}
	return posteriors
}

// storeEstimates writes the estimates to the user's nodes, in place if they have values.
func (f *fit) storeEstimates() error {
	f.ctx = context.WithoutCancel(f.ctx) // The fit is done, and other workers may have stored theirs.
	f.coordinates.recordEstimates(f.finalParams)
	args := unpackInputs(ops.Const(f.g, f.finalParams), f.model.Params, ops.Args{})
	var outputs []autodiff.Output
	for _, n := range f.model.Params {
		if n.Value() == nil {
			var zeros gorgonia.Value = gorgonia.NewF64(0)
			if !n.IsScalar() {
				zeros = tensor.New(tensor.Of(tensor.Float64), tensor.WithShape(n.Shape()...))
			}
			if err := gorgonia.Let(n, zeros); err != nil {
				return err
			}
		}
		outputs = append(outputs, autodiff.Assign(n, args[n]))
	}
	return f.compile(outputs...).run()
}
