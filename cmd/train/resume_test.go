package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/sagd-go/sagd/cmd/train/internal/runs"
	"github.com/sagd-go/sagd/internal/corrupt"
	"github.com/sagd-go/sagd/internal/tensorfile"
)

const (
	version1Images   = "testdata/version1/images"
	version1Stopped  = "testdata/version1/stopped"
	version1Unbroken = "testdata/version1/unbroken"
)

func copyDirectory(t *testing.T, source string) string {
	destination := t.TempDir()
	must(t, os.CopyFS(destination, os.DirFS(source)))
	return destination
}

// snapshotDirectory returns the path of everything below root, with the modification time and content of each file.
func snapshotDirectory(t *testing.T, root string) map[string]string {
	snapshot := map[string]string{}
	must(t, filepath.Walk(root, func(path string, info os.FileInfo, err error) error {
		if snapshot[path] = ""; err == nil && !info.IsDir() {
			snapshot[path] = info.ModTime().String() + string(readFile(t, path))
		}
		return err
	}))
	return snapshot
}

func TestVersion1FilesDecodeCompletely(t *testing.T) {
	actual, err := readSettings(filepath.Join(version1Stopped, settingsFile))
	expected := flagValues{
		"activation": "silu", "batch-size": "20", "data": "/tmp/bars", "epochs": "30", "equal-time": "true",
		"hidden": "8,6", "latent": "2", "learning-rate": "0.02", "refine-epochs": "8", "refine-rate": "0.003",
		"samples": "20", "seed": "7", "test-images": "1000", "transpose": "true",
		"steps": "4", "chains": "1", "temperatures": "150", // absent from the file: that release's defaults
	}
	if err != nil || !maps.Equal(actual, expected) {
		t.Errorf("settings = %v, error = %v; expected %v", actual, err, expected)
	}
	epochs, err := readStoredJSON[storedEpochs](filepath.Join(version1Stopped, epochsFile))
	if err != nil || epochs != (storedEpochs{Control: 20, Refined: 8}) {
		t.Errorf("epochs = %+v, error = %v", epochs, err)
	}
	model, err := loadImageModel(filepath.Join(version1Stopped, getWeightsFile(vaeStage)))
	if err != nil || model.layout != (imageLayout{Rows: 4, Cols: 3, Transposed: true}) {
		t.Errorf("layout = %+v, error = %v", model.layout, err)
	}
}

func TestVersion1RunResumesToTheUnbrokenResult(t *testing.T) {
	out := copyDirectory(t, version1Stopped)
	actual := runTrainJSON(t, "--resume", "--out", out, "--data", version1Images)
	if actual["out"] != out {
		t.Errorf("the run continued in %s, expected %s", actual["out"], out)
	}
	var expected result
	must(t, json.Unmarshal(readFile(t, filepath.Join(version1Unbroken, resultFile)), &expected))
	for _, stage := range stageNames {
		// The bounds are smooth in the weights. The acceptance tests and step-size adaptation of AIS amplify rounding,
		// so it agrees only to its Monte Carlo error, which is below 0.1 on these 12 images.
		for name, tolerance := range map[string]float64{
			"epochs": 0, "elbo.mean": 1e-4, "importance.mean": 1e-4, "ais.mean": 0.1,
		} {
			key := "models." + stage + "." + name
			assertClose(t, actual, key, expected.getNumber(t, key), tolerance)
		}
		if seconds := actual["models"].(map[string]any)[stage].(map[string]any)["seconds"]; seconds != nil {
			t.Errorf("%s was trained from the start, in %v seconds", stage, seconds)
		}
	}
	assertWeightsClose(t, out, version1Stopped, vaeStage, 0)
	assertWeightsClose(t, out, version1Stopped, controlStage, 0)
	assertWeightsClose(t, out, version1Unbroken, refinedStage, 1e-5) // One update moves a weight by up to 3e-3.
}

func assertWeightsClose(t *testing.T, actualDirectory, expectedDirectory, stage string, tolerance float64) {
	t.Helper()
	actual, err := tensorfile.Read(filepath.Join(actualDirectory, getWeightsFile(stage)))
	must(t, err)
	expected, err := tensorfile.Read(filepath.Join(expectedDirectory, getWeightsFile(stage)))
	must(t, err)
	for name, weights := range expected.Tensors {
		values := toFloat64s(actual.Tensors[name])
		for index, value := range toFloat64s(weights) {
			if !(math.Abs(values[index]-value) <= tolerance) {
				t.Fatalf("%s: %s[%d] = %v, expected %v", stage, name, index, values[index], value)
			}
		}
	}
}

