package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	_ "render-ci/internal/hugepages"
	"render-ci/internal/model"
	"render-ci/internal/report"
)

// defaultMaxMemory, in MiB, is several times what the largest real repositories need.
const defaultMaxMemory = 4096

// manageMemory trades a little memory for time, and ends the run with a message if it needs more
// than limit MiB. A template can allocate without end and cannot be stopped alone; without this,
// the system would kill the process and say nothing. Files are replaced atomically, so ending here is safe.
func (s *session) manageMemory(limit int) {
	const (
		interval = 20 * time.Millisecond
		// Parsing makes much garbage and keeps little. Collecting it at each doubling of a small heap would take a third of a run.
		slack = 160 << 20
		// Stacks double, and Go crashes when one would pass its own limit. With that raised, this is the last size.
		largestStack = 1 << 30
	)
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
	}
	_, tunedByUser := os.LookupEnv("GOGC")
	percent := 0
	adjust := func() {
		metrics.Read(samples)
		live, objects, stacks := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()
		switch {
		case stacks >= largestStack:
			s.abort("the run recurses without end", "look for a Jsonnet or template value that contains itself")
		case (objects+stacks)>>20 > uint64(limit):
			s.abort(fmt.Sprintf("the run needs more than %d MiB of memory", limit),
				"look for a template or a Jsonnet program that builds text without end, or lower --jobs, or raise --max-memory")
		}
		const smallestHeap = 4 << 20 // Go's floor, which it scales by the percentage too
		if wanted := int(max(50, 100*slack/max(live, smallestHeap))); wanted != percent && !tunedByUser {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
	debug.SetMaxStack(largestStack)
	debug.SetMemoryLimit(int64(limit) << 20 * 3 / 4) // garbage alone must not reach the limit
	adjust()
	go func() {
		for range time.Tick(interval) {
			adjust()
		}
	}()
}

func (s *session) abort(message, fix string) {
	report.Problems(s.terminal(s.stderr), "error", []model.Problem{{Message: message + s.progress.last(), Fix: fix}})
	os.Exit(int(model.Broken))
}
