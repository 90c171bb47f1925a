package solvers

import (
	"context"
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

var _ gorgonia.Solver = (*Solver)(nil)

// Step takes one step, as a gorgonia.Solver. The model must be the Params of the problem. Nodes may come in any
// order, and other values are matched by position.
//
// SGD uses the gradients that it is handed. The other methods need more than one gradient, so they make their own
// estimate from the inputs' current values. If there are Data, their inputs hold the batch of the coming step from
// the moment that the solver is made, and must not be rebound. Like Gorgonia's solvers, Step zeroes the gradients that
// a machine accumulates.
func (s *Solver) Step(model []gorgonia.ValueGrad) error {
	var result Result
	err := s.callOnAllWorkers(func(e *engine) (err error) {
		p, loop := e.program, e.program.estimatorLoop
		_, usesSupplied := e.estimator.(*sgdEstimator)
		if usesSupplied && p.suppliedGradientLoop == nil {
			err = ir.Try(func() {
				allocate(p.gradient)
				p.suppliedGradientLoop = p.compile(p.gradient, nil)
			})
		}
		if usesSupplied {
			loop = p.suppliedGradientLoop
		}
		if err == nil {
			err = e.loadGradients(model, usesSupplied)
		}
		if err == nil {
			err = e.data.checkInputsBound(e.Steps)
		}
		if err == nil {
			result, err = e.run(context.Background(), loop, 1, false)
		}
		return err
	})
	if result.Status == Halted {
		return Halt
	}
	return err
}

// loadGradients checks that model is the Params, copies their gradients if usesSupplied is set, and zeroes them.
func (s *engine) loadGradients(model []gorgonia.ValueGrad, usesSupplied bool) error {
	if len(model) != len(s.params) {
		return fmt.Errorf("the model passed to Step has %d values, but the problem has %d Params", len(model), len(s.params))
	}
	for i, param := range s.nodes {
		value := model[i]
		if node, isNode := value.(*gorgonia.Node); value == nil || isNode && node != param {
			if value = param; !slices.Contains(model, value) {
				return fmt.Errorf("the model passed to Step lacks %s: pass Problem.Params", s.params[i].Name)
			}
		}
		if usesSupplied {
			gradient, err := value.Grad()
			if err == nil {
				err = lower.Load(s.program.gradient[i], gradient)
			}
			if err != nil {
				return fmt.Errorf("call RunAll before Step: the gradient of %s: %w", s.params[i].Name, err)
			}
		}
	}
	for _, value := range model {
		if node, ok := value.(*gorgonia.Node); ok && node != nil && lower.OwnsGrad(node) {
			if gradient, err := node.Grad(); err == nil {
				gorgonia.ZeroValue(gradient)
			}
		}
	}
	return nil
}
