// Package modelcheck finds modelling errors in graphs that are valid tensor programs.
//
// The structural checks run once, when a solver, sampler or fit is constructed, in time linear in the number of nodes.
// They accept a graph whose intent is ambiguous, and one that cannot be lowered, which the caller's own lowering
// reports. ExplainNonFinite runs only after a failure.
package modelcheck

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

// A Model is an objective with the roles of its inputs. Inputs that are in neither Params nor Latent are data.
type Model struct {
	Name      string         // starts each error message, as in "solvers: Problem.Cost"
	Objective *gorgonia.Node // a tensor is treated as the sum of its elements
	Params    gorgonia.Nodes
	Latent    gorgonia.Nodes

	Feeds   []Feed
	Weights []float64 // of the examples of the Feeds, or nil; an example of weight 0 is never evaluated

	// Values holds the elements of Params and then of Latent, if they differ from the nodes' own values.
	Values []float64
}

// A Feed supplies an input with batches of examples, which lie along the first axis.
type Feed struct {
	Input    *gorgonia.Node
	Examples *tensor.Dense
}

// CheckCost returns an error if the objective compares every element of a response with every element of its predictor.
func CheckCost(m Model) error { return runChecks(m, (*graph).checkOuterBroadcast) }

// CheckPotential is CheckCost for a log-density of the latent variables, or its negative. It also returns an error if
// the terms that depend on them are averaged, or if one of their densities is repeated.
func CheckPotential(m Model) error {
	return runChecks(m, (*graph).checkOuterBroadcast, (*graph).checkMean,
		func(g *graph) error { return g.checkRepeatedDensity(g.latent) })
}

// CheckLogJoint is CheckPotential for an objective that is also maximised over the parameters,
// so that a repeated density of the parameters alone is an error too.
func CheckLogJoint(m Model) error {
	return runChecks(m, (*graph).checkOuterBroadcast, (*graph).checkMean,
		func(g *graph) error { return g.checkRepeatedDensity(g.latent | g.params) })
}

func runChecks(m Model, checks ...func(*graph) error) error {
	var checkErr error
	_ = ir.Try(func() { // The caller's lowering reports an invalid graph.
		g := newGraph(m)
		for i := 0; i < len(checks) && checkErr == nil; i++ {
			checkErr = checks[i](g)
		}
	})
	if checkErr != nil {
		return fmt.Errorf("%s %w", m.Name, checkErr)
	}
	return nil
}
