package emalgo

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
	"pgregory.net/rapid"
)

func TestComponentsAgreeWithGraphSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 40).Draw(t, "count")
		terms := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, count-1), 1, 3), 0, 30).Draw(t, "terms")
		label, _ := labelComponents(count, func(set []bool) error {
			for _, term := range terms {
				if slices.ContainsFunc(term, func(i int) bool { return set[i] }) {
					for _, i := range term {
						set[i] = true
					}
				}
			}
			return nil
		})

		g := simple.NewUndirectedGraph()
		for i := range count {
			g.AddNode(simple.Node(i))
		}
		for _, term := range terms {
			for _, i := range term {
				if i != term[0] {
					g.SetEdge(g.NewEdge(simple.Node(i), simple.Node(term[0])))
				}
			}
		}
		expected, l := topo.ConnectedComponents(g), newLayout(label)
		if l.groupCount != len(expected) {
			t.Fatalf("%d groups, expected %d", l.groupCount, len(expected))
		}
		for _, nodes := range expected {
			for _, n := range nodes {
				if i, j := int(n.ID()), int(nodes[0].ID()); l.getRow(i) != l.getRow(j) {
					t.Fatalf("%d and %d are joined, but in different rows", i, j)
				}
			}
		}
		slots := slices.Compact(slices.Sorted(slices.Values(l.slots)))
		if len(slots) != count || slots[count-1] >= l.rowCount*l.width {
			t.Fatalf("slots %v in %d rows of %d", l.slots, l.rowCount, l.width)
		}
	})
}

func TestTrustRegionStepIsOptimal(t *testing.T) {
	vectors := rapid.SliceOfN(rapid.Map(rapid.IntRange(-6, 6), func(i int) float64 { return float64(i) / 2 }), 3, 3)
	rapid.Check(t, func(t *rapid.T) {
		g, lambda, alternative := vectors.Draw(t, "g"), vectors.Draw(t, "lambda"), vectors.Draw(t, "rival")
		radius := rapid.Float64Range(0.01, 10).Draw(t, "radius")
		slices.Sort(lambda)
		floats.Scale(min(1, radius/floats.Norm(alternative, 2)), alternative)
		gain := func(s []float64) (sum float64) {
			for i := range s {
				sum += g[i]*s[i] - lambda[i]*s[i]*s[i]/2
			}
			return sum
		}
		s := solveTrustRegion(g, lambda, radius)
		if !(floats.Norm(s, 2) <= radius*(1+1e-9) && gain(s) >= gain(alternative)-1e-6) {
			t.Fatalf("step %v gains %g, and %v gains %g", s, gain(s), alternative, gain(alternative))
		}
	})
}
