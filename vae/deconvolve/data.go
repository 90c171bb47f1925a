package deconvolve

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/validate"
)

// A dataset holds the standardised observations on which the networks train.
type dataset struct {
	rows         *tensor.Dense // (x − mean)/stdDev, in one column
	noise        float64       // the standard deviation of e in rows
	mean, stdDev float64
}

func newDataset(x []float64, noise float64, seed uint64) (dataset, error) {
	if err := validate.Positive("noise", noise); err != nil {
		return dataset{}, err
	}
	if index := slices.IndexFunc(x, func(value float64) bool { return !validate.IsFinite(value) }); index >= 0 {
		return dataset{}, fmt.Errorf("x[%d] is %v, but must be finite", index, x[index])
	}
	mean, stdDev := stat.MeanStdDev(x, nil)
	switch {
	case len(x) == 0 || slices.Min(x) == slices.Max(x):
		return dataset{}, fmt.Errorf("x (length %d) must have at least two different values", len(x))
	case stdDev == 0 || !validate.IsFinite(stdDev):
		return dataset{}, fmt.Errorf("the variance of x overflows or underflows (%v); rescale x", stdDev*stdDev)
	case noise/stdDev > math.MaxFloat32:
		return dataset{}, fmt.Errorf("noise is %v, which overflows float32 in units of x's standard deviation", noise)
	}
	values := make([]float32, len(x))
	for index, value := range x {
		values[index] = float32((value - mean) / stdDev)
	}
	values, noise = augmentNoise(values, noise/stdDev, seed)
	return dataset{tensor.New(tensor.WithShape(len(values), 1), tensor.WithBacking(values)), noise, mean, stdDev}, nil
}

// augmentNoise raises the noise of standardised data to minNoise, and returns the new data and their noise. With much
// less, each posterior is so narrow that the prior barely affects the gradient, and every method stalls. Added noise
// does not change the distribution of Z, and antithetic pairs of replicates average it out.
func augmentNoise(x []float32, noise float64, seed uint64) ([]float32, float64) {
	const minNoise, minPairCount = 0.2, 2000
	if noise >= minNoise {
		return x, noise
	}
	addedNoise, rng := math.Sqrt(minNoise*minNoise-noise*noise), rand.New(rand.NewPCG(seed, 1))
	var replicates []float32
	for len(replicates) < 2*minPairCount {
		for _, value := range x {
			e := float32(addedNoise * rng.NormFloat64())
			replicates = append(replicates, value+e, value-e)
		}
	}
	return replicates, minNoise
}
