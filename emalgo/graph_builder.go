package emalgo

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
	"github.com/sagd-go/sagd/internal/validate"
)

// A graphBuilder builds and compiles a fit's own graph, which calls the user's graph and never modifies it.
type graphBuilder struct {
	ctx        context.Context
	g          *gorgonia.ExprGraph
	random     *rand.Rand
	inputCount int
}

func newGraphBuilder(ctx context.Context, seed uint64) *graphBuilder {
	return &graphBuilder{ctx: ctx, g: gorgonia.NewGraph(), random: rand.New(rand.NewPCG(seed, 0))}
}

// A variable is an input node with its backing array.
type variable struct {
	node *ops.Node
	data []float64
}

func (b *graphBuilder) newVariable(name string, shape ...int) variable {
	b.inputCount++
	data := make([]float64, ir.Shape(shape).Size())
	return variable{ops.Input(b.g, fmt.Sprintf("%s#%d", name, b.inputCount), data, shape...), data}
}

// accumulate returns the output that adds x to the variable on each run.
func (v variable) accumulate(x *ops.Node) autodiff.Output {
	return autodiff.Assign(v.node, ops.Add(v.node, x))
}

func (b *graphBuilder) newConstant(x float64, shape ...int) *ops.Node {
	return ops.Full(b.g, gorgonia.Float64, x, shape...)
}

// buildJacobian returns the derivative of y in each element of the vector wrt, stacked along a new first axis.
func (b *graphBuilder) buildJacobian(y *ops.Node, wrt variable) *ops.Node {
	n := len(wrt.data)
	direction := b.newVariable("direction", n).node
	return ops.Batch(ops.JVP(y, wrt.node, direction), ops.Args{direction: ops.Eye(b.g, gorgonia.Float64, n)})
}

// A program is a compiled function that reports a failure to compile, or a cancellation, when it is run.
type program struct {
	ctx context.Context
	f   *autodiff.Func
	err error
}

func (b *graphBuilder) compile(outputs ...autodiff.Output) program {
	if err := b.ctx.Err(); err != nil {
		return program{ctx: b.ctx, err: err}
	}
	f, err := autodiff.Compile(outputs...)
	return program{b.ctx, f, err}
}

// compileValues compiles the values of nodes.
func (b *graphBuilder) compileValues(nodes ...*ops.Node) program {
	return b.compile(convertSlice(nodes, autodiff.Value)...)
}

func (p program) run() error {
	if err := cmp.Or(p.err, p.ctx.Err()); err != nil {
		return err
	}
	return p.f.Run()
}

// getOutput returns the elements of output i, which are valid until the next run.
func (p program) getOutput(i int) []float64 {
	if data, ok := p.f.Result(i).Data().([]float64); ok {
		return data
	}
	return p.f.Floats(i)
}

// readValues copies the elements of each input, which are zeros if it has no value.
func readValues(inputs ...*ops.Node) (values [][]float64, err error) {
	l, variables := lower.New(), make([]*ir.Node, len(inputs))
	for i, n := range inputs {
		if n.Value() == nil {
			variables[i] = l.Graph.Var("", ir.Float64, ir.Shape{getSize(n)})
		} else if variables[i], err = l.Input(n); err != nil {
			return nil, err
		}
	}
	if err := l.Bind(); err != nil {
		return nil, err
	}
	return convertSlice(variables, (*ir.Node).Floats), nil
}

// unpackInputs slices a vector into replacements for the inputs, in order, and adds them to into.
func unpackInputs(flat *ops.Node, inputs gorgonia.Nodes, into ops.Args) ops.Args {
	start := 0
	for _, n := range inputs {
		into[n] = ops.Reshape(ops.Slice(flat, 0, start, start+getSize(n)), n.Shape()...)
		start += getSize(n)
	}
	return into
}

func isNonFinite(x float64) bool { return !validate.IsFinite(x) }
