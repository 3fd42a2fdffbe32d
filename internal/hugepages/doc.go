// Package hugepages has Linux back the first of the heap with huge pages, which many kernels give only when asked.
// Touching that memory for the first time, 4 KiB at once, is otherwise a third of a short run. Importing it is enough.
package hugepages
