package langevinsampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/mcmc"
	"github.com/sagd-go/sagd/internal/modelcheck"
	"github.com/sagd-go/sagd/internal/stats"
	"github.com/sagd-go/sagd/internal/validate"
)

// A Base is the distribution from which annealing starts, such as a prior or an encoder's approximate posterior.
// Its density must be positive wherever exp(−V) is: a run that finds mass outside its support returns an error.
type Base struct {
	// LogDensity is its normalised log-density at the latents, with one term for each term of V.
	LogDensity *gorgonia.Node

	// Draw has, for each latent, a random node that samples from it. Each chain has its own draw.
	Draw gorgonia.Nodes
}

// AnnealSettings configures an Annealer. The zero value selects the defaults.
type AnnealSettings struct {
	// Chains is the number of importance weights for each row. The default is 8.
	Chains int

	// Temperatures is the number of increments of the inverse temperature β, with a step of HMC between consecutive
	// ones. 1 gives plain importance sampling. The default is 500; if that is too few, Run returns ErrNotConverged.
	Temperatures int

	// Leapfrogs is the number of leapfrog steps in a step of HMC. The default is 4.
	Leapfrogs int

	// StepSize is δ. By default a pilot run, a tenth as long and of at least 16 steps, adapts one for each row and
	// each segment of the path. The pilot run uses independent random numbers, so the weights stay unbiased.
	StepSize float64

	// Scale has a node for each latent, with approximate standard deviations of its elements.
	// The default, also for a nil entry, is the standard deviation of the base.
	Scale gorgonia.Nodes

	// Schedule returns β at a fraction t of the path. It must increase from 0 at t = 0 to 1 at t = 1. The default is t².
	Schedule func(t float64) float64

	// Progress, if set, is called after each step of a run.
	Progress func(done, total int)

	// Seed determines all random numbers.
	Seed uint64
}

// An Annealer estimates Z = ∫ exp(−V(ξ)) dξ for each row, by annealed importance sampling (Neal 2001).
// With V = −log p(x, ξ), Z is the marginal likelihood p(x). It is compiled once; each run re-reads V's other inputs.
//
// An Annealer is not safe for concurrent use.
type Annealer struct {
	settings AnnealSettings
	model    *model
	annealer *mcmc.Annealer

	hasDefaultLength bool // Temperatures was not set, so Run checks that it is sufficient
}

// A Normaliser is an estimate of log Z for each row.
type Normaliser struct {
	Stats

	// LogZ is the log of the mean weight, negated by Reverse.
	LogZ []float64

	// StdErr is the jackknife standard error of LogZ over the chains, and +Inf with one chain.
	// The bias of the logarithm is about half its square.
	StdErr []float64

	// LogWeights holds the log weights of each row, one for each chain.
	LogWeights [][]float64
}

// NewAnnealer compiles a path from the base to exp(−v). nil settings select the defaults.
func NewAnnealer(v *gorgonia.Node, latent gorgonia.Nodes, base Base,
	settings *AnnealSettings) (_ *Annealer, err error) {
	defer func() { err = prefixError(err) }()
	defer ir.Catch(&err)
	config := *cmp.Or(settings, &AnnealSettings{})
	hasDefaultLength := config.Temperatures == 0
	if err := config.setDefaults(); err != nil {
		return nil, err
	}
	m := newModel(v, latent, nil)
	m.checkPotential(v)
	if len(base.Draw) != len(latent) {
		return nil, fmt.Errorf("Base.Draw has %d nodes, but there are %d latents", len(base.Draw), len(latent))
	}
	draws := m.lowerNodes("Draw", base.Draw)
	for i, draw := range draws {
		if x := m.latents[i]; draw.Shape.Size() != x.Shape.Size() {
			return nil, fmt.Errorf("Base.Draw[%d] has shape %v, but needs a draw for each element of %s, of shape %v",
				i, draw.Shape, x.Name, x.Shape)
		}
	}
	annealer, err := mcmc.NewAnnealer(mcmc.Config{
		Dynamics:  mcmc.Dynamics{StepSize: config.StepSize, Leapfrogs: config.Leapfrogs},
		Potential: m.potential, Latent: m.latents,
		Start: draws, Scale: m.lowerOptionalNodes("Scale", config.Scale), Chains: config.Chains,
	}, ir.Neg(m.lowerNode("LogDensity", base.LogDensity)), config.Temperatures, config.Schedule)
	if err != nil {
		return nil, err
	}
	a := &Annealer{config, m, annealer, hasDefaultLength}
	a.Seed(config.Seed)
	return a, nil
}

