package emalgo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/validate"
)

// Fit maximises the marginal likelihood of a model, and leaves the estimates in its Params. It changes nothing else.
//
// If it stops short of a maximum, Fit returns both its Result and an error that wraps ErrNotConverged.
// If ctx ends, Fit returns the last iterate as a Result with the Status Interrupted, and an error that wraps that of
// ctx. After any other error there is no Result. In these last two cases the Params are as they were.
func Fit(ctx context.Context, m Model, s *Settings) (*Result, error) {
	s = cmp.Or(s, &Settings{})
	comm := collective.NewCommunicator(s.Workers)
	f, err := newFit(ctx, m, s)
	var res *Result
	if err == nil {
		res, err = f.run()
	}
	if err = comm.PropagateError(err); err == nil {
		err = comm.PropagateError(f.storeEstimates())
	}
	switch {
	case f != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)):
		return f.buildInterruptedResult(), fmt.Errorf("emalgo: %w", err)
	case err != nil:
		return nil, fmt.Errorf("emalgo: %w", err)
	case res.Status == Converged, res.Status == IterationLimit && s.SAGD != nil && s.SAGD.MSteps > 0:
		return res, nil
	}
	return res, fmt.Errorf("emalgo: %w: %v; %s", ErrNotConverged, res.Status, f.getAdvice(res.Status))
}

// getAdvice says what to change after a fit that has not converged.
func (f *fit) getAdvice(status Status) string {
	s := f.settings
	switch {
	case status == NoMaximum:
		return "remove the covariates that separate the responses, or give their coefficients a prior"
	case status == Multimodal:
		return f.missedMode + ": sum a mixture's component out with ops.LogSumExp, or remove a symmetry with Positive"
	case slices.Contains(f.currentIterate.isTruncated, true):
		return "Model.LogJoint is not finite for some values of the latent variables, so give them their bounds"
	case status == DrawLimit:
		return fmt.Sprintf("raise Settings.MaxDraws (%d) or Settings.Tolerance (%g)", s.MaxDraws, s.Tolerance)
	case s.SAGD != nil:
		return fmt.Sprintf("raise SAGD.MSteps (%d) or SAGD.Updates (%d), or set Settings.SAGD to nil",
			s.SAGD.MSteps, s.SAGD.Updates)
	case status == IterationLimit:
		return fmt.Sprintf("raise Settings.MaxIterations (%d), or start the Params nearer the maximum", s.MaxIterations)
	}
	return "constrain the Params that have bounds, and check that Model.LogJoint is smooth in them"
}

// A fit is the state of one call of Fit. Throughout the package:
//
//	u  the unconstrained coordinates of the parameters θ
//	z  the unconstrained latent variables
//	w  z arranged in independent rows of equal width
//	x  w standardised by the Laplace approximation, so that its posterior is close to standard normal
type fit struct {
	*graphBuilder
	model       Model
	settings    *Settings
	comm        *collective.Communicator
	coordinates *coordinates
	latents     *latentTransform
	logJoint    logJointFunc
	terms       *logJointTerms
	responses   []fingerprint // of all the workers
	finalParams []float64     // for the Params: the estimates, but never a zero at which the log joint is undefined
	missedMode  string        // describes it, if the Status is Multimodal
	trace       []Iterate
	drawCount   int // since the last entry of the trace

	// These depend on the layout of the latent variables.
	counts          globalCounts
	joint           *joint
	modeFinder      *modeFinder
	importance      *importanceSampler
	louis           *louisEstimator
	sampler         *posteriorSampler
	diagonalHessian program  // the constrained latent variables and the Hessian's diagonal in u, at one x
	currentIterate  *iterate // the one at which the chains are warmed up
}

func newFit(ctx context.Context, m Model, s *Settings) (f *fit, err error) {
	if ctx == nil {
		return nil, errors.New("the context is nil")
	}
	f = &fit{model: m}
	if f.settings, err = s.withDefaults(); err != nil {
		return nil, err
	}
	f.comm = collective.NewCommunicator(f.settings.Workers)
	if f.settings.Seed, err = collective.Broadcast(f.comm, f.settings.Seed); err != nil {
		return nil, err
	}
	f.graphBuilder = newGraphBuilder(ctx, f.comm.DeriveSeed(f.settings.Seed))
	if err = m.validate(); err != nil {
		return nil, err
	}
	if f.coordinates, err = newCoordinates(m); err != nil {
		return nil, err
	}
	if err = f.checkRanksAgree(); err != nil {
		return nil, err
	}
	if f.latents, err = newLatentTransform(m); err != nil {
		return nil, err
	}
	e, err := lowerLogJoint(m)
	if err != nil {
		return nil, err
	}
	responses, err := collective.AllGather(f.comm, fingerprintResponses(e))
	if err != nil {
		return nil, err
	}
	f.responses = slices.Concat(responses...)
	f.logJoint, err = newLogJointFunc(m, e)
	return f, err
}

