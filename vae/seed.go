package vae

import "math/rand/v2"

// The independent random streams that are derived from one seed.
const (
	weightStream uint64 = iota + 1
	observationStream
	binarisationStream
	importanceStream
	annealingStream
	chainInitStream
	probeStream
)

func deriveSeed(seed, stream uint64) uint64 { return rand.NewPCG(seed, stream).Uint64() }
