package langevinsampler

import (
	"context"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/stats"
)

const (
	// The moments of every element are taken over this many to twice this many draws of each chain.
	minStreamedDraws = 32

	// If a run can reach minESS, up to maxTracedElements of each latent are also stored, at minTracedDraws to twice
	// as many draws over all the chains, for the diagnostics of Sample.
	maxTracedElements = 16
	minTracedDraws    = 1024

	// searchCostRatio is the least ratio of the sampler's other steps to those of repeated searches for a missed mode.
	searchCostRatio = 10

	// An adapted step of HMC is near its limit of stability, so even on a well-behaved target its largest jittered
	// values diverge in a few percent of the steps. Sample halves such a step size, but Average and Visit cannot.
	maxHMCDivergenceRate = 0.1
)

// A monitor checks the draws of Average and Visit, in memory that does not grow with their number.
// Successive calls with one runSize reuse it.
type monitor struct {
	thresholds
	position []*ir.Node

	stride        int // the draws from one call of recordDraw to the next
	momentStride  int // the calls of recordDraw from one update of the moments to the next
	recordedCount int // the calls so far

	moments  *drawMoments
	traced   []tracedElement
	analyser *stats.Analyser
}

// A tracedElement holds every stride-th draw of one element, by chain and then by draw.
type tracedElement struct {
	latent, index int
	values        []float64
}

// prepareMonitor returns an empty monitor for a call, or nil if its draws are not to be checked.
func (s *Sampler) prepareMonitor(draws, thin int) *monitor {
	b := runSize{s.settings.Chains, draws, thin}
	if s.settings.SkipDiagnostics || !b.isTestable() {
		return nil
	}
	if s.monitor == nil || s.monitor.runSize != b {
		s.monitor = s.newMonitor(b)
	}
	s.monitor.recordedCount = 0
	s.monitor.moments.reset()
	return s.monitor
}

func (s *Sampler) newMonitor(b runSize) *monitor {
	m := &monitor{position: s.chain.Position, stride: max(b.drawCount/minStreamedDraws, 1), momentStride: 1}
	if s.monitor != nil { // its moments have the same size
		m.moments = s.monitor.moments
	} else {
		m.moments = newDrawMoments(s.chain)
	}
	if b.canReachMinESS() {
		m.stride = max(b.drawCount/max(minTracedDraws/b.chainCount, minStreamedDraws), 1)
		length := b.drawCount / m.stride
		m.momentStride, m.analyser = max(length/(2*minStreamedDraws), 1), stats.NewAnalyser(b.chainCount, length)
		for i, x := range m.position {
			size := x.Shape[1:].Size()
			count := min(size, maxTracedElements)
			for k := range count { // evenly spaced, from the first to the last
				index := k * (size - 1) / max(count-1, 1)
				m.traced = append(m.traced, tracedElement{i, index, make([]float64, b.chainCount*length)})
			}
		}
	}
	m.thresholds = newThresholds(b, subsample{m.stride, max(len(m.traced), 1)},
		subsample{m.stride * m.momentStride, s.model.countElements()})
	if s.settings.Method == HMC && s.chain.Adapts() {
		m.maxDivergenceRate = maxHMCDivergenceRate
	}
	return m
}

// recordDraw must be called after every stride-th draw.
func (m *monitor) recordDraw() {
	length := m.drawCount / m.stride
	if m.recordedCount == length { // a nested call from the callback of Visit has filled the monitor
		return
	}
	for _, t := range m.traced {
		x := m.position[t.latent]
		size := x.Shape.Size() / m.chainCount
		for c := range m.chainCount {
			t.values[c*length+m.recordedCount] = x.At(c*size + t.index)
		}
	}
	if m.recordedCount++; m.recordedCount%m.momentStride == 0 {
		m.moments.recordDraw(2 * (m.recordedCount/m.momentStride - 1) / (length / m.momentStride))
	}
}

func (m *monitor) findWorstDiagnostics() (worst worstDiagnostics) {
	for _, t := range m.traced {
		x := m.position[t.latent]
		worst.addRankDiagnostics(m.analyser.Analyse(t.values), element{x.Name, x.Shape[1:], t.index})
	}
	for i, moments := range m.moments.position {
		x := m.position[i]
		for j := range moments.Len() {
			worst.varianceRatio.updateMax(moments.ComputeVarianceRatio(j), element{x.Name, x.Shape[1:], j})
		}
	}
	return worst
}

// checkMonitoredRun returns the error of a call whose draws m recorded. m may be nil.
func (s *Sampler) checkMonitoredRun(ctx context.Context, m *monitor) error {
	if m == nil {
		return nil
	}
	r := s.diagnoseRun(m.thresholds, m.findWorstDiagnostics())
	if !r.failed {
		r.problems = nil // there is no Draws to report them
	}
	isDue := s.nextModeSearch == 0 || m.canReachMinESS() && s.chain.Steps >= s.nextModeSearch
	searchModes := isDue && m.allowsModeSearch()
	if err := s.runPostChecks(ctx, &r, m.moments, searchModes); err != nil {
		return err
	}
	if searchModes && !r.failed {
		s.nextModeSearch = s.chain.Steps + searchCostRatio*s.countSearchSteps()
	}
	return r.getError()
}
