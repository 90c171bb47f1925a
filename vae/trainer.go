package vae

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/validate"
	"github.com/sagd-go/sagd/solvers"
)

// contextPollInterval is the maximum number of updates between two checks of the context.
const contextPollInterval = 16

// A Trainer trains a model in place. It is not safe for concurrent use.
type Trainer struct {
	model            *Model
	data             *tensor.Dense
	team             *collective.Communicator
	dataChecksum     *uint32 // of all ranks' data; computed on first use
	config           trainingConfig
	methodName       string
	methodSettings   map[string]float64
	solver           *solvers.Solver
	history          history
	curveMayDecrease bool // the curve is the ELBO, but the decoder maximises log p(x)
	failure          error
}

// A history is a trainer's resumable state, apart from that of its solver.
type history struct {
	Update int
	Curve  []float64
	Sum    float64  // of the curve's values over the updates of this epoch
	First  *float64 // the curve's value at the first update, if it is known and finite
}

// Train calls [NewTrainer] and then [Trainer.Run].
func Train(ctx context.Context, m *Model, data *tensor.Dense, s *Settings) error {
	if ctx == nil {
		return fmt.Errorf(packagePrefix+"%w", errNilContext)
	}
	t, err := NewTrainer(m, data, s)
	if err != nil {
		return err
	}
	return t.Run(ctx)
}

// NewTrainer compiles the training of m. The data have one example per row, and are read in place.
// A run whose checkpoint would exceed 8 GiB is rejected.
func NewTrainer(m *Model, data *tensor.Dense, s *Settings) (_ *Trainer, err error) {
	defer addPackagePrefix(&err)
	settings := *cmp.Or(s, &Settings{})
	t := &Trainer{model: m, team: collective.NewCommunicator(settings.Workers)}
	defer t.team.PropagateOnReturn(&err)
	b, err := newBuilder(m)
	if err != nil {
		return nil, err
	}
	if t.data, err = m.toDataMatrix(data); err != nil {
		return nil, err
	}
	localBatchSize, err := t.applySettings(settings)
	if err != nil {
		return nil, err
	}
	batch := b.newInput(localBatchSize, t.data.Shape()[1])
	o, err := t.config.Method.buildObjective(b, b.binarise(batch))
	if err != nil {
		return nil, err
	}
	t.methodName, t.methodSettings, t.curveMayDecrease = o.name, o.settings, o.langevin != nil && m.Encoder != nil
	if err := t.validateRun(o.langevin != nil); err != nil {
		return nil, err
	}
	t.history.Curve = make([]float64, 0, min(t.config.burnInEpochs+t.config.Epochs, 1<<16))
	if t.solver, err = t.newSolver(o, batch); err != nil {
		return nil, err
	}
	return t, nil
}

// applySettings sets t.config for the data of all ranks, and returns this rank's part of the batch size.
func (t *Trainer) applySettings(s Settings) (localBatchSize int, err error) {
	sizes, err := gatherShardSizes(t.team, t.data)
	if err != nil {
		return 0, err
	}
	if s.Seed, err = collective.Broadcast(t.team, s.Seed); err != nil {
		return 0, err
	}
	if t.config, err = newTrainingConfig(t.model, sizes.total(), s); err != nil {
		return 0, err
	}
	batchSizes, err := sizes.splitBatch(t.config.BatchSize)
	if err != nil {
		return 0, err
	}
	return batchSizes[t.team.Rank()], nil
}

// validateRun checks that the model can be trained and saved, and that all ranks have the same configuration.
func (t *Trainer) validateRun(hasChains bool) error {
	m := t.model
	if len(m.params()) == 0 {
		return errors.New("the model has no Params to train")
	}
	if err := t.checkCheckpointSize(hasChains); err != nil {
		return err
	}
	if err := m.checkNetworks(usage{changesParams: true, allowsNoise: !hasChains}, m.elboNetworks()...); err != nil {
		return err
	}
	return checkRanksAgree(t.team, validate.NewFingerprint(t.configFingerprint()).String(), m.Fixed)
}

