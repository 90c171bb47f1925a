package csvcolumn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// formatLines returns the space-separated words of text, one to a line. The word _ stands for a blank line.
func formatLines(text string) string {
	return strings.NewReplacer(" ", "\n", "_", "").Replace(text) + "\n"
}

func assertRefused(t *testing.T, text string, options Options, expected string) {
	t.Helper()
	if c, err := decode(strings.NewReader(text), options); err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("%q: values = %v, error = %v; expected an error with %q", text, c.Values, err, expected)
	}
}

func assertValues(t *testing.T, text string, options Options, expected ...float64) {
	t.Helper()
	if c, err := decode(strings.NewReader(text), options); err != nil || !slices.Equal(c.Values, expected) {
		t.Errorf("%q: values = %v, error = %v; expected %v", text, c.Values, err, expected)
	}
}

func TestSummaryRowsAreRefused(t *testing.T) {
	for text, expected := range map[string]string{
		"x 1.5 2.5 _ 4":                     "line 5: 4 follows a blank line",
		"x 1.5 2.5 3.1 _ 2.37":              "line 6",  // the rounded mean
		"x 1.5 2.5 3.1 _ 3 7.1 0.81":        "line 6",  // the count, sum and deviation
		"x 1 5 2 7 4 _ 2.4":                 "line 8",  // the deviation
		"x 1,5 2,5 3,1 _ _ 7,1":             "line 7",  // decimal commas
		"x _ 1.5 _ 2.5 _ 3.1 _ _ 7.1":       "line 10", // double spacing
		"id,x a,1.5 b,2.5 c,3 , ,7":         "line 6",  // a spreadsheet's empty row
		"x 4.5 5.5 _ 3.1 6 _ 5.2 4 _ 28.3":  "line 11: 28.3 is the sum",
		"x 4.5 5.5 3.1 6 5.2 4 28.3":        "line 8: 28.3 is the sum",
		"x 4.5 5.5 3.1 6 5.2 4 4.716666667": "line 8: 4.716666667 is the mean",
		"id,x Total,10 a,1 b,2 c,7":         `line 2: "Total" marks a summary`,
		"id,x a,1 b,2 Subtotal,3 c,7":       `line 4: "Subtotal" marks a summary`,
		"id,x a,1 b,2 c,7 Median,2":         `line 5: "Median" marks a summary`,
	} {
		assertRefused(t, formatLines(text), Options{Column: "x"}, expected)
	}
}

func TestObservationsAreNotMistakenForSummaries(t *testing.T) {
	assertValues(t, formatLines("x 1 2 3 6"), Options{}, 1, 2, 3, 6)
	assertValues(t, formatLines("x 1 2 3 _ 4 5"), Options{}, 1, 2, 3, 4, 5)
	assertValues(t, formatLines("x 1 _ 2 _ 3 _ 4 _ 5 _ 3"), Options{}, 1, 2, 3, 4, 5, 3)
	assertValues(t, "x,y\n1,a\n2,b\n3,c\n4,d\n5,\"e\n\nf\"\n9,g\n", Options{}, 1, 2, 3, 4, 5, 9)
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		text, values := "x\n", make([]float64, 3+rng.IntN(30))
		mean, scale := float64(3*rng.IntN(3)), math.Pow10(rng.IntN(5))
		for index := range values {
			values[index] = math.Round((mean+rng.NormFloat64())*scale) / scale
			text += fmt.Sprintln(values[index])
		}
		assertValues(t, text, Options{}, values...)
	}
}

func TestNumericHeaderRequiresTheHeaderOption(t *testing.T) {
	yes, no := true, false
	for _, c := range []struct {
		text, column string
		first        float64
		rest         []float64
	}{
		{"2023 1.5 2.5", "", 2023, []float64{1.5, 2.5}},
		{"0 1.5 2.5", "", 0, []float64{1.5, 2.5}},
		{"17 1,5 2,5", "1", 17, []float64{1.5, 2.5}},
		{"0 1.5 2 2.5", "", 0, []float64{1.5, 2, 2.5}},
		{"2023 15 40 22", "", 2023, []float64{15, 40, 22}},
		{"Weights _ 2023 1.5 2.5", "", 2023, []float64{1.5, 2.5}},
		{"0,1 1.5,3.5 2.5,4.5", "2", 1, []float64{3.5, 4.5}},
		{"2022;2023 1,5;3,5 2,5;4,5", "2", 2023, []float64{3.5, 4.5}},
	} {
		text := formatLines(c.text)
		assertRefused(t, text, Options{Column: c.column}, "give --header or --no-header")
		assertValues(t, text, Options{Column: c.column, Header: &yes}, c.rest...)
		assertValues(t, text, Options{Column: c.column, Header: &no}, append([]float64{c.first}, c.rest...)...)
	}
	withIndex := formatLines(",0 0,1.5 1,2.5")
	assertRefused(t, withIndex, Options{}, "line 1 could be a header or data")
	assertValues(t, withIndex, Options{Header: &yes}, 1.5, 2.5)
	assertValues(t, formatLines(",0 0,15 1,25"), Options{Header: &yes}, 15, 25)
	assertValues(t, formatLines("x 0 1.5"), Options{Header: &yes}, 0, 1.5)
	assertValues(t, formatLines("0 1 2 3"), Options{}, 0, 1, 2, 3)
	assertValues(t, formatLines("2023 2019 2024"), Options{}, 2023, 2019, 2024)
	assertValues(t, formatLines("3 1.5 2 4.5"), Options{}, 3, 1.5, 2, 4.5)
	assertValues(t, formatLines("0,1.5 0.1,2.5"), Options{Column: "2"}, 1.5, 2.5)
}

func TestSpacesBetweenDigits(t *testing.T) {
	const rows = "1 100\n2 200\n"
	for _, text := range []string{rows, "id mass\n" + rows, "1 100.5\n2 200.5\n"} {
		assertRefused(t, text, Options{}, "could be one number or 2 columns")
	}
	assertRefused(t, rows, Options{Column: "1"}, `line 1: "1 100" could be`)
	assertValues(t, rows, Options{Separator: NoSeparator}, 1100, 2200)
	assertValues(t, rows, Options{Separator: Space, Column: "1"}, 1, 2)
	assertValues(t, rows, Options{Column: "2"}, 100, 200)
	assertValues(t, rows+"3 95\n", Options{Column: "1"}, 1, 2, 3)
	assertValues(t, "id mass\n"+rows, Options{Column: "mass"}, 100, 200)
	assertValues(t, "net mass\n"+rows, Options{Column: "Net mass"}, 1100, 2200)
	assertValues(t, "mass\n"+rows, Options{}, 1100, 2200)
	assertValues(t, "1\u00a0100\n2\u00a0200\n", Options{}, 1100, 2200)
	assertValues(t, "\"id\" \"x\"\n\"a b\" \t1.5\n", Options{Separator: Space}, 1.5)
}
