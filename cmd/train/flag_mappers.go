package main

import (
	"fmt"
	"math"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// decodeDecimal replaces kong's mapper for uint64, which reads 010 as octal.
func decodeDecimal(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("integer", &text); err != nil {
		return err
	}
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return fmt.Errorf("%q is not a decimal integer from 0 to %d", text, uint64(math.MaxUint64))
	}
	target.SetUint(value)
	return nil
}

// newPathMapper returns the mapper of string flags whose values are converted by resolve.
func newPathMapper(resolve func(path string) (string, error)) kong.MapperFunc {
	return func(ctx *kong.DecodeContext, target reflect.Value) error {
		var path string
		if err := ctx.Scan.PopValueInto("path", &path); err != nil {
			return err
		}
		path, err := resolve(path)
		target.SetString(path)
		return err
	}
}

// expandTilde expands a leading ~ or ~name, which shells leave unexpanded in --flag=~/path. As in a shell, ~name is
// literal if there is no such user.
func expandTilde(path string) (string, error) {
	prefix, rest, _ := strings.Cut(filepath.ToSlash(path), "/")
	name, hasTilde := strings.CutPrefix(prefix, "~")
	if !hasTilde {
		return path, nil
	}
	if name == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("expanding %q: %w", path, err)
		}
		return filepath.Join(home, rest), nil
	}
	if account, err := user.Lookup(name); err == nil {
		return filepath.Join(account.HomeDir, rest), nil
	}
	return path, nil
}

// resolveAbsolute is expandTilde for a path that is stored, and so must not depend on the working directory.
func resolveAbsolute(path string) (string, error) {
	path, err := expandTilde(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}
