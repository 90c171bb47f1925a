//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/sagd-go/sagd/internal/tensorfile"
)

var killCount = flag.Int("kills", 4, "how often TestKilledAndResumed kills the command")

// assertFilesComplete decodes every output file, and returns the paths of any temporary files.
func assertFilesComplete(t *testing.T, out string) (strayFiles []string) {
	t.Helper()
	must(t, filepath.WalkDir(out, func(path string, entry os.DirEntry, err error) error {
		switch ext := filepath.Ext(path); {
		case err != nil || entry.IsDir() || ext == ".run":
		case ext == ".checkpoint" || ext == ".safetensors":
			_, err = tensorfile.Read(path)
		case ext == ".json":
			err = json.Unmarshal(readFile(t, path), new(result))
		case ext == ".png":
			result{"out": ""}.assertValidPNGs(t, path)
		default:
			strayFiles = append(strayFiles, path)
		}
		return err
	}))
	return strayFiles
}

func TestKilledAndResumed(t *testing.T) {
	data, rng := writeBarImages(t, ""), rand.New(rand.NewPCG(1, 2))
	flags := func(out string) []string {
		return newTinyArgs(data, out, "--epochs=6", "--resume", "--checkpoint-every=0s")
	}
	uninterrupted, startTime := result{"out": t.TempDir()}, time.Now()
	must(t, newProcess(t, flags(uninterrupted["out"].(string))...).Run())
	duration := time.Since(startTime)
	for range *killCount / 2 {
		out := t.TempDir()
		for range 2 {
			cmd := newProcess(t, flags(out)...)
			must(t, cmd.Start())
			time.Sleep(time.Duration(rng.Float64() * float64(duration)))
			must(t, cmd.Process.Kill())
			_ = cmd.Wait() // It was killed, or had finished.
			assertFilesComplete(t, out)
		}
		r := runTrainJSON(t, flags(out)...)
		assertSameWeights(t, uninterrupted, r, stageNames...)
	}
}

func TestCtrlCKeepsACheckpoint(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	cmd := newProcess(t, newTinyArgs(data, out, "--refine-epochs=10000000")...)
	must(t, cmd.Start())
	for !fileExists(filepath.Join(out, getWeightsFile(vaeStage))) {
		time.Sleep(10 * time.Millisecond)
	}
	must(t, cmd.Process.Signal(os.Interrupt))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Fatalf("the process ended with %v", cmd.ProcessState)
	}
	strayFiles := assertFilesComplete(t, out)
	if strayFiles != nil || !fileExists(filepath.Join(out, getCheckpointFile(controlStage))) {
		t.Errorf("there is no checkpoint, or there are stray files: %v", strayFiles)
	}
	resumed := runTrainJSON(t, "--resume", "--out", out, "--refine-epochs=3")
	assertSameWeights(t, runTrainJSON(t, newTinyArgs(data, t.TempDir())...), resumed, stageNames...)
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestConcurrentRuns(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	other := newProcess(t, newTinyArgs(data, out, "--seed=2")...)
	must(t, other.Start())
	r := runTrainJSON(t, newTinyArgs(data, out)...)
	must(t, other.Wait())
	assertSameWeights(t, runTrainJSON(t, newTinyArgs(data, t.TempDir())...), r, stageNames...)
	if !fileExists(filepath.Join(out, resultFile)) || !fileExists(filepath.Join(out, "mnist-1", resultFile)) {
		t.Error("one run's result is missing")
	}
}

func TestInterruptedDownloadLeavesNothing(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", home)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000000")
		_, _ = io.WriteString(w, "\x00\x00\x08\x03")
	}))
	defer mirror.Close()
	_, stderr := runTrain(t, exitFailure, "--mirror", mirror.URL, "--out", filepath.Join(home, "out"))
	assertContains(t, stderr, mirror.URL, "truncated")
	if strayFiles := assertFilesComplete(t, home); strayFiles != nil {
		t.Errorf("it left %v", strayFiles)
	}
}

func TestLockLastsAsLongAsTheProcess(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	running := newProcess(t, newTinyArgs(data, out, "--refine-epochs=10000000")...)
	must(t, running.Start())
	for !fileExists(filepath.Join(out, getWeightsFile(vaeStage))) {
		time.Sleep(10 * time.Millisecond)
	}
	resume := []string{"--resume", "--out", out, "--refine-epochs=1"}
	_, stderr := runTrain(t, exitFailure, resume...)
	assertContains(t, stderr, out, "locked")
	must(t, running.Process.Kill())
	_ = running.Wait() // It was killed.
	runTrainJSON(t, resume...)
}

func TestRunDirectoriesFollowTheUmask(t *testing.T) {
	root := t.TempDir()
	defer syscall.Umask(syscall.Umask(0))
	for _, mask := range []int{0o077, 0o002} {
		syscall.Umask(mask)
		out := filepath.Join(root, strconv.Itoa(mask))
		for range 2 { // The second run takes a numbered directory.
			runTrainJSON(t, "sample", "--count=1",
				"--model", filepath.Join(version1Stopped, getWeightsFile(vaeStage)), "--out", out)
		}
		must(t, filepath.Walk(out, func(path string, info os.FileInfo, err error) error {
			must(t, err)
			expected := os.FileMode(0o666 &^ mask)
			if info.IsDir() {
				expected = os.FileMode(0o777 &^ mask)
			}
			if info.Mode().Perm() != expected {
				t.Errorf("umask %03o: %s has mode %v, expected %v", mask, path, info.Mode().Perm(), expected)
			}
			return nil
		}))
	}
}
