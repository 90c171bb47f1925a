package csvcolumn

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A numberFormat is a convention for decimal and thousands separators: 1,234.5 or 1.234,5.
type numberFormat struct {
	pattern    *regexp.Regexp
	normaliser *strings.Replacer // converts to the syntax of strconv.ParseFloat
}

var (
	decimalPoint = newNumberFormat(".", ",")
	decimalComma = newNumberFormat(",", ".")

	// decimalMark matches a number that has a fraction or an exponent, or a mark that could start a fraction.
	decimalMark = regexp.MustCompile(`[.,eE]`)
	naMarker    = regexp.MustCompile(`(?i)^(n[./]?a\.?|<na>|[-+]?nan|null|none|nil|missing|[-–—?.]+|#n/a|#[a-z/0]+[!?])?$`)
	numberLike  = regexp.MustCompile(`(?i)^(about |approx\.? |around |circa |ca\. )?` +
		`[-+−–.,(<>≤≥~≈='\p{Sc} ]*(\p{Nd}|(inf|infinity|∞)$)`)
)

func newNumberFormat(decimal, thousands string) numberFormat {
	const grouped = `[1-9]\d{0,2}(?:[%[2]s '’\x{a0}\x{202f}]\d{3})+`
	const pattern = `^[-+−]?(?:(?:\d+|` + grouped + `)(?:[%[1]s]\d*)?|[%[1]s]\d+)(?:[eE][-+−]?\d+)?$`
	return numberFormat{
		regexp.MustCompile(fmt.Sprintf(pattern, decimal, thousands)),
		strings.NewReplacer(decimal, ".", "−", "-", thousands, "", " ", "", "'", "", "’", "", "\u00a0", "", "\u202f", ""),
	}
}

func isNumber(cell string) bool {
	return decimalPoint.pattern.MatchString(cell) || decimalComma.pattern.MatchString(cell)
}

// parseNumber parses one cell, and prefers a decimal point to a decimal comma.
func parseNumber(cell string) (value float64, ok bool) {
	if value, ok = decimalPoint.parseCell(cell); ok {
		return value, true
	}
	return decimalComma.parseCell(cell)
}

// isValue reports whether cell is data, valid or not, rather than a column name.
func isValue(cell string) bool {
	return cell != "" && (numberLike.MatchString(cell) || naMarker.MatchString(cell))
}

func (n numberFormat) parseCell(cell string) (value float64, ok bool) {
	value, err := strconv.ParseFloat(n.normaliser.Replace(cell), 64)
	return value, err == nil && n.pattern.MatchString(cell)
}

// parse reads a column up to the first cell that is not in this format.
func (n numberFormat) parse(rows []row, index int) []float64 {
	var values []float64
	for _, r := range rows {
		v, ok := n.parseCell(r.cells[index])
		if !ok {
			break
		}
		values = append(values, v)
	}
	return values
}

// parseColumn reads a column in the one format that fits all of it.
func parseColumn(rows []row, index int, separator Separator) ([]float64, error) {
	points, commas := decimalPoint.parse(rows, index), decimalComma.parse(rows, index)
	switch n := max(len(points), len(commas)); {
	case n == 0 && rows[0].cells[index] != "" && !isValue(rows[0].cells[index]):
		return nil, fmt.Errorf("line %d: %s; if it is the column's name, give it with --column",
			rows[0].line, describeInvalidCell(rows[0].cells[index]))
	case n < len(rows):
		return nil, fmt.Errorf("line %d: %s", rows[n].line, describeInvalidCell(rows[n].cells[index]))
	case len(points) < n:
		return commas, nil
	case len(commas) < n, slices.Equal(points, commas):
		return points, nil
	}
	// Both fit. A point is a decimal point, unless semicolon separators suggest decimal commas.
	for i, r := range rows {
		if cell := r.cells[index]; points[i] != commas[i] && (separator == ';' || strings.Contains(cell, ",")) {
			return nil, fmt.Errorf("line %d: %.40q could be %v or %v: remove thousands separators, or write a fourth decimal",
				r.line, cell, points[i], commas[i])
		}
	}
	return points, nil
}

// describeInvalidCell returns the reason that a cell cannot be parsed.
func describeInvalidCell(cell string) string {
	switch {
	case naMarker.MatchString(cell):
		return fmt.Sprintf("the value is missing (%.40q): fill it in or remove the row", cell)
	case !isNumber(cell):
		return fmt.Sprintf("%.40q is not a number", cell)
	}
	if _, ok := parseNumber(cell); !ok {
		return fmt.Sprintf("%.40q is too large", cell)
	}
	return fmt.Sprintf("%.40q has another decimal mark than the values above it", cell)
}
