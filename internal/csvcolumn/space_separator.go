package csvcolumn

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// trailingSpaces would otherwise end each space-separated row with an empty field.
var trailingSpaces = regexp.MustCompile(`(?m) +$`)

// splitAtSpaces leaves no-break spaces, which only ever group digits.
func splitAtSpaces(line string) []string {
	return strings.FieldsFunc(line, func(r rune) bool { return r == ' ' })
}

// hasSpacedNumbers reports whether line is two or more numbers with only spaces between them.
func hasSpacedNumbers(line string) bool {
	fields := splitAtSpaces(line)
	return len(fields) > 1 &&
		!slices.ContainsFunc(fields, func(field string) bool { return !isNumber(field) || strings.HasSuffix(field, ",") })
}

// chooseSpaceOrNone decides whether the spaces in lines like 1 100 separate columns or groups of digits. sample holds
// the first lines that have digits.
func chooseSpaceOrNone(text string, sample []string, column string) (Separator, error) {
	if slices.ContainsFunc(sample, func(line string) bool { return hasSpacedNumbers(line) && !isNumber(line) }) {
		return Space, nil
	}
	var names []string
	lineNumber := 0
	for line := range strings.Lines(text) {
		lineNumber++
		if line = strings.TrimSpace(line); !hasSpacedNumbers(line) {
			if line != "" && !isValue(line) {
				names = splitAtSpaces(line)
			}
			continue
		}
		columnNumber, _ := strconv.Atoi(column)
		switch {
		case len(names) == 1, column != "" && newNameMatcher(column)(strings.Join(names, " ")):
			return NoSeparator, nil
		case columnNumber > 1, slices.ContainsFunc(names, newNameMatcher(column)):
			return Space, nil
		}
		return 0, fmt.Errorf("line %d: %.40q could be one number or %d columns: give --separator=none or --separator=space",
			lineNumber, line, len(splitAtSpaces(line)))
	}
	return NoSeparator, nil
}
