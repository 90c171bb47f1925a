package bijector_test

import (
	"math"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/bijector"
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

var intervals = []bijector.Interval{
	bijector.Unbounded, bijector.Positive, {Lower: math.Inf(-1), Upper: 3}, {Lower: -1, Upper: 4},
}

func assertClose(t *testing.T, name string, b bijector.Interval, actual, expected float64) {
	t.Helper()
	if !(math.Abs(actual-expected) < 1e-8) {
		t.Errorf("%s on %v is %v, expected %v", name, b, actual, expected)
	}
}

func TestInverseAndJacobian(t *testing.T) {
	const h = 1e-5
	for _, b := range intervals {
		for _, u := range []float64{-2, 0, 0.7} {
			x := b.Constrain(u)
			assertClose(t, "Unconstrain", b, b.Unconstrain(x), u)
			assertClose(t, "Jacobian", b, b.Jacobian(x), (b.Constrain(u+h)-b.Constrain(u-h))/(2*h))
		}
	}
}

func TestBounds(t *testing.T) {
	for _, b := range intervals[1:] {
		bound := b.Constrain(math.Inf(1) * b.BoundDirection(1))
		if math.IsInf(bound, 0) || bound != b.Lower && bound != b.Upper {
			t.Errorf("the limit on %v is %v, expected a finite bound", b, bound)
		}
		assertClose(t, "Unconstrain of a bound", b, b.Unconstrain(bound), 0)
		if u := b.Unconstrain(bound + b.BoundDirection(1)); !math.IsNaN(u) {
			t.Errorf("a value outside %v gave u = %v, expected NaN", b, u)
		}
	}
}

// All the intervals share one graph, which must not merge their ops.
func TestGraphFormsMatchFloatForms(t *testing.T) {
	const value = 0.7
	u, lowering := ops.Scalar(gorgonia.NewGraph(), "u", value), lower.New()
	lowerNode := func(n *gorgonia.Node) *ir.Node {
		lowered, err := lowering.Node(n)
		if err != nil {
			t.Fatal(err)
		}
		return lowered
	}
	evaluate := func(n *ir.Node) float64 {
		result := n.ZerosLike("result")
		plan, err := exec.Compile(exec.Assign{Dst: result, Src: n})
		if err != nil || lowering.Bind() != nil || plan.Run() != nil {
			t.Fatalf("cannot evaluate the node: %v", err)
		}
		return result.At(0)
	}
	for _, b := range intervals {
		x, expected := lowerNode(b.ConstrainOp(u)), b.Constrain(value)
		assertClose(t, "ConstrainOp", b, evaluate(x), expected)
		assertClose(t, "UnconstrainNode", b, evaluate(b.UnconstrainNode(x)), value)
		assertClose(t, "LogJacobianOp", b, evaluate(lowerNode(b.LogJacobianOp(u))), math.Log(b.Jacobian(expected)))
	}
}
