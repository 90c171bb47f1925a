package main

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/cmd/train/internal/chart"
	"github.com/sagd-go/sagd/internal/experiments/deconvolution"
)

func (r *deconvolveReport) plotFigure4(x []float64, truth deconvolution.Distribution, axisLabel string) chart.Figure {
	x = slices.Sorted(slices.Values(x))
	bandwidth := deconvolution.SilvermanBandwidth(x)
	low, high := x[len(x)/500]-bandwidth, x[len(x)-1-len(x)/200]+bandwidth
	grid := floats.Span(make([]float64, 300), low, high)
	panel := chart.Panel{X: axisLabel, Y: "Density"}
	addDensity := func(name string, kind chart.Kind, density func(float64) float64) {
		s := chart.Series{Name: name, Kind: kind}
		for _, z := range grid {
			s.Add(z, density(z))
		}
		panel.Series = append(panel.Series, s)
	}
	figure := chart.Figure{Title: "Figure 4. The distribution of Z, recovered from X = Z + e"}
	addDensity("Data, X", chart.Shaded, deconvolution.KernelDensity(x, bandwidth))
	if truth != nil {
		addDensity("True distribution of Z", chart.Line, truth.Prob)
		figure.Caption = "D and W are the Kolmogorov–Smirnov and 1-Wasserstein distances from the true distribution."
	}
	for _, fit := range r.fits {
		name := fit.name
		if truth != nil {
			name += fmt.Sprintf(": D = %.3f, W = %.3f", fit.KS, fit.Wasserstein)
		}
		addDensity(name, chart.Line, deconvolution.KernelDensity(fit.result.Quantiles, (high-low)/150))
	}
	figure.Panels = []chart.Panel{panel}
	return figure
}
