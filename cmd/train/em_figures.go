package main

import (
	"context"
	"fmt"

	"github.com/sagd-go/sagd/cmd/train/internal/chart"
	"github.com/sagd-go/sagd/internal/experiments/gamma"
)

const (
	// maxPlottedCount limits the observations used for the figures, since the published algorithm takes 50,500 Langevin
	// steps for each of them in an M-step.
	maxPlottedCount = 1000

	exactName, sagdName = "Exact gradient descent", "SAGD"
)

// writeFigures plots the fits to x, which holds the n observations or quantiles of them.
func (c *emCommand) writeFigures(ctx context.Context, j *job, x []float64, n int) error {
	dataNote := fmt.Sprintf("n = %d.", n)
	if n > len(x) {
		dataNote = fmt.Sprintf("Drawn from %d evenly spaced quantiles of the %d values.", len(x), n)
	}
	b := j.newProgressBar("Published EM")
	defer b.close()
	sagd, err := gamma.RunPublishedEM(ctx, x, int(c.MSteps), int(c.Updates), j.Seed, b.update)
	if err != nil {
		return err
	}
	exact := gamma.NewExact(x)
	mle, err := exact.Maximise()
	if err != nil {
		return err
	}
	descent := exact.RunEM(int(c.MSteps), int(c.Updates))
	f := emFigures{exact, mle, sagd, newPathSeries(exactName, descent...), newPathSeries(sagdName, sagd...), dataNote}
	for index, plot := range []func() chart.Figure{f.plotFigure1, f.plotFigure2, f.plotFigure3} {
		if err := j.writeFigure(ctx, fmt.Sprintf("figure%d.png", index+1), plot()); err != nil {
			return err
		}
	}
	return nil
}

type emFigures struct {
	exact               *gamma.Exact
	mle                 gamma.Params
	sagd                []gamma.MStep
	exactPath, sagdPath chart.Series
	dataNote            string
}

func newPathSeries(name string, steps ...gamma.MStep) chart.Series {
	s := chart.Series{Name: name}
	s.Add(steps[0].From.A, steps[0].From.B)
	for _, step := range steps {
		for _, p := range step.Updates {
			s.Add(p.A, p.B)
		}
	}
	return s
}

func newPointSeries(name string, p gamma.Params) chart.Series {
	s := chart.Series{Name: name, Kind: chart.Scatter}
	s.Add(p.A, p.B)
	return s
}

func newContourPanel(title string, f func(gamma.Params) float64, series ...chart.Series) chart.Panel {
	surface := chart.NewSurface(series, func(a, b float64) float64 { return f(gamma.Params{A: a, B: b}) })
	return chart.Panel{Title: title, X: "a", Y: "b", Surface: surface, Series: series}
}

func (f emFigures) plotFigure1() chart.Figure {
	figure := chart.Figure{
		Title: "Figure 1. Exact gradient descent and SAGD within an M-step",
		Caption: "The contours are those of the M-step's Q, by quadrature. Both methods start from the same point. " +
			"SAGD's first chains are short, and their bias explains the different path. " + f.dataNote,
	}
	for k, step := range f.sagd[:min(2, len(f.sagd))] {
		exactPath := newPathSeries(exactName, f.exact.RunMStep(step.From, len(step.Updates)))
		figure.Panels = append(figure.Panels, newContourPanel(fmt.Sprintf("M-step %d", k+1), f.exact.Q(step.From),
			exactPath, newPathSeries(sagdName, step), newPointSeries("Start", step.From)))
	}
	return figure
}

func (f emFigures) plotFigure2() chart.Figure {
	return chart.Figure{
		Title:   fmt.Sprintf("Figure 2. The paths of (a, b) over %d M-steps", len(f.sagd)),
		Caption: "The contours are those of the true log-likelihood, by quadrature. " + f.dataNote,
		Panels: []chart.Panel{newContourPanel("", f.exact.LogLik,
			f.exactPath, f.sagdPath, newPointSeries("Start", gamma.InitialParams), newPointSeries("Maximum", f.mle))},
	}
}

func (f emFigures) plotFigure3() chart.Figure {
	value := chart.Panel{X: "Gradient updates", Y: "Log-likelihood"}
	gap := chart.Panel{X: value.X, Y: "Maximum − log-likelihood", LogY: true}
	maxLogLik := f.exact.LogLik(f.mle)
	for _, p := range []chart.Series{f.exactPath, f.sagdPath} {
		values, gaps := chart.Series{Name: p.Name}, chart.Series{Name: p.Name}
		for t, point := range p.Points {
			loglik := f.exact.LogLik(gamma.Params{A: point.X, B: point.Y})
			values.Add(float64(t), loglik)
			gaps.Add(float64(t), maxLogLik-loglik)
		}
		value.Series, gap.Series = append(value.Series, values), append(gap.Series, gaps)
	}
	return chart.Figure{
		Title: "Figure 3. The log-likelihood against the number of gradient updates",
		Caption: fmt.Sprintf("Each M-step has %d updates, and starts from the mean of those of the last. %s",
			len(f.sagd[0].Updates), f.dataNote),
		Panels: []chart.Panel{value, gap},
	}
}
