package autodiff_test

import (
	"runtime"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/ir"
)

// setMemoryLimit lowers the limit for one test, so that its outcome does not depend on the machine.
func setMemoryLimit(t *testing.T, bytes float64) {
	t.Helper()
	original := ir.MemoryLimit
	ir.MemoryLimit = func() float64 { return bytes }
	t.Cleanup(func() { ir.MemoryLimit = original })
}

func TestOversizedRequestsAreErrors(t *testing.T) {
	setMemoryLimit(t, 1e9)
	g, dt := gorgonia.NewGraph(), gorgonia.Float64
	outer := ops.Sub(ops.Zeros(g, "column", dt, 100000, 1), ops.Zeros(g, "row", dt, 100000))
	for _, c := range []struct {
		node     *gorgonia.Node
		expected string
	}{
		{outer, "shape (100000, 100000), broadcast from shapes (100000, 1) and (100000), needs 80000000000 bytes"},
		{ops.Exp(outer), "limit of this process is 1000000000 bytes"},
		{ops.Sum(ops.Mul(ops.Transpose(outer), outer)), "intermediate result is float64 of shape (100000, 100000)"},
		{ops.Zeros(g, "z", dt, 1e6, 1e6), `variable "z", float64 of shape (1000000, 1000000), needs 8000000000000 bytes`},
		{ops.Full(g, dt, 1, 1e11), "needs 800000000000 bytes"},
		{ops.Full(g, gorgonia.Float32, 1, 1e8), "the float64 copy of the result"},
		{ops.Eye(g, dt, 1e6), "shape (1000000, 1000000)"},
		{ops.Normal(g, dt, 1e6, 1e6), "shape (1000000, 1000000)"},
		{ops.OneHot(ops.Scalar(g, "class", 1), 1e12), "shape (1000000000000)"},
		{ops.Eye(g, dt, 1<<32), "too many elements"},
		{ops.Add(ops.Full(g, dt, 1, 1<<32, 1), ops.Full(g, dt, 1, 1<<32)), "too many elements"},
		{ops.Reshape(ops.Full(g, dt, 1, 4), 1<<62+1, 4), "too many elements"},
	} {
		if _, err := autodiff.Eval(autodiff.Value(c.node)); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("error = %v, expected it to contain %q", err, c.expected)
		}
	}
}

func TestMemoryLimitCountsLiveAllocations(t *testing.T) {
	setMemoryLimit(t, 3e8)
	allocate := func() *gorgonia.Node { return ops.Zeros(gorgonia.NewGraph(), "x", gorgonia.Float64, 2e7) }
	first := allocate()
	if ops.Err(first) != nil || ops.Err(allocate()) == nil {
		t.Errorf("expected exactly the first of two live 160 MB inputs to fit in 300 MB; its error is %v", ops.Err(first))
	}
	runtime.KeepAlive(first)
	if err := ops.Err(allocate()); err != nil {
		t.Errorf("an unreachable input still counts against the limit: %v", err)
	}
}

func TestFusedBroadcastNeedsNoMemory(t *testing.T) {
	setMemoryLimit(t, 1e9)
	g := gorgonia.NewGraph()
	outer := ops.Sub(ops.Zeros(g, "column", gorgonia.Float64, 20000, 1), ops.Zeros(g, "row", gorgonia.Float64, 20000))
	if _, err := autodiff.Compile(autodiff.Value(ops.Sum(ops.Exp(outer)))); err != nil {
		t.Error(err)
	}
}
