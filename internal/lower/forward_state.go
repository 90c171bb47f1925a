package lower

import (
	"bytes"
	"slices"
	"unsafe"

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// A forwardCall is one application of a custom op, which may keep state from its Do for its backward pass.
// Batching and ops.Call apply one op several times, so that state can belong to another application.
type forwardCall struct {
	op     *customOp
	args   []*ir.Node
	result *ir.Node
}

// applyAfter applies f, a part of the backward pass, to args, and gives the result the type and shape of like.
// It runs after the forward call, and repeats that call first if the op has since been given other arguments.
func (c *forwardCall) applyAfter(f ir.CustomCall, prototype *ir.Node, args ...*ir.Node) *ir.Node {
	do, argCount := f.Do, len(args)
	f.Do = func(dst unsafe.Pointer, data []unsafe.Pointer) error {
		if forwardData := data[argCount:]; !c.op.wasLastCalledWith(forwardData) {
			if err := c.op.callDo(forwardData, func(gorgonia.Value, []gorgonia.Value) error { return nil }); err != nil {
				return err
			}
		}
		return do(dst, data)
	}
	return f.Apply(prototype.Type, prototype.Shape, slices.Concat(args, c.args, []*ir.Node{c.result})...)
}

func (u *customOp) wasLastCalledWith(data []unsafe.Pointer) bool {
	rest, matches := u.lastArgs, true
	for i := 0; matches && i < len(u.args); i++ {
		rest, matches = bytes.CutPrefix(rest, viewAt(data[i], u.args[i]).Bytes())
	}
	return matches
}
