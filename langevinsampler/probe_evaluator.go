package langevinsampler

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
)

// A potentialEvaluator computes V and its derivatives at a point, with all the latents concatenated into one vector.
type potentialEvaluator struct {
	directions [][]float64 // unit vectors, of which the first is random

	point, eigenvector                 *ir.Node
	value, radialDerivative, curvature *ir.Node
	loop                               *exec.Loop // its body is one step of power iteration on the Hessian
}

// A probePoint holds ‖x‖, V, ⟨∇V(x), x⟩ and ‖∇²V‖ at a point x.
type probePoint struct{ radius, value, radialDerivative, curvature float64 }

func newPotentialEvaluator(v *gorgonia.Node, latent gorgonia.Nodes, seed uint64) (_ *potentialEvaluator, err error) {
	defer ir.Catch(&err)
	m := newModel(v, latent, nil)
	size := m.countElements()
	if size == 0 {
		return nil, errors.New("there is no latent variable to probe")
	}
	if err := ir.CheckMemory(4 * directionCount * 8 * float64(size)); err != nil {
		return nil, fmt.Errorf("probing %d latent elements %w", size, err)
	}
	point := m.potential.Graph.Var("x", m.potential.Type, ir.Shape{size})
	substitutions, offset := map[*ir.Node]*ir.Node{}, 0
	for _, x := range m.latents {
		substitutions[x] = ir.Reshape(ir.Slice(point, 0, offset, x.Shape.Size(), 1), x.Shape)
		offset += x.Shape.Size()
	}
	value := ir.SumAll(ir.Substitute(substitutions, m.potential)[0])
	e := &potentialEvaluator{
		directions: generateDirections(size, seed), point: point, eigenvector: point.ZerosLike("v"),
		value: value.ZerosLike("V"), radialDerivative: value.ZerosLike("⟨∇V, x⟩"), curvature: value.ZerosLike("curvature"),
	}
	gradient := ir.Grad(value, point)
	hessianProduct := ir.Pullback(gradient, []*ir.Node{e.eigenvector}, []*ir.Node{point})[0]
	norm := ir.Sqrt(ir.SumAll(ir.Square(hessianProduct)))
	e.loop, err = exec.CompileLoop(exec.LoopSpec{Bodies: [][]exec.Assign{{
		{Dst: e.value, Src: value},
		{Dst: e.radialDerivative, Src: ir.SumAll(ir.Mul(gradient[0], point))},
		{Dst: e.curvature, Src: norm},
		{Dst: e.eigenvector, Src: ir.Select(norm, ir.Div(hessianProduct, norm), e.eigenvector)},
	}}})
	if err != nil {
		return nil, err
	}
	m.lowering.Key().Seed(seed)
	return e, m.lowering.Bind()
}

const directionCount = 8

// generateDirections returns directionCount random unit vectors, up to as many coordinate axes, and their negatives.
func generateDirections(size int, seed uint64) (directions [][]float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range directionCount {
		d := make([]float64, size)
		for i := range d {
			d[i] = random.NormFloat64()
		}
		floats.Scale(1/floats.Norm(d, 2), d)
		directions = append(directions, d)
	}
	for _, axis := range random.Perm(size)[:min(directionCount, size)] {
		d := make([]float64, size)
		d[axis] = 1
		directions = append(directions, d)
	}
	for _, d := range directions {
		directions = append(directions, floats.ScaleTo(make([]float64, size), -1, d))
	}
	return directions
}

func (e *potentialEvaluator) evaluateAt(ctx context.Context, direction []float64, radius float64) (probePoint, error) {
	const powerIterationCount = 20
	for i, d := range direction {
		e.point.Set(i, radius*d)
		e.eigenvector.Set(i, e.directions[0][i])
	}
	err := e.loop.Prepare()
	for i := 0; i < powerIterationCount && err == nil; i++ {
		if err = ctx.Err(); err == nil {
			err = e.loop.Run(0)
		}
	}
	return probePoint{radius, e.value.At(0), e.radialDerivative.At(0), e.curvature.At(0)}, err
}
