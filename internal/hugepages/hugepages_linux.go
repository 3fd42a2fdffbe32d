//go:build !race

package hugepages

import (
	"runtime"
	"syscall"
)

// With so few imports, this comes before the libraries' own start-up.
func init() { advise(syscall.MADV_HUGEPAGE) }

// Go has no such setting, so a block is allocated, advised and freed untouched. It is freed even if the kernel has no huge pages,
// or it would count against --max-memory.
func advise(advice int) {
	const size = 256 << 20
	_ = syscall.Madvise(make([]byte, size), advice)
	runtime.GC()
}
