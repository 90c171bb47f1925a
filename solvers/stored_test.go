package solvers

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/sagd-go/sagd/internal/corrupt"
	"github.com/sagd-go/sagd/workers"
)

// The files in testdata/version1 were saved after savedSteps steps, and their runs then continued to finalSteps.
const savedSteps, finalSteps = 41, 600

// A storedCase builds the solver whose state one test file holds.
type storedCase struct {
	workerCount int
	build       func(workers.Group) (*Solver, Problem)
}

func storedCases() map[string]storedCase {
	cases, builders := map[string]storedCase{}, solverBuilders()
	for fileName, solverName := range map[string]string{
		"sgd": "SGD", "svrg": "SVRG", "saga": "SAGA", "svrg-weighted": "SVRG, option 3",
		"sagd": "SAGD", "sagd-batches": "SAGD in batches",
	} {
		for suffix, settings := range map[string]Settings{
			"":          {},
			"-momentum": {Rule: Momentum{Decay: 0.5}, Order: WithReplacement, Seed: 7, Tolerance: 1e-9},
			"-adam":     {Rule: Adam{Beta2: 0.99, Epsilon: 1e-7}, StepSize: InverseSqrt(0.1), AverageFrom: 20},
		} {
			cases[fileName+suffix] = storedCase{1, func(workers.Group) (*Solver, Problem) {
				return builders[solverName](settings)
			}}
		}
		cases[fileName+"-workers"] = storedCase{2, func(group workers.Group) (*Solver, Problem) {
			return builders[solverName](Settings{Workers: group})
		}}
	}
	return cases
}

// withoutChains drops the chains' bytes, which have a format and tests of their own.
func withoutChains(state storedState) storedState {
	state.Chain, state.Shards = nil, slices.Clone(state.Shards)
	for i := range state.Shards {
		state.Shards[i].Chain = nil
	}
	return state
}

// Beside each state, a JSON file has what the release that wrote it decoded, and θ at the end of its run.
func TestVersion1StatesOpenWhole(t *testing.T) {
	for name, c := range storedCases() {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", "version1", name)
			data := require(os.ReadFile(path + ".state"))
			var expected struct {
				State       storedState
				FinalParams []float64
			}
			decoder := json.NewDecoder(bytes.NewReader(require(os.ReadFile(path + ".json"))))
			decoder.DisallowUnknownFields()
			require(0, decoder.Decode(&expected))
			if decoded := require(stateFormat.Decode(data)); !reflect.DeepEqual(decoded, expected.State) {
				t.Errorf("decoded %+v, expected %+v", decoded, expected.State)
			}
			runOnRanks(c.workerCount, func(group workers.Group) {
				s, p := c.build(group)
				require(0, s.UnmarshalBinary(data))
				restored := withoutChains(require(stateFormat.Decode(require(s.MarshalBinary()))))
				if !reflect.DeepEqual(restored, withoutChains(expected.State)) {
					t.Errorf("restored %+v, expected %+v", restored, expected.State)
				}
				require(s.Run(t.Context(), finalSteps-savedSteps))
				// Noise has float32's resolution, and instruction sets round it differently.
				assertClose(t, "θ at the end of the run", paramValues(p.Params), expected.FinalParams, 1e-5)
			})
		})
	}
}

func TestEveryBitFlipAndTruncationOfAStateIsRefused(t *testing.T) {
	for name, build := range solverBuilders() {
		s, _ := build(Settings{})
		require(s.Run(t.Context(), savedSteps))
		data := require(s.MarshalBinary())
		for description, damaged := range corrupt.Copies(data) {
			if s.UnmarshalBinary(damaged) == nil {
				t.Fatalf("%s: %s was accepted", name, description)
			}
		}
		if !slices.Equal(require(s.MarshalBinary()), data) {
			t.Errorf("%s: the refused states changed the solver", name)
		}
	}
}
