package solvers

import (
	"math/rand/v2"
	"sort"

	"gonum.org/v1/gonum/floats"
)

// An indexStream is an endless sequence of example indices, n to an epoch.
// Each epoch is a function of the seed and its own number, so the stream has no state to save.
type indexStream struct {
	order      Order
	seed       uint64
	cumulative []float64 // sums of the examples' probabilities; nil if they are equal

	indices []int // of one epoch
	start   int   // the position of indices[0] in the stream
	source  *rand.PCG
	random  *rand.Rand
}

func newIndexStream(n int, order Order, seed uint64, probabilities []float64) *indexStream {
	s := &indexStream{order: order, seed: seed, indices: make([]int, n), start: -n, source: new(rand.PCG)}
	s.random = rand.New(s.source)
	if probabilities != nil {
		s.cumulative = floats.CumSum(make([]float64, n), probabilities)
	}
	return s
}

// at is the index at a position of the stream.
func (s *indexStream) at(position int) int {
	if uint(position-s.start) >= uint(len(s.indices)) {
		s.drawEpoch(position / len(s.indices))
	}
	return s.indices[position-s.start]
}

// peek is the part of the current epoch from a position on, and at most count long.
func (s *indexStream) peek(position, count int) []int {
	from := min(position-s.start, len(s.indices))
	return s.indices[from:min(from+count, len(s.indices))]
}

// drawEpoch fills an epoch. With unequal probabilities and no replacement it samples systematically:
// each example appears its expected number of times, rounded up or down.
func (s *indexStream) drawEpoch(epoch int) {
	n := len(s.indices)
	s.start = epoch * n
	s.source.Seed(s.seed, uint64(epoch))
	s.source.Seed(s.random.Uint64(), s.random.Uint64()) // so that neighbouring epochs are unrelated
	offset := s.random.Float64()
	for i := range s.indices {
		switch {
		case s.cumulative == nil && s.order == WithReplacement:
			s.indices[i] = s.random.IntN(n)
		case s.cumulative == nil:
			s.indices[i] = i
		case s.order == WithReplacement:
			s.indices[i] = s.quantile(1 - s.random.Float64())
		default:
			s.indices[i] = s.quantile((float64(i+1) - offset) / float64(n))
		}
	}
	if s.order == Shuffled {
		s.random.Shuffle(n, func(i, j int) { s.indices[i], s.indices[j] = s.indices[j], s.indices[i] })
	}
}

// quantile is the first example at which the cumulative probability reaches the fraction u > 0.
func (s *indexStream) quantile(u float64) int {
	return sort.SearchFloat64s(s.cumulative, u*s.cumulative[len(s.cumulative)-1])
}
