package langevinsampler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Draws are the draws of a run, with their diagnostics.
type Draws struct {
	Stats

	// Thin is the number of steps from one draw to the next.
	Thin int

	nodes    gorgonia.Nodes
	traces   []*trace
	problems []error

	// getSummaries returns the summaries of each trace. It computes them once, so that an interrupted Sample need not.
	getSummaries func() [][]Summary
}

// isInitialised reports whether Sample made d.
func (d *Draws) isInitialised() bool { return d != nil && d.getSummaries != nil }

// Err returns nil if the draws passed every diagnostic. Otherwise it wraps ErrNotConverged and lists the problems: a
// bulk or tail effective sample size under 400, an R-hat over 1.01, more than one divergence in 10,000 steps of a row,
// a missed mode, or an interrupted run. The thresholds are corrected for multiple comparisons over many elements.
// Unlike the error of Sample, Err also reports a run that was merely too short.
func (d *Draws) Err() error {
	if !d.isInitialised() {
		return prefixError(errors.New("a Draws must be made by Sample"))
	}
	return prefixError(newConvergenceError(d.problems...))
}

// Values returns the draws of a latent as float64, with shape (chains, draws, ...), or nil for any other node.
func (d *Draws) Values(latent *gorgonia.Node) *tensor.Dense {
	if !d.isInitialised() || !slices.Contains(d.nodes, latent) {
		return nil
	}
	t := d.traces[slices.Index(d.nodes, latent)]
	return newDense(t.shape.PrependAxis(t.drawCount).PrependAxis(t.chainCount), t.values)
}

// Summary describes each element of a latent, in row-major order. It returns nil for any other node.
func (d *Draws) Summary(latent *gorgonia.Node) []Summary {
	if !d.isInitialised() || !slices.Contains(d.nodes, latent) {
		return nil
	}
	return d.getSummaries()[slices.Index(d.nodes, latent)]
}

// String returns a table of the first elements of each latent, followed by any problems.
func (d *Draws) String() string {
	if !d.isInitialised() {
		return d.Err().Error()
	}
	const maxListedElements = 10
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tmean\tMCSE\tstd dev\tESS\ttail ESS\tR-hat")
	for i, summaries := range d.getSummaries() {
		for j, s := range summaries[:min(maxListedElements, len(summaries))] {
			fmt.Fprintf(table, "%v\t%.4g\t%.2g\t%.4g\t%.0f\t%.0f\t%.3f\n",
				element{d.traces[i].name, d.traces[i].shape, j}, s.Mean, s.MCSE, s.StdDev, s.ESS, s.TailESS, s.RHat)
		}
		if omitted := len(summaries) - maxListedElements; omitted > 0 {
			fmt.Fprintf(table, "%d more\t\t\t\t\t\t\n", omitted)
		}
	}
	table.Flush()
	for _, problem := range d.problems {
		fmt.Fprintln(&out, "Warning:", problem)
	}
	return out.String()
}
