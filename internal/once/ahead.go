package once

import (
	"iter"
	"slices"
	"sync"
)

// Ahead yields each item, in order, with a way to what compute gives for it, while another core works on the next ones.
// That core is idle when an edit leaves only one app to render.
func Ahead[T, U any](items []T, compute func(T) (U, error)) iter.Seq2[T, func() (U, error)] {
	const (
		fewest = 8   // that pay for waking it
		most   = 256 // that are wasted if the caller stops, as it does at a limit
	)
	return func(yield func(T, func() (U, error)) bool) {
		for chunk := range slices.Chunk(items, most) {
			results := make([]func() (U, error), len(chunk))
			for i, item := range chunk {
				results[i] = sync.OnceValues(func() (U, error) { return compute(item) })
			}
			if len(chunk) >= fewest {
				go func() {
					defer func() { _ = recover() }() // the caller meets the same panic
					for _, result := range slices.Backward(results) {
						_, _ = result()
					}
				}()
			}
			for i, item := range chunk {
				if !yield(item, results[i]) {
					return
				}
			}
		}
	}
}
