package helm

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"render-ci/internal/manifest"
	"render-ci/internal/pipeline/helm/tripwire"
)

// Advice takes dozens of renders of one release with other values, and half of each would go into parsing the chart. So Helm's
// engine is kept in the middle of one render, and asked there for the templates of each trial. No rendered object comes from one.

// Try is Probe for advice. With some templates, named as in objects' origins, it runs only those.
func (r *Release) Try(values map[string]any, script tripwire.Script, only ...string) (Outputs, tripwire.Trace, error) {
	_, outputs, trace, err := r.try(values, script, only)
	return outputs, trace, err
}

// TryObjects returns the objects that some templates give with more values over the supplied ones.
func (r *Release) TryObjects(values map[string]any, only []string) ([]*manifest.Object, error) {
	probe, outputs, _, err := r.try(values, tripwire.Script{Real: true}, only)
	if err != nil {
		return nil, err
	}
	return probe.ObjectsIn(outputs, false)
}

// openRenders are those of one release, which end with its job.
type openRenders struct {
	sync.Mutex
	bySetup map[setup]*openRender
	// unchanged never runs, so its values stay as Helm merged them.
	unchanged *Templates
}

// setup is what the trials in one render must agree in.
type setup struct {
	enabled, otherHelm string
	isReal             bool
}

type openRender struct {
	driver tripwire.Driver
	trials chan *trial
	// ended has nil after each trial, or else the error that ended the render.
	ended chan error
}

type trial struct {
	*Templates
	script  tripwire.Script
	only    []string
	outputs Outputs
	trace   tripwire.Trace
}

func (r *Release) try(values map[string]any, script tripwire.Script, only []string) (*Release, Outputs, tripwire.Trace, error) {
	r.open.Lock()
	defer r.open.Unlock()
	templates, err := r.prepareTrial(values)
	if err != nil {
		return nil, nil, tripwire.Trace{}, err
	}
	probe := new(*r)
	probe.Supplied, probe.Enabled = MergeMaps(r.Supplied, values), templates.Enabled
	paths := Each(templates.Enabled.All(), func(c *Chart) string { return c.Path })
	key := setup{strings.Join(paths, "\n"), script.OtherHelm, script.Real}
	open, t := r.open.bySetup[key], &trial{Templates: templates, script: script, only: only, outputs: Outputs{}}
	if open == nil {
		if t.Run == nil { // prepareTrial went around the engine
			if t.Templates, err = probe.prepare(); err != nil {
				return nil, nil, tripwire.Trace{}, err
			}
		}
		open = &openRender{trials: make(chan *trial, 1), ended: make(chan error, 1)}
		r.open.bySetup[key] = open
		go open.serve(r.Job.Context, t)
	} else {
		open.trials <- t
	}
	if err := <-open.ended; err != nil {
		delete(r.open.bySetup, key)
		return nil, nil, tripwire.Trace{}, err
	}
	return probe, t.outputs, t.trace, nil
}

// prepareTrial spares Helm's slow copy of the defaults where a change only replaces some of the chart's own values.
func (r *Release) prepareTrial(change map[string]any) (_ *Templates, err error) {
	if r.open.unchanged == nil {
		if r.open.unchanged, err = r.prepare(); err != nil {
			return nil, err
		}
	}
	unchanged := r.open.unchanged
	if len(withOnly(r.Chart.switchKeys(), change)) == 0 && onlyReplaces(change, unchanged.Values) {
		return &Templates{Enabled: unchanged.Enabled, Values: Table(copyValue(MergeMaps(unchanged.Values, change)))}, nil
	}
	_, templates, err := r.prepareWith(change)
	return templates, err
}

// onlyReplaces is false for a change that removes a value, or adds a map, to which Helm may add defaults.
func onlyReplaces(change, values map[string]any) bool {
	for key, value := range change {
		table, old := Table(value), Table(values[key])
		if value == nil || (table != nil && (old == nil || !onlyReplaces(table, old))) {
			return false
		}
	}
	return true
}

func copyValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := maps.Clone(value)
		for key, field := range value {
			copied[key] = copyValue(field)
		}
		return copied
	case []any:
		copied := slices.Clone(value)
		for i, item := range value {
			copied[i] = copyValue(item)
		}
		return copied
	}
	return value
}

func (o *openRender) serve(ctx context.Context, t *trial) {
	o.driver.Steps = func(dot map[string]any) iter.Seq[*tripwire.Step] {
		return func(run func(*tripwire.Step) bool) {
			for o.driver.Restart(t.script); t.run(dot, run); o.driver.Restart(t.script) {
				t.trace = o.driver.Trace()
				o.ended <- nil
				select {
				case t = <-o.trials:
				case <-ctx.Done():
					return
				}
			}
		}
	}
	first, script := t.Enabled, t.script
	first.Templates = append(slices.Clip(first.Templates), &File{Name: driverName, Data: []byte(tripwire.DriverTemplate)})
	script.Driver = &o.driver
	err := errors.New("a trial crashed")
	defer func() { _ = recover(); o.ended <- err }()
	_, _, err = t.Run(&script)
}

// driverName lies deeper than any template, so Helm begins with it.
var driverName = "templates/" + strings.Repeat("-/", 256) + "driver"

// run gives each template a dot like the one that Helm made for the driver, in Helm's order.
func (t *trial) run(pristine map[string]any, run func(*tripwire.Step) bool) bool {
	// Each Helm has its own type for values, whose methods templates may call.
	asValues := func(table map[string]any) any {
		return reflect.ValueOf(table).Convert(reflect.TypeOf(pristine["Values"])).Interface()
	}
	type template struct {
		dot      map[string]any
		basePath string
	}
	templates, release := map[string]template{}, maps.Clone(Table(pristine["Release"]))
	var add func(c *Chart, dot, values map[string]any) map[string]any
	add = func(c *Chart, pristine, values map[string]any) map[string]any {
		dot, subcharts := maps.Clone(pristine), map[string]any{} // templates may change all of these
		dot["Values"], dot["Release"], dot["Subcharts"] = asValues(values), release, subcharts
		if metadata := Table(dot["Chart"]); metadata != nil {
			dot["Chart"] = maps.Clone(metadata)
		}
		for _, subchart := range c.Subcharts {
			subcharts[subchart.Name] = add(subchart, Table(ValueAt(pristine, "Subcharts", subchart.Name)),
				Table(ValueAt(values, strings.Split(subchart.Name, ".")...)))
		}
		for _, file := range c.Templates {
			if !strings.EqualFold(c.Type, "library") && !strings.HasPrefix(path.Base(file.Name), "_") && file.Name != driverName &&
				(len(t.only) == 0 || slices.Contains(t.only, c.NameOf(file))) {
				templates[path.Join(c.Path, file.Name)] = template{dot, path.Join(c.Path, "templates")}
			}
		}
		return dot
	}
	add(t.Enabled, pristine, t.Values)
	for _, name := range slices.SortedFunc(maps.Keys(templates), func(a, b string) int {
		return cmp.Or(strings.Count(b, "/")-strings.Count(a, "/"), strings.Compare(b, a))
	}) {
		dot := templates[name].dot
		dot["Template"] = asValues(map[string]any{"Name": name, "BasePath": templates[name].basePath})
		step := &tripwire.Step{Name: name, Dot: asValues(dot)}
		if !run(step) {
			return false
		}
		t.outputs[name] = strings.ReplaceAll(step.Output, "<no value>", "")
	}
	return true
}
