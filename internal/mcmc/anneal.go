package mcmc

import (
	"context"
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

const (
	baseScaleDrawCount   = 64   // the number of pairs of draws that estimate the base's scale
	maxStepSizeSnapshots = 1024 // bounds the memory of the pilot's step sizes on a long path
	pilotGain            = 0.25 // of step-size adaptation
)

// An Annealer does annealed importance sampling between exp(−V₀) and exp(−V), by HMC on βV + (1 − β)V₀.
//
// A step size that adapted to the chain which it drives would bias the weights. So a short pilot run, with its own
// noise, finds a step size for each row along the path, and the main run only reads them.
type Annealer struct {
	system           *hamiltonian
	rowCheck         rowCheck
	temperatureCount int
	schedule         func(float64) float64

	logWeight, betaIncrement *ir.Node
	baseScales               []*ir.Node    // the scales that are estimated from draws of the base
	pilotLength              int           // 0 if the step size is given
	pilotStepSizes           []ir.Snapshot // for equal parts of the path

	perturbationSize *ir.Node // in units of the scale
	perturb          routine  // nil if the base's density is positive everywhere

	step                                                  stepFunc
	startForward, startReverse, evaluate                  routine
	accumulateBaseScales, adaptStepSize, updateLogWeights routine
}

// NewAnnealer compiles a path from the potential V₀ of a base distribution to config.Potential, on which β is
// schedule(t) for t in [0, 1]. config.Start draws from the base, and a Scale that is not given is that of the base.
func NewAnnealer(config Config, base *ir.Node, temperatureCount int,
	schedule func(float64) float64) (_ *Annealer, err error) {
	defer ir.Catch(&err)
	config.Method = HMC
	s := resolveSettings(config)
	if base.Type != s.dtype || base.Shape.Size() != s.rowCount {
		ir.Fail("the base is %v of shape %v, but V is %v of shape %v",
			base.Type, base.Shape, s.dtype, s.Potential.Shape)
	}
	var stepSizeShape ir.Shape
	if s.adaptsStepSize() {
		stepSizeShape = s.rowShape.WithDim(0, 1) // shared by the chains
	}
	h := newHamiltonian(s, stepSizeShape, s.Potential, base)
	h.beta = h.newParameter("β")
	a := &Annealer{system: h, temperatureCount: temperatureCount, schedule: schedule}
	a.rowCheck.hamiltonian = h
	draw := h.buildStartPoints(s.Start)
	h.metric = a.buildBaseMetric(draw, h.buildStartPoints(s.Start))

	t := s.method.newTransition(h)
	a.startForward, a.startReverse = h.buildStart(t, draw), h.buildStart(t, h.buildStartPoints(nil))
	a.evaluate, a.step = h.buildEvaluation(t), t.buildStep(nil)

	a.logWeight = s.graph.Var("log weight", ir.Float64, s.rowShape)
	a.betaIncrement = h.program.markVarying(s.graph.Var("Δβ", ir.Float64, nil))
	logRatio := ir.Convert(ir.Sub(h.cache[1].value, h.cache[0].value), ir.Float64)
	a.updateLogWeights = h.program.add(assign(a.logWeight, ir.Add(a.logWeight, ir.Mul(a.betaIncrement, logRatio))))
	if s.adaptsStepSize() {
		gain := h.newVariable("gain", nil).Fill(pilotGain)
		target := s.method.targetRejectionRate
		adaptation := stepSizeAdaptation{h.stepSize, h.rejectionStatistic, gain, target, maxStepSize}
		a.adaptStepSize, a.pilotLength = h.program.add(adaptation.buildUpdate()), max(temperatureCount/10, 16)
		a.pilotStepSizes = slices.Repeat([]ir.Snapshot{{Vars: []*ir.Node{h.stepSize}}},
			min(a.pilotLength, maxStepSizeSnapshots))
	}
	if hasRestrictedDomain(base, s.Latent) {
		a.perturbationSize = h.newParameter("perturbation size")
		a.perturb = h.program.add(assignEach(h.Position, h.metric.drift(h.Position, h.noise, a.perturbationSize))...)
	}
	h.program.loop, err = exec.CompileLoop(h.program.spec)
	return a, err
}

// buildBaseMetric estimates each scale that is not given from the mean distance between two draws of the base.
func (a *Annealer) buildBaseMetric(draw, otherDraw []*ir.Node) metric {
	h := a.system
	var body []exec.Assign
	weight := math.SqrtPi / 2 / float64(a.countScaleRounds())
	scales := mapIndexed(h.latents, func(i int, x *ir.Node) *ir.Node {
		if draw[i] == otherDraw[i] {
			ir.Fail("the draw of %s from the base has no noise of its own, so all the chains would start alike", x.Name)
		}
		if given := getOptional(h.settings.Scale, i); given != nil {
			return given
		}
		scale := x.ZerosLike("scale")
		distance := averageTo(ir.Abs(ir.Sub(draw[i], otherDraw[i])), scale.Shape) // 2σ/√π for a Gaussian
		body = append(body, assign(scale, ir.Add(scale, ir.Scale(distance, weight))))
		a.baseScales = append(a.baseScales, scale)
		return scale
	})
	a.accumulateBaseScales = h.program.add(body...)
	return newDiagonalMetric(h.state, scales, false)
}

func (a *Annealer) countScaleRounds() int { return (baseScaleDrawCount-1)/a.system.chainCount + 1 }

// Seed resets the noise.
func (a *Annealer) Seed(seed uint64) {
	a.system.key.Seed(seed)
	a.system.Steps = 0
}

// Stats summarises the last run, without its pilot.
func (a *Annealer) Stats() Stats { return a.system.Stats() }

// Run returns the log weights, by chain and then by row, for the current values of the inputs. The mean of a weight
// is Z/Z₀. In reverse the chains start at the latents' own values, which must be drawn from exp(−V), and it is Z₀/Z.
// Run calls progress after each step.
func (a *Annealer) Run(ctx context.Context, reverse bool, progress func(done, total int)) ([]float64, error) {
	done, total := 0, a.pilotLength+a.temperatureCount-1
	takeStep := func(t float64) error {
		a.system.beta.Set(0, a.schedule(t))
		if err := runInOrder(ctx.Err, func() error { return a.step(ctx, false) }); err != nil {
			return err
		}
		done++
		progress(done, total)
		return nil
	}
	start, getTime := a.startForward, func(k int) float64 { return float64(k) / float64(a.temperatureCount) }
	if reverse {
		start = a.startReverse
		getTime = func(k int) float64 { return float64(a.temperatureCount-k) / float64(a.temperatureCount) }
	}
	a.system.Invalidate()
	runPilot := func() error { return a.runPilot(takeStep) }
	if err := runInOrder(a.estimateBaseScales, runPilot, start, a.evaluate); err != nil {
		return nil, err
	}
	a.system.ResetStats()
	clear(a.logWeight.Bytes())
	for k := 1; ; k++ {
		a.betaIncrement.Set(0, a.schedule(getTime(k))-a.schedule(getTime(k-1)))
		if err := a.updateLogWeights(); err != nil {
			return nil, err
		}
		if k == a.temperatureCount {
			break
		}
		if a.pilotLength > 0 {
			a.pilotStepSizes[int(getTime(k)*float64(len(a.pilotStepSizes)))].Restore()
		}
		if err := takeStep(getTime(k)); err != nil {
			return nil, err
		}
	}
	if err := a.rowCheck.runOnce(); err != nil || reverse {
		return a.logWeight.Floats(), err
	}
	return a.logWeight.Floats(), a.checkBaseSupport()
}

func (a *Annealer) estimateBaseScales() (err error) {
	for _, scale := range a.baseScales {
		clear(scale.Bytes())
	}
	for round := 0; a.baseScales != nil && round < a.countScaleRounds() && err == nil; round++ {
		a.system.key.Advance()
		err = a.accumulateBaseScales()
	}
	return err
}

// runPilot adapts the step sizes along a short forward path, and saves them.
func (a *Annealer) runPilot(takeStep func(t float64) error) error {
	if a.pilotLength == 0 {
		return nil
	}
	a.system.stepSize.Fill(initialStepSize)
	err := runInOrder(a.startForward, a.evaluate)
	for k := 0; k < a.pilotLength && err == nil; k++ {
		if err = takeStep(float64(k+1) / float64(a.pilotLength)); err == nil {
			err = a.adaptStepSize()
			a.pilotStepSizes[k*len(a.pilotStepSizes)/a.pilotLength].Save()
		}
	}
	return err
}
