package solvers

import (
	"fmt"
	"unsafe"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

// A gorgoniaRule is a gorgonia.Solver in the place of the update rule.
// It works on tensors that share the memory of the parameters and of the estimate.
type gorgoniaRule struct {
	solver gorgonia.Solver
	params []*ir.Node
	model  []gorgonia.ValueGrad
}

type valueGrad struct {
	value, grad gorgonia.Value
	address     unsafe.Pointer // of value
}

func (v *valueGrad) Value() gorgonia.Value         { return v.value }
func (v *valueGrad) Grad() (gorgonia.Value, error) { return v.grad, nil }

func newGorgoniaRule(rule Stock, params, gradient []*ir.Node) *gorgoniaRule {
	if rule.Solver == nil {
		ir.Fail("Stock.Solver is nil")
	}
	allocate(gradient)
	s := &gorgoniaRule{solver: rule.Solver, params: params}
	for _, g := range gradient {
		s.model = append(s.model, &valueGrad{grad: asTensor(g)})
	}
	return s
}

// step returns a panic of the user's solver as an error.
func (s *gorgoniaRule) step() (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
		if err != nil {
			err = fmt.Errorf("the Stock rule %T failed: %w", s.solver, err)
		}
	}()
	for i, theta := range s.params {
		if v := s.model[i].(*valueGrad); v.address != theta.Data {
			v.value, v.address = asTensor(theta), theta.Data
		}
	}
	return s.solver.Step(s.model)
}

// asTensor wraps a variable. A scalar becomes a vector of one, for which Gorgonia's solvers have fewer bugs.
func asTensor(v *ir.Node) gorgonia.Value {
	return lower.Value(&ir.Node{Type: v.Type, Shape: v.Shape.PadRank(max(len(v.Shape), 1)), Data: v.Data})
}

// allocate gives memory to variables that have none.
func allocate(vars []*ir.Node) {
	for _, v := range vars {
		if v.Data == nil {
			v.Data = v.ZerosLike("").Data
		}
	}
}
