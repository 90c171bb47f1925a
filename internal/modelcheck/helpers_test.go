package modelcheck_test

import (
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff"
	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/modelcheck"
)

type node = *gorgonia.Node

var must = gorgonia.Must

// rowCount is the number of observations, and of components or items where the two could be confused.
const rowCount = 12

// A builder makes inputs, and records their roles in its Model.
type builder struct {
	modelcheck.Model
	g *gorgonia.ExprGraph
}

func newBuilder() *builder {
	return &builder{Model: modelcheck.Model{Name: "the objective"}, g: gorgonia.NewGraph()}
}

// addData returns an input of ones, or the existing input of that name.
func (b *builder) addData(name string, shape ...int) node {
	if existing := b.g.ByName(name); len(existing) > 0 {
		return existing[0]
	}
	if len(shape) == 0 {
		return ops.Scalar(b.g, name, 1.0)
	}
	return ops.Input(b.g, name, tensor.Ones(tensor.Float64, shape...).Float64s(), shape...)
}

func (b *builder) addParam(name string, shape ...int) node {
	b.Params = append(b.Params, b.addData(name, shape...)).Set()
	return b.addData(name)
}

func (b *builder) addLatent(name string, shape ...int) node {
	b.Latent = append(b.Latent, b.addData(name, shape...)).Set()
	return b.addData(name)
}

func (b *builder) addFeed(name string, shape ...int) node {
	b.Feeds = append(b.Feeds, modelcheck.Feed{Input: b.addData(name, shape...)})
	return b.addData(name)
}

// takeByGroup gives each of rowCount observations the element of its group.
func (b *builder) takeByGroup(effects node) node {
	groups := make([]int, rowCount)
	for i := range groups {
		groups[i] = i % effects.Shape()[0]
	}
	return ops.Take(effects, ops.Const(b.g, groups), 0)
}

// A modelCase is an objective with a part of the expected error message, or "" if it must be accepted.
type modelCase struct {
	name, expected string
	build          func(b *builder) node
}

func runCases(t *testing.T, check func(modelcheck.Model) error, cases []modelCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			b := newBuilder()
			b.Objective = c.build(b)
			if _, err := autodiff.Compile(autodiff.Value(b.Objective)); err != nil {
				t.Fatal(err)
			}
			assertMessage(t, check(b.Model), c.expected)
		})
	}
}

func assertMessage(t *testing.T, err error, expected string) {
	t.Helper()
	if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
		t.Errorf("got the error %v, expected %q", err, expected)
	}
}
