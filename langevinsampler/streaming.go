package langevinsampler

import (
	"context"
	"errors"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// Visit makes draws that are thin steps apart, and calls visit after each. visit reads the draw through State, and must
// not change V's inputs. An error from it stops the run, and is returned unchanged. Visit allocates nothing per draw,
// and its memory does not grow with their number.
//
// After the last draw it returns an error that wraps ErrNotConverged if the chains have not mixed, as Sample does.
func (s *Sampler) Visit(ctx context.Context, draws, thin int, visit func() error) error {
	if visit == nil {
		return prefixError(errors.New("the callback visit is nil"))
	}
	if err := s.prepareDraws(ctx, draws, thin); err != nil {
		return prefixError(err)
	}
	m := s.prepareMonitor(draws, thin)
	for k := range draws {
		if err := s.runSteps(ctx, thin, 0); err != nil {
			return prefixError(err)
		}
		if m != nil && (k+1)%m.stride == 0 {
			m.recordDraw()
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return prefixError(s.checkMonitoredRun(ctx, m))
}

// Average returns the mean of each of Settings.Averages over draws that are thin steps apart, as float64 and with
// a first axis for the chains. The sums are part of the compiled step, and memory does not grow with draws.
//
// If the chains have not mixed, it returns the means together with an error that wraps ErrNotConverged, as Sample does.
// If ctx is cancelled, it returns the means so far, or nil if there was no draw, together with the context's error.
func (s *Sampler) Average(ctx context.Context, draws, thin int) (_ []*tensor.Dense, err error) {
	defer func() { err = prefixError(err) }()
	if s.isInitialised() && len(s.sums) == 0 {
		return nil, errors.New("Settings.Averages is empty, but Average needs at least one node")
	}
	if err := checkStepCount(draws, thin); err != nil {
		return nil, err
	}
	if err := s.prepareDraws(ctx, draws, thin); err != nil {
		return nil, err
	}
	s.sumCount.Set(0, 0)
	for _, sum := range s.sums {
		clear(sum.Bytes())
	}
	m, stride := s.prepareMonitor(draws, thin), draws
	if m != nil {
		stride = m.stride
	}
	for remaining := draws; remaining > 0; remaining -= stride {
		if err := s.runSteps(ctx, min(stride, remaining)*thin, thin); isInterruption(ctx, err) {
			return s.computeMeans(), err
		} else if err != nil {
			return nil, err
		}
		if m != nil && remaining >= stride {
			m.recordDraw()
		}
	}
	return s.computeMeans(), s.checkMonitoredRun(ctx, m)
}

// buildAccumulators creates s.sums and s.sumCount, and returns the assignments that add one draw to them.
func (s *Sampler) buildAccumulators() (assignments []exec.Assign) {
	averages := s.model.toUnconstrained(s.model.lowerNodes("Averages", s.settings.Averages)...)
	for _, f := range s.chain.AtWithFreshNoise(averages...) {
		sum := f.Graph.Var("sum", ir.Float64, f.Shape)
		s.sums = append(s.sums, sum)
		assignments = append(assignments, exec.Assign{Dst: sum, Src: ir.Add(sum, ir.Convert(f, ir.Float64))})
	}
	if assignments == nil {
		return nil
	}
	s.sumCount = s.model.potential.Graph.Var("count", ir.Float64, nil)
	return append(assignments, exec.Assign{Dst: s.sumCount, Src: ir.Shift(s.sumCount, 1)})
}

// computeMeans returns the means of Settings.Averages, or nil if no draw has been added to the sums.
func (s *Sampler) computeMeans() (means []*tensor.Dense) {
	count := s.sumCount.At(0)
	if count == 0 {
		return nil
	}
	for _, sum := range s.sums {
		mean := sum.Floats()
		for i := range mean {
			mean[i] /= count
		}
		means = append(means, newDense(sum.Shape, mean))
	}
	return means
}
