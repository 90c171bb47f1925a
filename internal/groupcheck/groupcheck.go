// Package groupcheck validates a workers.Group, for package workers and the packages that import it.
package groupcheck

import (
	"fmt"
	"reflect"
)

// A Group is the part of workers.Group that is validated.
type Group interface {
	Rank() int
	Size() int
}

// Validate returns an error if the non-nil interface g holds a nil pointer, or if its rank is outside [0, size).
func Validate(g Group) error {
	if value := reflect.ValueOf(g); value.Kind() == reflect.Pointer && value.IsNil() {
		return fmt.Errorf("the group in Workers is a nil %T; for a single process, leave Workers unset", g)
	}
	if g.Rank() < 0 || g.Rank() >= g.Size() {
		return fmt.Errorf("the group in Workers has Rank %d and Size %d; Rank must be in [0, Size)", g.Rank(), g.Size())
	}
	return nil
}
