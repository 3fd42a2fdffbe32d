package once

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
)

// Ahead yields what compute gives for each item, in order, while another core works towards it from the end.
// That core is idle when an edit leaves only one app to render.
func Ahead[T, U any](items []T, compute func(T) (U, error)) iter.Seq2[U, error] {
	const fewest = 8 // that pay for waking it
	return func(yield func(U, error) bool) {
		results := make([]func() (U, error), len(items))
		for i, item := range items {
			results[i] = sync.OnceValues(func() (U, error) { return compute(item) })
		}
		var ended atomic.Bool
		defer ended.Store(true)
		if len(items) >= fewest {
			go func() {
				defer func() { _ = recover() }() // the caller meets the same panic
				for _, result := range slices.Backward(results) {
					if ended.Load() {
						return
					}
					_, _ = result()
				}
			}()
		}
		for _, result := range results {
			if !yield(result()) {
				return
			}
		}
	}
}
