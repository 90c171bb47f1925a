package ir

import (
	"fmt"
	"strings"
)

// Unravel returns the coordinates of the element with the given row-major index.
func (s Shape) Unravel(index int) []int {
	coordinates := make([]int, len(s))
	for axis := len(s) - 1; axis >= 0; axis-- {
		coordinates[axis], index = index%s[axis], index/s[axis]
	}
	return coordinates
}

// ElementName names an element of a tensor, as in z[3,0]. A scalar has no coordinates, and keeps its name.
func ElementName(name string, coordinates []int) string {
	if len(coordinates) == 0 {
		return name
	}
	return name + strings.ReplaceAll(fmt.Sprint(coordinates), " ", ",")
}

// ElementName names the element of n with the given row-major index.
func (n *Node) ElementName(index int) string { return ElementName(n.Name, n.Shape.Unravel(index)) }
