package csvcolumn

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
)

const (
	// maxSummaryRows is how many final rows are examined.
	maxSummaryRows = 8
	// minRowsPerSummaryRow is the ratio of the rows above a blank line to those below it, from which the lower rows are
	// refused whatever their values.
	minRowsPerSummaryRow = 5
)

// isTotalLabel reports whether a cell names a total. Unlike "average", that is no category of an observation.
func isTotalLabel(cell string) bool {
	return strings.Contains(strings.ToLower(cell), "total") && summaryLabel.MatchString(cell)
}

// checkTotalRows refuses a row of totals anywhere among other rows, as pivot tables put one first or after each group.
func checkTotalRows(rows []row) error {
	hasTotal := func(r row) bool { return slices.ContainsFunc(r.cells, isTotalLabel) }
	i := slices.IndexFunc(rows, hasTotal)
	if i < 0 || !slices.ContainsFunc(rows, func(r row) bool { return !hasTotal(r) }) {
		return nil
	}
	return fmt.Errorf("line %d: %q marks a summary, not an observation: remove or rename the row",
		rows[i].line, rows[i].cells[slices.IndexFunc(rows[i].cells, isTotalLabel)])
}

// checkSummaryRows refuses final rows that may be unlabelled statistics of the values above them.
func checkSummaryRows(rows []row, values []float64) error {
	first := max(len(rows)-maxSummaryRows, 2)
	for start := first; start < len(rows); start++ {
		r, above, footer := rows[start], values[:start], values[start:]
		// A blank line starts a footer only if it is unlike the spacing of the rows above.
		isSeparated := !slices.ContainsFunc(rows[1:start], func(e row) bool { return e.blankLinesAbove >= r.blankLinesAbove })
		if !isSeparated {
			if name := identifyCertainStatistic(footer[0], above); name != "" {
				return fmt.Errorf("line %d: %v is the %s of the values above it: remove the row, "+
					"or move it to the top if it is an observation", r.line, footer[0], name)
			}
			continue
		}
		sum := floats.Sum(above)
		if len(above) >= minRowsPerSummaryRow*len(footer) || slices.ContainsFunc(footer, func(value float64) bool {
			return isRoundingOf(value, sum) || isRoundingOf(value, sum/float64(len(above)))
		}) {
			return fmt.Errorf("line %d: %v follows a blank line at the end of the data, so it could be a summary: "+
				"remove the summary rows, or the blank line if they are observations", r.line, footer[0])
		}
	}
	return nil
}

// identifyCertainStatistic returns "sum" or "mean" if value is that statistic of values and an observation is very
// unlikely to equal it by chance, and otherwise "".
func identifyCertainStatistic(value float64, values []float64) string {
	const (
		minCount = 5
		// maxResolution bounds the probability of a chance match: it is the last digit's unit over the values' range.
		maxResolution = 1e-6
	)
	sum, low, high := floats.Sum(values), slices.Min(values), slices.Max(values)
	switch {
	case len(values) < minCount:
	case isRoundingOf(value, sum) && math.Abs(value) > 3*max(-low, high):
		return "sum"
	case isRoundingOf(value, sum/float64(len(values))) && getLastDigitUnit(value) < maxResolution*(high-low):
		return "mean"
	}
	return ""
}

// isRoundingOf reports whether value is exact, rounded to the decimals that value has.
func isRoundingOf(value, exact float64) bool {
	return math.Abs(value-exact) <= getLastDigitUnit(value)/2+1e-10*math.Abs(exact)
}

// getLastDigitUnit returns 1 for an integer, 0.1 for a value with one decimal, and so on.
func getLastDigitUnit(value float64) float64 {
	_, decimals, _ := strings.Cut(strconv.FormatFloat(value, 'f', -1, 64), ".")
	return math.Pow10(-len(decimals))
}
