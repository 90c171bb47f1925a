package main

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

var stageNames = []string{vaeStage, controlStage, refinedStage}

func assertSameWeights(t *testing.T, a, b result, stages ...string) {
	t.Helper()
	for _, name := range stages {
		if !bytes.Equal(readFile(t, a.getPath(getWeightsFile(name))), readFile(t, b.getPath(getWeightsFile(name)))) {
			t.Errorf("the weights of %s differ between %s and %s", name, a["out"], b["out"])
		}
	}
}

func TestMNISTThenSampleAndEvaluate(t *testing.T) {
	t.Chdir(t.TempDir())
	data := writeBarImages(t, "")
	r := runTrainJSON(t, newTinyArgs(data, "", "--rivals")...)
	r.assertValidPNGs(t, "curves.png", "samples.png", "figure5.png")
	// The best model of independent pixels scores −13.5, and the true one about −3.6.
	for _, name := range append(stageNames, iwaeStage, hmcStage) {
		if actual := r.getNumber(t, "loglik."+name); actual < -8 || actual > -2 {
			t.Errorf("%s scores %v", name, actual)
		}
	}
	gain := r.getNumber(t, "loglik.refined") - r.getNumber(t, "loglik.control")
	if actual := r.getNumber(t, "models.refined.gain.mean"); math.Abs(actual-gain) > 1e-9 || gain == 0 {
		t.Errorf("the gain is %v, expected %v", actual, gain)
	}

	runTrainJSON(t, "sample", "--count=7").assertValidPNGs(t, "samples.png")
	repeated := runTrainJSON(t, "evaluate", "--data", data, "--samples=20", "--chains=2", "--temperatures=10")
	if actual, expected := repeated.getNumber(t, "ais.mean"), r.getNumber(t, "loglik.refined"); actual != expected {
		t.Errorf("the saved model scores %v, expected %v", actual, expected)
	}
}

func TestRepeatedRunIsReproducibleAndOverwritesNothing(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	stdout, stderr := runTrain(t, 0, newTinyArgs(data, out)...)
	if assertContains(t, stdout, "control", "SAGD", "±", out); stderr != "" {
		t.Errorf("with no terminal, standard error has %q", stderr)
	}
	before := readFile(t, filepath.Join(out, resultFile))
	second := runTrainJSON(t, newTinyArgs(data, out)...)
	if second["out"] == out || !bytes.Equal(before, readFile(t, filepath.Join(out, resultFile))) {
		t.Error("the first run's results were overwritten")
	}
	assertSameWeights(t, result{"out": out}, second, stageNames...)
}

func TestRefineWithoutTrainingAgain(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	first := runTrainJSON(t, newTinyArgs(data, out)...)
	direct := runTrainJSON(t, newTinyArgs(data, t.TempDir(), "--refine-epochs=4")...)
	for _, args := range [][]string{
		{"--resume", "--out", out, "--refine-epochs=4"},
		newRefinementArgs(data, t.TempDir(), "--refine-epochs=4", "--model", first.getPath(getWeightsFile(vaeStage))),
	} {
		r := runTrainJSON(t, args...)
		assertSameWeights(t, direct, r, stageNames...)
		if seconds := r["models"].(map[string]any)[vaeStage].(map[string]any)["seconds"]; seconds != nil || r["out"] == out {
			t.Errorf("%v: trained the VAE for %v seconds, and wrote to %s", args, seconds, r["out"])
		}
	}
	_, stderr := runTrain(t, exitUsage, "--resume", "--out", out, "--latent=3")
	assertContains(t, stderr, "--latent=2")
}

func TestModelCombinesWithAPresetAndResumes(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	model := runTrainJSON(t, newTinyArgs(data, t.TempDir(), "--transpose")...).getPath(getWeightsFile(vaeStage))
	r := runTrainJSON(t, newRefinementArgs(data, out, "--model", model, "--preset=best")...)
	assertSameWeights(t, r, runTrainJSON(t, "--resume", "--out", out), stageNames...)
}

