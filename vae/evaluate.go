package vae

import (
	"cmp"
	"context"
	"errors"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/validate"
	"github.com/sagd-go/sagd/workers"
)

// EvalSettings control [Evaluate] and [Bidirectional]. A nil *EvalSettings, like the zero value, gives the defaults.
type EvalSettings struct {
	Samples      int // the draws from the encoder per example, for the ELBO and importance sampling; 200 by default
	Chains       int // the AIS runs per example; 1 by default
	Temperatures int // the HMC transitions per run; 150 by default, or 1000 for a decoder-only model
	Leapfrogs    int // the leapfrog steps per transition; 8 by default
	BatchSize    int // the examples that are evaluated together; 128 by default

	// Seed determines all noise. With Workers, each rank derives its own from rank 0's. The binarisation of greyscale
	// data depends only on Seed and the shards, so results for different models are comparable.
	Seed uint64

	// Progress, if set, is called after each batch with the number of examples evaluated.
	Progress func(done, total int)

	// Workers, if set, each evaluate a shard of the data with the same model. All get the values of all examples, in
	// rank order.
	Workers workers.Group
}

// applyDefaults validates the settings, and fills in the defaults.
func (s *EvalSettings) applyDefaults(m *Model) error {
	if m.Encoder == nil {
		s.Temperatures = cmp.Or(s.Temperatures, 1000)
	}
	if s.Progress == nil {
		s.Progress = func(int, int) {}
	}
	return errors.Join(validate.SetDefault("EvalSettings.Samples", &s.Samples, 200),
		validate.SetDefault("EvalSettings.Chains", &s.Chains, 1),
		validate.SetDefault("EvalSettings.Temperatures", &s.Temperatures, 150),
		validate.SetDefault("EvalSettings.Leapfrogs", &s.Leapfrogs, 8),
		validate.SetDefault("EvalSettings.BatchSize", &s.BatchSize, 128))
}

// An Evaluation holds three estimates of log p(x). Each is a stochastic lower bound, and AIS is the tightest.
// For a decoder-only model, the prior replaces the encoder.
type Evaluation struct {
	ELBO       Estimate
	Importance Estimate // by importance sampling from the encoder, which underestimates the gain from SAGD
	AIS        Estimate // by annealed importance sampling, from the encoder to the posterior
}

// Evaluate estimates the log-likelihood of m on data, which have one example per row.
//
// If the context ends, its error is returned with the evaluation of the examples that are finished, or with nil if
// there are none. They are a prefix of the data, or of each rank's shard.
func Evaluate(ctx context.Context, m *Model, data *tensor.Dense, s *EvalSettings) (_ *Evaluation, err error) {
	defer addPackagePrefix(&err)
	s = cmp.Or(s, &EvalSettings{})
	team := collective.NewCommunicator(s.Workers)
	defer team.PropagateOnReturn(&err)
	e, err := newEvaluator(ctx, m, *s, team)
	if err != nil {
		return nil, err
	}
	if data, err = m.toDataMatrix(data); err != nil {
		return nil, err
	}
	if err := e.compile(data); err != nil {
		return nil, err
	}
	sampler, err := e.newImportanceSampler()
	if err != nil {
		return nil, err
	}
	estimates, err := e.evaluateAll(ctx, sampler.estimateELBO, sampler.estimateLogMeanWeight, e.annealForward)
	if estimates == nil {
		return nil, err
	}
	return &Evaluation{ELBO: estimates[0], Importance: estimates[1], AIS: estimates[2]}, err
}

// A Sandwich holds stochastic lower and upper bounds on the mean log p(x) of simulated examples.
type Sandwich struct {
	Lower Estimate // by AIS, as in Evaluate
	Upper Estimate // by reverse AIS, from the z that generated each example
	Gap   Estimate // Upper − Lower, which bounds the bias of both
}

// Bidirectional checks the settings of AIS on n examples simulated from m, by the bidirectional Monte Carlo of Grosse,
// Ghahramani and Adams. The result applies to real data to the extent that the simulated examples resemble them.
// If the context ends, a partial result is returned as by [Evaluate].
func Bidirectional(ctx context.Context, m *Model, n int, s *EvalSettings) (_ *Sandwich, err error) {
	defer addPackagePrefix(&err)
	s = cmp.Or(s, &EvalSettings{})
	team := collective.NewCommunicator(s.Workers)
	defer team.PropagateOnReturn(&err)
	e, err := newEvaluator(ctx, m, *s, team)
	if err != nil {
		return nil, err
	}
	if err := validate.Positive("n", n); err != nil {
		return nil, err
	}
	from, to := workers.Shard(s.Workers, n)
	z, x, err := m.simulate(to-from, e.settings.Seed)
	if err != nil {
		return nil, err
	}
	if err := e.compile(x); err != nil {
		return nil, err
	}
	annealReverse, err := e.newReverseEstimator(z)
	if err != nil {
		return nil, err
	}
	estimates, runErr := e.evaluateAll(ctx, e.annealForward, annealReverse)
	if estimates == nil {
		return nil, runErr
	}
	gap, err := estimates[1].Minus(estimates[0])
	return &Sandwich{Lower: estimates[0], Upper: estimates[1], Gap: gap}, cmp.Or(runErr, err)
}
