package langevinsampler

import (
	"math"

	"github.com/sagd-go/sagd/internal/stats"
)

// A Summary describes the draws of one scalar. Its diagnostics are those of Vehtari, Gelman, Simpson, Carpenter and
// Bürkner (2021).
type Summary struct {
	Mean, StdDev float64

	// MCSE is the Monte Carlo standard error of Mean: StdDev/√MeanESS, multiplied by 1 + |skewness|/√MeanESS.
	MCSE float64

	// ESS is the bulk effective sample size: the number of independent draws that would estimate the centre of the
	// distribution equally well. It is rank-normalised, so a heavy tail does not inflate it.
	ESS float64

	// RHat is the larger rank-normalised split R-hat of the draws and of their distances from the median.
	// It is near 1 if the chains agree.
	RHat float64

	// TailESS is the lesser of the effective sample sizes of the 5% and 95% quantiles.
	TailESS float64

	// MeanESS is the effective sample size of Mean.
	MeanESS float64
}

// Summarise describes the draws of any scalar, such as a function of the latents, with a slice for each chain.
// It truncates the chains to the length of the shortest. All but Mean and StdDev are NaN if that is under 4, or if the
// draws are all equal or not all finite.
func Summarise(chains [][]float64) Summary {
	length := 0
	for c, draws := range chains {
		if c == 0 || len(draws) < length {
			length = len(draws)
		}
	}
	series := make([]float64, 0, len(chains)*length)
	for _, draws := range chains {
		series = append(series, draws[:length]...)
	}
	return newSummary(stats.NewAnalyser(len(chains), length).Analyse(series))
}

func newSummary(d stats.Diagnostics) Summary {
	// A run that undersamples a heavy tail underestimates the standard deviation as well as missing the mean. This is
	// the Cornish–Fisher correction of Student's t statistic, at three standard errors.
	correction := 1 + math.Abs(d.Skewness)/math.Sqrt(d.MeanESS)
	return Summary{
		Mean: d.Mean, StdDev: d.StdDev, MCSE: correction * d.StdDev / math.Sqrt(d.MeanESS),
		ESS: d.BulkESS, RHat: d.RHat, TailESS: d.TailESS, MeanESS: d.MeanESS,
	}
}