func TestResumeIgnoresChangedDefaults(t *testing.T) {
	parseResume := func(defaults flagValues) (flags cli) {
		parser := newParser(&flags)
		for _, flag := range parser.Model.DefaultCmd.Flags {
			if value, ok := defaults[flag.Name]; ok {
				flag.Default, flag.HasDefault = value, true
			}
		}
		parsed, err := parser.Parse([]string{"mnist", "--resume", "--out", version1Stopped})
		must(t, err)
		for _, group := range []flagGroup{trainingGroup, refinementGroup} {
			if changed := flags.MNIST.previous.settings.listChanged(parsed, group); changed != nil {
				t.Errorf("with the defaults %v, these flags count as changed: %v", defaults, changed)
			}
		}
		return flags
	}
	expected := parseResume(nil)
	actual := parseResume(flagValues{
		"activation": "relu", "refine-rate": "0.1", "steps": "9", "temperatures": "7", "rivals": "true", "hold-out": "5",
	})
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("flags = %+v, expected %+v", actual, expected)
	}
}

func TestEveryStoredFlagHasASchemaEntryAndAnExplicitName(t *testing.T) {
	model := newParser(&cli{}).Model
	var names []string
	for _, flag := range slices.Concat[[]*kong.Flag](model.Flags, model.DefaultCmd.Flags) {
		if flag.Group != nil || flag.Name == "data" || flag.Name == "seed" {
			names = append(names, flag.Tag.Name)
		}
	}
	if slices.Sort(names); !slices.Equal(names, slices.Sorted(maps.Keys(storedFlags))) {
		t.Errorf("the flags %q are not the keys of storedFlags", names)
	}
}

func assertCorruptionIsRefused[Stored storedSettings | storedEpochs](t *testing.T, value Stored) {
	j := &job{directory: runs.Directory(t.TempDir())}
	path := j.directory.Path("stored.json")
	must(t, writeStoredJSON(j, "stored.json", value))
	if decoded, err := readStoredJSON[Stored](path); err != nil || !reflect.DeepEqual(decoded, value) {
		t.Fatalf("decoded %v with error %v, expected %v", decoded, err, value)
	}
	for description, content := range corrupt.Copies(readFile(t, path)) {
		must(t, os.WriteFile(path, content, 0o600))
		if _, err := readStoredJSON[Stored](path); err == nil {
			t.Errorf("%T: the %s was accepted", value, description)
		}
	}
}

func TestStoredJSONRefusesEveryBitFlipAndTruncation(t *testing.T) {
	assertCorruptionIsRefused(t, storedSettings{Format: settingsVersion, Flags: flagValues{"epochs": "30", "seed": "7"}})
	assertCorruptionIsRefused(t, storedEpochs{Control: 20, Refined: 8, HMC: 3})
}

func TestSettingsWithoutChecksumAreValidated(t *testing.T) {
	content := string(readFile(t, filepath.Join(version1Stopped, settingsFile)))
	for cause, damaged := range map[string]string{
		`unknown flag "equal-tame"`: strings.Replace(content, "equal-time", "equal-tame", 1),
		"no value for --seed":       strings.Replace(content, `"seed": "7",`, "", 1),
	} {
		_, err := readSettings(writeTempFile(t, settingsFile, damaged))
		assertContains(t, fmt.Sprint(err), cause)
	}
}

func TestResumeRefusesAChangedByteAndWritesNothing(t *testing.T) {
	finished := t.TempDir()
	runTrainJSON(t, newTinyArgs(writeBarImages(t, ""), finished, "--equal-time", "--epochs=2")...)
	for _, name := range []string{
		settingsFile, epochsFile,
		getCheckpointFile(vaeStage), getCheckpointFile(controlStage), getCheckpointFile(refinedStage),
	} {
		for _, isFinished := range []bool{true, false} {
			for _, percent := range []int{30, 60, 97} {
				out := copyDirectory(t, finished)
				if !isFinished {
					must(t, os.Remove(filepath.Join(out, resultFile)))
				}
				path := filepath.Join(out, name)
				content := readFile(t, path)
				content[len(content)*percent/100] ^= 1
				must(t, os.WriteFile(path, content, 0o600))
				before := snapshotDirectory(t, out)
				_, stderr := runTrain(t, exitFailure, "--resume", "--out", out)
				if assertContains(t, stderr, path); !maps.Equal(snapshotDirectory(t, out), before) {
					t.Errorf("%s changed at %d%%: the directory was modified", name, percent)
				}
			}
		}
	}
}

func TestResumeRefusesALockedDirectory(t *testing.T) {
	// The directory mnist-1 stands for a newer run that has not yet written its settings.
	for _, name := range []string{".", "mnist-1"} {
		out := copyDirectory(t, version1Stopped)
		directory := runs.Directory(filepath.Join(out, name))
		must(t, os.MkdirAll(string(directory), 0o777))
		lock, err := directory.Lock()
		must(t, err)
		args := []string{"--resume", "--out", out, "--data", version1Images}
		_, stderr := runTrain(t, exitFailure, args...)
		assertContains(t, stderr+runOnRanks(t, 2, exitFailure, args...), string(directory)+": the directory is locked")
		lock.Release()
	}
}
