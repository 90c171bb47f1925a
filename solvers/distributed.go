package solvers

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/ir"
)

// reduceDatasetSize finds the size of the whole problem, and this worker's weight in the objective.
func (m *model) reduceDatasetSize(weights []float64) {
	d := m.data
	counts := []float64{0, 0, 1} // the examples, those of a batch, and the weight
	if d != nil {
		if counts = []float64{float64(d.exampleCount), float64(d.batchSize), float64(d.exampleCount)}; weights != nil {
			counts[2] = floats.Sum(weights)
		}
	}
	localWeight := counts[2]
	ir.FailOnError(m.comm.AllReduce(counts))
	if m.workerWeight = localWeight / counts[2]; d != nil {
		d.globalExampleCount, d.globalBatchSize = int(counts[0]), int(counts[1])
	}
}

// globalMean returns the weighted mean of x over the workers.
func (m *model) globalMean(x float64) (float64, error) {
	return m.comm.AllReduceScalar(m.workerWeight * x)
}

// localContext returns the context that may interrupt work within a step. Workers can stop only between steps.
func (m *model) localContext(ctx context.Context) context.Context {
	if m.comm != nil {
		return context.Background()
	}
	return ctx
}

// checkSettingsEqual refuses workers that would not take the same steps.
func (s *engine) checkSettingsEqual() error {
	text := fmt.Sprintf("%s with rule %s, AverageFrom %d, Tolerance %v, MaxSteps %d, Every %d, %d to Watch",
		s.estimate.name, describeRule(s.Rule), s.AverageFrom, s.Tolerance, s.MaxSteps, s.Every, len(s.watch))
	if !s.hasAutomaticStep() {
		text += fmt.Sprint(", a first step of ", s.schedule()(1))
	}
	text += fmt.Sprintf(", a first round of %d, a default MaxSteps: %v", s.estimator.nextRoundEnd(0), s.hasDefaultMaxSteps)
	for _, theta := range s.params {
		text += fmt.Sprintf(", %v%v", theta.Type, theta.Shape)
	}
	return s.comm.CheckEqual("solver", text)
}

// checkStepCountsEqual refuses workers that would stop at different steps.
func (s *engine) checkStepCountsEqual(stepCount int) error {
	least, largest, err := s.comm.AllReduceMinMax(float64(stepCount))
	if err == nil && least != largest {
		err = fmt.Errorf("all the workers must take the same number of steps, not from %.0f to %.0f", least, largest)
	}
	return err
}

// broadcastParams gives all the workers the θ of rank 0, if the user left them with different ones.
func (s *engine) broadcastParams() error {
	var checksum uint32
	for _, theta := range s.params {
		checksum = crc32.Update(checksum, crc32.IEEETable, theta.Bytes())
	}
	if least, largest, err := s.comm.AllReduceMinMax(float64(checksum)); err != nil || least == largest {
		return err
	}
	for _, theta := range s.params {
		value, err := collective.Broadcast(s.comm, theta.Bytes())
		if err != nil {
			return err
		}
		copy(theta.Bytes(), value)
	}
	return nil
}

// reduceCallbackErrors returns the error of any worker's callback, or else Halt if any returned that.
func (s *engine) reduceCallbackErrors(err error) error {
	if s.comm == nil {
		return err
	}
	halted := errors.Is(err, Halt)
	if halted {
		err = nil
	}
	if err = s.comm.PropagateError(err); err == nil {
		halted, err = s.comm.AllReduceOr(halted)
	}
	if err == nil && halted {
		return Halt
	}
	return err
}
