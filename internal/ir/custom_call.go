package ir

import "unsafe"

// A CustomCall is an op that is computed by a Go function, and is opaque to the compiler.
type CustomCall struct {
	// Do writes the result to dst. All the tensors are contiguous. It must not modify or retain args.
	Do func(dst unsafe.Pointer, args []unsafe.Pointer) error

	// Pullback returns the adjoint of each of args, or nil for one that has none, given the adjoint grad of the result. It
	// may Fail.
	Pullback func(args []*Node, result, grad *Node) []*Node
}

// Apply returns the node, of type t and the given shape, that calls f on args. There must be at least one.
func (f *CustomCall) Apply(t Type, shape Shape, args ...*Node) *Node {
	return args[0].Graph.intern(Node{Kind: KindCustomCall, Type: t, Shape: shape, Args: args, CustomCall: f})
}

// batchCustomCall is the batching rule of a custom call: a loop over the count slices of args, all of which are
// batched.
func batchCustomCall(n *Node, count int, args []*Node) *Node {
	sliceAddress := func(base unsafe.Pointer, prototype *Node, i int) unsafe.Pointer {
		return unsafe.Add(base, i*prototype.Shape.Size()*prototype.Type.Size())
	}
	f := &CustomCall{
		Do: func(dst unsafe.Pointer, batchedArgs []unsafe.Pointer) error {
			unbatched := make([]unsafe.Pointer, len(batchedArgs))
			for i := range count {
				for j, a := range n.Args {
					unbatched[j] = sliceAddress(batchedArgs[j], a, i)
				}
				if err := n.CustomCall.Do(sliceAddress(dst, n, i), unbatched); err != nil {
					return err
				}
			}
			return nil
		},
		Pullback: func(args []*Node, result, grad *Node) []*Node {
			replacements := map[*Node]*Node{}
			newPlaceholder := func(batched *Node) *Node {
				v := n.Graph.Input("", batched.Type, batched.Shape[1:])
				replacements[v] = batched
				return v
			}
			unbatched := make([]*Node, len(args))
			for i, a := range args {
				unbatched[i] = newPlaceholder(a)
			}
			grads := n.CustomCall.Pullback(unbatched, newPlaceholder(result), newPlaceholder(grad))
			for i, g := range grads {
				if g != nil {
					grads[i] = Batch(count, replacements, g)[0]
				}
			}
			return grads
		},
	}
	return f.Apply(n.Type, n.Shape.PrependAxis(count), args...)
}
