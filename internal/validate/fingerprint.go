package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Fingerprint lists, in order, the settings that must be equal on all ranks, or in a checkpoint and the run that
// restores it. The fields are added explicitly, so that renaming a Go identifier cannot change a stored fingerprint.
type Fingerprint []Field

// A Field is one named setting of a Fingerprint, formatted as text.
type Field struct{ Name, Value string }

// NewFingerprint returns the fields of a stored map, sorted by name.
func NewFingerprint(fields map[string]string) (f Fingerprint) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		f.Add(name, fields[name])
	}
	return f
}

// Add appends a field with a unique name. The value is formatted by fmt.Sprint.
func (f *Fingerprint) Add(name string, value any) { *f = append(*f, Field{name, fmt.Sprint(value)}) }

// Map returns the values by name.
func (f Fingerprint) Map() map[string]string {
	fields := make(map[string]string, len(f))
	for _, field := range f {
		fields[field.Name] = field.Value
	}
	return fields
}

// String formats the fields as in "Epochs 7, Seed 1".
func (f Fingerprint) String() string {
	var parts []string
	for _, field := range f {
		parts = append(parts, field.Name+" "+field.Value)
	}
	return strings.Join(parts, ", ")
}

// Diff describes each field in which f differs from expected, as in `Epochs "7", not "10"`, or returns nil if none
// does. A missing field has the value "". The fields of expected come first, in their order.
func (f Fingerprint) Diff(expected Fingerprint) (differences []string) {
	values, expectedValues := f.Map(), expected.Map()
	for _, field := range slices.Concat(expected, f) {
		if name := field.Name; values[name] != expectedValues[name] {
			differences = append(differences, fmt.Sprintf("%s %q, not %q", name, values[name], expectedValues[name]))
			values[name] = expectedValues[name] // so that it is reported once
		}
	}
	return differences
}
