package main

import (
	"os/user"
	"path/filepath"
	"slices"
	"testing"
)

func parseFlags(t *testing.T, args ...string) (flags cli) {
	t.Helper()
	_, err := newParser(&flags).Parse(args)
	must(t, err)
	return flags
}

func TestPathFlagsExpandTilde(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	expected := filepath.Join(home, "x")
	flags := parseFlags(t, "mnist", "--out=~/x", "--data=~/x", "--model=~/x")
	for index, actual := range []string{
		flags.Out, flags.Data, flags.MNIST.Training.Model,
		parseFlags(t, "sample", "--model=~/x").Sample.Model, parseFlags(t, "evaluate", "--model=~/x").Evaluate.Model,
	} {
		if actual != expected {
			t.Errorf("path %d = %q, expected %q", index, actual, expected)
		}
	}
	cases := map[string]string{"~": home, "./~": "./~", "a/~/b": "a/~/b", "~no-such-user/x": "~no-such-user/x"}
	if account, err := user.Current(); err == nil {
		cases["~"+account.Username+"/x"] = filepath.Join(account.HomeDir, "x")
	}
	for path, expected := range cases {
		if actual := parseFlags(t, "--out="+path).Out; actual != expected {
			t.Errorf("--out=%s gives %q, expected %q", path, actual, expected)
		}
	}
}

func TestIntegerFlagsAreDecimal(t *testing.T) {
	flags := parseFlags(t, "--seed", "010", "--hidden=010,09", "--epochs=010")
	if training := flags.MNIST.Training; flags.Seed != 10 || training.Epochs != 10 ||
		!slices.Equal(training.Hidden, []sizeFlag{10, 9}) {
		t.Errorf("seed = %d, training = %+v", flags.Seed, training)
	}
	_, stderr := runTrain(t, exitUsage, "--seed=0x10")
	assertContains(t, stderr, `--seed: "0x10" is not a decimal integer`)
}

func TestFlagsResolveAnAmbiguousCSVFile(t *testing.T) {
	for _, c := range []struct {
		content, flag string
		valueCount    float64
	}{
		{"2023\n1.5\n2.5\n4.5\n", "--header", 3},
		{"3\n1.5\n2.5\n4.5\n", "--no-header", 4},
		{"1 100\n2 200\n4 150\n", "--separator=none", 3},
	} {
		args := []string{
			"deconvolve", "--updates=1", "--no-rivals", "--data", writeTempFile(t, "data.csv", c.content), "--out", t.TempDir(),
		}
		_, stderr := runTrain(t, exitFailure, args...)
		assertContains(t, stderr, "line 1", c.flag)
		assertClose(t, runTrainJSON(t, append(args, c.flag)...), "n", c.valueCount, 0)
	}
}