func TestEqualTimeIsKeptOnResume(t *testing.T) {
	out := t.TempDir()
	r := runTrainJSON(t, newTinyArgs(writeBarImages(t, ""), out, "--equal-time", "--hold-out=30")...)
	if r.getNumber(t, "images") != 30 || r.getNumber(t, "models.refined.epochs") != 3 {
		t.Errorf("got %v", r)
	}
	assertSameWeights(t, r, runTrainJSON(t, "--resume", "--out", out), stageNames...)
}

func TestEMNISTIsUpright(t *testing.T) {
	for _, c := range []struct {
		prefix   string
		flags    []string
		expected imageLayout
	}{
		{"emnist-letters-", nil, imageLayout{barCols, barRows, true}},
		{"emnist-letters-", []string{"--no-transpose"}, imageLayout{barRows, barCols, false}},
		{"", []string{"--transpose"}, imageLayout{barCols, barRows, true}},
	} {
		r := runTrainJSON(t, newTinyArgs(writeBarImages(t, c.prefix), t.TempDir(), c.flags...)...)
		m, err := loadImageModel(r.getPath(getWeightsFile(refinedStage)))
		must(t, err)
		images, err := m.sampleImages(50, 1)
		must(t, err)
		var horizontal, vertical float64 // changes from one pixel to the next
		for _, p := range images {
			horizontal += math.Abs(float64(p.GrayAt(1, 1).Y) - float64(p.GrayAt(2, 1).Y))
			vertical += math.Abs(float64(p.GrayAt(1, 1).Y) - float64(p.GrayAt(1, 2).Y))
		}
		if m.layout != c.expected || horizontal > vertical != c.expected.Transposed {
			t.Errorf("%v: got %v, with changes of %v horizontally and %v vertically", c, m.layout, horizontal, vertical)
		}
	}
}

func TestFlagsOverrideThePreset(t *testing.T) {
	r := runTrainJSON(t, newTinyArgs(writeBarImages(t, ""), t.TempDir(), "--preset=best")...)
	saved, err := readSettings(r.getPath(settingsFile))
	must(t, err)
	if actual := []string{
		saved["hidden"],
		saved["test-images"],
	}; !slices.Equal(actual, []string{"16", presets["best"]["test-images"]}) {
		t.Errorf("got %v", saved)
	}
	repeated, err := readSettings(runTrainJSON(t, "--resume", "--out", r["out"].(string)).getPath(settingsFile))
	if must(t, err); !reflect.DeepEqual(saved, repeated) {
		t.Errorf("resumed with %v, expected %v", repeated, saved)
	}
}

func TestResumeRefusesNewerOrDamagedFiles(t *testing.T) {
	out := t.TempDir()
	r := runTrainJSON(t, newTinyArgs(writeBarImages(t, ""), out)...)
	must(t, os.Remove(r.getPath(resultFile)))
	must(t, os.Truncate(r.getPath(getCheckpointFile(vaeStage)), 100))
	_, stderr := runTrain(t, exitFailure, "--resume", "--out", out)
	assertContains(t, stderr, r.getPath(getCheckpointFile(vaeStage)), "truncated")
	must(t, os.WriteFile(r.getPath(settingsFile), []byte(`{"format": 2, "flags": []}`), 0o644))
	_, stderr = runTrain(t, exitFailure, "--resume", "--out", out)
	assertContains(t, stderr, "has format 2")
}

func TestDivergenceNamesTheFlag(t *testing.T) {
	data := writeBarImages(t, "")
	for _, flags := range [][]string{
		{"--learning-rate=1e+10"}, {"--refine-rate=1e+10"}, {"--refine-rate=1e+10", "--equal-time"},
	} {
		_, stderr := runTrain(t, exitFailure, newTinyArgs(data, t.TempDir(), flags...)...)
		assertContains(t, stderr, flags[0])
	}
}
