//go:build unix

package kernel

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocateWithGuardPages returns at least n bytes, between two pages that fault when touched.
func allocateWithGuardPages(n int) []byte {
	page := os.Getpagesize()
	n = ceilDiv(n, page) * page
	all, err := unix.Mmap(-1, 0, n+2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		err = errors.Join(unix.Mprotect(all[:page], unix.PROT_NONE), unix.Mprotect(all[page+n:], unix.PROT_NONE))
	}
	if err != nil {
		panic(err)
	}
	return all[page : page+n]
}
