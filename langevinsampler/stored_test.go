package langevinsampler_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/corrupt"
	"github.com/sagd-go/sagd/langevinsampler"
)

// A storedConfig describes the sampler that wrote a file of testdata.
type storedConfig struct {
	Method                            langevinsampler.Method
	StepSize, Start                   float64 // Start is the distance from the initial x to its mean
	Float32, Bounded, ScalarPotential bool
}

func (c storedConfig) newSampler(t *testing.T) (*langevinsampler.Sampler, nodes) {
	g, dtype := gorgonia.NewGraph(), tensor.Float64
	if c.Float32 {
		dtype = tensor.Float32
	}
	x, rate := ops.Zeros(g, "x", dtype, 2, 2), ops.Zeros(g, "rate", dtype, 2)
	v := ops.Add(ops.Sum(quadratic(ops.Sub(x, c.Start), 1), 1), quadratic(ops.Sub(rate, 2), 1))
	if c.ScalarPotential {
		v = ops.Sum(v)
	}
	config := &settings{Dynamics: dynamics{Method: c.Method, StepSize: c.StepSize, Warmup: 100}, Chains: 2, Seed: 7}
	if c.Bounded {
		config.Bounds = map[*node]langevinsampler.Interval{rate: langevinsampler.Positive()}
	}
	s, err := langevinsampler.New(v, nodes{x, rate}, config)
	must(t, err)
	return s, nodes{x, rate}
}

func readTestFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return data
}

func marshalState(t *testing.T, s *langevinsampler.Sampler) []byte {
	t.Helper()
	data, err := s.MarshalBinary()
	must(t, err)
	return data
}

// Package mcmc compares the decoded values of the same files.
func TestVersion1StatesResumeUnchanged(t *testing.T) {
	var cases []struct {
		File         string
		Config       storedConfig
		Continuation []float64
	}
	must(t, json.Unmarshal(readTestFile(t, "version1/expected.json"), &cases))
	for _, c := range cases {
		s, latents := c.Config.newSampler(t)
		must(t, s.UnmarshalBinary(readTestFile(t, "version1/"+c.File)))
		must(t, s.Run(t.Context(), 10))
		must(t, s.Warmup(t.Context(), 4))
		must(t, s.Run(t.Context(), 2))
		var actual []float64
		tolerance := 1e-9
		for _, x := range latents {
			if !c.Config.Float32 {
				actual = append(actual, s.State(x).Float64s()...)
				continue
			}
			tolerance = 1e-3
			for _, value := range s.State(x).Float32s() {
				actual = append(actual, float64(value))
			}
		}
		if !floats.EqualApprox(actual, c.Continuation, tolerance) {
			t.Errorf("%s continues to %v, expected %v", c.File, actual, c.Continuation)
		}
	}
}

func TestVersion2StateEqualsItsVersion1Source(t *testing.T) {
	var states [2][]byte
	for i, name := range []string{"version1/metropolis-float64-adapted.state", "version2.state"} {
		s, _ := storedConfig{Bounded: true}.newSampler(t)
		must(t, s.UnmarshalBinary(readTestFile(t, name)))
		states[i] = marshalState(t, s)
	}
	if !bytes.Equal(states[0], states[1]) {
		t.Error("the restored samplers differ")
	}
}

func TestEveryBitFlipAndTruncationIsRejected(t *testing.T) {
	source, _ := storedConfig{Bounded: true}.newSampler(t)
	must(t, source.Run(t.Context(), 5))
	target, _ := storedConfig{Bounded: true}.newSampler(t)
	expected := marshalState(t, target)
	for description, damaged := range corrupt.Copies(marshalState(t, source)) {
		if target.UnmarshalBinary(damaged) == nil {
			t.Fatalf("%s was accepted", description)
		}
	}
	version1 := readTestFile(t, "version1/metropolis-float64-adapted.state")
	for length := range version1 {
		if target.UnmarshalBinary(version1[:length]) == nil {
			t.Fatalf("a version-1 state truncated to %d bytes was accepted", length)
		}
	}
	assertErrorContains(t, target.UnmarshalBinary(append(version1, 0)), "trailing")
	if !bytes.Equal(marshalState(t, target), expected) {
		t.Error("a rejected state changed the sampler")
	}
}
