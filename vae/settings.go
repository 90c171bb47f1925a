package vae

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/sagd-go/sagd/internal/validate"
	"github.com/sagd-go/sagd/solvers"
	"github.com/sagd-go/sagd/workers"
)

// Settings control training. A nil *Settings, like the zero value, gives the defaults.
type Settings struct {
	// Method is ELBO by default, or SAGD for a decoder-only model.
	Method Method

	// Epochs is the number of passes over the data. The default is 10, or as many as make 2000 updates.
	// A decoder-only model first runs two more as burn-in for its chains, with its weights unchanged.
	Epochs int

	// BatchSize is the number of examples in an update. The default is 128, and it is at most the number of examples.
	// Batches are always full: one that straddles two epochs takes from both.
	BatchSize int

	// LearningRate is the peak of Adam's α, which warms up over the first 3% of the updates and then decays linearly
	// to zero. The default is 0.003.
	LearningRate float64

	// Seed determines the order of the examples and all noise. With Workers, each rank derives its own from rank 0's.
	Seed uint64

	// BFloat16 rounds the factors of the large matrix products to bfloat16, on processors where that is faster.
	// The weights and all sums stay in float32.
	BFloat16 bool

	// Progress, if set, is called every few updates and at the end of each epoch. It may call Trainer.Save.
	// An error ends the run.
	Progress func(Progress) error

	// Workers, if set, train one model together, each on its own shard of the data. BatchSize is that of all ranks,
	// and is split in proportion to the shards. All start from the Params of rank 0, and make the same calls.
	Workers workers.Group
}

// Progress is the position of a training run.
type Progress struct {
	Update, Updates int  // completed, and in total
	Epoch           int  // the number of finished epochs
	EndOfEpoch      bool // the last update finished an epoch
}

// decoderBurnInEpochs is the number of initial epochs in which a decoder-only model updates its chains only.
const decoderBurnInEpochs = 2

// A trainingConfig is Settings with the defaults filled in, for a model and its data.
type trainingConfig struct {
	Settings
	exampleCount int // over all ranks
	burnInEpochs int // the initial epochs, in which the learning rate is 0
}

func newTrainingConfig(m *Model, exampleCount int, s Settings) (trainingConfig, error) {
	c := trainingConfig{Settings: s, exampleCount: exampleCount}
	method, methodErr := validate.Dereference("Settings.Method", s.Method)
	err := errors.Join(methodErr, validate.Optional("Settings.Epochs", c.Epochs),
		validate.SetDefault("Settings.BatchSize", &c.BatchSize, 128),
		validate.SetDefault("Settings.LearningRate", &c.LearningRate, 0.003))
	if err != nil {
		return c, err
	}
	if maxEpochs := math.MaxInt / 2 / exampleCount; c.Epochs > maxEpochs {
		return c, fmt.Errorf("Settings.Epochs is %d, but must be at most %d for these data", c.Epochs, maxEpochs)
	}
	c.Method = cmp.Or[Method](method, ELBO{})
	if m.Encoder == nil {
		c.Method, c.burnInEpochs = cmp.Or[Method](method, SAGD{}), decoderBurnInEpochs
	}
	c.BatchSize = min(c.BatchSize, exampleCount)
	c.Epochs = cmp.Or(c.Epochs, max(10, ceilDiv(2000*c.BatchSize, exampleCount)))
	return c, nil
}

// updatesAfter returns the number of updates that completes the given number of epochs.
func (c trainingConfig) updatesAfter(epochs int) int {
	return ceilDiv(epochs*c.exampleCount, c.BatchSize)
}

func (c trainingConfig) totalUpdates() int { return c.updatesAfter(c.burnInEpochs + c.Epochs) }

func (c trainingConfig) progressAt(update int) Progress {
	epoch := update * c.BatchSize / c.exampleCount
	isEndOfEpoch := epoch > 0 && update == c.updatesAfter(epoch)
	return Progress{Update: update, Updates: c.totalUpdates(), Epoch: epoch, EndOfEpoch: isEndOfEpoch}
}

// learningRateSchedule is a linear warm-up followed by a linear decay to zero. The warm-up lets Adam estimate its
// moments before it changes weights that may be pretrained.
func (c trainingConfig) learningRateSchedule() solvers.Schedule {
	const warmupFraction = 0.03
	burnInUpdates := c.updatesAfter(c.burnInEpochs)
	length := float64(c.totalUpdates() - burnInUpdates + 1)
	return func(update int) float64 {
		fraction := float64(max(update-burnInUpdates, 0)) / length
		return c.LearningRate * min(fraction/warmupFraction, (1-fraction)/(1-warmupFraction))
	}
}
