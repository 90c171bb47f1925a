package langevinsampler

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/lower"
)

var _ gorgonia.Solver = (*Sampler)(nil)

// A stepper converts the values and gradients that Step receives to the chain's unconstrained coordinates.
type stepper struct {
	supplied           []*ir.Node // the gradients passed to Step
	isLoaded           []bool     // by latent, during loadGradients
	position, gradient []*ir.Node // the nodes' values and the supplied gradients, in unconstrained coordinates
	unconstrainPlan    *exec.Plan // computes position and gradient
	lastWritten        [][]byte   // the values that the last Step wrote to the nodes
}

func newStepper(m *model) (_ *stepper, err error) {
	defer ir.Catch(&err)
	t := &stepper{isLoaded: make([]bool, len(m.latents)), lastWritten: make([][]byte, len(m.latents))}
	outputs, adjoints := []*ir.Node{m.logJacobian}, []*ir.Node{m.logJacobian.Full(-1)}
	nodeValues := map[*ir.Node]*ir.Node{}
	for i, x := range m.latents {
		t.supplied = append(t.supplied, x.ZerosLike("supplied"))
		outputs, adjoints = append(outputs, m.constrained[i]), append(adjoints, t.supplied[i])
		nodeValues[m.unconstrained[i]] = m.bounds[i].unconstrain(x)
	}
	var assignments []exec.Assign
	for i, g := range ir.Substitute(nodeValues, ir.Pullback(outputs, adjoints, m.unconstrained)...) {
		t.position, t.gradient = append(t.position, g.ZerosLike("ξ")), append(t.gradient, g.ZerosLike("∇V"))
		assignments = append(assignments, exec.Assign{Dst: t.position[i], Src: nodeValues[m.unconstrained[i]]},
			exec.Assign{Dst: t.gradient[i], Src: g})
	}
	if t.unconstrainPlan, err = exec.Compile(assignments...); err != nil {
		return nil, err
	}
	return t, nil
}

// Step takes one step, and writes the first chain's new state to the latent nodes. It makes the Sampler a
// gorgonia.Solver, for the loop
//
//	vm.RunAll(); sampler.Step(gorgonia.NodesToValueGrads(latent)); vm.Reset()
//
// in which the machine's cost is V. The model lists the latent nodes in any order. An entry that is not a node is
// matched by position, unless its Value is that of another latent.
//
// The first chain uses the supplied gradients, and starts from the nodes' values if the caller has changed them.
// Step evaluates V at the new position, so the nodes never hold a rejected proposal. The iterates equal those of Run,
// which is faster. After an error the nodes are unchanged.
func (s *Sampler) Step(model []gorgonia.ValueGrad) (err error) {
	defer func() { err = prefixError(err) }()
	if !s.isInitialised() {
		return errUninitialised
	}
	if s.stepper == nil {
		if s.stepper, err = newStepper(s.model); err != nil {
			return err
		}
	}
	ctx := context.Background()
	if err := s.loadGradients(model); err != nil {
		return err
	}
	if err := s.prepareSteps(ctx); err != nil {
		return err
	}
	if err := s.syncFromNodes(); err != nil {
		return err
	}
	if err := s.runSteps(ctx, 1, 0); err != nil {
		return err
	}
	s.writeToNodes()
	return nil
}

// loadGradients copies the gradient of each entry of model to stepper.supplied.
func (s *Sampler) loadGradients(model []gorgonia.ValueGrad) error {
	if len(model) != len(s.model.nodes) {
		return fmt.Errorf("the model passed to Step has %d values, but there are %d latents", len(model), len(s.model.nodes))
	}
	clear(s.stepper.isLoaded)
	for position, entry := range model {
		i := s.model.matchEntry(entry, position)
		if i < 0 || s.stepper.isLoaded[i] {
			return fmt.Errorf("value %d passed to Step is not among the latents, or repeats one", position)
		}
		s.stepper.isLoaded[i] = true
		gradient, err := entry.Grad()
		if name := s.model.latents[i].Name; err != nil {
			return fmt.Errorf("%s has no gradient: run a machine that differentiates V before Step: %w", name, err)
		} else if err := lower.Load(s.stepper.supplied[i], gradient); err != nil {
			return fmt.Errorf("the gradient of %s %w", name, err)
		}
	}
	return nil
}

// matchEntry returns the index of the latent that an entry of Step's model stands for, or −1.
func (m *model) matchEntry(entry gorgonia.ValueGrad, position int) int {
	if node, isNode := entry.(*gorgonia.Node); isNode {
		return m.findLatent(node)
	}
	if value := reflect.ValueOf(entry); entry == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return -1
	}
	if i := slices.IndexFunc(m.nodes, func(n *gorgonia.Node) bool { return n.Value() == entry.Value() }); i >= 0 {
		return i
	}
	return position
}

// syncFromNodes gives the first chain the supplied gradient, and the nodes' values if the caller has changed them.
// If only the chain has moved, as in a warm-up, the supplied gradient is stale and is ignored.
func (s *Sampler) syncFromNodes() error {
	t, isModified, isInSync := s.stepper, false, true
	if err := s.syncState(t.unconstrainPlan.Run()); err != nil {
		return err
	}
	for i, x := range s.model.latents {
		isModified = isModified || t.lastWritten[i] != nil && !bytes.Equal(t.lastWritten[i], x.Bytes())
		isInSync = isInSync && bytes.HasPrefix(s.state[i].Bytes(), x.Bytes())
	}
	if !isInSync {
		if !isModified {
			return nil
		}
		for i, x := range t.position {
			copy(s.chain.Position[i].Bytes(), x.Bytes())
		}
	}
	return s.chain.SetGradient(t.gradient)
}

// writeToNodes copies the first chain's state to the latent nodes. Like Gorgonia's solvers, it zeroes the gradients
// that a machine accumulates. Any other gradient may be shared with another node, and is not modified.
func (s *Sampler) writeToNodes() {
	for i, x := range s.model.latents {
		copy(x.Bytes(), s.state[i].Bytes())
		s.stepper.lastWritten[i] = append(s.stepper.lastWritten[i][:0], x.Bytes()...)
	}
	s.model.lowering.WriteBack(s.model.latents...)
	for _, n := range s.model.nodes {
		if !lower.OwnsGrad(n) {
			continue
		}
		if gradient, err := n.Grad(); err == nil {
			gorgonia.ZeroValue(gradient)
		}
	}
}
