package emalgo

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/modelcheck"
	"github.com/sagd-go/sagd/internal/validate"
)

// A startValidator evaluates the user's log joint at the start, and with one input replaced.
type startValidator struct {
	inputs   gorgonia.Nodes // the parameters and then the latent nodes
	values   variable       // all their elements
	logJoint program        // the log joint and its gradient
}

// checkStart rejects a log joint that is not finite at the start, or ignores one of the named nodes.
func checkStart(b *graphBuilder, m Model, logJoint logJointFunc, c *coordinates, l *latentTransform) error {
	constrained, _ := l.constrain(ops.Const(b.g, l.start))
	start := b.compileValues(ops.Concat(0, c.buildParams(b, ops.Const(b.g, c.start)), constrained))
	if err := start.run(); err != nil {
		return err
	}
	v := startValidator{inputs: slices.Concat(m.Params, m.Latent)}
	v.values = b.newVariable("start", len(start.getOutput(0)))
	copy(v.values.data, start.getOutput(0))
	values, paramCount := v.values.node, len(c.elements)
	total := ops.Sum(logJoint(ops.Slice(values, 0, 0, paramCount), ops.Slice(values, 0, paramCount, getSize(values))))
	v.logJoint = b.compileValues(total, ops.Grad(total, v.values.node))
	if err := v.logJoint.run(); err != nil {
		return err
	}

	objective := modelcheck.Model{
		Name: "Model.LogJoint", Objective: m.LogJoint, Params: m.Params, Latent: m.Latent, Values: start.getOutput(0),
	}
	if err := modelcheck.CheckLogJoint(objective); err != nil {
		return err
	}
	value := v.logJoint.getOutput(0)[0]
	if !validate.IsFinite(value) {
		return modelcheck.ExplainNonFinite(v.explainNonFinite(value), objective)
	}
	if i := slices.IndexFunc(v.logJoint.getOutput(1), isNonFinite); i >= 0 {
		err := fmt.Errorf("the derivative of the log joint in %s is not finite at its starting value %g",
			formatFlatElementName(v.inputs, i), v.values.data[i])
		return modelcheck.ExplainNonFinite(err, objective)
	}
	gradient := slices.Clone(v.logJoint.getOutput(1))
	for k, node := range v.inputs {
		hasGradient := slices.ContainsFunc(gradient[:getSize(node)], func(x float64) bool { return x != 0 })
		if gradient = gradient[getSize(node):]; hasGradient {
			continue
		}
		valueWithNaN, err := v.evaluateWith(k, math.NaN())
		if err != nil {
			return err
		}
		if valueWithNaN == value {
			return fmt.Errorf("Model.LogJoint does not depend on %q", node.Name())
		}
	}
	return nil
}

// evaluateWith returns the log joint with all the elements of input k set to x.
func (v startValidator) evaluateWith(k int, x float64) (float64, error) {
	elements := v.values.data[countElements(v.inputs[:k]):][:getSize(v.inputs[k])]
	defer copy(elements, slices.Clone(elements))
	for i := range elements {
		elements[i] = x
	}
	if err := v.logJoint.run(); err != nil {
		return 0, err
	}
	return v.logJoint.getOutput(0)[0], nil
}

// explainNonFinite names the likely cause of a log joint that is not finite.
func (v startValidator) explainNonFinite(value float64) error {
	const advice = "change its starting value, or give it a constraint such as Positive"
	problem := fmt.Sprintf("Model.LogJoint is %g at the start", value)
	var names []string
	for k, node := range v.inputs {
		changed, err := v.evaluateWith(k, 0.5)
		if err != nil {
			return err
		}
		if validate.IsFinite(changed) {
			return fmt.Errorf("%s because of %q: %s", problem, node.Name(), advice)
		}
		names = append(names, fmt.Sprintf("%q", node.Name()))
	}
	return fmt.Errorf("%s: check that the data are within the support, and the starting values of %s",
		problem, strings.Join(names, ", "))
}
