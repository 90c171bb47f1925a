package validate_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sagd-go/sagd/internal/validate"
)

func TestRangeChecks(t *testing.T) {
	for _, c := range []struct {
		err      error
		expected string
	}{
		{validate.NonNegative("N", 0), "<nil>"},
		{validate.NonNegative("N", -1), "N is -1, but must be non-negative"},
		{validate.NonNegative("X", math.Inf(1)), "X is +Inf, but must be finite and non-negative"},
		{validate.Positive("X", 1e-300), "<nil>"},
		{validate.Positive("X", 0.0), "X is 0, but must be positive"},
		{validate.Fraction("X", 0), "<nil>"},
		{validate.Fraction("X", 1), "X is 1, but must be at least 0 and less than 1"},
		{validate.Optional("N", 0), "<nil>"},
		{validate.Optional("X", math.NaN()), "X is NaN, but must be finite and positive, or 0 for the default"},
	} {
		if actual := fmt.Sprint(c.err); actual != c.expected {
			t.Errorf("got %q, expected %q", actual, c.expected)
		}
	}
}

func TestSetDefault(t *testing.T) {
	for initial, expected := range map[int]int{0: 4, 2: 2, -1: -1} {
		setting := initial
		if err := validate.SetDefault("Chains", &setting, 4); setting != expected || (err != nil) != (initial < 0) {
			t.Errorf("%d became %d with error %v, expected %d", initial, setting, err, expected)
		}
	}
}

func TestDereference(t *testing.T) {
	month, buffer := time.May, new(bytes.Buffer)
	for _, c := range [][2]fmt.Stringer{{nil, nil}, {month, month}, {&month, month}, {buffer, buffer}} {
		if actual, err := validate.Dereference("Option", c[0]); actual != c[1] || err != nil {
			t.Errorf("a %T gave a %T and error %v, expected a %T", c[0], actual, err, c[1])
		}
	}
	_, err := validate.Dereference[fmt.Stringer]("Option", (*time.Month)(nil))
	if fmt.Sprint(err) != "Option is a nil *time.Month" {
		t.Errorf("a typed nil gave error %v", err)
	}
}

func TestFingerprint(t *testing.T) {
	var current validate.Fingerprint
	current.Add("Seed", 1)
	current.Add("Epochs", 10)
	current.Add("Scale", 0.5)
	if text := current.String(); text != "Seed 1, Epochs 10, Scale 0.5" {
		t.Errorf("String returned %q", text)
	}
	if differences := validate.NewFingerprint(current.Map()).Diff(current); differences != nil {
		t.Errorf("a round trip through a map changed %q", differences)
	}
	saved := validate.NewFingerprint(map[string]string{"Epochs": "7", "Samples": "5", "Seed": "1"})
	expected := []string{`Epochs "7", not "10"`, `Scale "", not "0.5"`, `Samples "5", not ""`}
	if differences := saved.Diff(current); !slices.Equal(differences, expected) {
		t.Errorf("Diff returned %q, expected %q", differences, expected)
	}
}
