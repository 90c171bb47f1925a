//go:build !purego

package kernel

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

func TestGODEBUGTurnsInstructionSetsOff(t *testing.T) {
	const variable = "SAGD_TEST_INSTRUCTION_SET"
	if expected := os.Getenv(variable); expected != "" {
		if got := selectedSet.name; got != expected {
			t.Fatalf("got %s, expected %s", got, expected)
		}
		return
	}
	if !slices.Contains(listSupportedSets(), &avx2) {
		t.Skip("the processor has no AVX2")
	}
	for setting, expected := range map[string]string{"cpu.avx512f=off": "avx2", "cpu.avx2=off": "portable"} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
		child.Env = append(os.Environ(), "GODEBUG="+setting, variable+"="+expected)
		if out, err := child.CombinedOutput(); err != nil {
			t.Errorf("GODEBUG=%s: %v\n%s", setting, err, out)
		}
	}
}
