// Package hugepages, when imported, has Linux back the first of the heap with huge pages, which many kernels give only when
// asked. Touching that memory for the first time, 4 KiB at once, is otherwise a third of a short run.
package hugepages
