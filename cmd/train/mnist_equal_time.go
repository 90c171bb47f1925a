package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/vae"
)

// epochsFile stores the epoch counts of --equal-time, since timing again would give a resumed run different ones.
const epochsFile = "equal-time.json"

// storedEpochs is the content of epochsFile. A stage that the run does not have is 0.
type storedEpochs struct {
	Control int `json:"control"`
	Refined int `json:"refined"`
	IWAE    int `json:"iwae,omitempty"`
	HMC     int `json:"hmc,omitempty"`
}

func (s *storedEpochs) getField(stage string) *int {
	return map[string]*int{controlStage: &s.Control, refinedStage: &s.Refined, iwaeStage: &s.IWAE, hmcStage: &s.HMC}[stage]
}

// equaliseTime sets each stage's epoch count so that it takes as long as SAGD. m is the trained VAE.
func (e *experiment) equaliseTime(ctx context.Context, m *vae.Model, stages []*stage) error {
	isStored, err := e.job.hasFile(epochsFile)
	if err != nil {
		return err
	}
	epochs, path := storedEpochs{}, e.job.directory.Path(epochsFile)
	if isStored {
		epochs, err = readStoredJSON[storedEpochs](path)
	} else {
		epochs, err = e.measureEpochs(ctx, m, stages)
	}
	if err != nil {
		return err
	}
	for _, s := range stages {
		if s.settings.Epochs = *epochs.getField(s.name); s.settings.Epochs < 1 {
			return fmt.Errorf("%s is damaged: %s has %d epochs", path, s.name, s.settings.Epochs)
		}
	}
	return nil
}

// measureEpochs times the stages, and writes epochsFile.
func (e *experiment) measureEpochs(ctx context.Context, m *vae.Model, stages []*stage) (storedEpochs, error) {
	var epochs storedEpochs
	seconds, err := e.timeUpdates(ctx, m, stages)
	if err != nil {
		return epochs, err
	}
	for name := range seconds {
		ratio := seconds[refinedStage] / seconds[name]
		*epochs.getField(name) = max(1, int(math.Round(float64(e.Refinement.RefineEpochs)*ratio)))
	}
	return epochs, e.job.comm.RunOnRoot(func() error { return writeStoredJSON(e.job, epochsFile, epochs) })
}

// timeUpdates returns each stage's seconds per update, on clones of m. The stages run round-robin, so that load
// on the machine affects all equally. The first half of the slices is an untimed warm-up, in which chains adapt often.
func (e *experiment) timeUpdates(ctx context.Context, m *vae.Model, stages []*stage) (map[string]float64, error) {
	const sliceCount = 48
	errTimingSliceDone := errors.New("the timing slice is done") // It stops a trainer at its first progress report.
	trainers := map[string]*vae.Trainer{}
	for _, s := range stages {
		clone, err := m.Clone()
		if err != nil {
			return nil, err
		}
		settings := s.settings
		settings.Epochs, settings.Progress = sliceCount, func(vae.Progress) error { return errTimingSliceDone }
		if trainers[s.name], err = vae.NewTrainer(clone, e.train, &settings); err != nil {
			return nil, err
		}
	}
	b := e.job.newProgressBar("Timing the methods")
	defer b.close()
	secondsPerUpdate := map[string]float64{}
	for sliceIndex := range sliceCount {
		for _, s := range stages {
			trainer, startTime := trainers[s.name], time.Now()
			startUpdate := trainer.Progress().Update
			if err := trainer.Run(ctx); !errors.Is(err, errTimingSliceDone) {
				return nil, s.wrapTrainingError(err)
			}
			if sliceIndex >= sliceCount/2 {
				updateCount := trainer.Progress().Update - startUpdate
				secondsPerUpdate[s.name] += time.Since(startTime).Seconds() / float64(updateCount*sliceCount/2)
			}
		}
		b.update(sliceIndex+1, sliceCount)
	}
	return collective.Broadcast(e.job.comm, secondsPerUpdate)
}
