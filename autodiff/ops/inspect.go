package ops

import (
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// DependsOn reports whether y is, or is computed from, x. They may be in different graphs.
func DependsOn(y, x *Node) (depends bool, err error) {
	err = ir.Try(func() { depends = lower.DependsOn(y, x) })
	return depends, err
}

// Terms decomposes the outermost sums of y. It returns nodes in y's graph whose elements, all together, have the same
// sum as y's. It decomposes only nodes that depend on wrt. The terms show which elements of wrt interact.
func Terms(y *Node, wrt ...*Node) (terms []*Node, err error) {
	err = ir.Try(func() {
		for _, n := range append([]*Node{y}, wrt...) {
			lower.CheckFloat(n)
		}
		terms = lower.Terms(y, wrt)
	})
	return terms, err
}
