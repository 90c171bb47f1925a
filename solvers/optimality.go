package solvers

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/ir"
)

const (
	// SGD and SAGD have no Tolerance by default. At their default MaxSteps they must be within these.
	stepLimitTolerance = 0.1
	stepLimitDecrease  = 1e-4

	// An element whose curvature is this many times less than another's needs about as many steps to move.
	maxCurvatureRatio = 1e10
)

// testConvergence runs after each step of Solve. Once the moves of θ indicate convergence, it tests θ's optimality.
// If that is refuted, SVRG and SAGA wait for a quarter as many rounds as have passed before the next test.
func (s *engine) testConvergence(ctx context.Context) (converged bool, err error) {
	if s.drift != nil {
		if index := sampleIndex(s.Steps, s.MaxSteps); index >= 0 {
			s.drift.record(index, flattenNew(s.params), s.LastStepSize)
		}
	}
	if s.Convergence.ConsecutivePasses < 2 {
		return false, nil
	}
	t := tolerance{s.Tolerance, math.Pow(s.epsilon(), 0.75) * s.Convergence.MaxNorm, s.Tolerance * s.Tolerance}
	if evidence, err := s.refuteOptimality(ctx, s.currentSolution(), t); err != nil || evidence == "" {
		return err == nil, err
	}
	if s.Convergence.ConsecutivePasses = 0; s.finiteSum != nil {
		s.Convergence.ConsecutivePasses = -s.Steps / s.finiteSum.roundLength / 4
	}
	return false, nil
}

// testAtStepLimit ends a Solve that has reached the default MaxSteps. It returns ErrNotConverged if the Tolerance is
// not met or θ is still drifting.
func (s *engine) testAtStepLimit(ctx context.Context) (Status, error) {
	err := s.controller.checkBeforeUserAccess()
	if err != nil {
		return Failed, err
	}
	var reason string
	solution := s.currentSolution()
	if s.Tolerance > 0 {
		reason, err = s.refuteOptimality(ctx, solution, tolerance{relative: s.Tolerance})
		reason = strings.TrimSuffix(fmt.Sprintf("Settings.Tolerance = %g is not met: %s", s.Tolerance, reason), ": ")
	} else if j := s.drift.findDrift(s.epsilon()); j >= 0 {
		reason = fmt.Sprintf("%s is still drifting, from %.6g to %.6g over the last quarter of the steps",
			elementName(s.params, j), s.drift.Middle[j], s.drift.Mean[j])
	} else {
		if s.AverageCount == 0 && s.drift.Mean != nil {
			solution = s.drift.Mean // the last iterate has the noise of a step
		}
		// The solution is as uncertain as its noise, and an element whose optimum is 0 has no relative error.
		negligible := 4*s.drift.measureFluctuation() + 1e-3*max(s.drift.StartNorm, robustNorm(solution)) +
			1e-6*floats.Norm(solution, 2)
		reason, err = s.refuteOptimality(ctx, solution, tolerance{stepLimitTolerance, negligible, stepLimitDecrease})
	}
	if err != nil {
		return Failed, err
	} else if reason == "" {
		return StepLimit, nil
	}
	return StepLimit, fmt.Errorf("%s has %w after the default MaxSteps of %d: %s; centre and scale the data, "+
		"start nearer the optimum, or set Settings.MaxSteps", s.estimate.name, ErrNotConverged, s.MaxSteps, reason)
}

// currentSolution returns what Solve would leave in the parameters.
func (s *engine) currentSolution() []float64 {
	if s.AverageCount > 0 {
		return flattenNew(s.program.average.means)
	}
	return flattenNew(s.params)
}

// refuteOptimality returns the evidence that solution is further from the optimum than t, or "" if it finds none.
// It leaves the solver's state as it was.
func (s *engine) refuteOptimality(ctx context.Context, solution []float64, t tolerance) (string, error) {
	snapshot := ir.Snapshot{Vars: s.params}
	if s.estimate.chain != nil {
		snapshot.Vars = slices.Concat(s.params, s.estimate.state)
	}
	defer snapshot.Save().Restore()
	defer s.rollBackSampling(s.snapshotSampling())
	unflatten(s.params, solution)

	ctx = s.localContext(ctx)
	loss, exact, err := s.findExactLoss()
	if err != nil {
		return "", err
	}
	var objective *sampledObjective
	compileErr := ir.Try(func() {
		if exact {
			objective = newSampledObjective(ctx, s.model, s.newExactSample(loss))
		} else {
			objective = newSampledObjective(ctx, s.model, s.newStochasticSample(ctx))
		}
	})
	if failed, err := s.comm.AllReduceOr(compileErr != nil); failed || err != nil {
		return "", err // an op of the user's may have no second derivative, and then there is no test
	}
	evidence := s.describeSuboptimality(newNewtonSearch(objective, t))
	return evidence, objective.err
}

func (s *engine) describeSuboptimality(search *newtonSearch) string {
	solution := search.theta
	if better := search.findImprovement(); better != nil {
		change := floats.SubTo(make([]float64, len(solution)), better.point, solution)
		for j, x := range change {
			change[j] = math.Abs(x)
		}
		j := floats.MaxIdx(change)
		return fmt.Sprintf("the objective is lower by %.3g where %s is %.6g and not %.6g",
			better.decrease, elementName(s.params, j), better.point[j], solution[j])
	}
	if s.drift != nil && !search.exact {
		if j, value := s.findPlateau(search, s.drift.RateSquares); j >= 0 {
			return fmt.Sprintf("%s is still drifting, on a plateau: it is %.6g, and the objective still falls at %.6g",
				elementName(s.params, j), solution[j], value)
		}
	}
	if _, adam := s.Rule.(Adam); adam || s.program.gorgoniaRule != nil {
		return "" // these rules may scale each element
	}
	if stiff, flat, ratio := search.findExtremeScales(); ratio > maxCurvatureRatio {
		return fmt.Sprintf("the curvature in %s is %.1g times that in %s, so no step size suits both",
			elementName(s.params, stiff), ratio, elementName(s.params, flat))
	}
	return ""
}
