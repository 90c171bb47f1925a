// Package csvcolumn reads one column of numbers from a CSV file, and detects the file's dialect.
package csvcolumn

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxBytes is the maximum size of a file's text: about three million values.
	MaxBytes = 32 << 20
	// MaxLineBytes is the maximum length of a line.
	MaxLineBytes = 1 << 20
)

// Column is a column of finite numbers, with at least one value.
type Column struct {
	Name   string // from the header, or else like "column 2"
	Values []float64
	Lines  []int // the line of the file, from 1, on which each value's row starts
}

// Options select the column, and resolve ambiguities of the dialect. Error messages call them by their flags.
type Options struct {
	// Column is a name in any letter case, or a number from 1. It may be empty if only one column holds numbers, not
	// counting an unnamed index.
	Column string
	// Header, if set, says whether a first row of numbers is the header.
	Header *bool
	// Separator is detected if it is zero.
	Separator Separator
}

// Read reads a column of the file at path.
//
// The file is UTF-8, or UTF-16 with a byte-order mark. Commas, semicolons, tabs, bars or spaces separate its fields,
// and its numbers have decimal points or commas. The header is optional. Blank rows and a title above the header are
// skipped; every other row must hold an observation, or the error names its line.
func Read(path string, options Options) (Column, error) {
	f, err := os.Open(path)
	if err != nil {
		return Column{}, err
	}
	defer f.Close()
	c, err := decode(f, options)
	if err != nil {
		return Column{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func decode(r io.Reader, options Options) (Column, error) {
	options.Column = strings.TrimSpace(options.Column)
	text, err := readText(r)
	if err != nil {
		return Column{}, err
	}
	separator, err := findSeparator(text, options)
	if err != nil {
		return Column{}, err
	}
	rows, err := splitRows(text, separator)
	if err != nil {
		return Column{}, err
	}
	t, err := newTable(rows, options)
	if err != nil {
		return Column{}, err
	}
	index, err := t.findColumn(options.Column)
	if err != nil {
		return Column{}, err
	}
	c := Column{Name: t.getName(index), Lines: make([]int, len(t.body))}
	for i, r := range t.body {
		c.Lines[i] = r.line
	}
	if c.Values, err = parseColumn(t.body, index, separator); err != nil {
		return Column{}, err
	}
	if err := checkSummaryRows(t.body, c.Values); err != nil {
		return Column{}, err
	}
	return c, nil
}

var newlineReplacer = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(r io.Reader) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	b, err := io.ReadAll(io.LimitReader(decoded, MaxBytes+1))
	if err != nil {
		return "", err
	}
	if len(b) > MaxBytes {
		return "", fmt.Errorf("the file exceeds the limit of %d MiB", MaxBytes>>20)
	}
	text := newlineReplacer.Replace(string(b))
	if strings.Contains(text, "\x00") {
		return "", errors.New("the file is not plain text: save it as CSV in UTF-8")
	}
	n := 0
	for line := range strings.Lines(text) {
		if n++; len(line) > MaxLineBytes {
			return "", fmt.Errorf("line %d exceeds the limit of %d MiB: put one observation on each line", n, MaxLineBytes>>20)
		}
	}
	return text, nil
}
