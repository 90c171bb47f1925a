package gamma

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sagd-go/sagd/emalgo"
)

// The figures compare SAGD with exact gradient descent, so the two must use the same step sizes.
func TestLongChainsFollowExactDescent(t *testing.T) {
	x := TrueParams.Simulate(100, rand.New(rand.NewPCG(1, 0)))
	sagd := emalgo.SAGD{MSteps: 1, Updates: 3, StepSize: stepSize, ChainStep: 0.01, ChainGain: 20000}
	result, err := emalgo.Fit(t.Context(), newModel(x), &emalgo.Settings{SAGD: &sagd})
	if err != nil {
		t.Fatal(err)
	}
	// The bias, of order 1/(Kδ) + δ = 0.015, outweighs the noise of 100 such chains.
	for i, expected := range NewExact(x).RunMStep(InitialParams, sagd.Updates).Updates {
		if actual := newParams(result.Trace[1].Updates[i]); math.Hypot(actual.A-expected.A, actual.B-expected.B) > 0.03 {
			t.Errorf("update %d reached %v, expected %v", i+1, actual, expected)
		}
	}
}
