package csvcolumn

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A Separator is the character between fields.
type Separator rune

const (
	// NoSeparator makes each line one field, with its decimal comma and its spaces.
	NoSeparator Separator = '\x1f'
	// Space is any run of spaces and tabs.
	Space Separator = ' '
)

// UnmarshalText reads the name of a separator.
func (s *Separator) UnmarshalText(name []byte) error {
	separator, ok := map[string]Separator{
		"comma": ',', "semicolon": ';', "tab": '\t', "bar": '|', "space": Space, "none": NoSeparator,
	}[string(name)]
	if !ok {
		return fmt.Errorf("%q is not one of comma, semicolon, tab, bar, space and none", name)
	}
	*s = separator
	return nil
}

// sampleLineCount is how many lines with digits decide the separator and the header.
const sampleLineCount = 1000

// A row is a record that is not blank, with its cells trimmed.
type row struct {
	line            int
	cells           []string
	blankLinesAbove int // since the previous row; a record of empty cells counts as blank
}

// findSeparator returns the character that separates numbers on most lines. The space and the comma come last, since
// they may be part of a number.
func findSeparator(text string, options Options) (Separator, error) {
	if options.Separator != 0 {
		return options.Separator, nil
	}
	var sample []string
	for line := range strings.Lines(text) {
		if strings.ContainsAny(line, "0123456789") {
			if sample = append(sample, strings.TrimSpace(line)); len(sample) == sampleLineCount {
				break
			}
		}
	}
	for _, separator := range "\t;|" {
		separated := countMatches(sample, func(line string) bool {
			cells := strings.Split(line, string(separator))
			return len(cells) > 1 && slices.ContainsFunc(cells, func(c string) bool { return isNumber(strings.Trim(c, `" `)) })
		})
		if 2*separated > len(sample) {
			return Separator(separator), nil
		}
	}
	if 2*countMatches(sample, hasSpacedNumbers) > len(sample) {
		return chooseSpaceOrNone(text, sample, options.Column)
	}
	if 2*countMatches(sample, isNumber) < len(sample) {
		return ',', nil
	}
	return chooseCommaOrNone(text, options)
}

// chooseCommaOrNone decides whether lines like 1,5 hold one number or two, by the header above the first of them.
func chooseCommaOrNone(text string, options Options) (Separator, error) {
	header, n := "", 0
	for line := range strings.Lines(text) {
		n++
		line = strings.TrimSpace(line)
		if !isNumber(line) {
			if strings.Trim(line, ", ") != "" && !isValue(line) {
				header = line
			}
			continue
		}
		names, err := splitRows(header, ',')
		switch {
		case !strings.Contains(line, ",") && len(names) == 0, err != nil:
			return NoSeparator, nil
		case len(names) > 0 && len(names[0].cells) > 1, options.Column == "2",
			len(names) == 0 && options.Header != nil && *options.Header:
			return ',', nil
		case len(names) == 0:
			return 0, fmt.Errorf("line %d: %.40q could be one number or two: give --separator=none or --separator=comma",
				n, line)
		}
		return NoSeparator, nil
	}
	return ',', nil
}

func splitRows(text string, separator Separator) ([]row, error) {
	if separator == Space {
		text = trailingSpaces.ReplaceAllString(strings.ReplaceAll(text, "\t", " "), "")
	}
	r := csv.NewReader(strings.NewReader(text))
	r.Comma = rune(separator)
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = separator != '\t'
	var rows []row
	nextLine := 1 // the line after the previous row
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		lineCount := 1
		for i, cell := range cells {
			lineCount += strings.Count(cell, "\n")
			cells[i] = strings.TrimSpace(cell)
		}
		// A lone "" is how pandas writes a missing value: it is not a blank row.
		missing := len(cells) == 1 && strings.HasSuffix(strings.TrimSuffix(text[:r.InputOffset()], "\n"), `""`)
		if line, _ := r.FieldPos(0); missing || slices.ContainsFunc(cells, isNonEmpty) {
			rows = append(rows, row{line, cells, line - nextLine})
			nextLine = line + lineCount
		}
	}
}

func isNonEmpty(cell string) bool { return cell != "" }

func countMatches(items []string, match func(string) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
