package collective

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A sharedError is an error that every rank already has, so PropagateError does not communicate it again.
type sharedError struct {
	error
	contextErr error // the element of contextErrors that it matches, or nil
}

func (s sharedError) Unwrap() error        { return s.error }
func (s sharedError) Is(target error) bool { return target == s.contextErr }

// contextErrors are the errors that errors.Is still matches on the ranks that receive them.
var contextErrors = []error{context.Canceled, context.DeadlineExceeded}

// markShared wraps an error that every rank has, or one of the group itself, after which no status check can succeed.
func markShared(err error) error {
	if err == nil {
		return nil
	}
	return sharedError{error: err}
}

// A rankStatus is the serialisable form of one rank's error.
type rankStatus struct {
	Failed            bool
	Message           string
	ContextErrorIndex int // in contextErrors, or −1
}

// PropagateError is the status check. It waits for all ranks, and gives each the error of the lowest rank with one.
// An error that came from a collective operation is returned immediately, because the other ranks have it too.
func (c *Communicator) PropagateError(err error) error {
	if c == nil || err != nil && errors.As(err, new(sharedError)) {
		return err
	}
	c.failureCount[0] = BoolToFloat(err != nil)
	if err := c.AllReduceUnchecked64(c.failureCount[:]); err != nil || c.failureCount[0] == 0 {
		return err
	}
	var local rankStatus
	if err != nil {
		local = rankStatus{true, err.Error(), slices.IndexFunc(contextErrors,
			func(e error) bool { return errors.Is(err, e) })}
	}
	statuses, gatherErr := gatherValues(c, local)
	if gatherErr != nil {
		return gatherErr
	}
	rank := slices.IndexFunc(statuses, func(s rankStatus) bool { return s.Failed })
	first, result := statuses[rank], sharedError{error: err}
	if local != first {
		result.error = errors.New(first.Message)
	}
	if first.ContextErrorIndex >= 0 {
		result.contextErr = contextErrors[first.ContextErrorIndex]
	} else if slices.ContainsFunc(statuses, func(s rankStatus) bool { return s != first }) {
		result.error = fmt.Errorf("rank %d: %w", rank, result.error)
	}
	return result
}

// PropagateOnReturn is PropagateError in a form to defer, in a function that all ranks call.
func (c *Communicator) PropagateOnReturn(err *error) {
	if c == nil {
		return
	}
	if r := recover(); r != nil {
		panic(r) // Waiting for the other ranks could deadlock, and hide the panic.
	}
	*err = c.PropagateError(*err)
}

// RunOnRoot runs action on rank 0 only, for example to write a file, and returns its error on all ranks.
func (c *Communicator) RunOnRoot(action func() error) error {
	if c.Rank() > 0 {
		return c.PropagateError(nil)
	}
	return c.PropagateError(action())
}
