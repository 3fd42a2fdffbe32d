package helm

import (
	"fmt"
	"strings"
)

// WithSubcharts has an engine settle which of a release's subcharts are enabled, and what they import. Helm copies all the values
// four times for that, and reads few of the supplied ones. So settle gets only those, and runs once for the releases that agree
// in them. Its result is shared.
func WithSubcharts[T any](r *Release, settle func(switches map[string]any) (T, error)) (T, error) {
	type key struct {
		native   any // a repackaged chart shares what was prepared for the original
		switches string
	}
	type outcome struct {
		chart T
		err   error
	}
	switches := withOnly(r.Chart.switchKeys(), r.Supplied)
	settled := Prepared(r.Chart, key{r.Chart.Native, fmt.Sprintf("%#v", switches)}, func() outcome {
		chart, err := settle(switches)
		return outcome{chart, err}
	})
	return settled.chart, settled.err
}

// switchKeys returns every key that the path to a condition or a tag can have.
func (c *Chart) switchKeys() map[string]bool {
	type key struct{}
	return Prepared(c, key{}, func() map[string]bool {
		keys := map[string]bool{"global": true, "tags": true}
		for _, chart := range c.All() {
			paths := []string{chart.Name}
			for _, d := range chart.Dependencies {
				paths = append(append(append(paths, d.Alias), d.Tags...), strings.Split(strings.TrimSpace(d.Condition), ",")...)
			}
			for _, path := range paths {
				keys[path] = true
				for part := range strings.SplitSeq(path, ".") {
					keys[part] = true
				}
			}
		}
		return keys
	})
}

func withOnly(keys map[string]bool, values map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range values {
		if !keys[key] {
			continue
		}
		if table, _ := value.(map[string]any); table != nil {
			value = withOnly(keys, table)
		}
		kept[key] = value
	}
	return kept
}
