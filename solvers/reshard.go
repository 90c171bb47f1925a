package solvers

import (
	"slices"

	"github.com/sagd-go/sagd/internal/collective"
)

// estimatorBuffers returns the estimator's part of a list in the order of bindStateBuffers.
func (s *engine) estimatorBuffers(buffers [][]byte) [][]byte {
	return buffers[len(s.divergence.lastValid.Vars)+len(s.program.ruleState):][:len(s.estimate.state)]
}

// shardSize returns a shard with this worker's sizes, and no state.
func (s *engine) shardSize() storedShard {
	if s.data == nil {
		return storedShard{}
	}
	return storedShard{Examples: s.data.exampleCount, Batch: s.data.batchSize}
}

// extractShard moves this worker's shard out of its state.
func (s *engine) extractShard(state *storedState) storedShard {
	shard := s.shardSize()
	shard.Vars, shard.Chain, state.Chain = slices.Clone(s.estimatorBuffers(state.Vars)), state.Chain, nil
	clear(s.estimatorBuffers(state.Vars))
	return shard
}

// reshardState turns a saved state into this worker's. If the shard sizes have changed, it redistributes per-example
// tables by global row index, resets the chain's adaptation, and schedules a full gradient for SVRG and SAGA.
func (s *engine) reshardState(state *storedState) (err error) {
	if state.Shards == nil && s.comm == nil {
		return nil
	}
	saved, local := state.Shards, s.estimatorBuffers(state.Vars)
	current, err := collective.AllGather(s.comm, s.shardSize())
	if err != nil {
		return err
	}
	if saved == nil {
		saved = []storedShard{{Vars: slices.Clone(local), Chain: state.Chain}}
	}
	if slices.ContainsFunc(saved, func(shard storedShard) bool { return len(shard.Vars) != len(local) }) {
		return errOtherSolver
	}
	haveEqualSizes := func(a, b storedShard) bool { return a.Examples == b.Examples && a.Batch == b.Batch }
	if slices.EqualFunc(saved, current, haveEqualSizes) {
		copy(local, saved[s.comm.Rank()].Vars)
		state.Chain = saved[s.comm.Rank()].Chain
		return nil
	}

	firstRow := 0
	for _, shard := range current[:s.comm.Rank()] {
		firstRow += shard.Examples
	}
	for i, v := range s.estimate.state {
		switch {
		case s.data != nil && slices.ContainsFunc(s.data.columns, func(c column) bool { return c.start == v.Data }):
			local[i] = sliceShardedTable(saved, i, firstRow*columnOf(v).rowBytes, len(v.Bytes()))
		case slices.Contains(s.estimate.latent, v):
			local[i] = v.Bytes()
		default:
			local[i] = saved[0].Vars[i]
		}
	}
	if s.estimate.chain != nil {
		state.Chain, err = s.estimate.chain.MarshalBinary()
	}
	state.Counters.Begun = state.Counters.Begun && s.finiteSum == nil
	return err
}

// sliceShardedTable returns at most length bytes of table i, from an offset in the concatenation of its shards.
func sliceShardedTable(shards []storedShard, i, offset, length int) (rows []byte) {
	for _, shard := range shards {
		skipped := min(offset, len(shard.Vars[i]))
		rest := shard.Vars[i][skipped:]
		rows, offset = append(rows, rest[:min(len(rest), length-len(rows))]...), offset-skipped
	}
	return rows
}
