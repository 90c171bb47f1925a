package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/vae"
)

// scoringFlags holds the flags of the log-likelihood estimators.
type scoringFlags struct {
	TestImages   countFlag `name:"test-images" default:"1000" help:"Number of test images to score, evenly spaced."`
	Samples      countFlag `name:"samples" default:"200" help:"Samples of the importance-sampled bound."`
	Chains       sizeFlag  `name:"chains" default:"1" help:"Chains of annealed importance sampling (AIS) for each image."`
	Temperatures countFlag `name:"temperatures" default:"150" help:"Temperatures of AIS."`
}

func (s scoringFlags) evaluateModel(
	ctx context.Context, j *job, name string, m imageModel, test *tensor.Dense,
) (*vae.Evaluation, error) {
	b := j.newProgressBar("Scoring " + name)
	defer b.close()
	return vae.Evaluate(ctx, m.Model, test, &vae.EvalSettings{
		Samples: int(s.Samples), Chains: int(s.Chains), Temperatures: int(s.Temperatures), Seed: j.Seed, Progress: b.update,
		Workers: j.ranks,
	})
}

// An estimate is a mean over test images, in nats per image.
type estimate struct {
	Mean   nullableFloat `json:"mean"`
	StdErr nullableFloat `json:"stderr"`
}

func newEstimate(e vae.Estimate) estimate {
	return estimate{nullableFloat(e.Mean), nullableFloat(e.StdErr)}
}

func (e estimate) String() string { return fmt.Sprintf("%.2f ± %.2f", e.Mean, e.StdErr) }

// scores holds three lower bounds on log p(x), from the loosest to the tightest.
type scores struct {
	ELBO       estimate `json:"elbo"`
	Importance estimate `json:"importance"`
	AIS        estimate `json:"ais"`
}

func newScores(e *vae.Evaluation) scores {
	return scores{newEstimate(e.ELBO), newEstimate(e.Importance), newEstimate(e.AIS)}
}

type evaluateCommand struct {
	modelFlags
	imageFlags
	scoringFlags
}

func (*evaluateCommand) supportsMPI() {}

func (*evaluateCommand) Help() string {
	return "Example:\n\n\ttrain evaluate --model runs/mnist-1/refined.safetensors --test-images 10000 --samples 5000"
}

type evaluateReport struct {
	scores
	Model   string    `json:"model"`
	Data    string    `json:"data"`
	Images  int       `json:"images"`
	Samples countFlag `json:"samples"`
	runMetadata
}

func (r *evaluateReport) print(w io.Writer) {
	fmt.Fprintf(w, "log p(x) of %s on %d test images of %s,\nin nats per image ± standard error:\n\n",
		r.Model, r.Images, r.Data)
	fmt.Fprintf(w, "ELBO\t%v\nImportance sampling (%d)\t%v\nAIS\t%v\n", r.ELBO, r.Samples, r.Importance, r.AIS)
}

func (c *evaluateCommand) run(ctx context.Context, j *job) (report, error) {
	m, err := c.loadModel()
	if err != nil {
		return nil, err
	}
	data, err := c.loadImages(ctx, j)
	if err != nil {
		return nil, err
	}
	if err := m.checkDefaultData(j, checksumPixels(data.Train)); err != nil {
		return nil, err
	}
	test, err := m.layout.shardImages(j, subsample(data.Test, c.TestImages))
	if err != nil {
		return nil, err
	}
	e, err := c.evaluateModel(ctx, j, "the model", m, test)
	if err != nil {
		return nil, err
	}
	return &evaluateReport{
		scores: newScores(e), Model: c.Model, Data: cmp.Or(j.Data, "MNIST"), Images: len(e.AIS.Each), Samples: c.Samples,
	}, nil
}
