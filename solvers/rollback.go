package solvers

import (
	"bytes"
	"context"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// A rollbackPoint is a snapshot of θ and its average.
type rollbackPoint struct {
	ir.Snapshot
	counts *ir.Node // Steps and AverageCount at the snapshot
}

func (s *engine) newRollbackPoint() *rollbackPoint {
	point := &rollbackPoint{ir.Snapshot{Vars: s.params}, s.graph.Var("counts", ir.Int, ir.Shape{2})}
	if s.program.average != nil {
		point.Vars = slices.Concat(s.params, s.program.average.means)
	}
	for _, v := range point.Vars {
		point.Bytes = append(point.Bytes, make([]byte, v.Shape.Size()*v.Type.Size())...)
	}
	return point
}

func (s *engine) saveRollbackPoint(point *rollbackPoint) {
	point.Save()
	counts := ir.Elements[int](point.counts)
	counts[0], counts[1] = s.Steps, s.AverageCount
}

// rollBack restores θ and its average, and clears the state of the rule and of the convergence test.
func (s *engine) rollBack(point *rollbackPoint) error {
	point.Restore()
	clearEach(s.program.clearOnRollback)
	s.AverageCount, s.RuleSteps = ir.Elements[int](point.counts)[1], 0
	s.Convergence = convergenceState{MaxNorm: s.Convergence.MaxNorm}
	return s.updateConvergence()
}

// isModified reports whether the variables differ from the snapshot.
func (p *rollbackPoint) isModified() bool {
	rest, equal := p.Bytes, true
	for i := 0; i < len(p.Vars) && equal; i++ {
		rest, equal = bytes.CutPrefix(rest, p.Vars[i].Bytes())
	}
	return !equal
}

// savedBuffers returns the snapshot's memory for each variable, and then that of counts.
func (p *rollbackPoint) savedBuffers() (buffers [][]byte) {
	rest := p.Bytes
	for _, v := range p.Vars {
		buffers, rest = append(buffers, rest[:len(v.Bytes())]), rest[len(v.Bytes()):]
	}
	return append(buffers, p.counts.Bytes())
}

// withRollback runs work that loads batches and does not change θ. If ctx interrupts it, the loads are undone,
// so that the next run has the same bits as one that was never cancelled.
func (s *engine) withRollback(ctx context.Context, work func() error) error {
	if ctx = s.localContext(ctx); ctx.Done() == nil {
		return work()
	}
	visits := s.snapshotSampling()
	err := work()
	if err != nil && ctx.Err() != nil {
		s.rollBackSampling(visits)
	}
	return err
}

// snapshotSampling saves the chain's state, and returns the number of visits, for rollBackSampling.
func (s *engine) snapshotSampling() (visits int) {
	if s.estimate.chain != nil {
		s.estimate.chain.Snapshot()
	}
	if s.data == nil {
		return 0
	}
	return s.data.visits
}

// rollBackSampling undoes the calls of load since snapshotSampling, and reloads the batch of the last step.
func (s *engine) rollBackSampling(visits int) {
	if s.estimate.chain != nil {
		s.estimate.chain.Rollback()
	}
	if s.loadBatch(max(s.Steps, 1)); s.data != nil {
		s.data.visits = visits
	}
}
