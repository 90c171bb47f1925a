package autodiff

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// A Func computes a fixed list of outputs from the values that the inputs have when it runs.
// It is not safe for concurrent use, but any number of Funcs may share a graph.
type Func struct {
	outputs        []Output
	beforeLowering func(*lower.Lowering) // if set, compile calls it before it lowers the outputs

	l        *lower.Lowering
	plan     *exec.Plan
	memory   []byte     // of all the results
	results  []*ir.Node // a variable for each output
	values   []gorgonia.Value
	assigned []*ir.Node
}

// Compile returns the Func that computes the outputs, whose nodes may be in any number of graphs. It modifies no graph.
func Compile(outputs ...Output) (*Func, error) {
	if i := slices.Index(outputs, Output{}); i >= 0 {
		return nil, fmt.Errorf("autodiff: output %d is a zero Output, or the Value of a nil node", i)
	}
	f := &Func{outputs: slices.Clone(outputs)}
	if err := f.compile(lower.New()); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Func) compile(l *lower.Lowering) error {
	var assigns []exec.Assign
	err := ir.Try(func() {
		if f.beforeLowering != nil {
			f.beforeLowering(l)
		}
		assigns = f.allocateOutputs(l, f.lowerOutputs(l))
	})
	var plan *exec.Plan
	if err == nil {
		plan, err = exec.Compile(slices.Concat(assigns, l.Updates())...)
	}
	if err != nil {
		return wrapError(err)
	}
	f.l, f.plan, f.results, f.assigned = l, plan, nil, nil
	for i, a := range assigns {
		if f.results = append(f.results, a.Dst); f.outputs[i].kind == assignOutput {
			f.assigned = append(f.assigned, a.Dst)
		}
	}
	f.values = make([]gorgonia.Value, len(assigns))
	return nil
}

// lowerOutputs returns the IR of each output. The gradients of one node share a reverse pass.
func (f *Func) lowerOutputs(l *lower.Lowering) []*ir.Node {
	wrt := map[*gorgonia.Node]gorgonia.Nodes{}
	for _, o := range f.outputs {
		if o.kind == gradientOutput {
			wrt[o.y] = append(wrt[o.y], o.wrt)
		}
	}
	grads := map[*gorgonia.Node][]*ir.Node{}
	sources := make([]*ir.Node, len(f.outputs))
	for i, o := range f.outputs {
		switch o.kind {
		case gradientOutput:
			if grads[o.y] == nil {
				grads[o.y] = l.Gradients(o.y, wrt[o.y]...)
			}
			sources[i], grads[o.y] = grads[o.y][0], grads[o.y][1:]
		case hvpOutput:
			sources[i] = l.HVP(o.y, o.wrt, o.direction)
		default:
			sources[i] = l.MustLower(o.y)
		}
	}
	return sources
}

// allocateOutputs assigns each source to its destination: the variable of an input, or a region of f.memory.
func (f *Func) allocateOutputs(l *lower.Lowering, sources []*ir.Node) []exec.Assign {
	assigns := make([]exec.Assign, len(sources))
	offsets, size := make([]int, len(sources)), 0
	isAssigned := map[*gorgonia.Node]bool{}
	for i, src := range sources {
		o := f.outputs[i]
		if o.kind != assignOutput {
			assigns[i], offsets[i] = exec.Assign{Dst: l.Graph.Input("result", src.Type, src.Shape), Src: src}, size
			size += (src.Shape.Size()*src.Type.Size() + ir.CacheLine - 1) &^ (ir.CacheLine - 1)
			continue
		}
		lower.CheckSameTypeAndShape(o.y, o.wrt)
		dst, err := l.Input(o.wrt)
		if err != nil {
			ir.Fail("%w, so it cannot be assigned to", err)
		}
		if isAssigned[o.wrt] {
			ir.Fail("%s is assigned to twice", lower.Name(o.wrt))
		}
		assigns[i], isAssigned[o.wrt] = exec.Assign{Dst: dst, Src: src}, true
	}
	if f.memory == nil {
		if err := ir.CheckMemory(float64(size)); err != nil {
			largest := slices.MaxFunc(sources, func(a, b *ir.Node) int { return a.Shape.Size() - b.Shape.Size() })
			ir.Fail("the output, whose largest tensor is %s, %w", largest.Describe(), err)
		}
		f.memory = unsafe.Slice((*byte)(ir.Alloc(size)), size)
	}
	l.SetOutputBuffer(f.memory)
	for i, a := range assigns {
		if f.outputs[i].kind != assignOutput {
			a.Dst.Data = unsafe.Pointer(&f.memory[offsets[i]])
		}
	}
	return assigns
}

// wrapError prefixes err with the name of the package, unless it is nil.
func wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("autodiff: %w", err)
}

func (f *Func) isCompiled() bool { return f != nil && f.plan != nil }

func (f *Func) hasOutput(i int) bool { return f.isCompiled() && i >= 0 && i < len(f.outputs) }

// Run computes the outputs, with new draws for any random nodes. It allocates nothing, unless a custom op does.
func (f *Func) Run() error {
	if !f.isCompiled() {
		return errors.New("autodiff: the Func was not created by Compile")
	}
	err := f.l.Bind()
	if errors.Is(err, lower.ErrSliceChanged) {
		if err := f.compile(f.l.CloneForRecompile()); err != nil {
			return err
		}
		err = f.l.Bind()
	}
	if err == nil {
		f.l.Key().Advance()
		err = f.plan.Run()
	}
	if err != nil {
		return wrapError(err)
	}
	f.l.WriteBack(f.assigned...)
	return nil
}

// Seed restarts the draws of the random nodes and of dropout. A new Func has the seed 0.
func (f *Func) Seed(seed uint64) {
	if f.isCompiled() {
		f.l.Key().Seed(seed)
	}
}

// Result is output i of the last run: a *gorgonia.F32, *F64 or *I for a scalar, and otherwise a *tensor.Dense.
// The next run overwrites it. It is nil if there is no such output.
func (f *Func) Result(i int) gorgonia.Value {
	switch {
	case !f.hasOutput(i):
		return nil
	case f.outputs[i].kind == assignOutput:
		return f.outputs[i].wrt.Value()
	case f.values[i] == nil:
		f.values[i] = lower.Value(f.results[i])
	}
	return f.values[i]
}

// Floats is a copy of the elements of output i, in row-major order. It is nil if there is no such output.
func (f *Func) Floats(i int) []float64 {
	if !f.hasOutput(i) || f.results[i].Data == nil {
		return nil
	}
	return f.results[i].Floats()
}

// Float is the first element of output i, which for a scalar is its value. It is NaN if there is no such output.
func (f *Func) Float(i int) float64 {
	if !f.hasOutput(i) || f.results[i].Data == nil {
		return math.NaN()
	}
	return f.results[i].At(0)
}

// Eval compiles and runs one output, and returns its elements in row-major order.
func Eval(output Output) ([]float64, error) {
	f, err := Compile(output)
	if err != nil {
		return nil, err
	}
	const float64Bytes = 8
	if err := ir.CheckMemory(float64Bytes * float64(f.results[0].Shape.Size())); err != nil {
		return nil, fmt.Errorf("autodiff: the float64 copy of the result, %s, %w", f.results[0].Describe(), err)
	}
	if err := f.Run(); err != nil {
		return nil, err
	}
	return f.Floats(0), nil
}
