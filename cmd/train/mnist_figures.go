package main

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"slices"

	"github.com/sagd-go/sagd/cmd/train/internal/chart"
)

func (e *experiment) writeFigures(ctx context.Context, stages []*stage) (err error) {
	const sampleCount = 1000
	images := map[string][]*image.Gray{}
	for _, s := range stages {
		if images[s.name], err = s.model.sampleImages(sampleCount, e.job.Seed); err != nil {
			return err
		}
	}
	for name, figure := range map[string]pngEncoder{
		"curves.png":  plotLearningCurves(stages),
		samplesFile:   newSampleGrid(images[refinedStage][:100], "Samples from the model refined by SAGD"),
		"figure5.png": plotFigure5(images[vaeStage], images[controlStage], images[refinedStage]),
	} {
		if err := e.job.writeFigure(ctx, name, figure); err != nil {
			return err
		}
	}
	return nil
}

func plotLearningCurves(stages []*stage) chart.Figure {
	all := chart.Panel{Title: "All epochs", X: "Epoch", Y: "Training bound (nats per image)"}
	late := chart.Panel{Title: "After the VAE's training", X: all.X, Y: all.Y}
	for i, s := range stages {
		series, start := chart.Series{Name: s.label}, min(i, 1)*len(stages[0].curve)
		for epoch, bound := range s.curve {
			series.Add(float64(start+epoch+1), bound)
		}
		all.Series = append(all.Series, series)
		if i == 0 {
			series.Points = series.Points[max(len(s.curve)-2, 0):]
		}
		late.Series = append(late.Series, series)
	}
	return chart.Figure{
		Title: "Learning curves",
		Caption: "Each point is an epoch's mean ELBO; for IWAE, its own bound. SAGD raises the likelihood itself, " +
			"which the ELBO only bounds from below, so compare the models by the test log-likelihoods.",
		Panels: []chart.Panel{all, late},
	}
}

func plotFigure5(before, control, after []*image.Gray) chart.ImageGrid {
	const shownCount = 12
	squaredDistance, order := make([]int, len(before)), make([]int, len(before))
	for i := range before {
		order[i] = i
		for k, old := range before[i].Pix {
			d := int(after[i].Pix[k]) - int(old)
			squaredDistance[i] += d * d
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(squaredDistance[b], squaredDistance[a]) })
	selectMostChanged := func(images []*image.Gray) (selected []*image.Gray) {
		for _, i := range order[:shownCount] {
			selected = append(selected, images[i])
		}
		return selected
	}
	return chart.ImageGrid{
		Title: "Figure 5. The same latent draws, decoded before and after refinement",
		Caption: fmt.Sprintf("Above: of %d draws from the prior, the %d whose images SAGD changed most, in squared "+
			"distance between pixels, for better or worse. Below: the first %[2]d draws.", len(before), shownCount),
		Columns: shownCount,
		Blocks: []chart.Block{
			{Label: "Changed most: VAE", Images: selectMostChanged(before)},
			{Label: "Changed most: after SAGD", Images: selectMostChanged(after)},
			{Label: "Changed most: the control", Images: selectMostChanged(control)},
			{Label: "Unselected: VAE", Images: before[:shownCount]},
			{Label: "Unselected: after SAGD", Images: after[:shownCount]},
			{Label: "Unselected: the control", Images: control[:shownCount]},
		},
	}
}
