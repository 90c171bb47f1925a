// Package corrupt enumerates the damaged copies of stored data, for tests.
package corrupt

import (
	"fmt"
	"iter"
	"slices"
)

// Copies yields every single-bit flip and every truncation of data, each with its description.
func Copies(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for index := range data {
			if !yield(fmt.Sprintf("truncation to %d bytes", index), slices.Clone(data[:index])) {
				return
			}
			for bit := range 8 {
				flipped := slices.Clone(data)
				flipped[index] ^= 1 << bit
				if !yield(fmt.Sprintf("flip of bit %d in byte %d", bit, index), flipped) {
					return
				}
			}
		}
	}
}
