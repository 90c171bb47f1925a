package runs

import (
	"errors"
	"fmt"
	"os"

	"github.com/gofrs/flock"
)

// ErrLocked reports that a live process holds the lock of a directory.
var ErrLocked = errors.New("the directory is locked by a run that is still in progress")

// A Lock is an exclusive advisory lock on a directory's marker file. The operating system releases it when the process
// ends, even by SIGKILL. The zero Lock holds nothing.
type Lock struct{ file *flock.Flock }

// Release releases the lock, if it is held.
func (l Lock) Release() {
	if l.file != nil {
		l.file.Close()
	}
}

func (d Directory) newLock(createFlag int) Lock {
	return Lock{flock.New(d.Path(markerFile), flock.SetFlag(os.O_RDWR|createFlag), flock.SetPermissions(0o666))}
}

// Lock locks a directory that this process has just created. It waits, since another process's [OutputRoot.CheckIdle]
// may hold the lock for an instant.
func (d Directory) Lock() (Lock, error) {
	lock := d.newLock(os.O_CREATE)
	return lock, d.wrapLockError(lock.file.Lock())
}

// TryLock locks the directory of a previous run, or returns an error that wraps [ErrLocked].
func (d Directory) TryLock() (Lock, error) { return d.tryLock(os.O_CREATE) }

func (d Directory) tryLock(createFlag int) (Lock, error) {
	lock := d.newLock(createFlag)
	acquired, err := lock.file.TryLock()
	if err == nil && !acquired {
		err = ErrLocked
	}
	return lock, d.wrapLockError(err)
}

func (d Directory) wrapLockError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", d, err)
}

// CheckIdle returns an error that wraps [ErrLocked] if a directory that was created after oldest and before newest is
// locked. An empty oldest sets no lower bound.
func (root OutputRoot) CheckIdle(oldest, newest Directory) error {
	inRange := false
	for _, d := range root.listNewestFirst() {
		if d == oldest {
			break
		}
		if inRange {
			lock, err := d.tryLock(0)
			if lock.Release(); errors.Is(err, ErrLocked) {
				return err
			}
		}
		inRange = inRange || d == newest
	}
	return nil
}
