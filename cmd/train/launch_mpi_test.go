//go:build mpi

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sagd-go/sagd/internal/mpitest"
)

// pidDirectoryVariable is the environment variable that names the directory in which each rank writes its process ID.
const pidDirectoryVariable = "SAGD_TEST_PIDS"

func init() {
	if dir := os.Getenv(pidDirectoryVariable); dir != "" {
		path := filepath.Join(dir, os.Getenv("OMPI_COMM_WORLD_RANK"))
		if err := os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
			panic(err)
		}
	}
}

// runMPIJSON runs the command on the given number of ranks, whose whole output must be one object.
func runMPIJSON(t *testing.T, ranks int, args ...string) (r result) {
	t.Helper()
	var stderr strings.Builder
	cmd := mpitest.Command(t, asCommandVariable, append(mpitest.Ranks(ranks, args...), "--json"))
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%d ranks: %v\n%s", ranks, err, &stderr)
	}
	must(t, json.Unmarshal(stdout, &r))
	return r
}

func TestMPIReachesTheMaximumByQuadrature(t *testing.T) {
	args := []string{"em", "--m-steps=1", "--updates=1", "--out", t.TempDir()}
	if dir := os.Getenv("SAGD_REFERENCE_DATA"); dir != "" {
		args = append(args, "--data", filepath.Join(dir, "gamma-100.csv"))
	} else {
		args = append(args, "-n5000")
	}
	singleProcess := runTrainJSON(t, args...)
	for ranks := 1; ranks <= 3; ranks++ {
		r := runMPIJSON(t, ranks, args...)
		r.assertValidPNGs(t, "figure1.png")
		for _, name := range []string{"a", "b"} {
			stdErr := singleProcess.getNumber(t, "stderr."+name)
			assertClose(t, r, name, singleProcess.getNumber(t, "exact."+name), 0.1*stdErr)
			assertClose(t, r, "stderr."+name, stdErr, 0.05*stdErr)
		}
		assertClose(t, r, "loglik", singleProcess.getNumber(t, "exact.loglik"), 0.1)
	}
}

func TestMPINamesTheRankThatFails(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	cmd := mpitest.Command(t, asCommandVariable, slices.Concat(
		mpitest.Ranks(2, newTinyArgs(data, out)...), []string{":"}, mpitest.Ranks(1, newTinyArgs("nowhere", out)...)))
	text, _ := cmd.CombinedOutput()
	if assertContains(t, string(text), "train: rank 2: ", "nowhere"); strings.Count(string(text), "train:") != 1 ||
		cmd.ProcessState.ExitCode() != exitFailure {
		t.Errorf("it ended with %v:\n%s", cmd.ProcessState, text)
	}
}

// signalRank starts an endless run on three ranks. Once the control has a checkpoint, it checks that the directory is
// locked, signals one rank, and waits for mpirun to exit.
func signalRank(t *testing.T, data, out string, signal syscall.Signal) (cmd *exec.Cmd, text string) {
	var output strings.Builder
	pids, ended := t.TempDir(), make(chan error, 1)
	cmd = mpitest.Command(t, asCommandVariable,
		mpitest.Ranks(3, newTinyArgs(data, out, "--refine-epochs=10000000", "--checkpoint-every=10ms")...))
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, pidDirectoryVariable+"="+pids), &output, &output
	go func() { ended <- cmd.Run() }()
	for !fileExists(filepath.Join(out, getCheckpointFile(controlStage))) {
		select {
		case err := <-ended:
			t.Fatalf("it ended early with %v:\n%s", err, &output)
		case <-time.After(10 * time.Millisecond):
		}
	}
	_, stderr := runTrain(t, exitFailure, "--resume", "--out", out)
	assertContains(t, stderr, "locked")
	pid, err := strconv.Atoi(string(readFile(t, filepath.Join(pids, "1"))))
	must(t, err)
	must(t, syscall.Kill(pid, signal))
	t.Log("mpirun:", <-ended)
	return cmd, output.String()
}

func TestMPIEndsWithAKilledRankAndResumesOnFewer(t *testing.T) {
	data, out := writeBarImages(t, ""), t.TempDir()
	cmd, text := signalRank(t, data, out, syscall.SIGKILL)
	if assertContains(t, text, "rank 1", "signal 9"); cmd.ProcessState.Success() {
		t.Error("mpirun reports success")
	}
	assertFilesComplete(t, out)
	r := runMPIJSON(t, 2, "--resume", "--out", out, "--refine-epochs=3")
	if assertSameWeights(t, result{"out": out}, r, vaeStage); r.getNumber(t, "loglik.refined") < -8 {
		t.Errorf("got %v", r)
	}
}

func TestMPIStopsAllRanksOnASignal(t *testing.T) {
	out := t.TempDir()
	cmd, text := signalRank(t, writeBarImages(t, ""), out, syscall.SIGTERM)
	assertContains(t, text, "train: interrupted", "--resume")
	if strayFiles := assertFilesComplete(t, out); strayFiles != nil || cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Errorf("it ended with %v, and left %v", cmd.ProcessState, strayFiles)
	}
}
