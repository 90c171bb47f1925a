// Package runs gives each run of the command a directory of its own, so that no run overwrites another's results, not
// even a concurrent one.
package runs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An OutputRoot holds the runs of one subcommand. A run uses Out itself if that is new or empty, and otherwise a
// numbered subdirectory such as mnist-2.
type OutputRoot struct {
	Out     string // if empty, every run takes a numbered directory in "runs"
	Command string
}

func (root OutputRoot) getPath() string { return cmp.Or(root.Out, "runs") }

func (root OutputRoot) getNumbered(n int) Directory {
	return Directory(filepath.Join(root.getPath(), fmt.Sprintf("%s-%d", root.Command, n)))
}

// listNumbers returns the numbers of the numbered directories, in ascending order.
func (root OutputRoot) listNumbers() []int {
	entries, _ := os.ReadDir(root.getPath()) // An unreadable directory holds no usable run.
	var numbers []int
	for _, entry := range entries {
		digits, hasPrefix := strings.CutPrefix(entry.Name(), root.Command+"-")
		if n, err := strconv.ParseUint(digits, 10, 30); hasPrefix && err == nil {
			numbers = append(numbers, int(n))
		}
	}
	slices.Sort(numbers)
	return numbers
}

// CreateDirectory returns a new run's directory, which is empty and writable.
func (root OutputRoot) CreateDirectory() (Directory, error) {
	d, err := root.createDirectory()
	if err != nil {
		return "", fmt.Errorf("cannot write results to %s: %w", root.getPath(), err)
	}
	return d, nil
}

func (root OutputRoot) createDirectory() (Directory, error) {
	if err := os.MkdirAll(root.getPath(), 0o777); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(root.getPath())
	if err != nil {
		return "", err
	}
	if root.Out != "" && len(entries) == 0 {
		if err := Directory(root.Out).createFile(markerFile); !errors.Is(err, fs.ErrExist) {
			return Directory(root.Out), err
		}
	}
	for n := slices.Max(append(root.listNumbers(), 0)) + 1; ; n++ {
		d := root.getNumbered(n)
		if err := os.Mkdir(string(d), 0o777); err == nil {
			return d, d.createFile(markerFile)
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
}

// listNewestFirst returns the numbered directories, and then their parent, which a first run may have taken.
func (root OutputRoot) listNewestFirst() (directories []Directory) {
	for _, n := range slices.Backward(root.listNumbers()) {
		directories = append(directories, root.getNumbered(n))
	}
	return append(directories, Directory(root.getPath()))
}

// FindLatest returns the newest run that holds the named file.
func (root OutputRoot) FindLatest(name string) (d Directory, found bool) {
	for _, d := range root.listNewestFirst() {
		if d.Has(name) {
			return d, true
		}
	}
	return "", false
}

// RemoveIfEmpty removes a run's directory, or only the marker of Out, if nothing was written to it.
func (root OutputRoot) RemoveIfEmpty(d Directory) {
	if entries, err := os.ReadDir(string(d)); err != nil || len(entries) > 1 {
		return
	}
	os.Remove(d.Path(markerFile))
	if string(d) != root.Out {
		os.Remove(string(d))
	}
}