// run fits the model. The groups and the shears are detected near the start, so it verifies them at the maximum, and
// repeats the search with new ones if they are invalid there.
func (f *fit) run() (*Result, error) {
	const maxDetectionPasses = 4
	search, point := f.maximise, probePoint{f.coordinates.start, f.latents.start}
	err := checkStart(f.graphBuilder, f.model, f.logJoint, f.coordinates, f.latents)
	if f.settings.SAGD != nil {
		search = f.runSAGDEM // whose updates are gradient steps in the user's own parameters
	} else if err == nil {
		point, err = f.centreCovariates(point)
		f.coordinates.start = point.u
	}
	if err != nil {
		return nil, err
	}
	for range maxDetectionPasses {
		state, err := f.initialise(point)
		if err != nil {
			return nil, err
		}
		q, status, err := search(state)
		if err != nil {
			return nil, err
		}
		point = probePoint{q.iterate.u, f.joint.fromRowLayout(q.iterate.mode)}
		isValid, err := f.checkStructure(q, &point)
		if err != nil {
			return nil, err
		}
		if isValid {
			if err := f.checkFixedSupport(q.iterate); err != nil {
				return nil, err
			}
			return f.buildResult(q, status)
		}
		if search = f.maximise; f.settings.SAGD != nil {
			search = f.checkOptimality
		}
	}
	return nil, fmt.Errorf("the latent dependency structure changed in each of %d detection passes: "+
		"the sparsity pattern of Model.LogJoint must not depend on the latent values", maxDetectionPasses)
}

// checkStructure reports whether the groups and the shears are valid at point, which is the iterate of q. If it adds
// shears, it converts point to the new coordinates.
func (f *fit) checkStructure(q *quadraticModel, point *probePoint) (bool, error) {
	isConfirmed, err := f.terms.sparsity.verifyPartition(f.joint.layout, f.joint.termRows, *point)
	if err != nil {
		return false, err
	}
	if isInvalid, err := f.comm.AllReduceOr(!isConfirmed); isInvalid || err != nil {
		return false, err
	}
	if len(q.eigenpairs) > 0 && q.eigenpairs[0].curvature > 1e4*singularCurvature && q.nullSpace == nil {
		return true, nil
	}
	shearCount := len(f.coordinates.shears)
	if *point, err = f.centreCovariates(*point); len(f.coordinates.shears) > shearCount {
		f.terms = nil
	}
	return f.terms != nil, err
}

// initialise detects the groups, compiles the programs that depend on their layout, and evaluates the first iterate.
func (f *fit) initialise(point probePoint) (state *iterate, err error) {
	if f.terms == nil {
		if f.terms, err = newLogJointTerms(f.graphBuilder, f.logJoint, f.coordinates, f.latents, point); err != nil {
			return nil, err
		}
	}
	if f.joint, err = newJoint(f.graphBuilder, f.terms); err != nil {
		return nil, err
	}
	b, j := f.graphBuilder, f.joint
	f.modeFinder, f.importance, f.louis = newModeFinder(b, j), newImportanceSampler(b, j), newLouisEstimator(b, j)
	f.diagonalHessian = f.compileValues(j.constrained, ops.Diagonal(f.buildJacobian(ops.Grad(j.atX, j.u.node), j.u)))
	if f.sampler, err = newPosteriorSampler(b, j, f.louis.halfSize); err != nil {
		return nil, err
	}
	if err = f.gatherCounts(); err != nil {
		return nil, err
	}
	if err = f.checkWholeGroups(); err != nil {
		return nil, err
	}
	start := &iterate{laplaceApproximation: laplaceApproximation{mode: j.toRowLayout(point.z)}}
	if state, err = f.evaluateIterate(point.u, start); err != nil {
		return nil, err
	}
	if err = f.checkFixedSupport(state); err != nil {
		return nil, err
	}
	if !validate.IsFinite(state.logLik) {
		return nil, errors.New("the integral of exp(Model.LogJoint) over Model.Latent is not finite at the start")
	}
	if f.trace == nil {
		err = f.recordIterate(state, nil)
	}
	return state, err
}
