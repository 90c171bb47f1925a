// Package validate checks settings and compares configurations. A range error has the form
// "Thin is -1, but must be positive, or 0 for the default". The caller adds the name of its package.
package validate

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
)

// Number is the type of a numeric setting.
type Number interface{ ~int | ~int64 | ~float64 }

// NonNegative returns an error unless value is finite and at least 0.
func NonNegative[T Number](name string, value T) error {
	return checkRange(name, value, value >= 0, "non-negative")
}

// Positive returns an error unless value is finite and greater than 0.
func Positive[T Number](name string, value T) error {
	return checkRange(name, value, value > 0, "positive")
}

// Fraction returns an error unless 0 ≤ value < 1.
func Fraction(name string, value float64) error {
	return checkRange(name, value, value >= 0 && value < 1, "at least 0 and less than 1")
}

// Optional is NonNegative for a setting whose zero value selects a default.
func Optional[T Number](name string, value T) error {
	return checkRange(name, value, value >= 0, "positive, or 0 for the default")
}

// SetDefault replaces a zero *setting by defaultValue, and returns the error of Optional for any other value.
func SetDefault[T Number](name string, setting *T, defaultValue T) error {
	err := Optional(name, *setting)
	*setting = cmp.Or(*setting, defaultValue)
	return err
}

func checkRange[T Number](name string, value T, isInRange bool, requirement string) error {
	if x := float64(value); math.IsNaN(x) || math.IsInf(x, 0) {
		requirement = "finite and " + requirement
	} else if isInRange {
		return nil
	}
	return fmt.Errorf("%s is %v, but must be %s", name, value, requirement)
}

// Dereference returns the value form of an option of interface type T, so that &Adam{} is equivalent to Adam{}.
// It returns an error for a typed nil pointer. A nil interface is returned unchanged, and so is a pointer whose
// element type does not implement T.
func Dereference[T any](name string, option T) (T, error) {
	pointer := reflect.ValueOf(option)
	if pointer.Kind() != reflect.Pointer {
		return option, nil
	}
	if pointer.IsNil() {
		return option, fmt.Errorf("%s is a nil %T", name, option)
	}
	if value, ok := pointer.Elem().Interface().(T); ok {
		return value, nil
	}
	return option, nil
}

// IsFinite reports whether x is neither NaN nor infinite.
func IsFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
