package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sagd-go/sagd/vae"
)

// The names of the stages, in files and in JSON.
const (
	vaeStage     = "vae"
	controlStage = "control"
	refinedStage = "refined"
	iwaeStage    = "iwae"
	hmcStage     = "hmc"
)

// A stage trains one model. All but the first start from the first stage's weights.
type stage struct {
	name, label string
	settings    vae.Settings

	model      imageModel
	curve      []float64
	seconds    float64 // NaN unless this run made all the updates
	evaluation *vae.Evaluation
}

func getCheckpointFile(stage string) string { return stage + ".checkpoint" }

// wrapTrainingError adds the stage's name to an error of its trainer. If the error names Settings.LearningRate, as that
// of a divergence does, it also adds the flag that sets it.
func (s *stage) wrapTrainingError(err error) error {
	if err == nil {
		return nil
	}
	if !strings.Contains(err.Error(), "LearningRate") {
		return fmt.Errorf("training %s: %w", s.label, err)
	}
	flag := "--refine-rate"
	if s.name == vaeStage {
		flag = "--learning-rate"
	}
	return fmt.Errorf("training %s: %w (set by %s=%v)", s.label, err, flag, s.settings.LearningRate)
}

// newStages returns the VAE's stage, and then the control, the refined model and any baselines.
func (e *experiment) newStages() []*stage {
	t, r := e.Training, e.Refinement
	newStage := func(name, label string, method vae.Method, epochs countFlag) *stage {
		return &stage{name: name, label: label, seconds: math.NaN(), settings: vae.Settings{
			Method: method, Epochs: int(epochs), BatchSize: int(t.BatchSize),
			LearningRate: float64(r.RefineRate), Seed: e.job.Seed + 1, BFloat16: t.BFloat16, Workers: e.job.ranks,
		}}
	}
	first := newStage(vaeStage, "VAE", vae.ELBO{}, t.Epochs)
	first.settings.LearningRate, first.settings.Seed = float64(t.LearningRate), e.job.Seed
	stages := []*stage{
		first,
		newStage(controlStage, "control", vae.ELBO{}, cmp.Or(r.ControlEpochs, r.RefineEpochs)),
		newStage(refinedStage, "SAGD", vae.SAGD{Steps: int(r.Steps)}, r.RefineEpochs),
	}
	if r.Baselines {
		stages = append(stages, newStage(iwaeStage, "IWAE", vae.IWAE{}, r.RefineEpochs),
			newStage(hmcStage, "HMC", vae.HMC{}, r.RefineEpochs))
	}
	return stages
}

// trainAll returns the VAE and its continuations, trained and saved.
func (e *experiment) trainAll(ctx context.Context, model imageModel) (stages []*stage, err error) {
	stages = e.newStages()
	first, continuations := stages[0], stages[1:]
	if first.model = model; e.Training.Model == "" {
		err = e.trainStage(ctx, first)
	} else {
		first.settings.Epochs = 0
		err = e.saveWeights(first)
	}
	if err != nil {
		return nil, err
	}
	if e.Refinement.EqualTime {
		if err := e.equaliseTime(ctx, model.Model, continuations); err != nil {
			return nil, err
		}
	}
	for _, s := range continuations {
		s.model = imageModel{layout: model.layout, trainChecksum: e.trainChecksum}
		if s.model.Model, err = model.Clone(); err != nil {
			return nil, err
		}
		if err := e.trainStage(ctx, s); err != nil {
			return nil, err
		}
	}
	return stages, nil
}

func (e *experiment) saveWeights(s *stage) error {
	return e.job.comm.RunOnRoot(func() error { return s.model.save(e.job.directory.Path(getWeightsFile(s.name))) })
}

// trainStage trains a stage, from its checkpoint if there is one, and saves it.
func (e *experiment) trainStage(ctx context.Context, s *stage) error {
	b := e.job.newProgressBar("Training " + s.label)
	defer b.close()
	checkpoint, lastSaveTime := e.job.directory.Path(getCheckpointFile(s.name)), time.Now()
	var trainer *vae.Trainer
	settings := s.settings
	settings.Progress = func(p vae.Progress) error {
		b.update(p.Update, p.Updates)
		if due, err := e.job.comm.AllReduceOr(time.Since(lastSaveTime) >= e.CheckpointEvery); !due || err != nil {
			return err
		}
		defer func() { lastSaveTime = time.Now() }()
		return trainer.Save(checkpoint)
	}
	trainer, err := vae.NewTrainer(s.model.Model, e.train, &settings)
	if err != nil {
		return err
	}
	resumed, err := e.job.hasFile(getCheckpointFile(s.name))
	if err != nil {
		return err
	}
	if resumed {
		if err := trainer.Restore(checkpoint); err != nil {
			return err
		}
	}
	startTime := time.Now()
	err = trainer.Run(ctx)
	if err != nil && !errors.Is(err, context.Canceled) {
		return s.wrapTrainingError(err)
	}
	if s.curve = trainer.Curve(); !resumed {
		s.seconds = time.Since(startTime).Seconds()
	}
	if saveErr := trainer.Save(checkpoint); saveErr != nil || err != nil { // A cancelled run is saved too.
		return cmp.Or(saveErr, err)
	}
	return e.saveWeights(s)
}
