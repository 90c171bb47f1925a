package langevinsampler

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/stats"
)

const (
	maxStoredBytes = 1 << 31 // of one Draws
	maxDoublings   = 5       // of a default Thin
	maxHalvings    = 3       // of an adapted step size
)

// Sample makes the given number of draws in each chain, after a warm-up if there has been none, and diagnoses them.
//
// If the diagnostics fail, it returns the draws together with an error that wraps ErrNotConverged and says what to
// change. A run that is too short for a well-mixing chain to reach an effective sample size of 400 is not an error in
// itself, and only Draws.Err reports it. If ctx is cancelled, Sample returns the draws so far, or nil if there are
// none, together with the context's error. After any other error it returns no draws.
func (s *Sampler) Sample(ctx context.Context, draws int) (_ *Draws, err error) {
	defer func() { err = prefixError(err) }()
	if !s.isInitialised() {
		return nil, errUninitialised
	}
	if err := s.checkStorage(draws); err != nil {
		return nil, err
	}
	if err := checkStepCount(draws, s.settings.Thin); err != nil {
		return nil, err
	}
	if err := s.prepareDraws(ctx, draws, cmp.Or(s.settings.Thin, 1)); err != nil {
		return nil, err
	}
	c := &drawCollector{sampler: s, drawCount: draws, thin: s.chooseInitialThin(), moments: newDrawMoments(s.chain)}
	for _, x := range s.state {
		c.traces = append(c.traces, newTrace(x, draws))
	}
	err = c.collectDraws(ctx)
	var r report
	if err == nil {
		criteria := c.newThresholds()
		r = s.diagnoseRun(criteria, c.findWorstDiagnostics())
		err = s.runPostChecks(ctx, &r, c.moments, criteria.allowsModeSearch())
	}
	switch {
	case err == nil:
		return c.buildDraws(r), r.getError()
	case !isInterruption(ctx, err) || c.recordedCount == 0:
		return nil, err
	}
	r.addProblem(true, "the run was interrupted after %d of %d draws, and its diagnostics did not finish: "+
		"allow more time, or make fewer draws", c.recordedCount, draws)
	return c.buildDraws(r), err
}

// checkStorage returns an error if the draws would exceed a limit.
func (s *Sampler) checkStorage(draws int) error {
	var shapes []string
	bytes := 0.0
	for _, x := range s.state {
		shapes = append(shapes, fmt.Sprintf("%s of shape %v", x.Name, x.Shape[1:]))
		bytes += 8 * float64(draws) * float64(x.Shape.Size())
	}
	err := ir.CheckMemory(bytes)
	if bytes > maxStoredBytes {
		err = fmt.Errorf("needs %.0f bytes (%.3g GiB), and the limit is 2 GiB", bytes, bytes/(1<<30))
	}
	if err != nil {
		return fmt.Errorf("storing %d draws in each of %d chains of %s %w: use Average or Visit",
			draws, s.settings.Chains, strings.Join(shapes, ", "), err)
	}
	return nil
}

// chooseInitialThin returns the number of steps between draws before any doubling.
func (s *Sampler) chooseInitialThin() int {
	if s.settings.Thin > 0 || !s.chain.Adapts() || s.settings.Method == HMC {
		return cmp.Or(s.settings.Thin, 1)
	}
	const integrationTime, maxThin = 3, 50
	return int(min(math.Ceil(integrationTime/stat.GeometricMean(s.StepSizes(), nil)), maxThin))
}

// A drawCollector holds the state of one call of Sample.
type drawCollector struct {
	sampler         *Sampler
	drawCount, thin int
	traces          []*trace
	moments         *drawMoments

	recordedCount int  // the draws in each chain of the traces
	isAnalysed    bool // the traces hold the diagnostics of the final draws
}

