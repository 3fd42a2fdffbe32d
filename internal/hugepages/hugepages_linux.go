//go:build !race

package hugepages

import (
	"runtime"
	"syscall"
)

// Go has no such setting, so a block is allocated, advised and freed untouched. With so few imports, that comes before the
// libraries' own start-up.
func init() {
	const size = 256 << 20
	if syscall.Madvise(make([]byte, size), syscall.MADV_HUGEPAGE) == nil {
		runtime.GC()
	}
}
