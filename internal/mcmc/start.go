package mcmc

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// buildStartPoints returns an initial position for each chain. Each call creates new noise streams.
func (h *hamiltonian) buildStartPoints(start []*ir.Node) []*ir.Node {
	points := mapIndexed(h.latents, func(i int, x *ir.Node) *ir.Node {
		return ir.Expand(cmp.Or(getOptional(start, i), x), x.Shape)
	})
	if h.chainCount == 0 {
		return points
	}
	shared := ir.TopologicalSort(h.settings.Potential)
	perChainNoise := map[*ir.Node]*ir.Node{}
	for _, n := range ir.TopologicalSort(points...) {
		if n.Kind == ir.KindNoise && !slices.Contains(shared, n) {
			perChainNoise[n] = ir.Noise(n.Op, n.Type, h.addChainAxis(n.Shape), h.key)
		}
	}
	return ir.Batch(h.chainCount, perChainNoise, points...)
}

// buildStart returns a routine that moves the chain to the points, draws its momentum and validates Config.Scale.
func (h *hamiltonian) buildStart(t transition, points []*ir.Node) routine {
	momentum := h.noise
	if h.settings.ZeroMomentum {
		momentum = slices.Repeat([]*ir.Node{h.stepSize.Const(0)}, len(points))
	}
	body := slices.Concat(t.buildInitialisation(), assignEach(h.Position, points), assignEach(h.momentum, momentum))
	isInvalid := make([]*ir.Node, len(h.settings.Scale))
	for i, scale := range h.settings.Scale {
		if isInvalid[i] = h.newVariable("invalid scale", nil); scale != nil {
			body = append(body, assign(isInvalid[i], reduceMaxAll(ir.Sub(scale.Const(1), ir.IsFinite(ir.Log(scale))))))
		}
	}
	run := h.program.add(body...)
	return func() error {
		h.key.Advance()
		h.kickFraction.Set(0, 0.5)
		h.Started, h.evaluated, h.momentumLimit = false, false, 0
		if err := run(); err != nil {
			return err
		}
		if i := slices.IndexFunc(isInvalid, func(flag *ir.Node) bool { return flag.At(0) != 0 }); i >= 0 {
			return fmt.Errorf("the scale of %s must be positive and finite", h.Position[i].Name)
		}
		h.Started, h.midStep = true, t.startsMidStep()
		return nil
	}
}

// buildReinitialisation returns a routine that moves to the points each row whose cached V or ∇V is not finite.
func (h *hamiltonian) buildReinitialisation(points []*ir.Node) routine {
	sum := h.Potential()
	for _, g := range h.Gradient() {
		sum = ir.Add(sum, h.reduceRows(ir.Sum, g))
	}
	isInvalid := ir.Sub(sum.Const(1), ir.IsFinite(sum))
	count := assign(h.divergenceCount, ir.Add(h.divergenceCount, isInvalid))
	return h.program.add(append(assignRows(isInvalid, h.Position, points), count)...)
}
