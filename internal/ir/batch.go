package ir

// Batch vectorises the roots over a new first axis of length count, like JAX's vmap. In slice i, each key of
// replacements is replaced by slice i of its value.
//
// The slices share their noise, unless replacements maps the noise key to its BatchedKey.
func Batch(count int, replacements map[*Node]*Node, roots ...*Node) []*Node {
	for old, n := range replacements {
		if old.Type != n.Type || !n.Shape.Equal(old.Shape.PrependAxis(count)) {
			Fail("%v of shape %v is not a batch of %d of %v of shape %v", n.Type, n.Shape, count, old.Type, old.Shape)
		}
	}
	return rewriteDependents(replacements, roots,
		func(n *Node) *Node { return Expand(n, n.Shape.PrependAxis(count)) },
		func(n *Node, args []*Node) *Node { return batchNode(n, count, args) })
}

// BatchedKey is the replacement for a noise key that gives each slice of a Batch independent draws.
func BatchedKey(key *Node, count int) *Node { return Expand(key, key.Shape.PrependAxis(count)) }

// batchNode is the batching rule of n, for args that all have the batch axis. A shared argument is broadcast along that
// axis, which is free because builders strip broadcasts.
func batchNode(n *Node, count int, args []*Node) *Node {
	batched := *n
	batched.Shape = n.Shape.PrependAxis(count)
	switch n.Kind {
	case KindMap, KindReduce:
		for i, a := range args {
			args[i] = Reshape(a, a.Shape[1:].PadRank(len(n.Shape)).PrependAxis(count))
		}
	case KindView:
		batched.Layouts = []Layout{n.Layouts[0].prependBatchAxis(count, n.Args[0].Shape.Size())}
	case KindEmbed:
		batched.Layouts = nil
		for _, l := range n.Layouts {
			batched.Layouts = append(batched.Layouts, l.prependBatchAxis(count, n.Shape.Size()))
		}
	case KindGather, KindScatter:
		batched.Axis++
	case KindNoise:
		args[0] = stripBroadcast(args[0])
	case KindCustomCall:
		return batchCustomCall(n, count, args)
	}
	return rebuildNode(&batched, args)
}
