package emalgo

import (
	"math"
	"math/big"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/stats"
)

// fixedSeedDrawCount is the number of draws for iterate.logLik.
const fixedSeedDrawCount = 32

// An importanceSampler integrates each row over x by importance sampling on a randomly shifted lattice, with a logistic
// proposal for its heavy tails. The same draws integrate the standard normal density, and the ratio of the two
// estimates is exact for a normal posterior.
type importanceSampler struct {
	*joint
	random                     *rand.Rand
	fixedSeed                  uint64
	latticeGenerator           []float64 // in the dimensions after the first
	points, shift              variable  // the lattice is shifted at random for each row
	logJointAtMode             variable
	weightSum, normalWeightSum variable // for the posterior, and for the standard normal density
	nonFiniteCount             variable // of draws near the mode at which the log joint is not finite
	accumulate                 program
}

func newImportanceSampler(b *graphBuilder, j *joint) *importanceSampler {
	n, d := j.rowCount, j.width
	im := &importanceSampler{joint: j, random: b.random, fixedSeed: b.random.Uint64()}
	im.points, im.shift = b.newVariable("points", j.chunkSize, 1, d), b.newVariable("shift", n, d)
	im.logJointAtMode, im.weightSum = b.newVariable("logJointAtMode", n), b.newVariable("weightSum", n)
	im.normalWeightSum, im.nonFiniteCount = b.newVariable("normalWeightSum", n), b.newVariable("nonFiniteCount", n)
	for k := int64(5); len(im.latticeGenerator) < d-1; k++ {
		if big.NewInt(k).ProbablyPrime(0) {
			im.latticeGenerator = append(im.latticeGenerator, (math.Sqrt(float64(k))-1)/2)
		}
	}

	// In one dimension a wide proposal makes the integrand smooth at both ends. In many, only a proposal close to the
	// target is efficient.
	scale := 0.58 + 0.9/float64(d*d)
	uniform := ops.Add(im.points.node, im.shift.node)
	uniform = ops.Sub(uniform, ops.Floor(uniform))
	logU, logComplement := ops.Log(uniform), ops.Log(ops.Sub(1, uniform))
	x := ops.Mul(ops.Sub(logU, logComplement), scale)
	proposal := ops.Add(ops.Sum(ops.Add(logU, logComplement), 2), float64(d)*(logRoot2Pi-math.Log(scale)))

	target := ops.Batch(j.atX, ops.Args{j.x.node: x})
	squaredNorm, isInSupport := ops.Sum(ops.Square(x), 2), ops.IsFinite(target)
	weight := ops.Exp(ops.Sub(ops.Sub(target, im.logJointAtMode.node), proposal))
	im.accumulate = b.compile(
		im.weightSum.accumulate(ops.Sum(ops.Where(isInSupport, weight, 0), 0)),
		im.normalWeightSum.accumulate(ops.Sum(ops.Exp(ops.Sub(ops.Mul(squaredNorm, -0.5), proposal)), 0)),
		im.nonFiniteCount.accumulate(ops.Sum(ops.Where(isInSupport, 0, ops.Less(squaredNorm, 36+2*d)), 0)),
	)
	return im
}

// sumLatticeWeights sums the importance weights of one shifted lattice of drawCount points, rounded up to whole chunks.
func (im *importanceSampler) sumLatticeWeights(state *iterate, drawCount int, seed uint64) error {
	im.loadIterate(state)
	copy(im.logJointAtMode.data, state.logJointAtMode)
	clear(im.weightSum.data)
	clear(im.normalWeightSum.data)
	clear(im.nonFiniteCount.data)
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range im.shift.data {
		im.shift.data[i] = random.Float64()
	}
	drawCount = roundUp(drawCount, im.chunkSize)
	for k := range drawCount {
		coordinates := im.points.data[k%im.chunkSize*im.width:]
		coordinates[0] = float64(k) / float64(drawCount)
		floats.ScaleTo(coordinates[1:im.width], float64(k), im.latticeGenerator)
		if (k+1)%im.chunkSize != 0 {
			continue
		}
		if err := im.accumulate.run(); err != nil {
			return err
		}
	}
	return nil
}

// estimateWithFixedSeed sets it.logLik and it.isTruncated. Common random numbers reduce the variance of the differences
// between iterates.
func (im *importanceSampler) estimateWithFixedSeed(state *iterate) error {
	if err := im.sumLatticeWeights(state, fixedSeedDrawCount, im.fixedSeed); err != nil {
		return err
	}
	state.logLik, state.isTruncated = state.computeLogLik(), make([]bool, im.rowCount)
	for r, weightSum := range im.weightSum.data {
		state.logLik += math.Log(weightSum / im.normalWeightSum.data[r])
		state.isTruncated[r] = im.nonFiniteCount.data[r] > 0
	}
	return nil
}

// estimateLogLik estimates the log-likelihood and its jackknife standard error from minBatchCount lattices of drawCount
// points.
func (im *importanceSampler) estimateLogLik(state *iterate, drawCount int) (value, stdErr float64, err error) {
	const latticeCount = minBatchCount
	sums, normalSums := make([]float64, im.rowCount*latticeCount), make([]float64, im.rowCount*latticeCount)
	for k := range latticeCount {
		if err := im.sumLatticeWeights(state, drawCount, im.random.Uint64()); err != nil {
			return 0, 0, err
		}
		for r := range im.rowCount {
			sums[r*latticeCount+k], normalSums[r*latticeCount+k] = im.weightSum.data[r], im.normalWeightSum.data[r]
		}
	}
	value, stdErr = stats.JackknifeLogRatios(sums, normalSums, latticeCount)
	return state.computeLogLik() + value, stdErr, nil
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
