package runs

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func mustCreateDirectory(t *testing.T, root OutputRoot) Directory {
	d, err := root.CreateDirectory()
	if err != nil {
		t.Error(err)
	}
	return d
}

func TestNumbering(t *testing.T) {
	t.Chdir(t.TempDir())
	for out, paths := range map[string][]string{"": {"runs/em-1", "runs/em-2"}, "a/b": {"a/b", "a/b/em-1", "a/b/em-2"}} {
		root := OutputRoot{Out: out, Command: "em"}
		for _, expected := range paths {
			root.RemoveIfEmpty(mustCreateDirectory(t, root))
			d := mustCreateDirectory(t, root)
			if err := d.Write("result", nil); err != nil {
				t.Fatal(err)
			}
			root.RemoveIfEmpty(d)
			if latest, _ := root.FindLatest("result"); filepath.ToSlash(string(d)) != expected || latest != d {
				t.Errorf("created %s and the latest is %s, expected %s", d, latest, expected)
			}
		}
	}
}

func TestNonEmptyDirectoryIsNotReused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "figure1.png"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if d := mustCreateDirectory(t, OutputRoot{Out: dir, Command: "em"}); string(d) != filepath.Join(dir, "em-1") {
		t.Errorf("created %s", d)
	}
}

func TestConcurrentRunsGetDifferentDirectories(t *testing.T) {
	root := OutputRoot{Out: t.TempDir(), Command: "em"}
	var created sync.Map
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			if d, isDuplicate := created.LoadOrStore(mustCreateDirectory(t, root), true); isDuplicate {
				t.Errorf("%s was created twice", d)
			}
		})
	}
	wg.Wait()
}
