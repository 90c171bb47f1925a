package stats

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

// estimateESS returns the effective sample size of a.series, for which centreChains returned v. It uses Geyer's initial
// monotone sequence: the autocorrelations are summed in pairs while those are positive, and made to decrease.
func (a *Analyser) estimateESS(v varianceComponents) float64 {
	if v.within == 0 {
		return float64(2 * a.chainCount)
	}
	a.autocovariance.reset(a.series, v.length)
	marginal := v.estimateMarginal()
	computeCorrelation := func(lag int) float64 {
		if lag == 0 {
			return 1
		}
		return 1 - (v.within-a.autocovariance.computeAt(lag))/marginal
	}
	autocorrelationTime, previousPair := -1.0, math.Inf(1)
	for lag := 0; lag+1 < v.length; lag += 2 {
		even := computeCorrelation(lag)
		pair := even + computeCorrelation(lag+1)
		if pair <= 0 {
			autocorrelationTime += max(even, 0) // without it, antithetic chains would have an overestimated ESS
			break
		}
		previousPair = min(previousPair, pair)
		autocorrelationTime += 2 * previousPair
	}
	total := float64(len(a.series))
	return total / max(autocorrelationTime, 1/math.Log10(total))
}

// maxDirectLag is the lag from which one Fourier transform for all lags is cheaper than a dot product for each.
const maxDirectLag = 256

// An autocovariance computes the mean autocovariance of centred chains on demand. Chains that mix need a few lags.
type autocovariance struct {
	chains []float64
	length int

	transformed     bool // padded holds the unnormalised value at every lag
	fft             *fourier.FFT
	padded          []float64
	spectrum, power []complex128
}

func (a *autocovariance) reset(chains []float64, length int) {
	a.chains, a.length, a.transformed = chains, length, false
}

func (a *autocovariance) computeAt(lag int) float64 {
	if lag >= maxDirectLag {
		if !a.transformed {
			a.transformChains()
		}
		return a.padded[lag] / float64(len(a.padded)) / float64(len(a.chains))
	}
	sum := 0.0
	for chain := range slices.Chunk(a.chains, a.length) {
		sum += floats.Dot(chain[lag:], chain[:a.length-lag])
	}
	return sum / float64(len(a.chains))
}

// transformChains computes every lag as the inverse transform of the power spectrum.
func (a *autocovariance) transformChains() {
	if a.fft == nil {
		size := 1 << bits.Len(uint(2*a.length-1))
		a.fft, a.padded = fourier.NewFFT(size), make([]float64, size)
		a.spectrum, a.power = make([]complex128, size/2+1), make([]complex128, size/2+1)
	}
	clear(a.padded)
	clear(a.power)
	for chain := range slices.Chunk(a.chains, a.length) {
		copy(a.padded, chain)
		for i, z := range a.fft.Coefficients(a.spectrum, a.padded) {
			a.power[i] += complex(real(z)*real(z)+imag(z)*imag(z), 0)
		}
	}
	a.fft.Sequence(a.padded, a.power)
	a.transformed = true
}
