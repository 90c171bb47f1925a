package solvers

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A runningAverage is a running mean of θ. It is kept in float64, in which a late term's small weight is not lost.
type runningAverage struct {
	means        []*ir.Node
	weight       *ir.Node   // of the next term: 1/k for the kth, and 0 to leave it out
	copyToParams *exec.Plan // sets θ to the mean
}

func newRunningAverage(m *model) *runningAverage {
	a := &runningAverage{means: zerosLike(mapNodes(m.params, toFloat64), "average")}
	a.weight = m.graph.Var("weight", ir.Float64, nil)
	toParamType := func(theta, mean *ir.Node) *ir.Node { return ir.Convert(mean, theta.Type) }
	a.copyToParams = compilePlan(assignEach(m.params, zipNodes(toParamType, m.params, a.means))...)
	return a
}

func (a *runningAverage) buildUpdate(theta []*ir.Node) []exec.Assign {
	lerp := func(mean, x *ir.Node) *ir.Node { return ir.Lerp(mean, toFloat64(x), a.weight) }
	return assignEach(a.means, zipNodes(lerp, a.means, theta))
}
