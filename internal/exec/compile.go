package exec

import (
	"maps"
	"runtime"
	"slices"

	"github.com/sagd-go/sagd/internal/ir"
)

// compile builds one Loop per spec over shared arenas. Body 0 of loop i reuses the hoisted invariants of loop i−1.
func compile(hoist bool, specs ...LoopSpec) (loops []*Loop, err error) {
	defer ir.Catch(&err)
	var roots []*ir.Node
	for _, spec := range specs {
		for _, body := range spec.Bodies {
			validateBody(body)
		}
		roots = append(roots, spec.listRoots()...)
	}
	m := newMemory(ir.TopologicalSort(roots...))

	var inheritedInvariants map[*ir.Node]*translator
	translators := make([][]*translator, len(specs)) // for each Loop: the preheader, then the bodies
	for i, spec := range specs {
		preheader, hoistedBy := newTranslator(m, roots), map[*ir.Node]*translator{}
		if hoist {
			for _, n := range spec.loopInvariantNodes() {
				hoistedBy[n] = preheader
			}
		}
		translators[i] = []*translator{preheader}
		for b, body := range spec.Bodies {
			t := newTranslator(m, listSources(body))
			if t.hoistedBy = hoistedBy; b == 0 && inheritedInvariants != nil {
				t.hoistedBy = inheritedInvariants
				maps.Copy(t.hoistedBy, hoistedBy) // prefer this loop's preheader, which runs less often
			}
			t.translateAssignments(body)
			translators[i] = append(translators[i], t)
		}
		inheritedInvariants = hoistedBy
	}

	e := &emitter{memory: m, scratch: &workerScratch{maxWorkers: runtime.GOMAXPROCS(0)}}
	for _, ts := range translators {
		l := &Loop{variables: m.variables, preheader: e.emitRoutine(ts[0])}
		for _, t := range ts[1:] {
			l.bodies = append(l.bodies, e.emitRoutine(t))
		}
		loops = append(loops, l)
	}
	bases := m.allocate()
	for _, l := range loops {
		l.bases = bases
	}
	e.scratch.allocate()
	return loops, nil
}

func (d LoopSpec) listRoots() (nodes []*ir.Node) {
	for _, a := range slices.Concat(d.Bodies...) {
		nodes = append(nodes, a.Src, a.Dst)
	}
	return nodes
}

// loopInvariantNodes lists the Nodes that do not change between the runs of the Loop.
func (d LoopSpec) loopInvariantNodes() []*ir.Node {
	varying := slices.Clone(d.Varying)
	for _, a := range slices.Concat(d.Bodies...) {
		varying = append(varying, a.Dst)
	}
	order := ir.TopologicalSort(d.listRoots()...)
	varies := ir.Dependents(order, varying...)
	return slices.DeleteFunc(order, func(n *ir.Node) bool { return varies[n] })
}

func listSources(body []Assign) (nodes []*ir.Node) {
	for _, a := range body {
		nodes = append(nodes, a.Src)
	}
	return nodes
}

func validateBody(body []Assign) {
	assigned := map[*ir.Node]bool{}
	for _, a := range body {
		switch {
		case a.Dst.Kind != ir.KindVar:
			ir.Fail("only a variable can be assigned to")
		case a.Dst.Type != a.Src.Type || !a.Dst.Shape.Equal(a.Src.Shape):
			ir.Fail("%v of shape %v cannot be assigned to %s, which is %v of shape %v",
				a.Src.Type, a.Src.Shape, a.Dst.Name, a.Dst.Type, a.Dst.Shape)
		case assigned[a.Dst]:
			ir.Fail("%s is assigned twice", a.Dst.Name)
		}
		assigned[a.Dst] = true
	}
}
