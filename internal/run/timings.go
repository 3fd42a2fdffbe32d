package run

import (
	"slices"
	"time"

	"render-ci/internal/pipeline/job"
	"render-ci/internal/run/rendercache"
)

// Timing says where one app's time went.
type Timing struct {
	Environment, App string
	Cached           bool
	Total, Policy    time.Duration
	job.Timings
	// NotStored says why the cache did not take the app, so that the next run will render it too.
	NotStored string

	key rendercache.Key
}

// Timings returns the time of every app so far, the slowest first.
func (p *Project) Timings() []Timing {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, timing := range p.timings {
		if !p.cache.Declined(timing.key) {
			p.timings[i].NotStored = ""
		}
	}
	return slices.SortedFunc(slices.Values(p.timings), func(a, b Timing) int { return int(b.Total - a.Total) })
}

func (p *Project) record(timing *Timing, start time.Time) {
	timing.Total = time.Since(start)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.timings = append(p.timings, *timing)
}
