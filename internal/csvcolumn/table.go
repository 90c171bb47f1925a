package csvcolumn

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A table is the header and the rows of data, without any title. Each row of its body has width cells.
type table struct {
	header []string // nil if there is none
	body   []row
	width  int
}

var summaryLabel = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|mean|average|avg|median|std|stdev|variance):?$`)

func newTable(rows []row, options Options) (table, error) {
	t := table{width: findModalWidth(rows)}
	first := slices.IndexFunc(rows, func(r row) bool { return len(r.cells) == t.width && r.hasValue() })
	if first < 0 {
		return table{}, errors.New("the file holds no rows of numbers")
	}
	headerIndex := findHeaderByName(rows, options.Column, t.width)
	if headerIndex < 0 {
		headerIndex = guessHeader(rows[:first], t.width)
	}
	if headerIndex >= 0 {
		t.header, t.body = rows[headerIndex].cells, rows[headerIndex+1:]
	} else {
		t.body = rows[slices.IndexFunc(rows, row.hasValue):]
	}
	if err := t.resolveNumericHeader(options.Header); err != nil {
		return table{}, err
	}
	return t, t.validate()
}

func (r row) hasValue() bool { return slices.ContainsFunc(r.cells, isValue) }

// findModalWidth returns the most frequent number of cells in rows that hold values.
func findModalWidth(rows []row) int {
	rowCounts, width := map[int]int{}, 0
	for _, r := range rows {
		if n := len(r.cells); r.hasValue() {
			if rowCounts[n]++; rowCounts[n] >= rowCounts[width] {
				width = n
			}
		}
	}
	return width
}

// findHeaderByName returns the row that names the column, or -1. It never looks past a row of data, which would then be
// lost.
func findHeaderByName(rows []row, column string, width int) int {
	found := -1
	if _, numbered := parseColumnNumber(column, width); numbered || column == "" {
		return found
	}
	for i, r := range rows {
		isData := len(r.cells) == width && slices.ContainsFunc(r.cells, isNumber)
		if slices.ContainsFunc(r.cells, newNameMatcher(column)) && (found < 0 || !r.hasValue()) {
			found = i
		}
		if isData {
			break
		}
	}
	return found
}

// guessHeader returns the index of the text row above the data that has the most non-empty cells, or -1. A tie goes
// to the earlier row, so that the later one is reported as invalid data and not skipped.
func guessHeader(above []row, width int) int {
	best, maxCount := -1, 1
	for i, r := range above {
		n := min(countMatches(r.cells, isNonEmpty), width)
		isSingleCell := n == 1 && maxCount == 1 && len(r.cells) >= width
		if !r.hasValue() && (n > maxCount || isSingleCell && (best < 0 || isTitle(above[best], r))) {
			best, maxCount = i, n
		}
	}
	return best
}

// isTitle distinguishes a title above a header from a header above an invalid value, such as "about 3". A title is
// followed by a blank line, or is the longer row.
func isTitle(upper, lower row) bool {
	title, header := strings.Join(upper.cells, ""), strings.Join(lower.cells, "")
	return (lower.line > upper.line+1 || len(title) >= len(header)) &&
		!slices.ContainsFunc(strings.Fields(header), isNumber)
}

// validate refuses rows that may not be data, or whose cells may have shifted.
func (t table) validate() error {
	if len(t.body) == 0 {
		return errors.New("the file holds no rows below its header")
	}
	for _, r := range t.body {
		if len(r.cells) != t.width {
			return fmt.Errorf("line %d: the row's width is %d, but most rows have %d fields", r.line, len(r.cells), t.width)
		}
		if t.header != nil && (hasNonEmptyFrom(r.cells, len(t.header)) || hasNonEmptyFrom(t.header, t.width)) {
			return fmt.Errorf("line %d: the row's width is %d, but the header's is %d", r.line, t.width, len(t.header))
		}
	}
	if err := checkTotalRows(t.body); err != nil {
		return err
	}
	first, last := t.body[0], t.body[len(t.body)-1]
	if i := slices.IndexFunc(last.cells, summaryLabel.MatchString); i >= 0 && !summaryLabel.MatchString(first.cells[i]) {
		return fmt.Errorf("line %d: %q marks a summary, not an observation: remove or rename the row",
			last.line, last.cells[i])
	}
	for i, cell := range first.cells {
		if t.header == nil && t.width > 1 && !isValue(cell) && isNumber(last.cells[i]) {
			return fmt.Errorf("line %d could be a header or data: give --header if it is a header", first.line)
		}
	}
	return nil
}

func hasNonEmptyFrom(cells []string, start int) bool {
	return slices.ContainsFunc(cells[min(start, len(cells)):], isNonEmpty)
}

// findColumn returns the index of the column that Options.Column selects.
func (t table) findColumn(column string) (int, error) {
	if i, ok := parseColumnNumber(column, t.width); ok {
		return i, nil
	}
	var matches []int
	for i := range t.width {
		if column == "" && (t.width == 1 || t.isNumeric(i)) || column != "" && newNameMatcher(column)(t.getName(i)) {
			matches = append(matches, i)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case column == "":
		return 0, fmt.Errorf("%d columns hold numbers: choose one with --column, by name or number, from %s",
			len(matches), t.formatNames())
	case len(matches) == 0:
		return 0, fmt.Errorf("there is no column %q: set --column to a number, or one of %s", column, t.formatNames())
	}
	return 0, fmt.Errorf("columns %d and %d are both named %q: choose one by number", matches[0]+1, matches[1]+1, column)
}

// isNumeric reports whether column i holds any number, unless it is the unnamed index that R and pandas write first.
func (t table) isNumeric(i int) bool {
	if i == 0 && t.header != nil && t.header[0] == "" {
		return false
	}
	return slices.ContainsFunc(t.body, func(r row) bool { return isNumber(r.cells[i]) })
}

func (t table) getName(i int) string {
	if i < len(t.header) && t.header[i] != "" {
		return t.header[i]
	}
	return fmt.Sprintf("column %d", i+1)
}

func (t table) formatNames() string {
	const maxCount = 30
	var names []string
	for i := range min(t.width, maxCount) {
		names = append(names, fmt.Sprintf("%.40q", t.getName(i)))
	}
	if t.width > maxCount {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

func newNameMatcher(column string) func(string) bool {
	return func(cell string) bool { return strings.EqualFold(cell, column) }
}

// parseColumnNumber reads column as a number from 1 to width, and returns its index.
func parseColumnNumber(column string, width int) (index int, ok bool) {
	n, err := strconv.Atoi(column)
	return n - 1, err == nil && 1 <= n && n <= width
}
