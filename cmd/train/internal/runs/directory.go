package runs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sagd-go/sagd/internal/atomicfile"
)

const (
	// markerFile is the file whose exclusive creation reserves a directory, and which carries its lock.
	markerFile = ".run"
	// writeTestFile is the file that Reopen creates and removes.
	writeTestFile = ".probe.run"
)

// A Directory belongs to one run.
type Directory string

// createFile fails if the named file exists. It writes some bytes, since a full disk may still accept an empty file.
func (d Directory) createFile(name string) error {
	file, err := os.OpenFile(d.Path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString("This folder belongs to one run of train.\n")
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(file.Name())
	}
	return err
}

// Reopen prepares the directory of an unfinished run, whose lock the caller holds. It removes the temporary files of
// interrupted writes, and checks that the directory is still writable.
func (d Directory) Reopen() error {
	atomicfile.RemoveLeftovers(string(d), ".checkpoint", ".safetensors", ".json", ".png")
	os.Remove(d.Path(writeTestFile)) // A killed process may have left it.
	if err := d.createFile(writeTestFile); err != nil {
		return fmt.Errorf("cannot write results to %s: %w", d, err)
	}
	return os.Remove(d.Path(writeTestFile))
}

// Path returns the path of the named file.
func (d Directory) Path(name string) string { return filepath.Join(string(d), name) }

// Has reports whether the named file exists.
func (d Directory) Has(name string) bool {
	_, err := os.Stat(d.Path(name))
	return err == nil
}

// Write writes the named file atomically.
func (d Directory) Write(name string, content []byte) error {
	return atomicfile.Write(d.Path(name), content)
}

// CopyTo copies the named file to another directory, if it exists.
func (d Directory) CopyTo(other Directory, name string) error {
	content, err := os.ReadFile(d.Path(name))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return other.Write(name, content)
}
