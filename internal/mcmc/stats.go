package mcmc

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// statistics holds what the acceptance tests record, for each row of each chain.
type statistics struct {
	rejectionStatistic *ir.Node // of the last checked step, in [0, 1]: the input of step-size adaptation
	rejectionSum       *ir.Node // of the probabilities of rejection
	divergenceCount    *ir.Node
	largeErrorCount    *ir.Node // of corrected steps whose energy error exceeds largeEnergyError
}

func newStatistics(l *layout) statistics {
	return statistics{
		l.newVariable("rejection statistic", l.rowShape), l.newVariable("rejection sum", l.rowShape),
		l.newVariable("divergence count", l.rowShape), l.newVariable("large error count", l.rowShape),
	}
}

// buildRecord returns the assignments that record one checked step.
func (s *statistics) buildRecord(rejectionStatistic, rejectionProbability, diverged *ir.Node) []exec.Assign {
	return []exec.Assign{
		assign(s.rejectionStatistic, rejectionStatistic),
		assign(s.rejectionSum, ir.Add(s.rejectionSum, rejectionProbability)),
		assign(s.divergenceCount, ir.Add(s.divergenceCount, diverged)),
	}
}

// Stats describes the steps since ResetStats.
type Stats struct {
	Acceptance  float64 // the mean probability with which a row accepted a checked step
	Divergences int     // checked steps of a row that diverged, plus segments of steps that were replayed
}

// Stats summarises the steps since ResetStats.
func (s *state) Stats() Stats {
	testCount := float64(max(s.checkedStepCount, 1) * s.rowShape.Size())
	return Stats{
		Acceptance:  1 - floats.Sum(s.rejectionSum.Floats())/testCount,
		Divergences: int(floats.Sum(s.divergenceCount.Floats())) + s.retryCount,
	}
}

// CountRowDivergences returns the largest number of divergences of any row, and the number of checked steps that
// each row took. Both are summed over the chains.
func (s *state) CountRowDivergences() (divergences, steps float64) {
	for row := range s.rowCount {
		divergences = max(divergences, s.sumOverChains(s.divergenceCount, row))
	}
	return divergences, float64(s.checkedStepCount) * float64(max(s.chainCount, 1))
}

// ResetStats sets the counts to zero.
func (s *state) ResetStats() {
	clear(s.rejectionSum.Bytes())
	clear(s.divergenceCount.Bytes())
	clear(s.largeErrorCount.Bytes())
	s.checkedStepCount, s.retryCount = 0, 0
}
