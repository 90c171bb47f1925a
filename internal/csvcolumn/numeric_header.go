package csvcolumn

import (
	"fmt"
	"math"
	"regexp"
	"slices"
)

var (
	unsignedInteger = regexp.MustCompile(`^\d+$`)
	// commonLabel matches the numbers that often name a column: a year, and the 0 that pandas writes by default.
	commonLabel = regexp.MustCompile(`^(0|(19|20)\d\d)$`)
)

// resolveNumericHeader decides whether the first row of the body is a header, such as 2023. isHeader is
// Options.Header. If it is nil, a row that could be either is an error.
func (t *table) resolveNumericHeader(isHeader *bool) error {
	if len(t.body) < 2 {
		return nil
	}
	first := t.body[0]
	// Text that a blank line separates from the first row may be a title above that row.
	if t.header != nil && first.blankLinesAbove <= t.body[1].blankLinesAbove {
		return nil
	}
	label, isAmbiguous := t.findNumericLabel()
	switch {
	case isHeader == nil && isAmbiguous:
		return fmt.Errorf("line %d could be a header or data, since %.40q is unlike the values below it: "+
			"give --header or --no-header", first.line, label)
	case isHeader != nil && *isHeader && (t.header == nil || isAmbiguous):
		t.header, t.body = first.cells, t.body[1:]
	}
	return nil
}

// findNumericLabel returns a cell of the first row that could be its column's name. A row that has a number other than
// an unsigned integer is data.
func (t *table) findNumericLabel() (label string, found bool) {
	cells, below := t.body[0].cells, t.body[1:min(len(t.body), sampleLineCount)]
	if slices.ContainsFunc(cells, func(cell string) bool { return isNumber(cell) && !unsignedInteger.MatchString(cell) }) {
		return "", false
	}
	for index, cell := range cells {
		if unsignedInteger.MatchString(cell) && isUnlikeColumn(cell, below, index) {
			return cell, true
		}
	}
	return "", false
}

// isUnlikeColumn reports whether an integer is above values that all have decimals, or is a commonLabel above values
// that mostly have decimals or that are further from it than their range is wide.
func isUnlikeColumn(integer string, rows []row, index int) bool {
	numberCount, decimalCount, low, high := 0, 0, math.Inf(1), math.Inf(-1)
	for _, r := range rows {
		if index >= len(r.cells) {
			continue
		}
		if value, ok := parseNumber(r.cells[index]); ok {
			numberCount, low, high = numberCount+1, min(low, value), max(high, value)
			if decimalMark.MatchString(r.cells[index]) {
				decimalCount++
			}
		}
	}
	if numberCount == 0 || !commonLabel.MatchString(integer) {
		return numberCount > 0 && decimalCount == numberCount
	}
	value, _ := parseNumber(integer)
	return 2*decimalCount > numberCount || low < high && max(low-value, value-high) > high-low
}
