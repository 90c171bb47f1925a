package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHelpHasExamples(t *testing.T) {
	overview, _ := runTrain(t, 0, "--help")
	for _, name := range []string{"mnist", "sample", "evaluate", "em", "deconvolve", "compare"} {
		help, _ := runTrain(t, 0, name, "--help")
		assertContains(t, overview, "train "+name+" --")
		assertContains(t, help, "Example", "train "+name+" --", "--data", "--out", "--seed", "--json")
	}
	version, _ := runTrain(t, 0, "--version")
	assertContains(t, version, "train ")
}

func TestUsageAndRuntimeErrorsHaveDifferentExitCodes(t *testing.T) {
	t.Chdir(t.TempDir())
	negative, two := writeTempFile(t, "negative.csv", "x\n1\n-2\n"), writeTempFile(t, "two.csv", "x,y\n1,2\n3,4\n")
	page := writeTempFile(t, "page.safetensors", "<html>Not found</html>")
	for _, c := range []struct {
		args  string
		code  int
		cause string
	}{
		{"fly", exitUsage, "fly"},
		{"--epoch=3", exitUsage, `did you mean "--epochs"`},
		{"--epochs=0", exitUsage, "--epochs"},
		{"--hidden=400,-1", exitUsage, "--hidden"},
		{"--learning-rate=NaN", exitUsage, "not a positive number"},
		{"--equal-time --control-epochs=3", exitUsage, "can't be used together"},
		{"--model=m --hidden=9", exitUsage, "--hidden cannot be combined with --model"},
		{"mnist --epochs=10 --model=m", exitUsage, "--epochs cannot be combined with --model"},
		{"--model=m --no-transpose", exitUsage, "--transpose cannot be combined with --model"},
		{"deconvolve --law=cauchy", exitUsage, "mixture"},
		{"em --column=x", exitUsage, "--column needs --data"},
		{"em -n 5 --data " + two, exitUsage, "simulated"},
		{"sample", exitUsage, "--model"},
		{"--data=nowhere", exitFailure, "nowhere"},
		{"em --data=nothing.csv", exitFailure, "nothing.csv"},
		{"em --data " + negative, exitFailure, "line 3: -2 is not positive"},
		{"em --data " + two, exitFailure, "--column"},
		{"sample --model " + page, exitFailure, "not a safetensors file"},
	} {
		stdout, stderr := runTrain(t, c.code, strings.Fields(c.args)...)
		assertContains(t, stderr, c.cause)
		if leftovers, _ := filepath.Glob("runs/*"); stdout != "" || leftovers != nil {
			t.Errorf("train %s printed %q and left %v", c.args, stdout, leftovers)
		}
	}
}

func TestUnwritableDirectoryIsDetectedBeforeLoadingData(t *testing.T) {
	outs := []string{filepath.Join(writeTempFile(t, "file", ""), "below")}
	if os.Geteuid() > 0 { // The superuser writes anywhere, and Windows gives -1.
		outs = append(outs, t.TempDir())
		must(t, os.Chmod(outs[1], 0o500))
	}
	for _, out := range outs {
		_, stderr := runTrain(t, exitFailure, "--data=nowhere", "--out", out)
		assertContains(t, stderr, "cannot write results to "+out)
	}
}
