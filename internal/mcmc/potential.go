package mcmc

import (
	"math"
	"slices"

	"github.com/sagd-go/sagd/internal/exec"
	"github.com/sagd-go/sagd/internal/ir"
	"github.com/sagd-go/sagd/internal/kernel"
)

// An evaluation is a potential for each row, and its gradient for each latent.
type evaluation struct {
	value    *ir.Node
	gradient []*ir.Node
}

func (e evaluation) listNodes() []*ir.Node { return append([]*ir.Node{e.value}, e.gradient...) }

// A potential is V, or βV + (1 − β)V₀ when annealing. It caches the terms separately, so changing β costs no gradient.
type potential struct {
	terms     []evaluation // V and then any V₀, as functions of the latents
	cache     []evaluation // variables for the values of the terms at Position
	evaluated bool         // whether cache is up to date
	beta      *ir.Node     // the inverse temperature β, when annealing
}

func newPotential(s *state, terms []*ir.Node) (p potential) {
	for _, v := range terms {
		p.terms = append(p.terms, evaluation{v, ir.Grad(v, s.latents...)})
		p.cache = append(p.cache, evaluation{s.newVariable("V", s.rowShape), newVariablesLike(s.Position, "∇V")})
	}
	return p
}

func newVariablesLike(nodes []*ir.Node, name string) []*ir.Node {
	return mapIndexed(nodes, func(_ int, x *ir.Node) *ir.Node { return x.ZerosLike(name) })
}

// Potential returns the variable that holds V for each row of each chain, after Evaluate or a checked step.
func (p *potential) Potential() *ir.Node { return p.cache[0].value }

// Gradient returns the variables that hold ∇V, after Evaluate or a checked step.
func (p *potential) Gradient() []*ir.Node { return p.cache[0].gradient }

// evaluateTerms returns each term at a position.
func (p *potential) evaluateTerms(l *layout, position []*ir.Node) (terms []evaluation) {
	for _, term := range p.terms {
		nodes := l.substitute(position, term.listNodes()...)
		terms = append(terms, evaluation{ir.Reshape(nodes[0], l.rowShape), nodes[1:]})
	}
	return terms
}

// temper combines values of the terms into the potential that the chain follows.
func (p *potential) temper(terms []evaluation) evaluation {
	if len(terms) == 1 {
		return terms[0]
	}
	target, base := terms[0].listNodes(), terms[1].listNodes()
	nodes := mapIndexed(target, func(i int, x *ir.Node) *ir.Node { return ir.Lerp(base[i], x, p.beta) })
	return evaluation{nodes[0], nodes[1:]}
}

// assignCache stores values of the terms in the rows where mask is not 0.
func (p *potential) assignCache(mask *ir.Node, terms []evaluation) (body []exec.Assign) {
	for t, term := range terms {
		body = append(body, assignRows(mask, p.cache[t].listNodes(), term.listNodes())...)
	}
	return body
}

// hasRestrictedDomain reports whether v may be undefined at some values of the latents, as their logarithm is.
// Otherwise v can only overflow, which a growing momentum predicts.
func hasRestrictedDomain(v *ir.Node, latents []*ir.Node) bool {
	varies := ir.Dependents(ir.TopologicalSort(v), latents...)
	isInfinite := func(n *ir.Node) bool { return n.Equals(math.Inf(1)) || n.Equals(math.Inf(-1)) }
	for n := range varies {
		switch {
		case n.Is(kernel.Div) && varies[n.Args[1]],
			n.Is(kernel.Select) && varies[n.Args[0]] && slices.ContainsFunc(n.Args, isInfinite),
			slices.ContainsFunc(partialFunctions, n.Is), n.Kind == ir.KindCustomCall:
			return true
		}
	}
	return false
}

// partialFunctions are undefined for some finite arguments.
var partialFunctions = []kernel.Op{
	kernel.Sqrt, kernel.Log, kernel.Log1p, kernel.Pow, kernel.Lgamma, kernel.Digamma, kernel.Trigamma, kernel.Polygamma,
}