// maxTemperatures is the longest path whose points are distinct in float64.
const maxTemperatures = 1 << 52

// setDefaults fills in and validates the settings.
func (s *AnnealSettings) setDefaults() error {
	if err := errors.Join(validate.SetDefault("Chains", &s.Chains, 8), validate.SetDefault("Leapfrogs", &s.Leapfrogs, 4),
		validate.SetDefault("Temperatures", &s.Temperatures, 500)); err != nil {
		return err
	}
	if s.Schedule == nil {
		s.Schedule = func(t float64) float64 { return t * t }
	}
	if s.Progress == nil {
		s.Progress = func(int, int) {}
	}
	if float64(s.Temperatures) > maxTemperatures {
		return fmt.Errorf("AnnealSettings.Temperatures is %d, and the limit is %d", s.Temperatures, int64(maxTemperatures))
	}
	const tolerance, maxCheckedPoints = 1e-12, 1 << 16
	previous, pointCount := 0.0, min(s.Temperatures, maxCheckedPoints)
	for k := range pointCount + 1 {
		t := float64(k) / float64(pointCount)
		beta := s.Schedule(t)
		if !(beta >= previous-tolerance) || (t == 0 || t == 1) && math.Abs(beta-t) > tolerance {
			return fmt.Errorf("AnnealSettings.Schedule(%v) is %v, but must increase from 0 at 0 to 1 at 1", t, beta)
		}
		previous = beta
	}
	return nil
}

// isInitialised reports whether NewAnnealer made a.
func (a *Annealer) isInitialised() bool { return a != nil && a.model != nil }

// Seed reseeds the random numbers. Without it, successive runs are independent.
func (a *Annealer) Seed(seed uint64) {
	if a.isInitialised() {
		a.annealer.Seed(seed)
		a.model.lowering.Key().Seed(^seed)
	}
}

// Run anneals from the base to exp(−V). The mean weight is unbiased for Z, so LogZ is a stochastic lower bound, which
// tightens as Temperatures grows. A draw at which V is not finite has weight 0.
//
// If the default Temperatures leaves the variance of a row's weights so high that LogZ is unreliable, Run returns the
// estimate together with an error that wraps ErrNotConverged. So does Reverse.
func (a *Annealer) Run(ctx context.Context) (*Normaliser, error) { return a.anneal(ctx, false) }

// Reverse anneals from exp(−V) to the base, starting at the latents' values. These must be an exact draw from exp(−V),
// such as the latents from which the data were simulated. LogZ is then a stochastic upper bound, so Run and Reverse
// bracket log Z: this is bidirectional Monte Carlo.
func (a *Annealer) Reverse(ctx context.Context) (*Normaliser, error) { return a.anneal(ctx, true) }

func (a *Annealer) anneal(ctx context.Context, isReverse bool) (_ *Normaliser, err error) {
	defer func() { err = prefixError(err) }()
	if !a.isInitialised() {
		return nil, errors.New("an Annealer must be made by NewAnnealer")
	}
	if ctx == nil {
		return nil, errNilContext
	}
	if err := a.model.lowering.Bind(); err != nil {
		return nil, err
	}
	logWeights, err := a.annealer.Run(ctx, isReverse, a.settings.Progress) // by chain, then row
	if err != nil {
		return nil, a.model.explainDivergence(err)
	}
	n, rowCount := &Normaliser{Stats: a.annealer.Stats()}, len(logWeights)/a.settings.Chains
	for row := range rowCount {
		weights := make([]float64, a.settings.Chains)
		for c := range weights {
			if weights[c] = logWeights[c*rowCount+row]; math.IsNaN(weights[c]) {
				weights[c] = math.Inf(-1)
			}
		}
		logZ, stdErr := stats.JackknifeLogMean(weights)
		if math.IsInf(logZ, 0) {
			err := fmt.Errorf("row %d has no finite weight: V or Base.LogDensity is not finite at the initial "+
				"draws; check their other inputs, and that V is defined on the support of the base", row)
			return nil, modelcheck.ExplainNonFinite(err, a.model.objective)
		}
		if isReverse {
			logZ = -logZ
		}
		n.LogZ, n.StdErr, n.LogWeights = append(n.LogZ, logZ), append(n.StdErr, stdErr), append(n.LogWeights, weights)
	}
	if a.hasDefaultLength {
		return n, a.checkWeights(n)
	}
	return n, nil
}