// newSolver returns Adam on the negated objective: SAGD if that needs a chain, and otherwise SGD.
func (t *Trainer) newSolver(o objective, batch node) (*solvers.Solver, error) {
	c := t.config
	problem := solvers.Problem{
		Cost: ops.Neg(ops.Mean(o.value)), Params: t.model.params(), Data: []solvers.Feed{{Input: batch, Examples: t.data}},
	}
	settings := &solvers.Settings{
		Rule: solvers.Adam{}, StepSize: c.learningRateSchedule(), Seed: c.Seed, BFloat16: c.BFloat16,
		Watch: gorgonia.Nodes{ops.Mean(o.metric)}, Workers: c.Workers,
	}
	if o.langevin == nil {
		return solvers.NewSGD(problem, settings)
	}
	// The chains start at draws from q(z|x). Starting at its mean would leave them underdispersed for the first epochs,
	// and bias the decoder. A decoder-only model has burn-in epochs instead.
	if t.model.Encoder != nil {
		fillFrom(o.langevin.Latent[0], 0, rand.New(rand.NewPCG(t.team.DeriveSeed(c.Seed), chainInitStream)).NormFloat64)
	}
	return solvers.NewSAGD(problem, *o.langevin, settings)
}

// Run performs the remaining updates. If the context ends first, or Settings.Progress returns an error, Run returns
// that error, and the trainer may be saved or run again.
//
// If training diverges, the error names LearningRate, and wraps a [solvers.DivergenceError] or that of a chain.
// The model keeps its last finite weights, and the trainer is unusable until it is restored.
// A run that ends finite but far below its initial objective returns [ErrNotConverged].
func (t *Trainer) Run(ctx context.Context) error {
	if ctx == nil {
		return fmt.Errorf(packagePrefix+"%w", errNilContext)
	}
	if err := t.checkInitialised(); err != nil {
		return err
	}
	for t.failure == nil && t.history.Update < t.config.totalUpdates() {
		if err := t.team.PropagateError(ctx.Err()); err != nil {
			return err
		}
		if err := t.runUpdates(contextPollInterval); err != nil {
			return err
		}
	}
	return t.checkOutcome()
}

// Step performs one update, unless none remains. [Trainer.Run] is a little faster, and gives the same weights.
func (t *Trainer) Step() error {
	if err := t.checkInitialised(); err != nil {
		return err
	}
	if t.failure == nil && t.history.Update < t.config.totalUpdates() {
		if err := t.runUpdates(1); err != nil {
			return err
		}
	}
	return t.checkOutcome()
}

func (t *Trainer) checkInitialised() error {
	if t == nil || t.solver == nil {
		return errors.New(packagePrefix + "a Trainer must come from NewTrainer")
	}
	return nil
}

// runUpdates performs the given number of updates, but stops at the end of the epoch.
func (t *Trainer) runUpdates(updates int) error {
	h := &t.history
	epochStart, epochEnd := t.config.updatesAfter(len(h.Curve)), t.config.updatesAfter(len(h.Curve)+1)
	updates = min(updates, epochEnd-h.Update)
	var err error
	for end := h.Update + updates; h.Update < end; {
		if err = t.runSolver(end - h.Update); err != nil {
			t.failure = fmt.Errorf(packagePrefix+"in epoch %d: %w", len(h.Curve)+1, t.explainDivergence(err))
			return t.failure
		}
	}
	if h.Update == epochEnd {
		h.Curve, h.Sum = append(h.Curve, h.Sum/float64(epochEnd-epochStart)), 0
	}
	if t.config.Progress != nil {
		err = t.config.Progress(t.Progress())
	}
	return t.team.PropagateError(err)
}

// runSolver performs the given number of updates, and records them. The run's first update is performed separately.
func (t *Trainer) runSolver(updates int) error {
	h := &t.history
	if h.Update == 0 {
		updates = 1
	}
	result, err := t.solver.Run(context.Background(), updates)
	if err != nil {
		return err
	}
	if h.Update == 0 && validate.IsFinite(result.Means[0]) {
		first := result.Means[0]
		h.First = &first
	}
	h.Update, h.Sum = h.Update+updates, h.Sum+float64(updates)*result.Means[0]
	return nil
}

// Progress returns the position of the run.
func (t *Trainer) Progress() Progress {
	if t.checkInitialised() != nil {
		return Progress{}
	}
	return t.config.progressAt(t.history.Update)
}

// Curve returns the mean ELBO of each finished epoch, in nats per example. For IWAE it is that method's bound, and for
// a decoder-only model the mean of log p(x, z) over the chains.
//
// SAGD and HMC may lower the ELBO while they raise log p(x), so compare them with [Evaluate].
func (t *Trainer) Curve() []float64 {
	if t == nil {
		return nil
	}
	return slices.Clone(t.history.Curve)
}
