// Package collective implements reductions, gathers, broadcasts and error propagation on a workers.Group.
//
// Each operation starts with a status check, which is an all-reduce of one failure flag. A rank that has failed joins
// the next status check through PropagateError, whichever operation the others have reached, so all ranks return
// its error.
package collective

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/sagd-go/sagd/internal/groupcheck"
	"github.com/sagd-go/sagd/workers"
)

// A Communicator connects two or more ranks. A nil one is a single process, for which every operation is trivial.
type Communicator struct {
	group        workers.Group
	failureCount [1]float64 // the buffer of the status check
	scratch      []float64  // one element per rank
}

// NewCommunicator returns the communicator of a group. If the group is invalid, every operation returns the reason.
func NewCommunicator(g workers.Group) *Communicator {
	if g == nil {
		return nil
	}
	if err := groupcheck.Validate(g); err != nil {
		g = invalidGroup{err}
	} else if g.Size() == 1 {
		return nil
	}
	return &Communicator{group: g, scratch: make([]float64, g.Size())}
}

// An invalidGroup replaces a group whose methods cannot be called.
type invalidGroup struct{ err error }

func (invalidGroup) Rank() int               { return 0 }
func (invalidGroup) Size() int               { return 1 }
func (g invalidGroup) Sum32([]float32) error { return g.err }
func (g invalidGroup) Sum64([]float64) error { return g.err }

// Rank returns the index of this process, from 0.
func (c *Communicator) Rank() int {
	if c == nil {
		return 0
	}
	return c.group.Rank()
}

// Size returns the number of ranks.
func (c *Communicator) Size() int {
	if c == nil {
		return 1
	}
	return c.group.Size()
}

// DeriveSeed derives an independent seed for each rank. Rank 0 keeps seed, and so matches a single process.
func (c *Communicator) DeriveSeed(seed uint64) uint64 {
	if c.Rank() == 0 {
		return seed
	}
	return rand.NewPCG(seed, ^uint64(c.Rank())).Uint64()
}

// AllReduce replaces each element by its sum over the ranks.
func (c *Communicator) AllReduce(x []float64) error {
	if err := c.PropagateError(nil); c == nil || err != nil {
		return err
	}
	return c.AllReduceUnchecked64(x)
}

// AllReduceUnchecked32 is an all-reduce without the status check, for callers that know that every rank reaches it.
func (c *Communicator) AllReduceUnchecked32(x []float32) error { return markShared(c.group.Sum32(x)) }

// AllReduceUnchecked64 is AllReduceUnchecked32 in double precision.
func (c *Communicator) AllReduceUnchecked64(x []float64) error { return markShared(c.group.Sum64(x)) }

// AllReduceScalar returns the sum of x over the ranks.
func (c *Communicator) AllReduceScalar(x float64) (float64, error) {
	if c == nil {
		return x, nil
	}
	c.scratch[0] = x
	err := c.AllReduce(c.scratch[:1])
	return c.scratch[0], err
}

// AllReduceMinMax returns the minimum and maximum of x over the ranks, or NaN if any x is NaN.
func (c *Communicator) AllReduceMinMax(x float64) (minimum, maximum float64, err error) {
	if c == nil {
		return x, x, nil
	}
	clear(c.scratch)
	c.scratch[c.Rank()] = x
	err = c.AllReduce(c.scratch)
	return slices.Min(c.scratch), slices.Max(c.scratch), err
}

// AllReduceOr reports whether the condition holds on any rank.
func (c *Communicator) AllReduceOr(condition bool) (bool, error) {
	count, err := c.AllReduceScalar(BoolToFloat(condition))
	return count > 0, err
}

// BoolToFloat is 1 for true and 0 for false.
func BoolToFloat(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// CheckEqual returns an error that names subject unless description is equal on all ranks.
func (c *Communicator) CheckEqual(subject, description string) error {
	descriptions, err := AllGather(c, description)
	if err != nil {
		return err
	}
	if r := slices.IndexFunc(descriptions, func(d string) bool { return d != descriptions[0] }); r >= 0 {
		return markShared(fmt.Errorf("all ranks need the same %s, but rank 0 has %s and rank %d has %s",
			subject, descriptions[0], r, descriptions[r]))
	}
	return nil
}
