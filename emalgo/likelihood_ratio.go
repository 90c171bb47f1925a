package emalgo

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Test is the outcome of a likelihood-ratio test.
type Test struct {
	Statistic float64 // twice the gain in log-likelihood
	MCError   float64 // of the Statistic
	DF        int
	P         float64 // from the χ² distribution, which makes it too large if the nested model is on a boundary
}

// LikelihoodRatio tests the fit of a nested model to the same data against r. Use FixedAt to state the null hypothesis.
//
// It rejects a fit to other responses, one that fits better than r, one that holds a parameter at an estimate,
// and one whose constraints on the same parameters do not imply those of r.
func (r *Result) LikelihoodRatio(nested *Result) (Test, error) {
	switch {
	case r == nil || nested == nil:
		return Test{}, errors.New("emalgo: LikelihoodRatio: the receiver or nested is nil")
	case r.Status != Converged || nested.Status != Converged:
		return Test{}, fmt.Errorf("emalgo: LikelihoodRatio: %w: the fits have the Status %q and %q",
			ErrNotConverged, r.Status, nested.Status)
	case nested.Free >= r.Free:
		return Test{}, fmt.Errorf("emalgo: a model with %d free parameters is not nested in one with %d",
			nested.Free, r.Free)
	case areResponsesDifferent(r.responses, nested.responses):
		return Test{}, errors.New("emalgo: the two fits are to different data: " +
			"a likelihood ratio needs the same responses, with the same rows left out")
	}
	if err := checkNesting(r.Estimates, nested.Estimates); err != nil {
		return Test{}, fmt.Errorf("emalgo: %w", err)
	}
	t := Test{
		Statistic: 2 * (r.LogLik - nested.LogLik),
		MCError:   2 * math.Hypot(r.LogLikError, nested.LogLikError),
		DF:        r.Free - nested.Free,
	}
	const tolerance = 0.05 // for the optimisation error of the two fits
	if t.Statistic < -tolerance-5*t.MCError {
		return Test{}, fmt.Errorf("emalgo: nested.LogLik exceeds the full fit's by %.3g, so the models are not nested",
			-t.Statistic/2)
	}
	t.Statistic = max(t.Statistic, 0)
	t.P = distuv.ChiSquared{K: float64(t.DF)}.Survival(t.Statistic)
	return t, nil
}

// checkNesting compares the constraints of the parameters that have the same name in two fits.
func checkNesting(full, nested []Estimate) error {
	// In models with different parameters, a name such as beta[1] may stand for different coefficients.
	hasSameParams := slices.EqualFunc(full, nested, func(a, b Estimate) bool { return a.Name == b.Name })
	byName := map[string]Estimate{}
	for _, e := range full {
		byName[e.Name] = e
	}
	for _, inner := range nested {
		switch outer, isShared := byName[inner.Name]; {
		case isShared && inner.Kind == Held && isCopyOfEstimate(inner, outer):
			return fmt.Errorf("the nested fit holds %s at %g, which is an estimate and not a hypothesis: "+
				"Fixed keeps the value that the last Fit left in the node, so use FixedAt", inner.Name, inner.Value)
		case !hasSameParams:
		case outer.Kind == Held && (inner.Kind != Held || inner.Value != outer.Value):
			return fmt.Errorf("the full fit holds %s at %g and the smaller fit has it at %g, so it is not nested",
				inner.Name, outer.Value, inner.Value)
		case inner.Kind == Held && outer.bounds != nil &&
			(inner.Value < outer.bounds.Lower || inner.Value > outer.bounds.Upper):
			return fmt.Errorf("the smaller fit is not nested: it holds %s at %g, outside the bounds %g and %g",
				inner.Name, inner.Value, outer.bounds.Lower, outer.bounds.Upper)
		}
	}
	return nil
}

// isCopyOfEstimate reports whether held has the value of e, of the same estimate by another seed, or of any earlier
// fit's estimate. A hypothesis such as 0 or 1 can also be that close, but has few digits.
func isCopyOfEstimate(held, e Estimate) bool {
	value := held.Value
	isRound := math.Abs(value-math.Round(value*1e4)/1e4) <= 1e-15*math.Abs(value)
	if e.Kind == Held || e.Kind == AtBoundary || value == 0 {
		return false
	}
	return value == e.Value || !isRound && (held.holdsEstimate || math.Abs(value-e.Value) < 5*e.MCError)
}
