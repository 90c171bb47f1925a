package collective

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sagd-go/sagd/workers"
)

// A sumOnlyGroup hides AllGather, as a user's wrapper does.
type sumOnlyGroup struct{ workers.Group }

func TestGatherPreservesEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 4).Draw(t, "values")
		isWrapped := rapid.SliceOfN(rapid.Bool(), len(values), len(values)).Draw(t, "isWrapped")
		err := workers.Local(len(values), func(g workers.Group) error {
			if isWrapped[g.Rank()] {
				g = sumOnlyGroup{g}
			}
			gathered, err := AllGather(NewCommunicator(g), values[g.Rank()])
			if err == nil && !slices.EqualFunc(gathered, values, bytes.Equal) {
				err = fmt.Errorf("rank %d gathered %v", g.Rank(), gathered)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

// A countingGroup counts the elements that pass through Sum64.
type countingGroup struct {
	workers.Group
	allGatherer
	elementCount int
}

func (g *countingGroup) Sum64(x []float64) error {
	g.elementCount += len(x)
	return g.Group.Sum64(x)
}

func TestGatherSumsOnlyCountsWhenGroupHasAllGather(t *testing.T) {
	const rankCount = 3
	err := workers.Local(rankCount, func(g workers.Group) error {
		counter := &countingGroup{Group: g, allGatherer: g.(allGatherer)}
		_, err := AllGather(NewCommunicator(counter), make([]byte, 1000))
		if expected := rankCount + 2; counter.elementCount != expected {
			t.Errorf("%d elements were summed, expected %d", counter.elementCount, expected)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestErrorPropagatesFromEveryCollective(t *testing.T) {
	for name, operation := range map[string]func(*Communicator) error{
		"Sum":   func(t *Communicator) error { return t.AllReduce(make([]float64, 7)) },
		"Any":   func(t *Communicator) error { _, err := t.AllReduceOr(true); return err },
		"First": func(t *Communicator) error { _, err := Broadcast(t, "text"); return err },
		"Alone": func(t *Communicator) error { return t.RunOnRoot(func() error { return nil }) },
	} {
		for cause, expected := range map[error]string{
			errors.New("disk full"): "rank 1: disk full", context.Canceled: "context canceled",
		} {
			_ = workers.Local(3, func(g workers.Group) error {
				team, err := NewCommunicator(g), cause
				if g.Rank() != 1 {
					err = operation(team)
				}
				err = team.PropagateError(err)
				if err == nil || err.Error() != expected || errors.Is(err, context.Canceled) != errors.Is(cause, context.Canceled) {
					t.Errorf("%s: rank %d has error %v, expected %s", name, g.Rank(), err, expected)
				}
				if sum, err := team.AllReduceScalar(1); sum != 3 {
					t.Errorf("%s: afterwards the sum is %v, with %v", name, sum, err)
				}
				return nil
			})
		}
	}
}
