// Package atomicfile replaces files atomically, by writing a temporary file and renaming it.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
)

const (
	maxLinkCount   = 40  // as on Linux
	maxPrefixBytes = 245 // of a temporary name, which with its 10 digits must fit the usual limit of 255
)

// Write atomically replaces the file at path, and flushes it to storage. As with os.WriteFile, symbolic links are
// followed, an existing file keeps its mode, and a new one gets 0666 less the umask.
func Write(path string, content []byte) error {
	target, existing, err := resolveLinks(path)
	if err == nil {
		err = replaceFile(target, existing, content)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// resolveLinks follows symbolic links from path to a regular file, or to a name that does not exist and has nil info.
// Paths are not cleaned, since ".." after a linked directory is not its lexical parent.
func resolveLinks(path string) (target string, info fs.FileInfo, err error) {
	for range maxLinkCount + 1 {
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return path, nil, nil
		case err != nil:
			return "", nil, err
		case info.Mode().IsRegular():
			return path, info, nil
		case info.Mode()&fs.ModeSymlink == 0:
			return "", nil, fmt.Errorf("%s is not a regular file: its mode is %v", path, info.Mode())
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", nil, err
		}
		if directory, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = directory + target
		}
		path = target
	}
	return "", nil, fmt.Errorf("more than %d levels of symbolic links", maxLinkCount)
}

// replaceFile writes a temporary file beside path, and renames it.
func replaceFile(path string, existing fs.FileInfo, content []byte) error {
	directory, name := filepath.Split(path)
	file, err := createTemporary(directory, name, existing)
	if err != nil {
		return err
	}
	err = errors.Join(writeAndSync(file, existing, content), file.Close())
	if err == nil {
		err = atomic.ReplaceFile(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
		return err
	}
	syncDirectory(directory + ".")
	return nil
}

// createTemporary differs from os.CreateTemp in the mode, which is never wider than that of the final file.
func createTemporary(directory, name string, existing fs.FileInfo) (*os.File, error) {
	mode := fs.FileMode(0o666)
	if existing != nil {
		mode = existing.Mode().Perm()
	}
	prefix := directory + strings.ToValidUTF8(name[:min(len(name), maxPrefixBytes)], "")
	for {
		file, err := os.OpenFile(fmt.Sprintf("%s%010d", prefix, rand.Uint32()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
	}
}

func writeAndSync(file *os.File, existing fs.FileInfo, content []byte) error {
	// The umask may have cleared bits. A file system without modes, which rejects Chmod, shows no difference.
	if info, err := file.Stat(); err == nil && existing != nil && info.Mode() != existing.Mode() {
		if err := file.Chmod(existing.Mode()); err != nil {
			return err
		}
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Sync()
}

// syncDirectory makes a rename durable. Errors are ignored: Windows and some network file systems do not support it.
func syncDirectory(path string) {
	if directory, err := os.Open(path); err == nil {
		_ = directory.Sync()
		directory.Close()
	}
}

// temporaryName matches the name of a temporary file, and captures that of its target.
var temporaryName = regexp.MustCompile(`^(.*\D)\d{6,10}$`)

// RemoveLeftovers deletes the temporary files that interrupted writes left in directory, for targets with the given
// suffixes. It ignores errors. A concurrent Write to such a target may fail.
func RemoveLeftovers(directory string, suffixes ...string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		match := temporaryName.FindStringSubmatch(entry.Name())
		if match != nil && slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(match[1], s) }) {
			os.Remove(filepath.Join(directory, entry.Name()))
		}
	}
}
