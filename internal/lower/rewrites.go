package lower

import (
	"fmt"
	"hash"
	"reflect"
	"slices"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// Of Gorgonia's eight stabilisation rewrites, six only build new nodes. This file has the replacements for the other
// two, which hooks.go installs. They keep the stable forms, and leave the operand of Log valid.

// preserveOperand wraps the rewrite of log(1 ± x) to log1p(±x). That rewrite returns the node 1 ± x to a pool although
// the caller may still use it, so it is given a proxy to free.
func preserveOperand(rewrite unaryRewrite) unaryRewrite {
	return func(operand *gorgonia.Node) (*gorgonia.Node, error) {
		if gorgoniaOpType(operand.Op()) != "elemBinOp" {
			return nil, errNoRewrite
		}
		proxy := new(gorgonia.Node)
		gorgonia.WithOp(operand.Op())(proxy)
		gorgonia.WithChildren(children(operand))(proxy)
		gorgonia.In(operand.Graph())(proxy)
		*idOf(proxy) = -1 // not a member of the graph
		result, err := rewrite(proxy)
		if err == nil {
			removeIfUnused(operand)
		}
		return result, err
	}
}

// removeIfUnused removes n from its graph if it has no parent, since the LispMachine refuses a second root.
// The node stays valid, and Gorgonia adds it again if an op is applied to it.
func removeIfUnused(n *gorgonia.Node) {
	g := n.Graph()
	parents := *parentsOf(g)
	if list, inGraph := parents[n]; !inGraph || len(list) > 0 {
		return
	}
	for _, child := range children(n) {
		parents[child] = slices.DeleteFunc(parents[child], func(parent *gorgonia.Node) bool { return parent == n })
	}
	g.RemoveNode(n)
	clear(*indicesByID(g)) // a cache that RemoveNode leaves stale
	*observedFlag(n) = false
}

// rewriteLogOfSoftmax builds log p, or log p + log y for log(p ⊙ y), where p is a SoftMax.
// Gorgonia's version turns p itself into a LogSoftMax.
func rewriteLogOfSoftmax(operand *gorgonia.Node) (*gorgonia.Node, error) {
	if isSoftmax(operand) {
		logOp := reflect.New(privateOp(operand).Type())
		logOp.Elem().Set(privateOp(operand))
		*fieldPointer[bool](logOp.Elem(), "isLog") = true
		return gorgonia.ApplyOp(logOfSoftmaxOp{logOp.Interface().(differentiableOp)}, children(operand)[0], operand)
	}
	factors := matchOpChain(operand, "⊙")
	if !slices.ContainsFunc(factors, isSoftmax) {
		return nil, errNoRewrite
	}
	left, err := gorgonia.Log(factors[0])
	if err != nil {
		return nil, err
	}
	right, err := gorgonia.Log(factors[1])
	if err != nil {
		return nil, err
	}
	return gorgonia.Add(left, right)
}

func isSoftmax(n *gorgonia.Node) bool {
	return gorgoniaOpType(n.Op()) == "softmaxOp" && !*fieldPointer[bool](privateOp(n), "isLog")
}

// A differentiableOp has derivatives on both of Gorgonia's machines.
type differentiableOp interface {
	gorgonia.SDOp
	gorgonia.ADOp
}

// A logOfSoftmaxOp is Gorgonia's LogSoftMax op under a hash that differs from that of SoftMax. Its children are the
// logits and their SoftMax. Gorgonia's machines use only the first; the second keeps the SoftMax from being a root.
type logOfSoftmaxOp struct{ differentiableOp }

func (logOfSoftmaxOp) Arity() int         { return 2 }
func (logOfSoftmaxOp) DiffWRT(int) []bool { return []bool{true, false} }

func (logOfSoftmaxOp) Type() hm.Type {
	t := hm.TypeVariable('a')
	return hm.NewFnType(t, t, t)
}

func (o logOfSoftmaxOp) InferShape(shapes ...gorgonia.DimSizer) (tensor.Shape, error) {
	return o.differentiableOp.InferShape(shapes[0])
}

func (o logOfSoftmaxOp) Do(values ...gorgonia.Value) (gorgonia.Value, error) {
	return o.differentiableOp.Do(values[0])
}

func (o logOfSoftmaxOp) DoDiff(ctx gorgonia.ExecutionContext, inputs gorgonia.Nodes, output *gorgonia.Node) error {
	return o.differentiableOp.DoDiff(ctx, inputs[:1], output)
}

func (o logOfSoftmaxOp) SymDiff(inputs gorgonia.Nodes, output, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	grads, err := o.differentiableOp.SymDiff(inputs[:1], output, grad)
	return append(grads, nil), err
}

func (o logOfSoftmaxOp) WriteHash(h hash.Hash) { fmt.Fprint(h, "log of ", o.String()) }

func (o logOfSoftmaxOp) Hashcode() uint32 { return computeOpHash(o) }
