//go:build !unix

package kernel

// allocateWithGuardPages has no guard pages on this platform, where only the guard values detect overruns.
func allocateWithGuardPages(n int) []byte { return make([]byte, n) }
