package solvers

import "fmt"

// Progress describes a solver between two steps.
type Progress struct {
	Steps    int     // taken so far, in all calls
	Passes   float64 // gradients of examples so far, full passes included, over the number of examples
	StepSize float64 // α of the last step

	// Means holds the mean of each node of Settings.Watch, over the steps since the last callback or the start of
	// the call, whichever is later. The next report overwrites it.
	Means []float64
}

// A Result is the progress of a run when it stopped, and the reason.
type Result struct {
	Progress
	Status Status
}

// Status is the reason why a run stopped.
type Status int

// The reasons.
const (
	Failed    Status = iota // the error says why
	StepLimit               // the step limit was reached, which does not show convergence
	Converged               // Settings.Tolerance was met
	Halted                  // the callback returned Halt
	Cancelled               // the context ended
)

func (s Status) String() string {
	if s < Failed || s > Cancelled {
		return fmt.Sprintf("Status(%d)", int(s))
	}
	return [...]string{"failed", "step limit reached", "converged", "halted", "cancelled"}[s]
}
