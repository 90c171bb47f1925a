package solvers

import (
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A fullPass visits all the examples, block by block, to find the objective and a mean gradient.
// It is compiled when it first runs.
type fullPass struct {
	block     *block
	objective *ir.Node
	loop      *exec.Loop
}

// A blockWork returns a block's part of the mean gradient, and any other assignments.
type blockWork func(*block) (gradient []*ir.Node, extra []exec.Assign)

// The bodies of a fullPass's loop.
const (
	penaltyBody = iota
	blockBody
)

func (p *fullPass) compile(v *controlVariate, work blockWork) {
	perExample := []*ir.Node{v.loss}
	if v.table != nil {
		perExample = append(perExample, v.residuals...)
	}
	p.block, p.objective = newBlock(v.model, v.exampleLoss, perExample...), v.graph.Var("objective", ir.Float64, nil)
	gradient, extra := work(p.block)
	loss := ir.SumAll(ir.Mul(toFloat64(v.vectorise(p.block.rows, v.loss)[0]), toFloat64(p.block.weight)))
	penalty := ir.Add(toFloat64(v.penalty), v.proximalPenalty(v.params))
	sums := append(assignEach(v.meanGradient, zipNodes(ir.Add, v.meanGradient, gradient)), accumulate(p.objective, loss))
	p.loop = v.compileLoop(v.params, []exec.Assign{{Dst: p.objective, Src: penalty}}, append(sums, extra...))
}

// run writes the mean gradient to v, and returns the objective.
func (p *fullPass) run(v *controlVariate, work blockWork) (objective float64, err error) {
	if p.loop == nil {
		err = ir.Try(func() { p.compile(v, work) })
	}
	if clearEach(v.meanGradient); err == nil {
		err = p.loop.Prepare()
	}
	if err == nil {
		err = p.loop.Run(penaltyBody)
	}
	for number := 0; err == nil && number < p.block.count(); number++ {
		p.block.load(number)
		err = p.loop.Run(blockBody)
	}
	if err != nil {
		return 0, err
	}
	v.data.visits += v.data.globalExampleCount
	return v.globalMean(p.objective.At(0))
}
