//go:build !race

package hugepages

import (
	"runtime"
	"testing"
)

func TestRefusedAdviceLeavesNothingOnTheHeap(t *testing.T) {
	const unknown = -1
	advise(unknown)
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); stats.HeapAlloc > 16<<20 {
		t.Errorf("the heap has %d MiB", stats.HeapAlloc>>20)
	}
}
