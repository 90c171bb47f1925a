package csvcolumn

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Each of these holds 1.5, −2 and 1234.25.
var validFiles = []struct{ name, text, column string }{
	{"clean", "x\n1.5\n-2\n1234.25\n", ""},
	{"no header", "1.5\n-2\n1234.25", ""},
	{"BOM and CRLF", "\ufeffx\r\n1.5\r\n-2\r\n1234.25\r\n", "X"},
	{"CR", "x\r1.5\r-2\r1234.25\r", "1"},
	{"UTF-16", "\xff\xfe" + strings.Join(strings.Split("x\n1.5\n-2\n1234.25\n", ""), "\x00") + "\x00", "x"},
	{"blank rows", "\nx\n\n1.5\n  \n-2\n1234.25\n\n", ""},
	{"blank cells", "x,y\n1.5,\n,\n-2,b\n1234.25,c\n,\n", ""},
	{"title", "Weights, by day\n\nx\n1.5\n-2\n1234.25\n", ""},
	{"title, no gap", "Weights\nx\n1.5\n-2\n1234.25\n", ""},
	{"title like the name", "X\nx\n1.5\n-2\n1234.25\n", "x"},
	{"title with a year", "2024 survey\nx\n1.5\n-2\n1234.25\n", "x"},
	{"padded title", "Weights;\nid;x\n1;1,5\n2;-2\n3;1.234,25\n", "2"},
	{"title, no header", "Weights\n1,1.5\n2,-2\n3,1234.25\n", "2"},
	{"decimal commas", "x\n1,5\n-2\n1234,25\n", ""},
	{"quoted", "\"x\"\n\"1,5\"\n\"-2\"\n\"1234,25\"\n", ""},
	{"thousands", "x\n1.5\n−2\n\"1,234.25\"\n", ""},
	{"tabs", "id\tnote\tx\n1\t\t1,5\n2\ta, b\t-2\n3\t\t1 234,25\n", "x"},
	{"spaces", "id, x\n1, \"1.5\"\n2, -2e0 \n3, +1234.25\n", "x"},
	{"semicolons in text", "x,tags\n1.5,a;b\n-2,c;d\n1234.25,e;f\n", ""},
	{"trailing commas", "x\n1.5,\n-2,\n1234.25,\n", "x"},
	{"index", ",x\n0,1.5\n1,-2\n2,1234.25\n", ""},
	{"space-separated", "id x\n1 1.5\n2 -2\n3 1234.25\n", "x"},
	{"aligned by spaces", "  1     1.5 \n  2    -2\n  3  1234.25  \n", "2"},
	{"pandas' 0 by name", ",0\n0,1.5\n1,-2\n2,1234.25\n", "0"},
	{"years as names", "id,2020\n1,1.5\n2,-2\n3,1234.25\n", "2020"},
}

var invalidFiles = []struct{ text, column, expected string }{
	{"", "", "no rows"},
	{"x\n", "", "no rows"},
	{"PK\x03\x04\x00", "", "not plain text"},
	{"x\nNA\n1\n", "", "line 2: the value is missing"},
	{"NaN\n1\n", "", "line 1: the value is missing"},
	{"x\n1\n\"\"\n2\n", "", "line 3: the value is missing"},
	{"x,y\n1,2\n\n,3\n", "x", "line 4: the value is missing"},
	{"x\n1.2.3\n4\n", "", `line 2: "1.2.3" is not a number`},
	{"x\nlost\n4\n", "", "give it with --column"},
	{"weight in kg\nabout 3\n4\n", "", `line 2: "about 3" is not a number`},
	{"about 3\n4\n", "", `line 1: "about 3" is not a number`},
	{"１.５\n4\n", "", "line 1"},
	{"x\nlost\n4\n", "x", `line 2: "lost" is not a number`},
	{"x,y\nlost,lost\n4,5\n", "1", `line 2: "lost" is not a number`},
	{"x\n1\nInf\n", "", "line 3"},
	{"x\n1\n0x10\n", "", "line 3"},
	{"x\n1\n1e999\n", "", `line 3: "1e999" is too large`},
	{"x\n1.5\n2,5\n", "", `line 3: "2,5" has another decimal mark`},
	{"x\n1,234\n12\n", "", `line 2: "1,234" could be 1234 or 1.234`},
	{"x;y\n1.234;a\n", "", "could be 1.234 or 1234"},
	{"1,5\n2,25\n", "1", "one number or two"},
	{"x,y\n1,5,2\n3,5,4\n", "x", "line 2: the row's width is 3"},
	{"x,y\n1\n2,3\n4,5\n", "y", "line 2: the row's width is 1"},
	{"x,y\n1,\"a\n2,b\n", "x", "line 2"},
	{"id,x\na,1\nb,2\nTotal,3\n", "x", "line 4"},
	{"id,2020\n1,5.5\n", "2", "header or data"},
	{"x,y\n1,2\n", "", `from "x", "y"`},
	{"x,y\n1,2\n", "z", `no column "z"`},
	{"x,y\n1,2\n", "3", `no column "3"`},
	{"x,X\n1,2\n", "x", "both named"},
	{"1\n2\nx\n3\n", "x", `no column "x"`},
}

func TestReadAcceptsCSVDialects(t *testing.T) {
	for _, c := range validFiles {
		actual, err := decode(strings.NewReader(c.text), Options{Column: c.column})
		if err != nil || !slices.Equal(actual.Values, []float64{1.5, -2, 1234.25}) {
			t.Errorf("%s: got %v, error %v", c.name, actual, err)
		}
	}
}

func TestInvalidFilesAreRefused(t *testing.T) {
	for _, c := range invalidFiles {
		actual, err := decode(strings.NewReader(c.text), Options{Column: c.column})
		if err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%q: got %v and error %v, expected %q", c.text, actual, err, c.expected)
		}
	}
}

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data.csv")
	if err := os.WriteFile(path, []byte("Title\nnote,Mass\n\"a\nb\",1.234\n\nc,2.345\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	actual, err := Read(path, Options{Column: " mass "})
	expected := Column{"Mass", []float64{1.234, 2.345}, []int{3, 6}}
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %v and error %v, expected %v", actual, err, expected)
	}
	if err := os.Truncate(path, MaxBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path, Options{}); err == nil || !strings.Contains(err.Error(), path+": the file exceeds the limit") {
		t.Errorf("got error %v", err)
	}
}

func TestOverlongLineIsRefused(t *testing.T) {
	_, err := decode(strings.NewReader("x\n"+strings.Repeat("1,", MaxLineBytes)), Options{})
	if err == nil || !strings.Contains(err.Error(), "line 2 exceeds the limit") {
		t.Errorf("got error %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range validFiles {
		f.Add(c.text, c.column)
	}
	for _, c := range invalidFiles {
		f.Add(c.text, c.column)
	}
	f.Fuzz(func(t *testing.T, text, column string) {
		c, err := decode(strings.NewReader(text), Options{Column: column})
		if err != nil {
			return
		}
		finite := !slices.ContainsFunc(c.Values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
		if !finite || len(c.Values) == 0 || len(c.Values) != len(c.Lines) || !slices.IsSorted(c.Lines) {
			t.Errorf("got %v", c)
		}
	})
}
