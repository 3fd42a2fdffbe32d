//go:build !race

package main

import (
	"runtime"
	"syscall"
)

// useHugePages has the next size bytes of the heap backed by huge pages, which many kernels give only when asked. Touching that
// memory for the first time, 4 KiB at once, is otherwise a third of a short run. Go has no such setting, so a block is
// allocated, advised and freed untouched.
func useHugePages(size int) {
	if syscall.Madvise(make([]byte, size), syscall.MADV_HUGEPAGE) == nil {
		runtime.GC()
	}
}
