package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// An indexedValue is a value with its index in the unsorted series.
type indexedValue struct {
	value float64
	index int
}

// A ranker rank-normalises series of one length.
type ranker struct {
	scores         []float64 // the normal score of each rank
	keys, scratch  []uint64  // a sort key above an index
	sorted, folded []indexedValue
}

func newRanker(length int) ranker {
	r := ranker{
		scores: make([]float64, length), keys: make([]uint64, length), scratch: make([]uint64, length),
		sorted: make([]indexedValue, length), folded: make([]indexedValue, length),
	}
	for i := range r.scores {
		r.scores[i] = computeNormalScore(float64(i+1), length)
	}
	return r
}

// computeNormalScore is Blom's approximation of the expected normal order statistic.
func computeNormalScore(rank float64, count int) float64 {
	return distuv.UnitNormal.Quantile((rank - 0.375) / (float64(count) + 0.25))
}

// sortValues sorts the finite values x, whose standard deviation is about scale. It radix-sorts the leading 24 bits of
// their standardised float32 values, and then applies a comparison sort to the few that share a key.
func (r *ranker) sortValues(x []float64, scale float64) []indexedValue {
	const digitCount, indexBits = 3, 40
	var offsets [digitCount][256]int
	keys, scratch := r.keys, r.scratch
	for i, value := range x {
		key := math.Float32bits(float32((value-x[0])/scale) + 0) // adding 0 turns −0 into 0
		key ^= uint32(int32(key)>>31) | 1<<31                    // unsigned order now equals numeric order
		keys[i] = uint64(key>>8)<<indexBits | uint64(i)
		offsets[0][byte(key>>8)]++
		offsets[1][byte(key>>16)]++
		offsets[2][key>>24]++
	}
	for digit := range offsets {
		next, total := &offsets[digit], 0
		for bucket, count := range next {
			next[bucket], total = total, total+count
		}
		shift := uint(indexBits+8*digit) % 64
		for _, key := range keys {
			bucket := byte(key >> shift)
			scratch[next[bucket]] = key
			next[bucket]++
		}
		keys, scratch = scratch, keys
	}
	for first, end := 0, 0; first < len(keys); first = end {
		for ; end < len(keys) && keys[end]>>indexBits == keys[first]>>indexBits; end++ {
			index := int(keys[end] & (1<<indexBits - 1))
			r.sorted[end] = indexedValue{x[index], index}
		}
		if end > first+1 {
			slices.SortFunc(r.sorted[first:end], func(a, b indexedValue) int { return cmp.Compare(a.value, b.value) })
		}
	}
	return r.sorted
}

// foldAboutMedian returns the sorted distances from the median of an even number of sorted values, by merging the
// values above it with the reversed values below it.
func (r *ranker) foldAboutMedian(sorted []indexedValue) []indexedValue {
	below, above := len(sorted)/2-1, len(sorted)/2
	median := (sorted[below].value + sorted[above].value) / 2
	for i := range r.folded {
		if below < 0 || above < len(sorted) && sorted[above].value-median < median-sorted[below].value {
			r.folded[i] = indexedValue{sorted[above].value - median, sorted[above].index}
			above++
		} else {
			r.folded[i] = indexedValue{median - sorted[below].value, sorted[below].index}
			below--
		}
	}
	return r.folded
}

// writeNormalScores writes at the index of each sorted value the normal score of its rank. Ties share their mean rank.
func (r *ranker) writeNormalScores(scores []float64, sorted []indexedValue) {
	for i, s := range sorted {
		scores[s.index] = r.scores[i]
	}
	for end := 1; end < len(sorted); end++ {
		if sorted[end].value != sorted[end-1].value {
			continue
		}
		first := end - 1
		for end < len(sorted) && sorted[end].value == sorted[first].value {
			end++
		}
		score := computeNormalScore(float64(first+1+end)/2, len(sorted))
		for _, s := range sorted[first:end] {
			scores[s.index] = score
		}
	}
}
