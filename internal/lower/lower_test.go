package lower_test

import (
	"slices"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// The rules for Gorgonia's ops are tested through package autodiff.

func TestBindAliasesInputsAndSkipsFedOnes(t *testing.T) {
	g, data := gorgonia.NewGraph(), []float64{1, 2}
	w := ops.Input(g, "w", data)
	step := gorgonia.NewScalar(g, gorgonia.Float64, gorgonia.WithName("step"))
	replaced := gorgonia.NewScalar(g, gorgonia.Float64, gorgonia.WithName("replaced"))
	next := ops.Call(ops.Add(w, replaced), ops.Args{replaced: step})

	l := lower.New()
	src, err := l.Node(next)
	if err != nil {
		t.Fatal(err)
	}
	if inputs := l.Inputs(); len(inputs) != 2 || !inputs.Contains(w) || !inputs.Contains(step) {
		t.Errorf("the inputs in use are %v", inputs)
	}
	if l.Bind() == nil {
		t.Error("an input without a value was bound")
	}
	err = ir.Try(func() {
		fed, err := l.Feed(step)
		ir.FailOnError(err)
		fed.Fill(10)
		plan, err := exec.Compile(exec.Assign{Dst: l.MustLower(w), Src: src})
		ir.FailOnError(err)
		ir.FailOnError(l.Bind())
		ir.FailOnError(plan.Run())
	})
	if err != nil || !slices.Equal(data, []float64{11, 12}) {
		t.Errorf("got %v and the error %v", data, err)
	}
}

func TestAttachedGradientIsOwned(t *testing.T) {
	x := ops.Scalar(gorgonia.NewGraph(), "x", 1.0)
	gradient := new(ir.Graph).Var("gradient", ir.Float64, nil).Fill(3)
	binding := lower.OutputBinding{Node: x, Variable: gradient, IsGrad: true}
	binding.Attach()
	if g, err := x.Grad(); err != nil || g.Data() != 3.0 || !lower.OwnsGrad(x) {
		t.Errorf("got the gradient %v and the error %v", g, err)
	}
	if binding.Detach(); lower.OwnsGrad(x) || x.Value().Data() != 1.0 {
		t.Error("Detach did not restore the node")
	}
}
