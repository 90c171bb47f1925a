package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/sagd-go/sagd/workers"
)

// runOnRanks runs the command on goroutines, and returns all that they printed if the first exits as expected.
func runOnRanks(t *testing.T, size, expected int, args ...string) string {
	t.Helper()
	outs, codes := make([]strings.Builder, size), make([]int, size)
	must(t, workers.Local(size, func(g workers.Group) error {
		codes[g.Rank()] = execute(t.Context(), g, args, &outs[g.Rank()], &outs[g.Rank()])
		return nil
	}))
	if codes[0] != expected || outs[size-1].Len() > 0 {
		t.Fatalf("train %v: exit codes %v, expected %d\n%s%s", args, codes, expected, &outs[0], &outs[size-1])
	}
	return outs[0].String()
}

func TestRanksShareMNISTAndEvaluate(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	var r, repeated result
	must(t, json.Unmarshal([]byte(runOnRanks(t, 3, 0, newTinyArgs(data, out, "--rivals", "--json")...)), &r))
	r.assertValidPNGs(t, "curves.png", "samples.png", "figure5.png")
	for _, name := range append(stageNames, iwaeStage, hmcStage) {
		if actual := r.getNumber(t, "loglik."+name); actual < -8 || actual > -2 || r.getNumber(t, "images") != 20 {
			t.Errorf("%s scores %v on %v images", name, actual, r["images"])
		}
	}
	must(t, json.Unmarshal([]byte(runOnRanks(t, 3, 0, "evaluate", "--json", "--data", data, "--out", t.TempDir(),
		"--model", r.getPath(getWeightsFile(refinedStage)), "--samples=20", "--chains=2", "--temperatures=10")), &repeated))
	if difference := repeated.getNumber(t, "ais.mean") - r.getNumber(t, "loglik.refined"); difference != 0 {
		t.Errorf("the saved model's score differs by %v", difference)
	}
	runOnRanks(t, 2, 0, "--resume", "--out", out, "--equal-time", "--refine-epochs=1")
	runOnRanks(t, 3, 0, "--resume", "--out", out)
}

func TestRanksRefuseWhatTheyCannotShare(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	for cause, args := range map[string][]string{
		"compare runs in one process":             {"compare", "--out", out},
		"2 values cannot be shared among 3 ranks": {"em", "-n2", "--out", out},
		"2 images cannot be shared among 3 ranks": newTinyArgs(data, out, "--test-images=2"),
		"unknown flag": {"--fly"},
	} {
		assertContains(t, runOnRanks(t, 3, exitUsage, args...), cause)
	}
	if leftovers, _ := os.ReadDir(out); len(leftovers) > 0 {
		t.Errorf("it left %v", leftovers)
	}
}
