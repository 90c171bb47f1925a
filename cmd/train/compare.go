package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/sagd-go/sagd/cmd/train/internal/chart"
	"github.com/sagd-go/sagd/internal/experiments/logistic"
)

type compareCommand struct {
	Passes      sizeFlag  `default:"150" help:"Maximum number of passes over the data for each solver."`
	TrainImages countFlag `placeholder:"N" help:"Use this many images, evenly spaced (all)."`
	imageFlags
}

func (*compareCommand) Help() string {
	return `Fits a logistic regression that classifies the digits 5 to 9 against 0 to 4, by each solver with
its default settings, and plots the gap to the optimum against passes and against seconds.

Example:

	train compare --passes 30 --json`
}

type compareReport struct {
	SGD     solverReport `json:"sgd"`
	SVRG    solverReport `json:"svrg"`
	SAGA    solverReport `json:"saga"`
	Optimum float64      `json:"optimum"`
	Images  int          `json:"images"`
	runMetadata
}

type solverReport struct {
	Objective float64 `json:"objective"`
	Gap       float64 `json:"gap"`
	Passes    float64 `json:"passes"`
	Seconds   float64 `json:"seconds"`
	Converged bool    `json:"converged"`
	path      logistic.Path
}

// listSolvers returns the reports in the order of logistic.Methods.
func (r *compareReport) listSolvers() []*solverReport {
	return []*solverReport{&r.SGD, &r.SVRG, &r.SAGA}
}

func (r *compareReport) print(w io.Writer) {
	fmt.Fprintf(w, "Logistic regression on %d images. Newton's method finds the optimum %.12f.\n\n", r.Images, r.Optimum)
	fmt.Fprintln(w, "Solver\tObjective\tGap\tPasses\tSeconds\tStopped")
	for i, s := range r.listSolvers() {
		status := "reached --passes"
		if s.Converged {
			status = "converged"
		}
		fmt.Fprintf(w, "%s\t%.12f\t%.1e\t%.0f\t%.1f\t%s\n",
			logistic.Methods[i].Name, s.Objective, s.Gap, s.Passes, s.Seconds, status)
	}
}

func (c *compareCommand) run(ctx context.Context, j *job) (report, error) {
	data, err := c.loadImages(ctx, j)
	if err != nil {
		return nil, err
	}
	set := subsample(data.Train, c.TrainImages)
	problem, err := logistic.New(set)
	if err != nil {
		return nil, err
	}
	r := &compareReport{Images: set.Len()}
	if err := c.solve(ctx, j, problem, r); err != nil {
		return nil, err
	}
	if r.Optimum, err = problem.Minimise(ctx, r.SAGA.path.Last().Weights); err != nil {
		return nil, err
	}
	figure, err := r.measureGaps(ctx, problem)
	if err != nil {
		return nil, err
	}
	return r, j.writeFigure(ctx, "convergence.png", figure)
}

// solve runs SGD last. It has no stopping rule, so it gets as many passes as the slower of SVRG and SAGA took.
func (c *compareCommand) solve(ctx context.Context, j *job, problem *logistic.Problem, r *compareReport) (err error) {
	for i, s := range slices.Backward(r.listSolvers()) {
		method, passes := logistic.Methods[i], int(c.Passes)
		if s == &r.SGD {
			passes = min(passes, int(max(r.SVRG.path.Last().Passes, r.SAGA.path.Last().Passes)))
		}
		b := j.newProgressBar("Solving by " + method.Name)
		s.path, err = problem.Solve(ctx, method, passes, j.Seed, b.update)
		if b.close(); err != nil {
			return fmt.Errorf("solving by %s: %w", method.Name, err)
		}
	}
	return nil
}

// measureGaps plots the optimality gap along each path, and stores the final one in r.
func (r *compareReport) measureGaps(ctx context.Context, problem *logistic.Problem) (chart.Figure, error) {
	byPasses := chart.Panel{X: "Passes over the data", Y: "Objective − optimum", LogY: true}
	bySeconds := chart.Panel{X: "Seconds", Y: byPasses.Y, LogY: true}
	for i, s := range r.listSolvers() {
		passes, seconds := chart.Series{Name: logistic.Methods[i].Name}, chart.Series{Name: logistic.Methods[i].Name}
		for _, p := range s.path.Points {
			if err := ctx.Err(); err != nil {
				return chart.Figure{}, err
			}
			s.Objective = problem.Objective(p.Weights)
			s.Gap, s.Passes, s.Seconds, s.Converged = s.Objective-r.Optimum, p.Passes, p.Seconds, s.path.Converged
			passes.Add(p.Passes, max(s.Gap, logistic.Accuracy))
			seconds.Add(p.Seconds, max(s.Gap, logistic.Accuracy))
		}
		byPasses.Series, bySeconds.Series = append(byPasses.Series, passes), append(bySeconds.Series, seconds)
	}
	return chart.Figure{
		Title:   fmt.Sprintf("Logistic regression on %d images", r.Images),
		Caption: "Single examples and default settings. Passes count every example's gradient, SVRG's full ones included.",
		Panels:  []chart.Panel{byPasses, bySeconds},
	}, nil
}
