package integration

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// listDependencies returns the packages that match patterns, and their transitive imports.
func listDependencies(t *testing.T, patterns ...string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, patterns...)...)
	list.Dir, list.Stderr = "..", t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(out))
}

func TestLibraryImportsNothingOfTheCommand(t *testing.T) {
	command := listDependencies(t, "./cmd/train")
	library := listDependencies(t,
		"./autodiff/...", "./datasets/...", "./emalgo", "./langevinsampler", "./solvers", "./vae/...", "./workers",
		"./internal/experiments/...")
	for _, prefix := range []string{
		"github.com/sagd-go/sagd/cmd/", "gonum.org/v1/plot", "golang.org/x/image", "github.com/alecthomas/kong",
		"github.com/schollz/progressbar", "golang.org/x/term",
	} {
		hasPrefix := func(name string) bool { return strings.HasPrefix(name, prefix) }
		if !slices.ContainsFunc(command, hasPrefix) {
			t.Errorf("the command no longer imports %s: update this list", prefix)
		}
		if i := slices.IndexFunc(library, hasPrefix); i >= 0 {
			t.Errorf("the library imports %s", library[i])
		}
	}
}

func TestPublicPackagesImportNoExperiment(t *testing.T) {
	for _, name := range listDependencies(t, "./emalgo", "./vae/...") {
		if strings.Contains(name, "/internal/experiments/") {
			t.Errorf("the library imports %s", name)
		}
	}
}
