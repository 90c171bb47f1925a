//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertFile(t *testing.T, path, expected string, mode fs.FileMode) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Lstat(path)
	must(t, err)
	if string(content) != expected || info.Mode() != mode {
		t.Errorf("%s holds %q with mode %v, expected %q with mode %v", path, content, info.Mode(), expected, mode)
	}
}

func TestUmaskDecidesModeOfNewFileOnly(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for umask, expected := range map[int]fs.FileMode{0o077: 0o600, 0o022: 0o644, 0o002: 0o664, 0o027: 0o640} {
		path := filepath.Join(t.TempDir(), "file")
		syscall.Umask(umask)
		must(t, Write(path, []byte("new")))
		assertFile(t, path, "new", expected)
		for _, mode := range []fs.FileMode{0o666, 0o600, 0o444} {
			must(t, os.Chmod(path, mode))
			must(t, Write(path, []byte("replaced")))
			assertFile(t, path, "replaced", mode)
		}
	}
}

func TestWriteFollowsSymbolicLinks(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	root := t.TempDir()
	t.Chdir(root)
	must(t, os.MkdirAll("store/deep", 0o755))
	links := map[string]string{
		"absolute": filepath.Join(root, "store/target"), "relative": "store/target", "chained": "relative",
		"directory": "store/deep", "store/deep/parent": "../target",
	}
	for link, target := range links {
		must(t, os.Symlink(target, link))
	}
	for _, path := range []string{"absolute", "relative", "chained", "directory/parent"} {
		must(t, Write(path, []byte("dangling")))
		assertFile(t, "store/target", "dangling", 0o644)
		must(t, os.Chmod("store/target", 0o640))
		must(t, Write(path, []byte("existing")))
		assertFile(t, "store/target", "existing", 0o640)
		must(t, os.Remove("store/target"))
	}
	for link, expected := range links {
		if target, err := os.Readlink(link); target != expected {
			t.Errorf("%s links to %q, expected %q; error %v", link, target, expected, err)
		}
	}
}

func TestWriteRejectsInvalidTargets(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Symlink("loop", "loop"))
	must(t, os.Mkdir("directory", 0o755))
	for path, cause := range map[string]string{
		"loop": "symbolic links", "directory": "not a regular file", "missing/file": "no such file", "": "no such file",
	} {
		if err := Write(path, nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("writing %q gives the error %v, expected one with %q", path, err, cause)
		}
	}
	if entries, _ := os.ReadDir("."); len(entries) != 2 {
		t.Errorf("temporary files remain: %v", entries)
	}
}

func TestWriteAcceptsLongestName(t *testing.T) {
	must(t, Write(filepath.Join(t.TempDir(), strings.Repeat("a", 255)), nil))
}

func TestRemoveLeftoversMatchesTemporaryNames(t *testing.T) {
	directory := t.TempDir()
	file, err := createTemporary(directory+"/", "run.json", nil)
	must(t, err)
	must(t, file.Close())
	must(t, Write(filepath.Join(directory, "run.json"), nil))
	RemoveLeftovers(directory, ".json")
	if entries, _ := os.ReadDir(directory); len(entries) != 1 || entries[0].Name() != "run.json" {
		t.Errorf("the directory holds %v, expected run.json alone", entries)
	}
}
