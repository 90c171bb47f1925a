package solvers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/workers"
)

// A Solver minimises one Problem. It is compiled once, and keeps its state from call to call.
// Each call reads the values that the graph's inputs have at that moment. It is for one goroutine at a time.
type Solver struct{ engine *engine }

var errZeroSolver = errors.New("solvers: a Solver must come from NewSGD, NewSVRG, NewSAGA or NewSAGD")

// newSolver makes a solver on all the workers, or on none. construct may call ir.Fail.
func newSolver(group workers.Group, construct func() *engine) (*Solver, error) {
	var e *engine
	err := ir.Try(func() { e = construct() })
	if err == nil && e.comm != nil {
		err = e.checkSettingsEqual()
	}
	if err = collective.NewCommunicator(group).PropagateError(err); err != nil {
		return nil, addPackagePrefix(err)
	}
	return &Solver{e}, nil
}

// callOnAllWorkers runs the body of a method that all the workers call, and gives them all the same error.
func (s *Solver) callOnAllWorkers(body func(*engine) error) error {
	if s == nil || s.engine == nil {
		return errZeroSolver
	}
	return addPackagePrefix(s.engine.comm.PropagateError(body(s.engine)))
}

// Run takes the given number of further steps, unless the context or the callback ends it sooner.
// It leaves the last iterate in the Params, so that two runs of n steps equal one of 2n.
func (s *Solver) Run(ctx context.Context, steps int) (result Result, err error) {
	err = s.callOnAllWorkers(func(e *engine) (err error) {
		if steps < 0 {
			return fmt.Errorf("the number of steps is %d, but must not be negative", steps)
		}
		result, err = e.run(ctx, e.program.estimatorLoop, steps, false)
		return err
	})
	return result, err
}

// Solve runs until Settings.Tolerance or Settings.MaxSteps is met, or the context or the callback ends it.
// It leaves the answer in the Params: the average if there is one, and otherwise the last iterate.
// A run that was cancelled or halted keeps its last iterate, so that it can continue.
//
// If the default MaxSteps is reached and θ has not converged, Solve leaves the answer so far and returns an error that
// wraps ErrNotConverged. Using up a MaxSteps that the caller set is no error.
func (s *Solver) Solve(ctx context.Context) (result Result, err error) {
	err = s.callOnAllWorkers(func(e *engine) (err error) {
		e.Convergence.ConsecutivePasses = min(e.Convergence.ConsecutivePasses, 1) // the problem may have changed since
		if e.drift != nil && e.lowering.Bind() == nil {                           // run reports that error
			e.drift.StartNorm = max(e.drift.StartNorm, robustNorm(flattenNew(e.params)))
		}
		result, err = e.run(ctx, e.program.estimatorLoop, e.MaxSteps-e.Steps, true)
		if (result.Status == StepLimit || result.Status == Converged) && e.AverageCount > 0 {
			unflatten(e.params, e.currentSolution())
			e.writeBackOutputs()
		}
		return err
	})
	return result, err
}

// Average returns a copy of a parameter's average, in row-major order. Until the average begins, that is its value.
func (s *Solver) Average(param *gorgonia.Node) (mean []float64, err error) {
	if s == nil || s.engine == nil {
		return nil, errZeroSolver
	}
	e := s.engine
	switch i := slices.Index(e.nodes, param); {
	case i < 0:
		return nil, errors.New("solvers: the node passed to Average is not among Problem.Params")
	case e.AverageCount > 0:
		return e.program.average.means[i].Floats(), nil
	default:
		if err := e.lowering.Bind(); err != nil {
			return nil, addPackagePrefix(err)
		}
		return e.params[i].Floats(), nil
	}
}
