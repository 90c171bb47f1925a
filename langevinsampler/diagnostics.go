package langevinsampler

import (
	"context"
	"fmt"
	"math"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/stats"
)

// An element is one scalar of a latent, by its row-major index.
type element struct {
	name  string
	shape ir.Shape
	index int
}

func (e element) String() string { return ir.ElementName(e.name, e.shape.Unravel(e.index)) }

// An extremum is the worst value of a statistic so far, and the element that has it. NaN is worse than any number.
type extremum struct {
	value   float64
	element element
	isSet   bool
}

func (x *extremum) updateMax(value float64, e element) {
	if !x.isSet || value > x.value || math.IsNaN(value) {
		*x = extremum{value, e, true}
	}
}

func (x *extremum) updateMin(value float64, e element) {
	if !x.isSet || value < x.value || math.IsNaN(value) {
		*x = extremum{value, e, true}
	}
}

// worstDiagnostics are the worst diagnostics of a run.
type worstDiagnostics struct{ bulkESS, tailESS, rHat, varianceRatio extremum }

func (x *worstDiagnostics) addRankDiagnostics(d stats.Diagnostics, e element) {
	x.bulkESS.updateMin(d.BulkESS, e)
	x.tailESS.updateMin(d.TailESS, e)
	x.rHat.updateMax(d.RHat, e)
}

// A report is the outcome of the convergence diagnostics of one call.
type report struct {
	problems []error
	failed   bool // some problem is not explained by the shortness of the run
}

func (r *report) addProblem(isFailure bool, format string, args ...any) {
	r.problems, r.failed = append(r.problems, fmt.Errorf(format, args...)), r.failed || isFailure
}

// getError returns the error of the call: its problems if it failed, and otherwise nil.
func (r *report) getError() error {
	if !r.failed {
		return nil
	}
	return newConvergenceError(r.problems...)
}

// diagnoseRun compares the diagnostics and the divergences of the run that just ended with the thresholds.
func (s *Sampler) diagnoseRun(c thresholds, worst worstDiagnostics) (r report) {
	remedy := "make more draws, or raise Thin"
	if !s.chain.Adapts() {
		remedy = "make more draws, raise Thin, or leave StepSize 0 to have it adapted"
	}
	const disagreement = "the chains disagree on %v, whose %s of %.4g is over %.4g: %s; " +
		"if this persists, the target has separate modes or is improper"
	isSeparated := c.isTestable() && worst.varianceRatio.value > c.maxVarianceRatio
	if x := worst.rHat; x.value > c.maxRHat {
		r.addProblem(c.canReachMinESS() || isSeparated, disagreement, x.element, "R-hat", x.value, c.maxRHat, remedy)
	} else if x := worst.varianceRatio; isSeparated {
		r.addProblem(true, disagreement, x.element, "ratio of between-chain to within-chain variance", x.value,
			c.maxVarianceRatio, remedy)
	}

	kind, ess := "bulk", worst.bulkESS
	if worst.tailESS.value < ess.value {
		kind, ess = "tail", worst.tailESS
	}
	if x := worst.varianceRatio; c.isTestable() && math.IsNaN(x.value) {
		r.addProblem(true, "%v is constant or not finite in %d draws, so its effective sample size is undefined: "+
			"lower StepSize or leave it 0, and check that its float type can resolve its standard deviation",
			x.element, c.drawCount)
	} else if ess.isSet && !(ess.value >= c.minESS) {
		r.addProblem(c.canReachMinESS(), "%v has a %s effective sample size of %.0f, under %d: %s",
			ess.element, kind, ess.value, minESS, remedy)
	}

	divergences, steps := s.chain.CountRowDivergences()
	computePValue := func(rate float64) float64 {
		return stats.ComputePoissonTail(rate*steps, divergences) * float64(s.chain.Rows())
	}
	if divergences > c.maxDivergenceRate*steps && computePValue(c.maxDivergenceRate) < divergenceLevel {
		shortRunRate := max(c.maxDivergenceRate, maxShortRunDivergenceRate)
		isSignificant := c.isTestable() && computePValue(shortRunRate) < shortRunLevel
		r.addProblem(c.canReachMinESS() || isSignificant,
			"%d steps diverged and were rejected, so the chains may miss a part of the target: "+
				"set Bounds if V has a restricted domain, or use a non-centred parameterisation for a funnel",
			s.Stats().Divergences)
	}
	return r
}

// runPostChecks runs extra chains to test for an improper target if r has a problem, and for a missed mode if r has not
// failed. It adds its findings to r, and restores the state of the chains.
func (s *Sampler) runPostChecks(ctx context.Context, r *report, moments *drawMoments, searchModes bool) (err error) {
	if !s.chain.Adapts() || len(r.problems) == 0 && !searchModes {
		return nil
	}
	region := moments.computeRegion()
	s.chain.Snapshot()
	if len(r.problems) > 0 {
		err = s.checkPropriety(ctx, r, region)
		s.chain.Rollback()
	}
	for first := 0; searchModes && first < startCount && !r.failed && err == nil; first += s.settings.Chains {
		err = s.searchMissedMode(ctx, r, region, first)
		s.chain.Rollback()
	}
	return s.syncState(err)
}
