package solvers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/collective"
)

var errOtherSolver = errors.New("the saved state is of a solver with another cost or other settings")

// MarshalBinary saves the parameters and all that later steps depend on: counters, momentum, averages, tables and
// chains. The data and the graph's other inputs are not included. It may be called from the callback.
// Workers all call it, and each gets the state of them all.
func (s *Solver) MarshalBinary() (data []byte, err error) {
	err = s.callOnAllWorkers(func(e *engine) (err error) {
		state := storedState{Description: e.describe()}
		if state.Vars, err = e.bindStateBuffers(); err != nil {
			return err
		}
		e.controller.detectModification()
		if state.Counters = encodeCounters(e.counters); e.data != nil {
			state.Visits = e.data.visits
		}
		if e.drift != nil {
			state.Drift = storedDrift(*e.drift)
		}
		if e.estimate.chain != nil {
			state.Chain, err = e.estimate.chain.MarshalBinary()
		}
		if err == nil && e.comm != nil {
			state.Shards, err = collective.AllGather(e.comm, e.extractShard(&state))
		}
		if err == nil {
			data, err = stateFormat.Encode(state)
		}
		return err
	})
	return data, err
}

// UnmarshalBinary restores the parameters and the state into a solver that was made in the same way as the saved one.
// It then takes the same steps, to the bit, as that would have. After an error nothing has changed.
//
// The number of workers may differ, if their shards in order of rank hold the same examples, and their batches as
// many in all. The steps are then as good, but not the same.
func (s *Solver) UnmarshalBinary(data []byte) error {
	return s.callOnAllWorkers(func(e *engine) error {
		state, err := stateFormat.Decode(data)
		if err != nil {
			return err
		}
		return e.restore(state)
	})
}

func (s *engine) restore(state storedState) error {
	buffers, err := s.bindStateBuffers()
	switch {
	case err != nil:
		return err
	case state.Description != s.describe():
		return fmt.Errorf("the saved state is of %s, but this solver is %s", state.Description, s.describe())
	case len(state.Vars) != len(buffers):
		return errOtherSolver
	}
	err = s.reshardState(&state)
	if err == nil && !slices.EqualFunc(buffers, state.Vars, func(a, b []byte) bool { return len(a) == len(b) }) {
		err = errOtherSolver
	}
	if err = s.comm.PropagateError(err); err == nil && s.estimate.chain != nil {
		err = s.estimate.chain.UnmarshalBinary(state.Chain)
	}
	if err != nil {
		return err
	}
	for i, buffer := range buffers {
		copy(buffer, state.Vars[i])
	}
	if s.counters = decodeCounters(state.Counters); s.data != nil {
		s.data.visits = state.Visits
	}
	if s.drift != nil {
		*s.drift = driftMonitor(state.Drift)
	}
	s.saveRollbackPoint(s.divergence.lastValid)
	s.writeBackOutputs()
	s.data.copyBatch(s.Steps)
	return nil
}

// bindStateBuffers reads the graph's inputs, and returns the memory that later steps depend on, in the stored order.
func (s *engine) bindStateBuffers() (buffers [][]byte, err error) {
	if s.program.gorgoniaRule != nil {
		return nil, errors.New("the Settings.Rule is Stock, and a gorgonia.Solver's state cannot be saved or restored: " +
			"use nil, Momentum or Adam")
	}
	if err := s.lowering.Bind(); err != nil {
		return nil, err
	}
	buffers = buffersOf(slices.Concat(s.divergence.lastValid.Vars, s.program.ruleState, s.estimate.state))
	if buffers = append(buffers, s.controller.stateBuffers()...); s.convergence != nil {
		buffers = append(buffers, buffersOf(s.convergence.previous)...)
	}
	return buffers, nil
}
