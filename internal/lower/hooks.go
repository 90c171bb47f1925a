package lower

import (
	"math"
	"path"
	"reflect"
	"runtime"
	"slices"
	_ "unsafe" // for go:linkname

	"gorgonia.org/gorgonia"

	"github.com/sagd-go/sagd/internal/ir"
)

// Gorgonia passes the operands of each elementwise op to a list of stabilisation rewrites before it builds the node.
// Those lists are its only extension point at build time, and this file edits them once, at initialisation, so that:
//
//   - the two rewrites that corrupt their operand are replaced by equivalents that do not (rewrites.go);
//   - merged nodes are recorded before gorgonia.Grad erases the evidence (merge_log.go).
//
// gorgonia.UseNonStable would also remove the corruption, but it would remove the stable forms from every graph of
// the process, including those that still run on the TapeMachine.

type (
	unaryRewrite  = func(x *gorgonia.Node) (*gorgonia.Node, error)
	binaryRewrite = func(a, b *gorgonia.Node) (*gorgonia.Node, error)
)

// Both tables are keyed by operator code. In a version of Gorgonia that lacks them, they are nil.
var (
	//go:linkname unaryRewrites gorgonia.org/gorgonia.unaryOpStabilizationFns
	unaryRewrites map[byte][]unaryRewrite

	//go:linkname binaryRewrites gorgonia.org/gorgonia.binOpStabilizationFns
	binaryRewrites map[byte][]binaryRewrite
)

// errNoRewrite is Gorgonia's private error by which a rewrite reports that it does not apply.
var errNoRewrite error

func init() {
	if unaryRewrites == nil || binaryRewrites == nil || ir.Try(checkHookFields) != nil {
		return
	}
	for _, rewrites := range unaryRewrites {
		for i, rewrite := range rewrites {
			switch path.Base(runtime.FuncForPC(reflect.ValueOf(rewrite).Pointer()).Name()) {
			case "gorgonia.logStabilization":
				rewrites[i] = preserveOperand(rewrite)
			case "gorgonia.logSoftmaxStabilization":
				_, errNoRewrite = rewrite(gorgonia.NewConstant(0.0))
				rewrites[i] = rewriteLogOfSoftmax
			}
		}
	}
	if errNoRewrite == nil {
		return
	}
	for code := range byte(math.MaxUint8) {
		unaryRewrites[code] = slices.Insert(unaryRewrites[code], 0, observeUnary)
		binaryRewrites[code] = slices.Insert(binaryRewrites[code], 0, observeBinary)
	}
}

// checkHookFields Fails unless Gorgonia has every private field that the hooks use. They run inside Gorgonia's
// constructors, where a failure would be a panic.
func checkHookFields() {
	n, g := new(gorgonia.Node), new(gorgonia.ExprGraph)
	_, _, _, _ = childrenOf(n), nameOf(n), idOf(n), observedFlag(n)
	_, _, _, _, _ = parentsOf(g), constantsOf(g), indicesByID(g), nodesByHash(g), collisionsOf(g)
}

func observeUnary(x *gorgonia.Node) (*gorgonia.Node, error) {
	recordMerges(x.Graph(), x)
	return nil, errNoRewrite
}

func observeBinary(a, b *gorgonia.Node) (*gorgonia.Node, error) {
	for _, n := range [...]*gorgonia.Node{a, b} {
		if g := n.Graph(); g != nil {
			recordMerges(g, a, b)
			break
		}
	}
	return nil, errNoRewrite
}
