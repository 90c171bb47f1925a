package emalgo

import (
	"cmp"
	"fmt"
	"slices"
)

// maxGroupSize bounds the cost of the dense algebra that each group needs.
const maxGroupSize = 2000

var errGroupTooLarge = fmt.Errorf("a group of dependent latent variables may have at most %d elements", maxGroupSize)

// A neighbourExpander adds to a set of latent variables all those that share a term with a member.
type neighbourExpander func(set []bool) error

// labelComponents labels the connected components 0, 1, …, where two latent variables are adjacent if they share a
// term.
//
// It uses partition refinement, with classes that are unions of components. Each round computes the transitive closure
// of a prefix of every class at once. If the closure is smaller than the class, the class splits; otherwise the prefix
// is halved. A class that is the closure of one variable is a component. The number of rounds is logarithmic in count.
func labelComponents(count int, expand neighbourExpander) (label []int, err error) {
	type class struct {
		members []int
		divisor int // the prefix has len(members)/divisor elements
	}
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	pending, done := []class{{all, 2}}, [][]int(nil)
	set := make([]bool, count)
	for len(pending) > 0 {
		clear(set)
		for _, c := range pending {
			for _, i := range c.members[:max(1, len(c.members)/c.divisor)] {
				set[i] = true
			}
		}
		if err := expandToClosure(set, expand); err != nil {
			return nil, err
		}

		var next []class
		addClass := func(members []int, divisor int) {
			if len(members) == 1 {
				done = append(done, members)
			} else {
				next = append(next, class{members, divisor})
			}
		}
		for _, c := range pending {
			switch inside := moveToFront(c.members, set); {
			case inside < len(c.members):
				addClass(c.members[:inside], c.divisor)
				addClass(c.members[inside:], c.divisor)
			case len(c.members)/c.divisor <= 1:
				done = append(done, c.members)
			default:
				addClass(c.members, 2*c.divisor)
			}
		}
		pending = next
	}

	slices.SortFunc(done, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })
	label = make([]int, count)
	for k, members := range done {
		for _, i := range members {
			label[i] = k
		}
	}
	return label, nil
}

// expandToClosure replaces set by its transitive closure.
func expandToClosure(set []bool, expand neighbourExpander) error {
	before := make([]bool, len(set))
	for round := 0; !slices.Equal(before, set); round++ {
		if round > maxGroupSize {
			return errGroupTooLarge
		}
		copy(before, set)
		if err := expand(set); err != nil {
			return err
		}
	}
	return nil
}

// moveToFront stably partitions members with those in set first, and returns their count.
func moveToFront(members []int, set []bool) int {
	var outside []int
	inside := 0
	for _, i := range members {
		if set[i] {
			members[inside] = i
			inside++
		} else {
			outside = append(outside, i)
		}
	}
	copy(members[inside:], outside)
	return inside
}

// A layout arranges the latent variables in rows of one width, such that the rows are independent given the data.
type layout struct {
	groupCount      int   // the independent groups
	rowCount, width int   // a row holds one group, or several small ones, and then padding
	slots           []int // of each latent variable: row·width + column
}

// newLayout gives each labelled group a row. If over two thirds of the slots would be padding, it packs several groups
// into a row.
func newLayout(label []int) layout {
	l := layout{groupCount: slices.Max(label) + 1, slots: make([]int, len(label))}
	sizes := make([]int, l.groupCount)
	for _, k := range label {
		sizes[k]++
	}
	l.width = slices.Max(sizes)
	packsRows := l.groupCount*l.width > 3*len(label)

	next := make([]int, l.groupCount)
	used := l.width
	for k, n := range sizes {
		if !packsRows || used+n > l.width {
			l.rowCount, used = l.rowCount+1, 0
		}
		next[k] = (l.rowCount-1)*l.width + used
		used += n
	}
	for i, k := range label {
		l.slots[i] = next[k]
		next[k]++
	}
	return l
}

// getRow returns the row of latent variable i.
func (l layout) getRow(i int) int { return l.slots[i] / l.width }
