package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"image/png"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// asCommandVariable makes the test binary run main, for tests that need a process to signal.
const asCommandVariable = "SAGD_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommandVariable) != "" {
		main()
	}
	os.Exit(m.Run())
}

func newProcess(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), asCommandVariable+"=1")
	return cmd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runTrain runs the command, and returns what it printed if it exits as expected.
func runTrain(t *testing.T, expected int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if code := execute(t.Context(), nil, args, &out, &errs); code != expected {
		t.Fatalf("train %s: exit code %d, expected %d\n%s%s", strings.Join(args, " "), code, expected, &out, &errs)
	}
	return out.String(), errs.String()
}

type result map[string]any

// runTrainJSON runs the command, whose whole output must be one object.
func runTrainJSON(t *testing.T, args ...string) (r result) {
	t.Helper()
	stdout, _ := runTrain(t, 0, append(slices.Clip(args), "--json")...)
	must(t, json.Unmarshal([]byte(stdout), &r))
	return r
}

// getNumber looks up a key such as loglik.vae.
func (r result) getNumber(t *testing.T, key string) float64 {
	t.Helper()
	var value any = map[string]any(r)
	for part := range strings.SplitSeq(key, ".") {
		object, _ := value.(map[string]any)
		value = object[part]
	}
	n, ok := value.(float64)
	if !ok {
		t.Fatalf("%s is not a number in %v", key, r)
	}
	return n
}

func (r result) getPath(name string) string { return filepath.Join(r["out"].(string), name) }

func (r result) assertValidPNGs(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := png.Decode(bytes.NewReader(readFile(t, r.getPath(name)))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func assertContains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func writeTempFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

const barRows, barCols = 4, 6

// writeBarImages writes a data set of faint noise with one bright row, whose index is the label
// minus one. Three labels in twenty are random.
func writeBarImages(t *testing.T, prefix string) string {
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for part, n := range []uint32{200, 20} {
		images, _ := binary.Append(nil, binary.BigEndian, []uint32{0x803, n, barRows, barCols})
		labels, _ := binary.Append(nil, binary.BigEndian, []uint32{0x801, n})
		for range n {
			row := rng.IntN(barRows)
			for k := range barRows * barCols {
				if pixel := byte(rng.IntN(10)); k/barCols == row {
					images = append(images, 255-pixel)
				} else {
					images = append(images, pixel)
				}
			}
			if rng.Float64() < 0.15 {
				row = rng.IntN(barRows)
			}
			labels = append(labels, byte(row+1))
		}
		start := filepath.Join(dir, prefix+[]string{"train", "t10k"}[part])
		must(t, os.WriteFile(start+"-images-idx3-ubyte", images, 0o644))
		must(t, os.WriteFile(start+"-labels-idx1-ubyte", labels, 0o644))
	}
	return dir
}

// newTinyArgs returns the arguments of a very short run.
func newTinyArgs(data, out string, extraArgs ...string) []string {
	return append([]string{
		"--hidden=16", "--latent=2", "--epochs=20", "--learning-rate=0.02",
	}, newRefinementArgs(data, out, extraArgs...)...)
}

// newRefinementArgs returns the part of newTinyArgs that can be combined with --model.
func newRefinementArgs(data, out string, extraArgs ...string) []string {
	return append([]string{
		"--data", data, "--out", out, "--batch-size=20", "--refine-epochs=3", "--samples=20", "--chains=2",
		"--temperatures=10",
	}, extraArgs...)
}
