package solvers

import (
	"fmt"

	"github.com/sagd-go/sagd/internal/checkpoint"
)

// This file is the stored format. Gob matches fields by name and leaves a missing one at zero, so fields may be
// added here, but never renamed.

var stateFormat = checkpoint.Format[storedState]{Kind: "solver", Version: 1}

type storedState struct {
	Description string // of what must not differ between the saved solver and the one that resumes it
	Counters    storedCounters
	Visits      int
	Vars        [][]byte // in the order of bindStateBuffers
	Chain       []byte
	Shards      []storedShard // of each worker, if there were several
	Drift       storedDrift   // zero in the states of earlier releases
}

// A storedDrift is converted from a driftMonitor, so the compiler refuses a rename there.
type storedDrift struct {
	StartNorm           float64
	Window, SampleCount int
	Sum                 []float64
	StepSize            float64
	MeanWindow          int
	Mean, Middle        []float64
	RateCounts          [2]int
	RateSums            [2][]float64
	RateSquares         []float64
}

// A storedShard is the part of the state that differs from one worker to the next.
type storedShard struct {
	Examples, Batch int
	Vars            [][]byte // the estimator's
	Chain           []byte
}

type storedCounters struct {
	Steps, RuleSteps, Averaged int
	Alpha, Base, Slack         float64
	Stale                      bool
	FirstSize                  float64
	Begun                      bool
	Pace                       storedConvergence
	Retreats                   int
	Objective                  float64
	Edited, Doomed             bool
}

type storedConvergence struct {
	Travel, Speed, Largest float64
	Close                  int
}

func encodeCounters(c counters) storedCounters {
	convergence := c.Convergence
	return storedCounters{
		Steps: c.Steps, RuleSteps: c.RuleSteps, Averaged: c.AverageCount, Alpha: c.LastStepSize,
		FirstSize: c.InitialNorm, Begun: c.Initialised,
		Base: c.BaseStepSize, Slack: c.OutlierFactor, Stale: c.StepSizeStale, Retreats: c.BacktrackCount,
		Objective: c.Objective, Edited: c.ParamsModified, Doomed: c.RoundDiverged,
		Pace: storedConvergence{
			Travel: convergence.StepSizeSum, Speed: convergence.MeanGradientNorm,
			Largest: convergence.MaxNorm, Close: convergence.ConsecutivePasses,
		},
	}
}

func decodeCounters(c storedCounters) counters {
	return counters{
		Steps: c.Steps, RuleSteps: c.RuleSteps, AverageCount: c.Averaged, LastStepSize: c.Alpha,
		InitialNorm: c.FirstSize, Initialised: c.Begun,
		stepSizeState: stepSizeState{
			BaseStepSize: c.Base, OutlierFactor: c.Slack, StepSizeStale: c.Stale, BacktrackCount: c.Retreats,
			Objective: c.Objective, ParamsModified: c.Edited, RoundDiverged: c.Doomed,
		},
		Convergence: convergenceState{
			StepSizeSum: c.Pace.Travel, MeanGradientNorm: c.Pace.Speed,
			MaxNorm: c.Pace.Largest, ConsecutivePasses: c.Pace.Close,
		},
	}
}

// describe returns storedState.Description, which is compared as text.
func (s *engine) describe() string {
	text := fmt.Sprintf("%s with rule %s and seed %d", s.estimate.name, describeRule(s.Rule), s.Seed)
	if s.hasAutomaticStep() {
		text += ", an automatic step"
	}
	if s.data != nil {
		text += fmt.Sprintf(", %d examples in batches of %d and order %d",
			s.data.globalExampleCount, s.data.globalBatchSize, s.Order)
	}
	for _, theta := range s.params {
		text += fmt.Sprintf(", %s: %s%s", theta.Name, theta.Type.String(), theta.Shape.String())
	}
	return text
}

func describeRule(rule Rule) string {
	switch r := rule.(type) {
	case Momentum:
		return fmt.Sprintf("solvers.Momentum{Decay:%#v}", r.Decay)
	case Adam:
		return fmt.Sprintf("solvers.Adam{Beta1:%#v, Beta2:%#v, Epsilon:%#v}", r.Beta1, r.Beta2, r.Epsilon)
	case Stock:
		return fmt.Sprintf("%T", r.Solver) // for workers to compare: it is never stored
	}
	return "<nil>"
}
