package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/vae"
)

type mnistCommand struct {
	Resume          bool          `help:"Continue the latest run in --out, with its flags."`
	Preset          string        `enum:"quick,best" default:"quick" help:"Defaults for the flags below: quick or best."`
	CheckpointEvery time.Duration `default:"20s" help:"Time between checkpoints."`
	imageFlags

	Training   trainingFlags   `embed:"" group:"Training"`
	Refinement refinementFlags `embed:"" group:"Refinement"`
	Scoring    scoringFlags    `embed:"" group:"Scoring"`

	previous previousRun
}

// trainingFlags holds the flags of the first stage. Like all storedFlags, they have explicit names.
type trainingFlags struct {
	Model string `name:"model" type:"absolute" placeholder:"FILE" help:"Refine these weights instead of training."`

	Hidden []sizeFlag `name:"hidden" default:"400,200" help:"The encoder's hidden widths; the decoder mirrors them."`
	Latent sizeFlag   `name:"latent" default:"32" help:"Dimension of z."`

	Activation vae.Activation `name:"activation" enum:"silu,relu,softplus,tanh" default:"silu" help:"One of ${enum}."`

	Epochs       countFlag    `name:"epochs" default:"10" help:"Epochs on the ELBO."`
	BatchSize    sizeFlag     `name:"batch-size" default:"128" help:"Images in each update."`
	LearningRate positiveFlag `name:"learning-rate" default:"0.006" help:"Adam's peak learning rate."`
	BFloat16     bool         `name:"bfloat16" help:"Train with bfloat16 matrix products, on AVX-512 BF16."`

	TrainImages countFlag `name:"train-images" placeholder:"N" help:"Train on this many images, evenly spaced (all)."`
	HoldOut     countFlag `name:"hold-out" placeholder:"N" help:"Hold out the last N training images, and score on them."`
	Transpose   *bool     `name:"transpose" negatable:"" help:"Transpose the images (on for EMNIST's file names)."`
}

// refinementFlags holds the flags of the stages that continue from the trained VAE.
type refinementFlags struct {
	RefineEpochs countFlag    `name:"refine-epochs" default:"5" help:"Epochs of SAGD."`
	RefineRate   positiveFlag `name:"refine-rate" default:"0.003" help:"Peak learning rate of all later stages."`
	Steps        sizeFlag     `name:"steps" default:"4" help:"Langevin steps in each update."`
	Baselines    bool         `name:"rivals" help:"Also train the baselines: IWAE and Hamiltonian Monte Carlo."`

	ControlEpochs countFlag `name:"control-epochs" placeholder:"N" xor:"control" help:"Epochs of the control (as SAGD)."`
	EqualTime     bool      `name:"equal-time" xor:"control" help:"Train control and baselines for as long as SAGD."`
}

// presets are the flags that each preset changes.
var presets = map[string]flagValues{
	"best": {
		"hidden": "512,512", "latent": "50", "epochs": "60", "batch-size": "256", "learning-rate": "0.003",
		"refine-epochs": "100", "test-images": "10000", "samples": "5000",
	},
}

func (*mnistCommand) supportsMPI() {}

func (*mnistCommand) Help() string {
	return `Trains a VAE, and continues it twice: by SAGD, and on the ELBO as a control. Writes the weights, the
learning curves, samples and Figure 5 of Qiu and Wang (2020), and prints the test log-likelihoods.

Examples:

	train mnist --out digits
	train mnist --out digits --resume --refine-epochs 20
	train mnist --data fashion/ --hidden 500,500 --latent 32 --rivals`
}

// modelConflictingFlags would have no effect with --model.
var modelConflictingFlags = []string{"hidden", "latent", "activation", "epochs", "learning-rate", "transpose"}

func (c *mnistCommand) Validate(parsed *kong.Context) error {
	for _, p := range parsed.Path {
		if c.Training.Model != "" && p.Flag != nil && !p.Resolved && slices.Contains(modelConflictingFlags, p.Flag.Name) {
			return fmt.Errorf("--%s cannot be combined with --model, whose network is already built and trained", p.Flag.Name)
		}
	}
	if len(c.Training.Hidden) == 0 {
		return errors.New("--hidden needs at least one width")
	}
	return nil
}

// An experiment holds the state that the stages of one run share.
type experiment struct {
	*mnistCommand
	job           *job
	trainChecksum string
	train, test   *tensor.Dense // this rank's shards
}

func (c *mnistCommand) run(ctx context.Context, j *job) (report, error) {
	if err := j.comm.RunOnRoot(func() error { return c.lockDirectories(j) }); err != nil {
		return nil, err
	}
	if err := c.checkResume(j); err != nil {
		return nil, err
	}
	e := &experiment{mnistCommand: c, job: j}
	initial, err := e.prepareModel(ctx)
	if err != nil {
		return nil, err
	}
	if err := j.setUpOutputDirectory(func() error { return c.prepareDirectory(j) }); err != nil {
		return nil, err
	}
	stages, err := e.trainAll(ctx, initial)
	for i := 0; err == nil && i < len(stages); i++ {
		stages[i].evaluation, err = c.Scoring.evaluateModel(ctx, j, stages[i].label, stages[i].model, e.test)
	}
	if errors.Is(err, context.Canceled) {
		j.warnf("to continue, run: train mnist --resume --out %q", j.directory)
	}
	if err != nil || !j.isRoot() {
		return nil, err
	}
	if err := e.writeFigures(ctx, stages); err != nil {
		return nil, err
	}
	return e.newReport(stages)
}

// prepareModel loads the images, and returns the initial model.
func (e *experiment) prepareModel(ctx context.Context) (imageModel, error) {
	m, err := e.loadData(ctx)
	if err = e.job.comm.PropagateError(err); err != nil || m.Model != nil {
		return m, err
	}
	t := e.Training
	network := vae.Dense{Latent: int(t.Latent), Activation: t.Activation, Seed: e.job.Seed, Workers: e.job.ranks}
	for _, width := range t.Hidden {
		network.Hidden = append(network.Hidden, int(width))
	}
	if m.Model, err = vae.NewDense(e.train, network); err != nil {
		return m, fmt.Errorf("building the network: %w", err)
	}
	return m, nil
}

// loadData stores this rank's shards in e. It returns their layout, with the weights of --model if that is set.
func (e *experiment) loadData(ctx context.Context) (m imageModel, err error) {
	data, err := e.loadImages(ctx, e.job)
	if err != nil {
		return m, err
	}
	t := e.Training
	e.trainChecksum = checksumPixels(data.Train)
	if trainCount := data.Train.Len() - int(t.HoldOut); trainCount < 1 {
		return m, newUsageError("--hold-out %d leaves none of the %d training images", t.HoldOut, data.Train.Len())
	} else if t.HoldOut > 0 {
		data.Train, data.Test = sliceImages(data.Train, 0, trainCount), sliceImages(data.Train, trainCount, data.Train.Len())
	}
	m.layout, m.trainChecksum = newImageLayout(data, t.Transpose), e.trainChecksum
	if t.Model != "" {
		if m, err = loadImageModel(e.getModelPath()); err != nil {
			return m, err
		}
		if err := m.checkDefaultData(e.job, e.trainChecksum); err != nil {
			return m, err
		}
	}
	if e.train, err = m.layout.shardImages(e.job, subsample(data.Train, t.TrainImages)); err != nil {
		return m, err
	}
	e.test, err = m.layout.shardImages(e.job, subsample(data.Test, e.Scoring.TestImages))
	return m, err
}