// collectDraws fills the traces and analyses them. If Thin is automatic and the draws are too autocorrelated, it drops
// every other draw and continues with twice the interval, so that no step is wasted. If a row often has large energy
// errors, as in a tail of high curvature, the draws under-represent that region, so it discards them and starts again
// with half that row's step size and twice the interval. The step sizes are restored on return.
func (c *drawCollector) collectDraws(ctx context.Context) error {
	s := c.sampler
	defer s.chain.SaveStepSizes()()
	for doublings, halvings := 0, 0; ; doublings++ {
		for ; c.recordedCount < c.drawCount; c.recordedCount++ {
			if err := s.runSteps(ctx, c.thin, 0); err != nil {
				return err
			}
			for i, t := range c.traces {
				t.recordDraw(c.recordedCount, s.state[i])
			}
			c.moments.recordDraw(0)
		}
		if halvings < maxHalvings && s.chain.HalveUnstableStepSizes() {
			s.chain.ResetStats()
			c.recordedCount, c.thin, halvings = 0, cmp.Or(s.settings.Thin, 2*c.thin), halvings+1
			continue
		}
		var needsThinning stopCondition
		if s.settings.Thin == 0 && s.chain.Adapts() && doublings < maxDoublings {
			needsThinning = c.newThinningCondition()
		}
		if stopped, err := c.analyseTraces(ctx, needsThinning); err != nil || !stopped {
			c.isAnalysed = err == nil
			return err
		}
		for _, t := range c.traces {
			c.recordedCount = t.dropAlternateDraws()
		}
		c.thin *= 2
	}
}

func (c *drawCollector) analyseTraces(ctx context.Context, stop stopCondition) (stopped bool, err error) {
	for _, t := range c.traces {
		if stopped, err = t.analyseElements(ctx, stop); stopped || err != nil {
			break
		}
	}
	return stopped, err
}

func (c *drawCollector) newThresholds() thresholds {
	allDraws := subsample{1, c.sampler.model.countElements()}
	return newThresholds(runSize{c.sampler.settings.Chains, c.drawCount, c.thin}, allDraws, allDraws)
}

// newThinningCondition returns the test of whether an element needs a larger Thin. Its targets are corrected for
// multiple comparisons, so that estimation noise does not make a model with more elements take more steps.
func (c *drawCollector) newThinningCondition() stopCondition {
	const (
		essPerSquaredSkewness, maxSquaresESSFraction = 100, 0.6
		maxMildSkewness                              = 4 // the square of a normal variable has 2.8
	)
	criteria, elementCount := c.newThresholds(), c.sampler.model.countElements()
	totalDraws := criteria.countDraws()
	relaxTarget := func(ess float64) float64 { return ess * stats.ComputeMinESSRatio(ess, elementCount) }
	targetESS := relaxTarget(totalDraws / maxMixingDraws)
	return func(analyser *stats.Analyser, d stats.Diagnostics) bool {
		if math.IsNaN(d.MeanESS) {
			return false
		}
		ess := min(d.BulkESS, d.TailESS)
		failsThresholds := ess < criteria.minESS || d.RHat > criteria.maxRHat
		if min(ess, d.MeanESS) < targetESS || totalDraws >= 2*minESS && failsThresholds {
			return true
		}
		// With heavy tails the squared deviations are skewed, and the central limit theorem needs an effective sample
		// size proportional to their squared skewness before the estimate of the variance is reliable.
		skewness, squaresESS := analyser.AnalyseSquares(d)
		return skewness > maxMildSkewness &&
			squaresESS < relaxTarget(min(essPerSquaredSkewness*skewness*skewness, maxSquaresESSFraction*totalDraws))
	}
}

func (c *drawCollector) findWorstDiagnostics() (worst worstDiagnostics) {
	for _, t := range c.traces {
		for j, d := range t.diagnostics {
			e := element{t.name, t.shape, j}
			worst.addRankDiagnostics(d, e)
			worst.varianceRatio.updateMax(d.VarianceRatio, e)
		}
	}
	return worst
}

// buildDraws returns the recorded draws.
func (c *drawCollector) buildDraws(r report) *Draws {
	traces, isAnalysed := c.traces, c.isAnalysed
	if c.recordedCount < c.drawCount {
		for _, t := range traces {
			t.truncateChains(c.recordedCount)
		}
	}
	return &Draws{
		Stats: c.sampler.Stats(), Thin: c.thin, nodes: c.sampler.model.nodes, traces: traces, problems: r.problems,
		getSummaries: sync.OnceValue(func() [][]Summary {
			summaries := make([][]Summary, len(traces))
			for i, t := range traces {
				if !isAnalysed {
					_, _ = t.analyseElements(context.Background(), nil) // after an error the diagnostics are NaN
				}
				for _, d := range t.diagnostics {
					summaries[i] = append(summaries[i], newSummary(d))
				}
			}
			return summaries
		}),
	}
}
